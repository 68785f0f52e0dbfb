#include "transaction/transaction.h"

#include "transaction/sha256_module.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- For the dialects ---- */

static int64_t ms_until(nanos deadline)
{
    nanos left = later(deadline - clock_now(), 0);
    return left / MILLISECOND + (left % MILLISECOND > 0);
}

int64_t transaction_wait_ms(const transaction *transaction)
{
    return earlier(ms_until(transaction->plan.wait_deadline), DAY / MILLISECOND);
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

bool transaction_is_to_commit(const transaction *transaction)
{
    return transaction->ending == ONELOCK_END_COMMIT || transaction->ending == ONELOCK_END_STOP;
}

const char *transaction_cell(const transaction *transaction, size_t column)
{
    return reply_cell(transaction->call.reply, 0, column);
}

static void on_reply(void *data, const onelock_sql_reply *reply)
{
    transaction *transaction = data;
    onelock_sql_call *call = &transaction->call;
    if (reply->message) {
        transaction->after_step(transaction, transaction->dialect->describe_failure(transaction, reply));
    } else if (transaction->script_rest) {
        sql_call_run(call, call->step.action, strsep(&transaction->script_rest, ";"), NULL, on_reply, data);
    } else {
        transaction->after_step(transaction, ONELOCK_OK);
    }
}

void transaction_send(transaction *transaction, onelock_sql_action action, const onelock_sql_value *values,
                      transaction_fn *then, const char *format, ...)
{
    char *script;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&script, format, arguments);
    va_end(arguments);
    if (length < 0) {
        sql_call_out_of_memory(&transaction->call);
        return;
    }
    free(transaction->script);
    transaction->script = transaction->script_rest = script;
    transaction->after_step = then;
    bool is_split = transaction->call.connection.single_statements && !values;
    sql_call_run(&transaction->call, action, strsep(&transaction->script_rest, is_split ? ";" : ""), values,
                 on_reply, transaction);
}

static void on_paused(void *data, const onelock_sql_reply *reply)
{
    (void)reply;
    transaction *transaction = data;
    transaction->after_step(transaction, ONELOCK_OK);
}

void transaction_pause(transaction *transaction, int64_t ms, transaction_fn *then)
{
    transaction->after_step = then;
    sql_call_ask(&transaction->call, ONELOCK_SQL_PAUSE, on_paused, transaction);
    transaction->call.step.pause_ms = earlier(ms, transaction_wait_ms(transaction));
}

void transaction_end_stage(transaction *transaction, onelock_status status)
{
    transaction->after_stage(transaction, status);
}

/* ---- The stages, from the last to the first ---- */

static void start_stage(transaction *transaction, transaction_stage *stage, transaction_fn *then)
{
    transaction->after_stage = then;
    stage(transaction);
}

static void set_deadline(transaction *transaction, nanos deadline)
{
    transaction->deadline = deadline;
    transaction->call.step.limit_ms = deadline == NEVER ? ONELOCK_FOREVER : later(ms_until(deadline), 1);
}

static void allow_timeout(transaction *transaction)
{
    set_deadline(transaction, after(clock_now(), transaction->plan.timeout));
}

/* The binding may have closed the connection, or may be about to. */
static bool is_past_deadline(transaction *transaction)
{
    bool is_past = transaction->call.reply->timed_out || clock_now() >= transaction->deadline;
    transaction->call.broken |= is_past;
    return is_past;
}

static void on_cleaned_up(transaction *transaction, onelock_status status)
{
    onelock_sql_call *call = &transaction->call;
    sql_call_end(call, transaction->outcome.status, &transaction->outcome);
    call->step.may_hold_locks = call->broken || status != ONELOCK_OK;
    call->step.state =
        transaction->got | (call->step.may_hold_locks || transaction->not_primary ? ONELOCK_DISCARD : 0);
}

static void finish(transaction *transaction, onelock_status status)
{
    bool is_unchanged = transaction->phase == PHASE_PREPARING;
    transaction->phase = PHASE_CLEANING_UP;
    transaction->outcome = transaction->error;
    transaction->outcome.status = status;
    if (is_unchanged || transaction->call.broken) {
        on_cleaned_up(transaction, ONELOCK_OK);
    } else {
        start_stage(transaction, transaction->dialect->clean_up, on_cleaned_up);
    }
}

static onelock_status commit_is_unknown(transaction *transaction)
{
    return error_set(&transaction->error, ONELOCK_UNKNOWN, "the commit may or may not have been made: %s",
                     transaction->error.message);
}

static void on_committed(transaction *transaction, onelock_status status)
{
    if (status == ONELOCK_UNAVAILABLE && !transaction->not_primary) {
        status = commit_is_unknown(transaction);
    } else if (status == ONELOCK_OK && transaction->ending == ONELOCK_END_STOP) {
        status = error_set(&transaction->error, ONELOCK_STOPPED,
                           "the function stopped, and what it wrote was committed");
    }
    finish(transaction, status);
}

static void on_checked(transaction *transaction, onelock_status status)
{
    if (status != ONELOCK_OK) {
        finish(transaction, status);
    } else if (!transaction_is_to_commit(transaction)) {
        finish(transaction,
               error_set(&transaction->error, ONELOCK_FAILED, "the function failed, and was rolled back"));
    } else {
        start_stage(transaction, transaction->dialect->commit, on_committed);
        if (transaction->call.step.action == ONELOCK_SQL_COMMIT) {
            transaction->phase = PHASE_COMMITTING;
        }
    }
}

static void on_work_done(void *data, const onelock_sql_reply *reply)
{
    transaction *transaction = data;
    onelock_error *error = &transaction->error;
    transaction->ending = reply->ending;
    if (is_past_deadline(transaction)) {
        finish(transaction,
               error_set(error, ONELOCK_LOST,
                         "max_hold ran out: the connection was closed, and the transaction rolled back"));
        return;
    }
    allow_timeout(transaction);
    if (reply->ending == ONELOCK_END_DEADLOCK) {
        finish(transaction, error_set(error, ONELOCK_DEADLOCK,
                                      "the function had a deadlock, and was rolled back: try it again"));
    } else if (reply->connection_lost) {
        finish(transaction,
               error_set(error, ONELOCK_UNAVAILABLE, "the connection broke before the commit: %.*s",
                         (int)strcspn(reply->message, "\n"), reply->message));
    } else {
        start_stage(transaction, transaction->dialect->check, on_checked);
    }
}

/* Every failure after `prepare` and before the function comes here too. */
static void on_wait_ended(transaction *transaction, onelock_status status)
{
    if (is_past_deadline(transaction)) {
        finish(transaction,
               error_set(&transaction->error, ONELOCK_UNAVAILABLE, "the server gave no answer in time"));
    } else if (status != ONELOCK_OK) {
        allow_timeout(transaction);
        finish(transaction, status);
    } else {
        sql_call_ask(&transaction->call, ONELOCK_SQL_WORK, on_work_done, transaction);
        transaction->call.step.state = transaction->got;
        set_deadline(transaction, transaction->hold_deadline);
    }
}

static void lock(transaction *transaction, onelock_status status);

static void on_locked(transaction *transaction, onelock_status status)
{
    const plan *plan = &transaction->plan;
    if (status == ONELOCK_OK) {
        transaction->got |= plan->name_count ? ONELOCK_GOT_KEYS : 0;
        transaction->hold_deadline = plan->max_hold ? after(clock_now(), plan->max_hold) : NEVER;
        start_stage(transaction, transaction->dialect->start_work, on_wait_ended);
    } else if ((status == ONELOCK_DEADLOCK || status == ONELOCK_BUSY) &&
               transaction_wait_ms(transaction) > 0) {
        /* Nothing has been done yet, so a conflict, or a wait that the server ended early, is tried again. */
        start_stage(transaction, transaction->dialect->clean_up, lock);
    } else {
        on_wait_ended(transaction, status);
    }
}

static void on_row_locked(transaction *transaction, onelock_status status)
{
    const plan *plan = &transaction->plan;
    transaction->got = status == ONELOCK_OK ? ONELOCK_GOT_ROW : 0;
    if (status == ONELOCK_NO_ROW || status == ONELOCK_ROW_DISABLED) {
        error_format(&transaction->error, status, 0,
                     status == ONELOCK_NO_ROW ? "there is no lock row " KEY_FORMAT
                                                ": add it with onelock rows add"
                                              : "the lock row " KEY_FORMAT " is disabled",
                     plan->row);
        status = plan->needs_row ? status : ONELOCK_OK;
    }
    on_locked(transaction, status);
}

static void on_names_locked(transaction *transaction, onelock_status status)
{
    if (status == ONELOCK_OK && *transaction->plan.row) {
        start_stage(transaction, transaction->dialect->lock_row, on_row_locked);
    } else {
        on_locked(transaction, status);
    }
}

static void lock(transaction *transaction, onelock_status status)
{
    if (status == ONELOCK_OK) {
        start_stage(transaction, transaction->dialect->lock_and_begin, on_names_locked);
    } else {
        on_wait_ended(transaction, status);
    }
}

static void on_store_checked(void *data, onelock_status status)
{
    transaction *transaction = data;
    if (transaction->check.is_read_only) {
        status = transaction_not_primary(transaction);
    } else if (status == ONELOCK_OK) {
        status = plan_apply_store(&transaction->plan, &transaction->check.ours, &transaction->error);
    }
    lock(transaction, status);
}

static void on_prepared(transaction *transaction, onelock_status status)
{
    const plan *plan = &transaction->plan;
    if (status != ONELOCK_OK) {
        finish(transaction, status);
        return;
    }
    transaction->phase = PHASE_ACTIVE;
    if (plan->store) {
        unsigned uses = (plan->name_count ? USES_NAMED_LOCKS : 0U) | (*plan->row ? USES_LOCK_ROW : 0U);
        connection_check_run(&transaction->check, &transaction->call, uses, &transaction->error,
                             on_store_checked, transaction);
    } else {
        lock(transaction, ONELOCK_OK);
    }
}

static void start(void *data, const onelock_sql_reply *reply)
{
    (void)reply;
    transaction *transaction = data;
    set_deadline(transaction, after(transaction->plan.wait_deadline, transaction->plan.timeout));
    start_stage(transaction, transaction->dialect->prepare, on_prepared);
}

/* ---- The call ---- */

static void cancel(onelock_sql_call *call)
{
    transaction *transaction = (struct transaction *)call;
    if (transaction->phase != PHASE_CLEANING_UP) {
        allow_timeout(transaction);
        finish(transaction, error_set(&transaction->error, ONELOCK_CANCELLED,
                                      "the transaction was cancelled, and nothing was committed"));
    }
}

static void fail(onelock_sql_call *call, const onelock_error *cause)
{
    transaction *transaction = (struct transaction *)call;
    call->broken |= transaction->phase != PHASE_PREPARING;
    if (transaction->phase == PHASE_CLEANING_UP) {
        on_cleaned_up(transaction, cause->status);
        return;
    }
    transaction->error = *cause;
    finish(transaction,
           transaction->phase == PHASE_COMMITTING ? commit_is_unknown(transaction) : cause->status);
}

static void destroy(onelock_sql_call *call)
{
    transaction *transaction = (struct transaction *)call;
    connection_check_free(&transaction->check);
    plan_free(&transaction->plan);
    free(transaction->script);
}

onelock_status onelock_sql_transaction(const onelock_sql_connection *connection,
                                       const onelock_transaction_options *options, onelock_sql_call **call,
                                       onelock_error *error)
{
    static const sql_call_type type = {cancel, fail, destroy};
    onelock_sql_connection known;
    onelock_status status = read_sql_connection(connection, &known, call, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!known.server_version || !*known.server_version) {
        return error_set(error, ONELOCK_INVALID, "a transaction needs the connection's `server_version`");
    }
    if ((status = sha256_load(error)) != ONELOCK_OK) {
        return status;
    }
    const transaction_dialect *dialect =
        known.database == ONELOCK_SQL_MYSQL ? &mysql_transaction_dialect : &postgres_transaction_dialect;
    plan plan;
    status = plan_make(&plan, options, error);
    if (status == ONELOCK_OK && plan.store) {
        status = store_check(plan.store, error);
    }
    transaction *made =
        status == ONELOCK_OK ? sql_call_new(dialect->size, &type, &known, plan.store, start) : NULL;
    if (!made) {
        plan_free(&plan);
        return status == ONELOCK_OK ? error_no_memory(error) : status;
    }
    made->dialect = dialect;
    made->plan = plan;
    status = dialect->read_version(made, known.server_version, error);
    if (status != ONELOCK_OK) {
        onelock_sql_free(&made->call);
        return status;
    }
    *call = &made->call;
    return error_clear(error);
}
