/* The native method. A hold is one of the server's own locks, and its connection is the lease: the server
 * ends a connection that has been idle for that long. There are two kinds of connection:
 *
 * - A main connection takes locks that are free, and holds any number of them.
 * - A wait connection waits in the server for one lock, and then holds only that lock. It must hold nothing
 *   while it waits, because a waiting connection is not idle, so its locks would never expire.
 *
 * For the same reason, the server cannot tell that a waiter has vanished. So each wait names the main
 * connection on which its claim keeps polling. When a long wait is granted, the wait's statement releases the
 * lock if that main connection has ended. Otherwise the lease is only a quarter as long, until the client
 * confirms the grant.
 *
 * The store's mutex guards everything here except a connection's `sql`, which belongs to the thread that has
 * borrowed the connection. Only that thread removes the connection's holds. The mutex is never held during
 * I/O or a call to the core. */
#ifndef ONELOCK_STORES_SQL_NATIVE_METHOD_NATIVE_H
#define ONELOCK_STORES_SQL_NATIVE_METHOD_NATIVE_H

#include "base/thread_pool.h"
#include "driver/combine.h"
#include "stores/sql/store.h"

enum {
    MAIN_MAX = 4,
    WAITS_MAX = 8,
    CONNECTIONS_MAX = MAIN_MAX + WAITS_MAX,
    HOLDS_MAX = 1024,
    ORPHANS_MAX = 2 * CONNECTIONS_MAX
};

typedef struct native_store native_store;
typedef struct native_connection native_connection;

/* A lock that a connection has, or may have. */
typedef struct hold {
    LIST_ENTRY(hold) in_store;
    native_connection *connection;
    uint64_t serial;
    uint64_t token;
    /* A lease after the core's last request about it. After that time, or with 0, it is to be unlocked. */
    nanos wanted_until;
    char name[];
} hold;

typedef struct server_wait {
    uint64_t serial; /* 0 if there is no wait */
    uint32_t round;  /* of the take that began it */
    nanos wanted_until;
    native_connection *main_connection;
    int64_t main_id;
    bool sent;
    bool answered;
    bool withdrawn;
    bool cancelling; /* the next statement must wait, or the cancellation could hit it instead */
    char name[NAME_LENGTH_MAX + 1];
} server_wait;

/* It lasts as long as the store, and is connected when it is needed. */
struct native_connection {
    native_store *store;
    semaphore semaphore; /* held by the thread that has borrowed it */
    sql_connection *sql; /* NULL while it is closed */
    int fd;              /* a copy of sql->fd for other threads, or -1 */
    int64_t id;          /* a copy of sql->id */
    unsigned generation; /* counts how often it has been closed */
    bool must_close;     /* when it is next borrowed or returned */
    size_t hold_count;
    nanos last_used;
    combiner releases;
    nanos releases_due; /* releases are being gathered until then */

    /* Only for a wait connection. */
    server_wait wait;
    pthread_cond_t wait_changed;
    pthread_t thread;
    bool has_thread;
};

typedef struct description description;

/* See descriptions.c. */
typedef struct describer {
    bool is_on;
    nanos delay;                           /* from the start of a claim until it gets its row */
    LIST_HEAD(, description) descriptions; /* of each claim that holds or waits, the newest first */
    size_t count;
    nanos check_at;
    nanos pause_until;
    bool is_writing;
    int fd_in_use; /* of the write that is under way, or -1 */
    thread_pool thread;
    task task;

    /* While is_writing, these belong to that thread. */
    sql_connection *connection; /* or NULL */
    nanos last_write;
    nanos sweep_at;
} describer;

struct native_store {
    sql_store base;
    pthread_mutex_t mutex;
    native_connection connections[CONNECTIONS_MAX]; /* the main connections come first */
    LIST_HEAD(, hold) holds;
    size_t hold_count;
    size_t try_count; /* how many of the holds are tries that have no reply yet */
    combiner first_takes;
    atomic_int combined_calls; /* how many threads are in one of the combiners */
    /* All clients share PostgreSQL's lock table. Above `lock_allowance` holds, a take also checks that the
     * table has capacity for `lock_share` more. On MySQL `lock_share` is 0. */
    size_t lock_share;
    size_t lock_allowance;
    atomic_bool pooler_keeps_sessions; /* as pooler_check has found */
    nanos connect_after;
    bool stopping;

    int64_t orphans[ORPHANS_MAX]; /* connection ids: see orphans.c */
    size_t orphan_count;

    describer describer;
    pthread_t monitor;
    int monitor_wakeup_fd;
};

/* The holds of one statement, all on one connection. */
typedef struct hold_list {
    size_t count;
    hold *holds[BATCH_MAX];
    int64_t results[BATCH_MAX]; /* the first column of each hold's row */
} hold_list;

/* ---- groups.c ---- */

/* Requests, each with the connection that it needs, or NULL. */
typedef struct request_set {
    size_t count;
    driver_request *requests[BATCH_MAX];
    native_connection *connections[BATCH_MAX];
} request_set;

/* Requests that need the same connection, and so share a round trip. */
typedef struct request_group {
    native_connection *connection;
    size_t count;
    driver_request *requests[BATCH_MAX];
} request_group;

void set_add(request_set *set, driver_request *request, native_connection *connection);

/* Removes the first request, and all others with its connection. False if the set is empty. */
bool set_remove_group(request_set *set, request_group *group);

void group_fail(const request_group *group, const onelock_error *error, bool maybe_applied);

/* ---- combining.c: concurrent first takes share a statement, and so do the releases of a connection ---- */

void combining_init(native_store *store);
void combining_destroy(native_store *store);
void combine_takes(native_store *store, driver_request *requests, size_t count, nanos deadline);
void combine_releases(native_connection *connection, driver_request *requests, size_t count, nanos deadline);

/* Each follows a statement about several locks, which was sent at `sent`. */
void expect_releases(native_connection *connection, nanos sent);
void expect_takes(native_store *store, nanos sent);

/* ---- holds.c: all but the last need the mutex. NULL means no such hold, or no memory ---- */

hold *hold_add(native_connection *connection, uint64_t serial, const char *name, nanos wanted_until);
void hold_remove(hold *hold); /* does not free it */
hold *hold_find(native_store *store, uint64_t serial);
hold *hold_find_by_name(native_store *store, const char *name);
bool holds_at_limit(const native_store *store);
bool has_wanted_hold(const native_connection *connection);

/* Lists as many of the connection's unwanted holds as fit. */
void list_unwanted_holds(const native_connection *connection, hold_list *list);

/* Returns the connection that has the claim's hold, or NULL. If the hold is still wanted, this extends that
 * by a lease and sets *token. Otherwise *token is 0. */
native_connection *hold_refresh(native_store *store, uint64_t serial, uint64_t *token);

/* ---- connection.c ---- */

/* Waits for exclusive use of the connection, and closes it if it has ended. It does not connect. */
onelock_status native_borrow(native_connection *connection, nanos deadline, onelock_error *error);
void native_return(native_connection *connection);

/* Borrows a connection that had a hold. LOST, and not borrowed, if it has none now: then it may have begun a
 * new wait, which keeps it borrowed without a limit. */
onelock_status native_borrow_holder(native_connection *connection, nanos deadline, onelock_error *error);

/* Borrows a main connection that is open and has no pending unlocks, after ending any orphaned sessions. It
 * tries `preferred` first, unless that is NULL. Returns NULL after a failure. */
native_connection *native_borrow_main(native_store *store, native_connection *preferred, nanos deadline,
                                      onelock_error *error);

/* Opens a borrowed connection, unless it is open. */
onelock_status native_connect(native_connection *connection, nanos deadline, onelock_error *error);

/* Needs the mutex. */
bool native_has_open_main(const native_store *store);

/* Needs the mutex, and unlocks it meanwhile. Closes a connection that no thread has borrowed. */
void native_close_unused(native_connection *connection);
void native_close_idle(sql_store *base);

/* ---- statements.c: all but the first are for an open connection that has been borrowed ---- */

/* Borrows the connection and pings the server, which renews all of its locks. LOST if it has ended. Sets
 * *server_time to the server's clock, on the scale of tokens. */
onelock_status native_ping(native_connection *connection, uint64_t *server_time, nanos deadline,
                           onelock_error *error);

/* Runs one of SQL_TRY_LOCK to SQL_PING. Its reply must show the same server connection, on the primary.
 * Unless `name` is NULL, this fills in the first two values: the lock and the connection id. */
onelock_status native_run_checked(native_connection *connection, const char *name, sql_query *query,
                                  nanos deadline, onelock_error *error);

/* The same for a statement that gives a row for each of the list's holds. Sets list->results. */
onelock_status native_run_on_holds(native_connection *connection, hold_list *list, sql_query *query,
                                   nanos deadline, onelock_error *error);

/* For unwanted holds. After a success they are freed, and a result is 1 if the connection had that lock. */
onelock_status native_unlock(native_connection *connection, hold_list *list, nanos deadline,
                             onelock_error *error);

/* Call it before any other request, since every request renews all of the connection's locks. */
onelock_status native_unlock_unwanted(native_connection *connection, nanos deadline, onelock_error *error);

/* ---- descriptions.c ---- */

void describer_init(native_store *store);
void describer_stop(native_store *store); /* after the monitor has stopped */

/* Needs the mutex. Starts a write if one is due. Returns when the monitor is to call it again. */
nanos describer_check(native_store *store);

/* After a take that was granted, or that waits. */
void description_update(native_store *store, const driver_request *request, nanos sent);
void description_grant(native_store *store, uint64_t serial, uint64_t token);
void description_end(native_store *store, uint64_t serial);

/* ---- orphans.c ---- */

/* Needs the mutex. */
void orphan_add(native_store *store, int64_t id);

/* Tells the server to end all orphaned sessions, through a borrowed connection. */
onelock_status orphans_terminate(native_connection *connection, nanos deadline, onelock_error *error);

/* ---- waits.c ---- */

/* Starts or extends the claim's wait in the server. False if no wait connection is available. */
bool wait_start_or_extend(native_connection *main_connection, const driver_request *request);

/* The main connection that the claim's wait names; NULL if the claim has no wait. */
native_connection *wait_main_connection(native_store *store, uint64_t serial);

/* Ends the claim's wait, if it has one. If the wait may remain in the server, its session is an orphan. */
void wait_withdraw(native_store *store, uint64_t serial, nanos deadline);

/* These three need the mutex. A wait ends when its main connection does. */
bool waits_depend_on(const native_connection *main_connection);
void waits_end_with(native_connection *main_connection);
void wait_abort(native_connection *connection); /* ends a wait that has been sent, by closing its socket */

/* ---- take.c and release.c ---- */

/* What the two kinds of combiner call. The first gets the store, and the second the holds' connection. */
driver_batch_fn native_send_first_takes, native_send_releases;

/* ---- The method's functions in monitor.c, take.c, release.c and records.c ---- */

void native_take(sql_store *base, driver_request *requests, size_t count, take_batch *batch);
driver_batch_fn native_release;
onelock_status native_start(sql_store *base, onelock_error *error);
void native_stop(sql_store *base);
onelock_status native_run(sql_store *base, const char *held, sql_query *query, nanos deadline,
                          onelock_error *error);
onelock_status native_put_record(sql_store *base, const driver_request *holder, const driver_record *record,
                                 nanos deadline, onelock_error *error);

#endif
