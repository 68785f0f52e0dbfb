/* Sending requests together, and waiting for their answers with a deadline, which the client's own calls
 * lack. The server carries out a session's requests in the order that they were sent. */
#ifndef ONELOCK_STORES_ZOOKEEPER_TRIP_H
#define ONELOCK_STORES_ZOOKEEPER_TRIP_H

#include "stores/zookeeper/session.h"

enum {
    PATH_SIZE = ROOT_MAX + 2 * NODE_NAME_SIZE + 32
};

typedef struct round_trip round_trip;

/* To be read after trip_await has succeeded, and until trip_end. */
typedef struct answer {
    int code;
    struct Stat stat;
    char *bytes; /* a node's data, a new node's path, or the children's names, each ended by NUL */
    size_t size;
    watch *watch; /* NULL unless one was asked for; it may be freed by now */

    round_trip *trip;
    struct answer *next;
    zoo_op_result_t operations[]; /* of ask_all_or_none */
} answer;

/* Each enters the session until trip_end, as the session's function of that kind does. */
onelock_status trip_begin(zookeeper_store *store, nanos deadline, round_trip **trip, onelock_error *error);
/* LOST if there is no session. */
onelock_status trip_begin_existing(zookeeper_store *store, round_trip **trip, onelock_error *error);
void trip_end(round_trip *trip);

/* Fails unless every request so far has an answer about its node. After that the trip can only be ended. */
onelock_status trip_await(round_trip *trip, nanos deadline, onelock_error *error);

/* After trip_await has failed. */
bool trip_lost_connection(round_trip *trip);

const answer *ask_create(round_trip *trip, const char *path, const char *data, int mode);
const answer *ask_delete(round_trip *trip, const char *path);
const answer *ask_touch(round_trip *trip, const char *path);
const answer *ask_all_or_none(round_trip *trip, const zoo_op_t *operations, int count);
const answer *ask_stat(round_trip *trip, const char *path);
/* `watcher` may be NULL. It is given the store, and must call watches_fired. It is left out if the session
 * has no room for another watch. */
const answer *ask_data(round_trip *trip, const char *path, watcher_fn watcher);
const answer *ask_children(round_trip *trip, const char *path);

/* Later reads see all that the ensemble had done when this was sent. */
void ask_catch_up(round_trip *trip);
/* As that, and a quorum confirms the session. */
void ask_confirm(round_trip *trip);

/* For an answer that was not hoped for. */
onelock_status describe_answer(const answer *answer, const char *path, onelock_error *error);

/* For the steward, with the mutex. The first wakes those who wait; the second needs the client closed. */
void trips_interrupt(zookeeper_store *store);
void trips_free(zookeeper_store *store);

#endif
