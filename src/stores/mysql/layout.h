/* A lock's GET_LOCK name. This is a stored format: every client must compute the same name. */
#ifndef ONELOCK_STORES_MYSQL_LAYOUT_H
#define ONELOCK_STORES_MYSQL_LAYOUT_H

typedef enum mysql_flavor {
    FLAVOR_MARIADB, /* names are up to 192 bytes, compared as they are */
    FLAVOR_MYSQL    /* names are up to 64 characters of three-byte UTF-8, folded to lower case */
} mysql_flavor;

enum {
    LOCK_NAME_MAX = 192
};

typedef struct lock_name {
    char text[LOCK_NAME_MAX + 1];
} lock_name;

/* `server_version` is what mysql_get_server_info or VERSION() gives. */
mysql_flavor flavor_of(const char *server_version);

/* The name itself, if the server accepts it and can tell it from every other. Otherwise "onelock:1:" and the
 * first 54 hex digits of its SHA-256. A name that looks hashed is hashed too. Send it as binary, as in X'..':
 * on MariaDB it need not be UTF-8. */
lock_name lock_name_of(const char *name, mysql_flavor flavor);

#endif
