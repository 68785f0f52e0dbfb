/* A mysql:// or postgres:// handle. */
#ifndef ONELOCK_STORES_SQL_STORE_H
#define ONELOCK_STORES_SQL_STORE_H

#include "driver/sql_admin.h"
#include "stores/sql/budget.h"
#include "stores/sql/pool.h"
#include "stores/sql/schema.h"

/* After a connection is refused, how long to make do with those that are open. */
#define GROWTH_PAUSE SECOND

enum {
    /* Most holds are short, so a waiter's first polls come quickly. */
    QUICK_POLLS = 4
};

typedef struct sql_method sql_method;

/* The start of each method's own struct. */
struct sql_store {
    const sql_method *method;
    sql_settings *settings;
    driver_callbacks *host;
    nanos lease;
    nanos timeout;
    int64_t pid;
    char host_name[HOST_LENGTH_MAX + 1];
    char handle[33];            /* random, in hex */
    schema_texts *schema;       /* NULL unless the URL names one */
    atomic_uint checked_tables; /* a bit for each of sql_tables that is known to be in the right schema */
    pool pool;
    budget budget;
    _Atomic nanos last_poll; /* the latest that has been planned */
    _Atomic nanos next_results_sweep;
    pthread_mutex_t listeners_mutex; /* taken before a listener's own */
    LIST_HEAD(, listener) listeners;
};

/* One way of holding locks. `calls` has the driver's methods from take to break_hold, put_record, and
 * perhaps anchor. */
struct sql_method {
    size_t size;
    /* `stop` follows, whatever this returns. */
    onelock_status (*start)(sql_store *store, onelock_error *error);
    void (*stop)(sql_store *store);
    /* Runs a query that is no take, renewal or release. Unless `held` is NULL, the handle holds that name,
     * and no new connection may be needed; LOST if it turns out not to. */
    onelock_status (*ask)(sql_store *store, const char *held, sql_query *query, nanos deadline,
                          onelock_error *error);
    driver calls;
};

extern const sql_method native_method;
extern const sql_method table_method;

/* How soon a waiter that nothing will wake is to ask again. */
nanos store_plan_poll(sql_store *store, uint32_t round);

/* ---- scan.c ---- */

/* Gives `read_row` each row whose name starts with `prefix`, a page at a time. The statement takes a range of
 * names and a limit, and gives the name first. */
onelock_status store_scan(sql_store *store, sql_statement statement, const char *prefix,
                          void (*read_row)(const char *const *cells, void *data), void *data,
                          onelock_error *error);

/* ---- results.c ---- */

onelock_status results_get(void *store, const char *name, bool holding, driver_record *record, nanos deadline,
                           onelock_error *error);
onelock_status results_put(void *store, const driver_request *holder, const driver_record *record,
                           nanos deadline, onelock_error *error);
onelock_status results_forget(void *store, const char *name, bool *found, nanos deadline,
                              onelock_error *error);

/* ---- examine.c ---- */

onelock_status sql_examine(void *store, driver_checkup *checkup, onelock_error *error);

/* ---- jobs.c ---- */

onelock_status sql_job_table(void *store, job_table *table, onelock_error *error);

/* ---- rows.c ---- */

onelock_status rows_add(void *store, const char *name, const char *remark, onelock_error *error);
onelock_status rows_switch(void *store, const char *const *names, size_t count, bool enabled, size_t *missing,
                           onelock_error *error);
onelock_status rows_list(void *store, const char *prefix, onelock_row_fn each, void *data,
                         onelock_error *error);

#endif
