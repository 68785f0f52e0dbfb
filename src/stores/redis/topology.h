/* Which server has which keys. It has no thread: the caller that finds the map in doubt asks for a new one.
 */
#ifndef ONELOCK_STORES_REDIS_TOPOLOGY_H
#define ONELOCK_STORES_REDIS_TOPOLOGY_H

#include "stores/redis/node.h"
#include "stores/redis/sentinels.h"
#include "stores/redis/texts.h"

typedef struct topology {
    const settings *settings;
    const audience *audience;
    size_t slot_count;   /* 1, unless it is a cluster */
    sentinels sentinels; /* used by the one caller that is searching */

    pthread_mutex_t mutex; /* guards the rest; not held during I/O */
    pthread_cond_t searched;
    bool searching;
    nanos last_search;             /* when it began */
    nanos next_check;              /* when to ask the sentinels though nothing has failed */
    unsigned failed_searches;      /* in a row */
    sentinel_count sentinel_count; /* as the last search found them */
    TAILQ_HEAD(, node) nodes;
    node **owners; /* of each slot; NULL where none is known */
} topology;

/* Call topology_close afterwards, whatever it returns. All zeros may be closed too. */
onelock_status topology_open(topology *topology, const settings *settings, const audience *audience,
                             const url *url, onelock_error *error);
void topology_close(topology *topology);

typedef struct route {
    unsigned slot;
    node *node; /* the caller's to use until topology_leave */
} route;

/* Gives a node to each route that has none. If any is left without, `error` says why. */
void topology_route(topology *topology, route *routes, size_t count, nanos deadline, onelock_error *error);

/* Ends the use of each route's node, if it has one. */
void topology_leave(topology *topology, route *routes, size_t count);

/* After a failure, the next request for the node's slots asks for the map first. */
void topology_report(topology *topology, node *node, bool failed);

/* Gives the route that node in place of its own, or none if that fails. */
void topology_redirect(topology *topology, route *route, const redirection *to);

/* Calls `visit` for each primary of a new map, until one fails. */
typedef onelock_status primary_visitor(node *primary, void *data, onelock_error *error);
onelock_status topology_each_primary(topology *topology, search_kind kind, primary_visitor *visit, void *data,
                                     nanos deadline, onelock_error *error);

sentinel_count topology_count_sentinels(topology *topology);

/* ---- discovery.c: the caller holds the mutex ---- */

/* Asks the sentinels, or node after node, for the map. Lets go of the mutex meanwhile. One caller does so at
 * a time. A routine search of a cluster starts with the node that answered the last; others do not, because
 * that one may be cut off. */
onelock_status discover_map(topology *topology, search_kind kind, nanos deadline, onelock_error *error);

/* Makes one if there is none. NULL when out of memory, or if `host` is no host. */
node *discover_node(topology *topology, const char *host, int port);

#endif
