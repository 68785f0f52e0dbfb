#include "transaction/transaction.h"

#include "transaction/watchdog.h"

int64_t transaction_wait_ms(const transaction *transaction)
{
    nanos left = earlier(later(transaction->plan.wait_deadline - clock_now(), 0), DAY);
    return (left + MILLISECOND - 1) / MILLISECOND;
}

onelock_status transaction_busy(transaction *transaction, const char *what, const char *name)
{
    return error_set(&transaction->error, ONELOCK_BUSY, "%s" KEY_FORMAT " is busy: someone else holds it",
                     what, name);
}

onelock_status transaction_not_primary(transaction *transaction)
{
    transaction->not_primary = true;
    return error_set(&transaction->error, ONELOCK_UNAVAILABLE,
                     "nothing was committed, because " READ_ONLY_CAUSE);
}

static onelock_status check_store(transaction *transaction)
{
    plan *plan = &transaction->plan;
    transaction_scope scope = {.has_keys = plan->name_count > 0, .has_row = *plan->row != '\0'};
    onelock_status status = onelock_transaction_scope_(plan->store, transaction->kind,
                                                       transaction->connection, &scope, &transaction->error);
    if (scope.is_read_only) {
        return transaction_not_primary(transaction);
    }
    return status == ONELOCK_OK ? plan_apply_scope(plan, &scope, &transaction->error) : status;
}

static onelock_status lock_once(transaction *transaction, unsigned *state)
{
    const plan *plan = &transaction->plan;
    *state = 0;
    onelock_status status = transaction->steps->lock_and_begin(transaction);
    if (status == ONELOCK_OK && *plan->row) {
        status = transaction->steps->lock_row(transaction);
        *state = status == ONELOCK_OK ? ONELOCK_GOT_ROW : 0;
    }
    if (status == ONELOCK_NO_ROW || status == ONELOCK_ROW_DISABLED) {
        error_format(&transaction->error, status, 0,
                     status == ONELOCK_NO_ROW ? "there is no lock row " KEY_FORMAT
                                                ": add it with onelock rows add"
                                              : "the lock row " KEY_FORMAT " is disabled",
                     plan->row);
        status = plan->needs_row ? status : ONELOCK_OK;
    }
    *state |= status == ONELOCK_OK && plan->name_count ? ONELOCK_GOT_KEYS : 0;
    return status;
}

/* Nothing has been done yet, so a conflict, or a wait that the server ended early, is simply tried again. */
static onelock_status lock(transaction *transaction, unsigned *state)
{
    for (;;) {
        onelock_status status = lock_once(transaction, state);
        if ((status != ONELOCK_DEADLOCK && status != ONELOCK_BUSY) || transaction_wait_ms(transaction) == 0) {
            return status;
        }
        status = transaction->steps->clean_up(transaction);
        if (status != ONELOCK_OK) {
            return status;
        }
    }
}

static onelock_status finish(transaction *transaction, onelock_ending ending)
{
    onelock_error *error = &transaction->error;
    bool to_commit = ending == ONELOCK_END_COMMIT || ending == ONELOCK_END_STOP;
    if (ending == ONELOCK_END_DEADLOCK) {
        return error_set(error, ONELOCK_DEADLOCK,
                         "the function had a deadlock, and was rolled back: try it again");
    }
    onelock_status status = transaction->steps->check(transaction, to_commit);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!to_commit) {
        return error_set(error, ONELOCK_FAILED, "the function failed, and was rolled back");
    }
    status = transaction->steps->commit(transaction);
    if (status == ONELOCK_UNAVAILABLE && !transaction->not_primary) {
        return error_set(error, ONELOCK_UNKNOWN, "the commit may or may not have been made: %s",
                         error->message);
    }
    return status == ONELOCK_OK && ending == ONELOCK_END_STOP
               ? error_set(error, ONELOCK_STOPPED, "the function stopped, and what it wrote was committed")
               : status;
}

static onelock_status lock_and_work(transaction *transaction, watchdog *watchdog, unsigned *state)
{
    const plan *plan = &transaction->plan;
    onelock_status status = plan->store ? check_store(transaction) : ONELOCK_OK;
    if (status == ONELOCK_OK) {
        status = lock(transaction, state);
    }
    nanos hold_deadline = plan->max_hold ? after(clock_now(), plan->max_hold) : NEVER;
    if (status == ONELOCK_OK) {
        status = transaction->steps->start_work(transaction);
    }
    if (!watchdog_set_deadline(watchdog,
                               status == ONELOCK_OK ? hold_deadline : after(clock_now(), plan->timeout))) {
        return error_set(&transaction->error, ONELOCK_UNAVAILABLE, "the server gave no answer in time");
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    onelock_ending ending = transaction->steps->work(transaction, *state);
    if (!watchdog_set_deadline(watchdog, after(clock_now(), plan->timeout))) {
        return error_set(&transaction->error, ONELOCK_LOST,
                         "max_hold ran out: the connection was closed, and the transaction rolled back");
    }
    return finish(transaction, ending);
}

static onelock_status run_with_watchdog(transaction *transaction, int socket, unsigned *state)
{
    watchdog watchdog;
    onelock_status status =
        watchdog_start(&watchdog, socket, after(transaction->plan.wait_deadline, transaction->plan.timeout),
                       &transaction->error);
    if (status != ONELOCK_OK) {
        return status;
    }
    status = transaction->steps->prepare(transaction);
    if (status == ONELOCK_OK) {
        status = lock_and_work(transaction, &watchdog, state);
        onelock_error outcome = transaction->error;
        transaction->broken = transaction->broken || transaction->steps->clean_up(transaction) != ONELOCK_OK;
        transaction->error = outcome;
    }
    /* If the cleanup failed, shutting the connection down releases the locks and ends the transaction. */
    transaction->broken = watchdog_stop(&watchdog, transaction->broken);
    return status;
}

onelock_status transaction_run(transaction *transaction, int socket,
                               const onelock_transaction_options *options, unsigned *state,
                               onelock_error *error)
{
    unsigned got = 0;
    onelock_status status =
        transaction->connection && transaction->has_function
            ? plan_make(&transaction->plan, options, &transaction->error)
            : error_set(&transaction->error, ONELOCK_INVALID, "a connection and a function are needed");
    if (status == ONELOCK_OK && socket < 0) {
        transaction->broken = true;
        status = error_set(&transaction->error, ONELOCK_UNAVAILABLE, "the connection is not open");
    } else if (status == ONELOCK_OK) {
        status = run_with_watchdog(transaction, socket, &got);
    }
    plan_free(&transaction->plan);
    if (state) {
        *state = got | (transaction->broken || transaction->not_primary ? ONELOCK_DISCARD : 0);
    }
    return status == ONELOCK_OK ? error_clear(error) : error_copy(error, &transaction->error);
}
