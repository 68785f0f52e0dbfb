/* The native method, where a hold is one of the server's own locks, and its connection is the lease: the
 * server ends a connection that has been silent for that long.
 *
 * A lane is a place for one connection. A few carriers take free keys, and carry any number of locks. Each of
 * the other lanes waits in the server for one key, and then carries that lock alone, because a connection
 * that waits is not silent, and so would keep its locks for ever.
 *
 * The store's mutex guards all of this but a lane's session, which belongs to the thread that has entered the
 * lane. Only that thread removes the lane's holds. The mutex is never held during I/O or a call to the core.
 */
#ifndef ONELOCK_STORES_SQL_NATIVE_H
#define ONELOCK_STORES_SQL_NATIVE_H

#include "stores/sql/store.h"

enum {
    CARRIERS = 4,
    WAITS_MAX = 8,
    LANES = CARRIERS + WAITS_MAX,
    HOLDS_MAX = 1024,
    GHOSTS_MAX = 2 * LANES
};

/* After a connection is refused, how long to make do with those that are open. */
#define GROWTH_PAUSE SECOND

typedef struct native_store native_store;
typedef struct lane lane;

/* A lock that a lane's connection has, or may have. */
typedef struct hold {
    LIST_ENTRY(hold) in_store;
    lane *lane;
    uint64_t serial;
    uint64_t token;
    /* A lease from when the core last asked about it; or 0, once it is only there to be unlocked. */
    nanos wanted_until;
    char name[];
} hold;

typedef struct server_wait {
    uint64_t serial; /* 0 if there is none */
    uint32_t round;  /* of the take that began it */
    nanos wanted_until;
    bool sent;
    bool answered;
    bool withdrawn;
    bool interrupting; /* the next statement must wait, or the interruption could hit that one */
    char name[NAME_LENGTH_MAX + 1];
} server_wait;

struct lane {
    native_store *store;
    turnstile turnstile;
    session session;
    int fd;              /* the session's, or -1 */
    int64_t id;          /* the session's */
    unsigned generation; /* counts its connections */
    bool doomed;         /* its connection ends when the lane is next entered or left */
    size_t hold_count;
    nanos last_used;

    server_wait wait;
    pthread_cond_t wait_changed;
    pthread_t thread;
    bool has_thread;
};

struct native_store {
    sql_store sql;
    pthread_mutex_t mutex;
    lane lanes[LANES];
    LIST_HEAD(, hold) holds;
    size_t hold_count;
    nanos grow_after;
    bool stopping;

    /* Connections that were given up with locks on them. The server may not have noticed. */
    int64_t ghosts[GHOSTS_MAX];
    size_t ghost_count;

    pthread_t minder;
    int minder_bell; /* -1 until the minder runs */
};

/* ---- holds.c: these need the mutex ---- */

/* NULL if there is none, or no memory. */
hold *hold_find(native_store *store, uint64_t serial);
hold *hold_add(lane *lane, uint64_t serial, const char *name, nanos wanted_until);
void hold_unlist(hold *hold);

/* One of the lane's holds that is still wanted, or one that is not; or NULL. */
hold *hold_on(const lane *lane, bool wanted);

/* ---- lane.c ---- */

/* Has the lane to itself, with a connection that has ended cleared away. */
onelock_status lane_enter(lane *lane, nanos deadline, onelock_error *error);
void lane_leave(lane *lane);

/* Enters a carrier that is connected and tidy, with the ghosts laid. */
onelock_status carrier_enter(native_store *store, nanos deadline, lane **entered, onelock_error *error);

/* The rest are for a lane that has been entered. */
onelock_status lane_connect(lane *lane, nanos deadline, onelock_error *error);

/* OK, LOST if the connection did not have it, or a failure. The hold is freed unless that is a failure. */
onelock_status lane_unlock(lane *lane, hold *hold, nanos deadline, onelock_error *error);

/* Unlocks what is no longer wanted. It comes before any request that would prolong the connection's lease. */
onelock_status lane_tidy(lane *lane, nanos deadline, onelock_error *error);

/* ---- ghosts.c ---- */

/* Needs the mutex. */
void ghost_add(native_store *store, int64_t id);

/* Has the server end the ghosts, through an entered lane. */
onelock_status ghosts_lay(lane *lane, nanos deadline, onelock_error *error);

/* ---- waits.c ---- */

/* Starts or prolongs the claim's wait in the server. False if there is no room for it. */
bool wait_keep(native_store *store, const driver_request *request);

/* Ends the claim's wait, if it has one. What it may leave in the server is a ghost's. */
void wait_withdraw(native_store *store, uint64_t serial, nanos deadline);

/* Needs the mutex. Ends a wait that has been sent, by giving up its connection. */
void wait_sever(lane *lane);

/* ---- minder.c ---- */

onelock_status minder_start(native_store *store, onelock_error *error);
void minder_ring(const native_store *store);

/* ---- native_look.c ---- */

onelock_status native_inspect(void *handle, const char *name, driver_sink *sink, nanos deadline,
                              onelock_error *error);
onelock_status native_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                           onelock_error *error);
onelock_status native_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                            nanos deadline, onelock_error *error);

/* For any request that would be misled by a pooler. */
onelock_status refuse_pooler(onelock_error *error);

#endif
