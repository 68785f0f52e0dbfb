/* The statements before the function, on MySQL and MariaDB: they take the locks and begin. */
#include "transaction/mysql_dialect.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A wait for a row is in whole seconds, and on MySQL so is GET_LOCK's. The rest of a wait is polled. */
#define POLL_INTERVAL_MS 5

static long long max_hold_seconds(const plan *plan)
{
    return earlier(plan->max_hold, 20 * DAY) / SECOND + 1;
}

/* ---- Named locks ---- */

static void take_next_name(transaction *transaction, onelock_status status);

static void on_name_tried(transaction *transaction, onelock_status status)
{
    if (status != ONELOCK_OK || *transaction_cell(transaction, 0) == '1') {
        own(transaction)->locked++;
        take_next_name(transaction, status);
    } else if (own(transaction)->wait_ms > 0) {
        transaction_pause(transaction, POLL_INTERVAL_MS, take_next_name);
    } else {
        const char *name = transaction->plan.names[own(transaction)->locked];
        transaction_end_stage(transaction, transaction_busy(transaction, "", name));
    }
}

/* Here and below, CAST and LIMIT make the reply the same for any character set and sql_select_limit. */
static void take_next_name(transaction *transaction, onelock_status status)
{
    if (status != ONELOCK_OK || own(transaction)->locked == transaction->plan.name_count) {
        transaction_end_stage(transaction, status);
        return;
    }
    int64_t wait_ms = own(transaction)->wait_ms = transaction_wait_ms(transaction);
    hex name = hex_lock_name(transaction, own(transaction)->locked);
    transaction_run(transaction, on_name_tried, "SELECT CAST(GET_LOCK(X'%s', %d.%03d) AS BINARY) LIMIT 1",
                    name.text, (int)(wait_ms / 1000), is_mariadb(transaction) ? (int)(wait_ms % 1000) : 0);
}

/* Unless there is nothing left to wait for. A deadlock rolls the transaction back, and with autocommit off
 * the function's later writes are not kept either. */
static void prepare_to_wait(transaction *transaction, onelock_status status)
{
    const plan *plan = &transaction->plan;
    if (status != ONELOCK_OK || (own(transaction)->locked == plan->name_count && !*plan->row)) {
        transaction_end_stage(transaction, status);
        return;
    }
    if (!*plan->row && !plan->max_hold && is_zero(own(transaction)->settings[STATEMENT_TIMEOUT])) {
        /* No timeout needs to change, and save_settings has checked for the primary. */
        take_next_name(transaction, status);
        return;
    }
    long long idle = strtoll(own(transaction)->settings[IDLE_TIMEOUT], NULL, 10);
    idle = plan->max_hold ? earlier(idle, max_hold_seconds(plan)) : idle;
    own(transaction)->needs_rollback = own(transaction)->needs_restore = true;
    transaction_run(transaction, take_next_name,
                    "SET SESSION " NO_AUTOCOMMIT_OR_FAIL ", wait_timeout = %lld, %s = 0", idle,
                    statement_timeout_name(transaction));
}

/* ---- Saving the settings, in a statement that also tries the first name ---- */

/* The columns after the settings. */
enum {
    IN_TRANSACTION = SETTING_COUNT,
    FIRST_LOCK /* 0 for not locked, 1 for locked, 2 for a read-only server */
};

static void go_on_unless(transaction *transaction, bool is_in_transaction)
{
    onelock_status status = ONELOCK_OK;
    if (is_in_transaction) {
        status =
            error_set(&transaction->error, ONELOCK_INVALID, "the connection is already in a transaction");
    } else if (own(transaction)->is_read_only) {
        status = transaction_not_primary(transaction);
    }
    prepare_to_wait(transaction, status);
}

static void on_isolation_set(transaction *transaction, onelock_status status)
{
    if (status == ONELOCK_OK || transaction->call.reply->code == ER_CANT_CHANGE_TX_CHARACTERISTICS) {
        go_on_unless(transaction, status != ONELOCK_OK);
    } else {
        transaction_end_stage(transaction, status);
    }
}

/* With max_hold, the server's idle limit must be lowered before any lock. */
static bool tries_at_once(const plan *plan)
{
    return plan->name_count > 0 && !plan->max_hold;
}

static bool was_sent(const transaction *transaction)
{
    return transaction->call.reply->code != CR_COMMANDS_OUT_OF_SYNC;
}

static void on_settings(transaction *transaction, onelock_status status)
{
    char first_lock = *transaction_cell(transaction, FIRST_LOCK);
    own(transaction)->locked =
        tries_at_once(&transaction->plan) && was_sent(transaction) && first_lock != '0' && first_lock != '2';
    for (size_t i = 0; status == ONELOCK_OK && i < SETTING_COUNT; i++) {
        const char *cell = transaction_cell(transaction, i);
        snprintf(own(transaction)->settings[i], VALUE_SIZE, "%.*s", (int)strspn(cell, "0123456789."), cell);
        status = *own(transaction)->settings[i] ? ONELOCK_OK : reply_lacks_row(&transaction->error);
    }
    if (status == ONELOCK_OK && !first_lock) {
        status = reply_lacks_row(&transaction->error);
    }
    own(transaction)->is_read_only = first_lock == '2';
    own(transaction)->has_settings = status == ONELOCK_OK;
    onelock_sql_state state = transaction->call.state;
    if (status != ONELOCK_OK) {
        transaction_end_stage(transaction, status);
    } else if (state != ONELOCK_SQL_STATE_UNKNOWN) {
        go_on_unless(transaction, state != ONELOCK_SQL_IDLE);
    } else if (is_mariadb(transaction)) {
        go_on_unless(transaction, *transaction_cell(transaction, IN_TRANSACTION) != '0');
    } else {
        /* MySQL has no @@in_transaction. This changes nothing, and fails in a transaction. */
        transaction_run(transaction, on_isolation_set,
                        "SET @@transaction_isolation = @@session.transaction_isolation");
    }
}

static void save_settings(transaction *transaction)
{
    char try_lock[sizeof(hex) + sizeof IS_READ_ONLY + 64] = "0";
    if (tries_at_once(&transaction->plan)) {
        hex name = hex_lock_name(transaction, 0);
        snprintf(try_lock, sizeof try_lock, "IF(" IS_READ_ONLY ", 2, GET_LOCK(X'%s', 0) <=> 1)", name.text);
    }
    transaction_run(transaction, on_settings,
                    "SELECT CAST(@@autocommit + 0 AS BINARY) a, CAST(@@wait_timeout AS BINARY) b, "
                    "CAST(@@innodb_lock_wait_timeout AS BINARY) c, CAST(@@%s AS BINARY) d, "
                    "CAST(%s + 0 AS BINARY) e, CAST(%s AS BINARY) f LIMIT 1",
                    statement_timeout_name(transaction), is_mariadb(transaction) ? "@@in_transaction" : "0",
                    try_lock);
}

/* ---- The fast path: one free name, on a connection whose driver knows its state ---- */

/* MySQL has no @@in_transaction. This fails in a transaction. Unlike setting the isolation level, it does not
 * undo the caller's SET TRANSACTION. */
#define FAIL_IN_TRANSACTION "session_track_gtids = @@session_track_gtids"

static void on_fast_path_tried(transaction *transaction, onelock_status status)
{
    mysql_transaction *mysql = own(transaction);
    int cause = status == ONELOCK_OK ? 0 : transaction->call.reply->code;
    if (cause == ER_DATA_OUT_OF_RANGE || cause == ER_VARIABLE_NOT_SETTABLE_IN_TRANSACTION ||
        cause == ER_UNKNOWN_SYSTEM_VARIABLE) {
        /* Nothing was locked or changed. The next statements find the reason. */
        save_settings(transaction);
        return;
    }
    mysql->locked = was_sent(transaction);
    mysql->is_on_fast_path = mysql->needs_restore = status == ONELOCK_OK;
    transaction_end_stage(transaction, status);
}

/* Takes the lock and turns autocommit off, or fails and does neither. The server checks what the driver says,
 * because the driver's copy of the state can be out of date. */
static void try_fast_path(transaction *transaction)
{
    char *autocommit = own(transaction)->settings[AUTOCOMMIT];
    snprintf(autocommit, VALUE_SIZE, "%d", !transaction->call.connection.driver_begins);
    own(transaction)->has_tried_fast_path = true;
    char is_proxied[64] = "";
    if (own(transaction)->pipelines) {
        snprintf(is_proxied, sizeof is_proxied, "CONNECTION_ID() <> %" PRIu64 " OR ",
                 transaction->call.connection.connection_id);
    }
    hex name = hex_lock_name(transaction, 0);
    transaction_run(transaction, on_fast_path_tried,
                    "SET SESSION %sautocommit = IF(%s@@autocommit <> %s OR %s, " FAIL
                    ", IF(GET_LOCK(X'%s', 0), 0, " FAIL "))",
                    is_mariadb(transaction) ? "" : FAIL_IN_TRANSACTION ", ",
                    is_mariadb(transaction) ? "@@in_transaction OR " : is_proxied, autocommit,
                    is_mariadb(transaction) ? IS_READ_ONLY : MYSQL_IS_READ_ONLY, name.text);
}

static bool can_try_fast_path(transaction *transaction)
{
    const plan *plan = &transaction->plan;
    return plan->name_count == 1 && !*plan->row && !plan->max_hold &&
           transaction->call.connection.state == ONELOCK_SQL_IDLE && !own(transaction)->has_tried_fast_path;
}

void lock_and_begin_on_mysql(transaction *transaction)
{
    if (own(transaction)->has_settings) {
        prepare_to_wait(transaction, ONELOCK_OK);
    } else if (can_try_fast_path(transaction)) {
        try_fast_path(transaction);
    } else {
        save_settings(transaction);
    }
}

/* ---- The lock row ---- */

static void try_row(transaction *transaction, onelock_status status);

static void on_row_rolled_back(transaction *transaction, onelock_status status)
{
    if (status != ONELOCK_OK || own(transaction)->row_status != ONELOCK_BUSY) {
        transaction_end_stage(transaction, status != ONELOCK_OK ? status : own(transaction)->row_status);
    } else if (own(transaction)->wait_ms > 0) {
        transaction_pause(transaction, POLL_INTERVAL_MS, try_row);
    } else {
        transaction_end_stage(transaction,
                              transaction_busy(transaction, "the lock row ", transaction->plan.row));
    }
}

static void on_row_selected(transaction *transaction, onelock_status status)
{
    const char *enabled = status == ONELOCK_OK ? transaction_cell(transaction, 0) : "";
    int cause = status == ONELOCK_OK ? 0 : transaction->call.reply->code;
    bool busy = cause == ER_LOCK_WAIT_TIMEOUT || cause == ER_LOCK_NOWAIT;
    if (*enabled == '1' || (status != ONELOCK_OK && !busy && cause != ER_NO_SUCH_TABLE)) {
        transaction_end_stage(transaction, status);
        return;
    }
    own(transaction)->row_status = busy ? ONELOCK_BUSY : *enabled ? ONELOCK_ROW_DISABLED : ONELOCK_NO_ROW;
    /* A disabled row, or the gap where a missing one would be, must not stay locked. */
    roll_back_on_mysql(transaction, on_row_rolled_back);
}

static void select_row(transaction *transaction, onelock_status status)
{
    if (status != ONELOCK_OK) {
        transaction_end_stage(transaction, status);
        return;
    }
    hex name = hex_of(transaction->plan.row);
    transaction_run(transaction, on_row_selected,
                    "SELECT CAST(enabled <> 0 AS BINARY) FROM onelock_rows_v1 WHERE name = X'%s' "
                    "LIMIT 1 FOR UPDATE%s",
                    name.text, own(transaction)->wait_ms >= 1000 ? "" : " NOWAIT");
}

static void try_row(transaction *transaction, onelock_status status)
{
    own(transaction)->wait_ms = transaction_wait_ms(transaction);
    int seconds = (int)(own(transaction)->wait_ms / 1000);
    if (seconds) {
        transaction_run(transaction, select_row, "SET SESSION innodb_lock_wait_timeout = %d", seconds);
    } else {
        select_row(transaction, status);
    }
}

void lock_row_on_mysql(transaction *transaction)
{
    try_row(transaction, ONELOCK_OK);
}

/* ---- Starting the function ---- */

/* If the savepoint is missing at the end, the transaction ended while the function ran. */
void start_work_on_mysql(transaction *transaction)
{
    own(transaction)->needs_rollback = own(transaction)->needs_restore = true;
    if (own(transaction)->is_on_fast_path) {
        transaction_run(transaction, transaction_end_stage, "SAVEPOINT onelock");
        return;
    }
    const char *timeout = own(transaction)->settings[STATEMENT_TIMEOUT];
    char lowered[VALUE_SIZE];
    if (transaction->plan.max_hold) {
        long long seconds = max_hold_seconds(&transaction->plan);
        long long limit = is_mariadb(transaction) ? seconds : 1000 * seconds;
        snprintf(lowered, sizeof lowered, "%lld", limit);
        timeout = is_zero(timeout) || strtoll(timeout, NULL, 10) >= limit ? lowered : timeout;
    }
    run_both(transaction, ONELOCK_SQL_RUN, transaction_end_stage,
             "SET SESSION " NO_AUTOCOMMIT_OR_FAIL ", innodb_lock_wait_timeout = %s, %s = %s",
             "SAVEPOINT onelock", own(transaction)->settings[ROW_WAIT_TIMEOUT],
             statement_timeout_name(transaction), timeout);
}
