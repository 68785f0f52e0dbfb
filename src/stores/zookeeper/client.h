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

/* Looks up the hosts, which has no deadline. `first` picks the address to try first. The client's threads
 * take the caller's signal mask. */
onelock_status client_start(const ensemble *ensemble, uint64_t first, nanos session_timeout,
                            watcher_fn watcher, void *context, zhandle_t **client, size_t *addresses,
                            onelock_error *error);

/* Keeps the current connection from programs that the application starts. */
void client_hide_socket(zhandle_t *client);

/* Ends the current connection, so that the session moves on to the next server. */
void client_sever(zhandle_t *client);

#endif
