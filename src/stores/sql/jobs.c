/* The job queue driver of both SQL modules. */
#include "stores/sql/store.h"

static database_kind kind(void)
{
    return the_dialect.kind;
}

static onelock_status run(void *store, sql_query *script, nanos deadline, bool *maybe_applied,
                          onelock_error *error)
{
    onelock_status status = store_run(store, script, deadline, error);
    *maybe_applied |= script->maybe_applied;
    return status;
}

static void *listen_for_jobs(void *store, driver_callbacks *callbacks)
{
    sql_listener *listener = sql_listener_new(store, SQL_LISTEN_FOR_JOBS, callbacks);
    if (listener) {
        sql_listener_resume(listener);
    }
    return listener;
}

onelock_status sql_job_table(void *store, job_table *table, onelock_error *error)
{
    (void)error;
    static const job_queue_driver driver = {DRIVER_ABI,
                                            kind,
                                            run,
                                            .listen = listen_for_jobs,
                                            .stop_listening = sql_listener_free,
                                            .write_script = write_user_script,
                                            .describe_reply = describe_user_reply,
                                            .run_step = run_user_step};
    *table = (job_table){&driver, .queue = store,
                         .has_native_locks = ((sql_store *)store)->method == &native_method};
    return ONELOCK_OK;
}
