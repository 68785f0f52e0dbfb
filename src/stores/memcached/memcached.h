/* A memcached:// handle, and running errands on it. */
#ifndef ONELOCK_STORES_MEMCACHED_MEMCACHED_H
#define ONELOCK_STORES_MEMCACHED_MEMCACHED_H

#include "stores/memcached/items.h"
#include "stores/memcached/pool.h"

typedef struct memcached_store {
    link_pool pool;
    nanos lease;
    nanos timeout;
    int64_t pid;
    char handle[33]; /* random, in hex */
    char host[HOST_LENGTH_MAX + 1];
} memcached_store;

/* ---- errand.c ---- */

/* A chain of commands about one name. Each step gets the reply to the last command, and sends one more, or
 * else has ended the errand with the result in `request`. The errands of a batch share their round trips. */
typedef struct errand errand;
typedef void step_fn(errand *errand, const reply *reply);
struct errand {
    const memcached_store *store;
    memcached_link *link;
    driver_request *request;
    void *data;
    step_fn *first; /* if a step has sent two commands: gets the first reply, and sends nothing */
    step_fn *next;
    step_fn
        *if_full; /* if set after a put: gets its reply in place of `next` when the server is out of memory */
    step_fn *after_free; /* the step that ask_free was given */
    int64_t cas;         /* that the last put was conditional on */
    bool stored;         /* take: the outcome of its last put */
    unsigned commands;
    char claim[CLAIM_ID_SIZE];
};

/* `begin` is the first step, and gets no reply. Every request's result starts as OK. */
typedef struct errand_plan {
    step_fn *begin;
    void *data;
    bool urgent;
} errand_plan;

void run_errands(memcached_store *store, errand_plan plan, driver_request *requests, size_t count,
                 nanos deadline);

/* For the methods that are about one name. */
onelock_status run_errand(memcached_store *store, errand_plan plan, driver_request request, nanos deadline,
                          onelock_error *error);

/* The reply is a value, or missing. */
void ask_get(errand *errand, item_kind kind, step_fn *next);

/* These act only on an item that has that CAS value. With 0, ask_put acts only if there is no item, and
 * ask_delete on any. The value is ITEM_MARK's, in up to two parts, and lasts at least for `life`. */
void ask_put(errand *errand, item_kind kind, int64_t cas, nanos life, cursor head, cursor tail,
             step_fn *next);
void ask_delete(errand *errand, item_kind kind, int64_t cas, step_fn *next);

/* Gives the item with that CAS value a new life, and needs no memory for it. The item becomes stale. */
void ask_extend(errand *errand, item_kind kind, int64_t cas, nanos life, step_fn *next);

/* The longest that an item lasts, if it was put with that life. */
int64_t seconds_for(nanos life);

/* ---- locks.c ---- */

driver_batch_fn memcached_take, memcached_renew, memcached_release;

/* From the reply to a get of the lock, with the token filled in. False if it is missing or not onelock's. */
bool read_lock(const errand *errand, const reply *reply, lock_value *value);
bool is_own_hold(const errand *errand, const lock_value *value);

/* Frees the lock whose item has that CAS value. */
void ask_free(errand *errand, int64_t cas, int64_t guarded_until, step_fn *next);

/* ---- waiters.c: each is the end of an errand, and leaves its result as it is ---- */

void join_waiters(errand *errand);
void leave_waiters(errand *errand);

/* ---- examine.c ---- */

onelock_status memcached_examine(void *store, driver_checkup *checkup, onelock_error *error);

/* ---- look.c ---- */

onelock_status memcached_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error);
onelock_status memcached_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error);

/* ---- records.c ---- */

onelock_status memcached_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status memcached_put_record(void *store, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status memcached_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error);

#endif
