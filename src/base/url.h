/* Parsing a store's URL. No error message from here quotes anything that could be a password. */
#ifndef ONELOCK_BASE_URL_H
#define ONELOCK_BASE_URL_H

#include <onelock.h>

enum {
    URL_MAX = 8192,
    URL_OPTIONS_MAX = 32,
    URL_HOSTS_MAX = 16
};

typedef struct url_host {
    const char *name; /* without an IPv6 address's brackets */
    int port;         /* 0 if left out */
} url_host;

typedef struct url_option {
    const char *name;
    const char *value;
} url_option;

/* Every part is percent-decoded, and lives until url_free. */
typedef struct url {
    const char *scheme;   /* in lower case */
    bool is_jdbc;         /* "jdbc:" came before the scheme */
    const char *user;     /* NULL if left out */
    const char *password; /* NULL if left out */
    url_host hosts[URL_HOSTS_MAX];
    size_t host_count;
    const char *path; /* "" or with its leading slash */
    url_option options[URL_OPTIONS_MAX];
    size_t option_count;
    char *shown;   /* the URL without credentials or options */
    bool stray_at; /* an @ after the host: the host and path may be pieces of a password that was not encoded
                    */
    char *text;
    size_t text_size;
} url;

/* Call url_free afterwards, whatever it returns. */
onelock_status url_parse(const char *text, url *url, onelock_error *error);
void url_free(url *url);

/* The option's value, or NULL. */
const char *url_get(const url *url, const char *name);

/* Whether that option may be the rest of a password whose & was not encoded, and so must not be quoted. */
bool url_follows_password(const url *url, size_t index);

/* Reads a whole number from 0 to `most`. */
bool url_number(const char *text, long most, long *number);

#endif
