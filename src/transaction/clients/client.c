#include "transaction/clients/client.h"

#include "stores/sql/dialect.h"
#include "transaction/clients/watchdog.h"

static nanos deadline_of(const onelock_sql_step *step)
{
    return step->limit_ms > 0 ? after(clock_now(), from_ms(step->limit_ms)) : NEVER;
}

static const onelock_sql_step *do_step(client *client, const onelock_sql_step *step, onelock_sql_call *call,
                                       watchdog *watchdog)
{
    onelock_sql_reply reply = {.size = sizeof reply};
    struct timespec pause = to_timespec(from_ms(step->pause_ms));
    switch (step->action) {
    case ONELOCK_SQL_WORK:
        client->work(client, step->state, &reply);
        /* In C the function may return any number, and an unknown one means a rollback. */
        reply.ending = (unsigned)reply.ending <= ONELOCK_END_DEADLOCK ? reply.ending : ONELOCK_END_ROLLBACK;
        reply.timed_out = !watchdog_set_deadline(watchdog, NEVER);
        return onelock_sql_next(call, &reply);
    case ONELOCK_SQL_PAUSE:
        nanosleep(&pause, NULL);
        return onelock_sql_next(call, NULL);
    case ONELOCK_SQL_ASK_STORE:
        return onelock_sql_next(call, NULL);
    default:
        return run_user_step(client->connection, step, call, onelock_sql_next);
    }
}

static onelock_status do_steps(client *client, onelock_sql_call *call, unsigned *state, onelock_error *error)
{
    const onelock_sql_step *step = onelock_sql_next(call, NULL);
    watchdog watchdog;
    onelock_status status = watchdog_start(&watchdog, client->socket, deadline_of(step), error);
    if (status != ONELOCK_OK) {
        return status;
    }
    while (step->action != ONELOCK_SQL_DONE) {
        step = do_step(client, step, call, &watchdog);
        if (step->limit_ms) {
            watchdog_set_deadline(&watchdog, deadline_of(step));
        }
    }
    /* If the cleanup failed, shutting the connection down releases the locks and ends the transaction. */
    *state = step->state | (watchdog_stop(&watchdog, step->may_hold_locks) ? ONELOCK_DISCARD : 0);
    return error_copy(error, &step->result);
}

onelock_status client_run(client *client, const onelock_transaction_options *options, unsigned *state,
                          onelock_error *error)
{
    const char *defect = client->socket < 0 ? "the connection is not open" : client->defect;
    if (defect) {
        /* Such a connection cannot be described, but wrong options are still reported first. */
        client->description.server_version = "1";
        client->description.state = ONELOCK_SQL_IDLE;
    }
    unsigned got = 0;
    onelock_sql_call *call = NULL;
    onelock_status status = client->connection && client->has_function
                                ? onelock_sql_transaction(&client->description, options, &call, error)
                                : error_set(error, ONELOCK_INVALID, "a connection and a function are needed");
    if (status == ONELOCK_OK && defect) {
        got = ONELOCK_DISCARD;
        status = error_set(error, ONELOCK_UNAVAILABLE, "%s", defect);
    } else if (status == ONELOCK_OK) {
        status = do_steps(client, call, &got, error);
    }
    onelock_sql_free(call);
    if (state) {
        *state = got;
    }
    return status;
}
