/* The map of which server has which keys. It has no thread: a caller that finds the map out of date searches
 * for a new one. */
#ifndef ONELOCK_STORES_REDIS_TOPOLOGY_H
#define ONELOCK_STORES_REDIS_TOPOLOGY_H

#include "stores/redis/node.h"
#include "stores/redis/sentinel.h"

typedef struct topology {
    const settings *settings;
    size_t slot_count;      /* 1, unless it is a cluster */
    sentinel_set sentinels; /* used only by the caller that is searching */

    pthread_mutex_t mutex; /* guards the rest; not held during I/O */
    pthread_cond_t search_ended;
    bool searching;
    nanos last_search;             /* when it began */
    nanos next_check;              /* when to ask the sentinels even if nothing has failed */
    unsigned failed_searches;      /* in a row */
    sentinel_count sentinel_count; /* from the last search */
    TAILQ_HEAD(, node) nodes;
    node **owners; /* of each slot; NULL where none is known */
} topology;

/* Call topology_close afterwards, whatever it returns. All zeros may be closed too. */
onelock_status topology_open(topology *topology, const settings *settings, const url *url,
                             onelock_error *error);
void topology_close(topology *topology);

typedef struct route {
    unsigned slot;
    node *node; /* the caller may use it until topology_release */
} route;

/* Sets the node of each route that has none. If some route still has none, `error` says why. */
void topology_route(topology *topology, route *routes, size_t count, nanos deadline, onelock_error *error);

/* Ends the use of each route's node, if it has one. */
void topology_release(topology *topology, route *routes, size_t count);

/* After a failure, the next request for the node's slots searches for a new map first. */
void topology_report(topology *topology, node *node, bool failed);

/* Changes the route's node, to NULL on failure. The map changes too if the whole slot has moved. */
void topology_redirect(topology *topology, route *route, const address *to, bool slot_has_moved);

/* Calls `visit` for each primary of a new map, until a call fails. */
typedef onelock_status primary_visitor(node *primary, void *data, onelock_error *error);
onelock_status topology_each_primary(topology *topology, search_kind kind, primary_visitor *visit, void *data,
                                     nanos deadline, onelock_error *error);

/* ---- discovery.c: the caller holds the mutex ---- */

/* Asks the sentinels, or one cluster node after another, for the map. Unlocks the mutex meanwhile. Only one
 * caller may do this at a time. */
onelock_status discover_map(topology *topology, search_kind kind, nanos deadline, onelock_error *error);

/* NULL when out of memory, or if `host` is not usable. */
node *find_or_add_node(topology *topology, const char *host, int port);

#endif
