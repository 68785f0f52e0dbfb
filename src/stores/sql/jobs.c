/* The queue driver of both SQL modules. */
#include "stores/sql/listener.h"

#include <stdlib.h>

static database_kind kind(void)
{
    return the_dialect.kind;
}

static onelock_status ask(void *store, sql_query *script, nanos deadline, bool *maybe_applied,
                          onelock_error *error)
{
    return pool_ask(&((sql_store *)store)->pool, script, deadline, maybe_applied, error);
}

static onelock_status ask_through(void *connection, const database_identity *database, sql_query *script,
                                  onelock_error *error)
{
    query_reset(script);
    return the_dialect.exchange_through(connection, database, script, error) == SQL_DONE ? ONELOCK_OK
                                                                                         : error->status;
}

static void *listen_for_jobs(void *store, driver_callbacks *host)
{
    listener *listener = malloc(sizeof *listener);
    if (listener) {
        listener_init(listener, store, SQL_LISTEN_FOR_JOBS, host);
        listener_hears(listener);
    }
    return listener;
}

static void stop_listening(void *listener)
{
    listener_stop(listener);
    free(listener);
}

onelock_status sql_job_table(void *store, job_table *table, onelock_error *error)
{
    (void)error;
    static const job_queue_driver driver = {
        DRIVER_ABI, kind, ask, ask_through, listen_for_jobs, .stop_listening = stop_listening};
    *table = (job_table){&driver, .queue = store,
                         .has_native_locks = ((sql_store *)store)->method == &native_method};
    return ONELOCK_OK;
}
