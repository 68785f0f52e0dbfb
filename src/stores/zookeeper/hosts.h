/* Checking that the URL's hosts are one ensemble. A session starts at a random host, so with two ensembles
 * the same URL would mean two locks.
 *
 * An ensemble has no id, so the roots are compared: two that were created apart differ in their time or
 * transaction of creation. */
#ifndef ONELOCK_STORES_ZOOKEEPER_HOSTS_H
#define ONELOCK_STORES_ZOOKEEPER_HOSTS_H

#include "stores/zookeeper/trip.h"

#define DIFFERENT_ENSEMBLES                                                                                  \
    "%s and %s are in different ensembles, and each would grant the same lock: name the servers of one "     \
    "ensemble only"

/* Each address is one of the session's, or NULL if there is none. */
typedef struct host_comparison {
    bool has_root;       /* without one, a match shows nothing */
    const char *differs; /* it has another root */
    const char *silent;  /* it did not tell in time */
} host_comparison;

/* Reads the root at each address, in a short session of its own. Changes nothing. */
onelock_status hosts_compare(zookeeper_store *store, round_trip *trip, host_comparison *comparison,
                             nanos deadline, onelock_error *error);

/* As trip_begin, but INVALID if the hosts are in different ensembles. That is checked once in a session. A
 * caller that `needs_root` has it created for the check. */
onelock_status trip_begin_checked(zookeeper_store *store, bool needs_root, nanos deadline, round_trip **trip,
                                  onelock_error *error);

#endif
