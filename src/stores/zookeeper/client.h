/* Starting libzookeeper, and keeping it a good guest. */
#ifndef ONELOCK_STORES_ZOOKEEPER_CLIENT_H
#define ONELOCK_STORES_ZOOKEEPER_CLIENT_H

#include "base/clock.h"
#include "base/url.h"

#include <zookeeper/zookeeper.h>

typedef struct ensemble {
    size_t count;
    char *hosts[URL_HOSTS_MAX];
    int ports[URL_HOSTS_MAX];
    char *login; /* "USER:PASSWORD", or NULL */
} ensemble;

enum {
    ADDRESSES_MAX = 32,
    ADDRESS_SIZE = 80
};

typedef struct address_list {
    bool is_partial; /* some host could not be resolved */
    size_t count;
    char at[ADDRESSES_MAX][ADDRESS_SIZE]; /* NUMBER:PORT */
} address_list;

/* This has no deadline. Given names, the client would look them up on its I/O thread, and stop if one were
 * missing. */
onelock_status client_resolve(const ensemble *ensemble, address_list *list, onelock_error *error);

typedef struct connect_string {
    size_t count; /* of its addresses, of which one may be repeated */
    char text[(ADDRESSES_MAX + 1) * ADDRESS_SIZE];
} connect_string;

/* `first` picks the address to try first. */
connect_string connect_string_of(const address_list *list, uint64_t first);

/* `addresses` has commas between them. `login` and `watcher` may be NULL. */
onelock_status client_start(const char *addresses, const char *login, nanos session_timeout,
                            watcher_fn watcher, void *context, zhandle_t **client, onelock_error *error);

typedef struct server_address {
    char text[ADDRESS_SIZE];
} server_address;

/* Of the current connection. */
server_address client_address(zhandle_t *client);

/* Keeps the current connection from programs that the application starts. */
void client_hide_socket(zhandle_t *client);

/* Ends the current connection, so that the session moves on to the next server. */
void client_sever(zhandle_t *client);

#endif
