/* The native method, where a hold is one of the server's own locks, and its connection is the lease: the
 * server ends a connection that has been silent for that long.
 *
 * A lane is a place for one connection. A few carriers take free keys, and carry any number of locks. Each of
 * the other lanes waits in the server for one key, and then carries that lock alone, because a connection
 * that waits is not silent, and so would keep its locks for ever.
 *
 * For the same reason the server cannot tell that a waiter has vanished. So each wait names the carrier on
 * which its claim keeps asking. After a long wait the server gives the lock back if that carrier has ended,
 * and otherwise keeps it for only a quarter of a lease, until the waiter confirms it.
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
    lane *carrier;
    int64_t carrier_id;
    bool sent;
    bool answered;
    bool withdrawn;
    bool interrupting; /* the next statement must wait, or the interruption could hit that one */
    char name[NAME_LENGTH_MAX + 1];
} server_wait;

struct lane {
    native_store *store;
    semaphore semaphore;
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
    /* PostgreSQL's lock table is shared. Past `lock_allowance` holds, a take first asks whether it has room
     * for `lock_share` more. That is 0 where there is no such table. */
    size_t lock_share;
    size_t lock_allowance;
    atomic_bool pooler_keeps_sessions; /* as pooler_check has found */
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
hold *hold_named(native_store *store, const char *name);
hold *hold_find(native_store *store, uint64_t serial);
hold *hold_add(lane *lane, uint64_t serial, const char *name, nanos wanted_until);
void hold_unlist(hold *hold);

/* One of the lane's holds that is still wanted, or one that is not; or NULL. */
hold *hold_on(const lane *lane, bool wanted);

/* This one takes the mutex itself. The lane that has the claim's hold, or NULL. *token is 0 unless the hold
 * is still wanted, and then it is wanted for another lease. */
lane *lane_holding(native_store *store, uint64_t serial, uint64_t *token);

/* ---- lane.c ---- */

/* Has the lane to itself, with a connection that has ended cleared away. */
onelock_status lane_enter(lane *lane, nanos deadline, onelock_error *error);
void lane_leave(lane *lane);

/* Enters a carrier that is connected and tidy, with the ghosts laid: `preferred`, unless that is NULL. */
onelock_status carrier_enter(native_store *store, lane *preferred, nanos deadline, lane **entered,
                             onelock_error *error);

/* Closes the connections that have no hold and no wait, also the pool's. */
void lanes_close_idle(native_store *store);

/* For a lane that has been entered. */
onelock_status lane_connect(lane *lane, nanos deadline, onelock_error *error);

/* ---- lane_statements.c ---- */

/* Enters the lane for a statement, which starts the connection's lease anew for all of its locks. LOST if
 * there is no connection. */
onelock_status lane_prolong(lane *lane, nanos deadline, onelock_error *error);

/* The rest are for a lane that has been entered. */

/* Asks SQL_TRY_LOCK or one of its kind, and checks the connection and the primary by its reply.
 * Unless `name` is NULL, it fills in the lock and the connection id. */
onelock_status lane_ask(lane *lane, const char *name, sql_query *query, nanos deadline, onelock_error *error);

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

/* Starts or prolongs the claim's wait in the server, from an entered carrier. False if there is no room for
 * it. */
bool wait_keep(lane *carrier, const driver_request *request);

/* The carrier that the claim's wait names; NULL if it has no wait. */
lane *wait_carrier(native_store *store, uint64_t serial);

/* These two need the mutex. The waits that name a carrier end with its connection. */
bool waits_name(const lane *carrier);
void waits_end_with(lane *carrier);

/* Ends the claim's wait, if it has one. What it may leave in the server is a ghost's. */
void wait_withdraw(native_store *store, uint64_t serial, nanos deadline);

/* Needs the mutex. Ends a wait that has been sent, by giving up its connection. */
void wait_sever(lane *lane);

/* ---- minder.c ---- */

onelock_status minder_start(native_store *store, onelock_error *error);
void minder_ring(const native_store *store);

/* ---- native_take.c ---- */

driver_batch_fn native_take;

/* ---- native_look.c ---- */

onelock_status native_inspect(void *handle, const char *name, driver_sink *sink, nanos deadline,
                              onelock_error *error);
onelock_status native_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                           onelock_error *error);
onelock_status native_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                            nanos deadline, onelock_error *error);

/* ---- native_results.c ---- */

onelock_status native_ask(sql_store *sql, const char *held, sql_query *query, nanos deadline,
                          onelock_error *error);
onelock_status native_put_record(void *handle, const driver_request *holder, const driver_record *record,
                                 nanos deadline, onelock_error *error);

#endif
