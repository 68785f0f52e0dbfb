/* A memcached:// handle, and the operations that run on it. */
#ifndef ONELOCK_STORES_MEMCACHED_STORE_H
#define ONELOCK_STORES_MEMCACHED_STORE_H

#include "driver/holder.h"
#include "net/connection_pool.h"
#include "stores/memcached/connection.h"
#include "stores/memcached/layout.h"

typedef struct memcached_store {
    const handle_identity *identity;
    nanos lease;
    nanos timeout;
    settings settings;
    connection_pool pool;

    pthread_mutex_t mutex; /* guards the rest; no other is taken while it is held */
    server_id server;      /* the process that the newest connection reached */
    nanos server_first_seen;
    server_id previous_server;
} memcached_store;

/* ---- pool.c ---- */

extern const connection_pool_config memcached_pool_config;

/* Only a take calls this. A renewal must not wait, because it tells the holder of the restart. */
onelock_status wait_if_just_started(const connection *connection, nanos deadline, onelock_error *error);

/* Ends a pool_borrow. If the connection is not usable, the idle ones are closed too, because the same cause
 * has probably broken them. */
void return_connection(memcached_store *store, const pool_request *request, bool is_usable);

/* ---- operation.c ---- */

/* The sequence of commands that serves one request. Each step gets the reply to the last command. It sends
 * another command, or else the operation ends, with its result in `request`. The result starts as OK. The
 * operations of a batch share their round trips. */
typedef struct operation operation;
typedef void start_fn(operation *op);
typedef void step_fn(operation *op, const reply *reply);
struct operation {
    memcached_store *store;
    start_fn *start; /* sends the first command */
    void *data;      /* for the steps */
    bool urgent;     /* as in pool_request */
    bool is_take;

    connection *connection;
    driver_request *request;
    char claim[CLAIM_ID_SIZE];
    step_fn *next;
    step_fn *before_next; /* if a step has sent two commands: gets the first reply, and sends nothing */
    step_fn *if_full;     /* optional, set after send_put: replaces `next` if the server is out of memory */
    step_fn *after_free;  /* the step that send_free was given */
    int64_t put_cas;      /* the CAS value of the last send_put */
    bool stored;          /* a take's last put succeeded */
    unsigned reply_count;
};

/* Runs a copy of `op` for each request. The caller sets only the first five members. */
void run_operations(operation op, driver_request *requests, size_t count, nanos deadline);
onelock_status run_operation(operation op, driver_request request, nanos deadline, onelock_error *error);

/* A step that ends the operation if the command succeeded, and otherwise starts it again. */
step_fn restart_unless_done;

/* The reply is REPLY_VALUE or REPLY_MISSING. */
void send_get(operation *op, item_kind kind, step_fn *next);

/* These act only on an item that has that CAS value. With 0, send_put acts only if there is no item, and
 * send_delete on any item. The value is `head` followed by `tail`, and lasts for at least `ttl`. */
void send_put(operation *op, item_kind kind, int64_t cas, nanos ttl, cursor head, cursor tail, step_fn *next);
void send_delete(operation *op, item_kind kind, int64_t cas, step_fn *next);

/* Sets a new expiry on the item with that CAS value, and marks it stale. This works on a full server. */
void send_extend(operation *op, item_kind kind, int64_t cas, nanos ttl, step_fn *next);

/* The longest that an item with that ttl lasts. */
int64_t ttl_seconds(nanos ttl);

/* ---- locks.c ---- */

driver_batch_fn memcached_take, memcached_renew, memcached_release;
void memcached_detach(void *store, driver_request *request, nanos deadline);

/* Parses the reply to a get of the lock, and fills in the token. False if the item is missing or foreign. */
bool read_lock(const operation *op, const reply *reply, lock_value *value);
bool is_own_hold(const operation *op, const lock_value *value);

/* Frees the lock whose item has that CAS value. */
void send_free(operation *op, int64_t cas, int64_t guarded_until, step_fn *next);

/* ---- waiters.c: these are an operation's last steps, and do not change its result ---- */

void join_waiters(operation *op);
void leave_waiters(operation *op);

/* ---- checkup.c, inspect.c and records.c ---- */

onelock_status memcached_checkup(void *store, driver_checkup *checkup, onelock_error *error);
onelock_status memcached_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error);
onelock_status memcached_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error);
onelock_status memcached_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status memcached_put_record(void *store, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status memcached_read_clock(void *store, const char *name, int64_t *unix_ms, nanos deadline,
                                    onelock_error *error);
onelock_status memcached_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error);

#endif
