/* The statements after the function, on MySQL and MariaDB: they check, commit and release. */
#include "transaction/mysql_dialect.h"

#include <stdio.h>

#define COMMIT "COMMIT AND NO CHAIN NO RELEASE"
/* A COMMIT ends the effect of the caller's SET TRANSACTION. Turning autocommit on does not, so this does. */
#define RESET_CHARACTERISTICS                                                                                \
    " /*!50720 , transaction_isolation = @@transaction_isolation, "                                          \
    "transaction_read_only = @@transaction_read_only */"

/* ---- Checking that the transaction is still open ---- */

static void on_savepoint_released(transaction *transaction, onelock_status status)
{
    onelock_error *error = &transaction->error;
    if (status == ONELOCK_OK) {
        transaction_end_stage(transaction, status);
        return;
    }
    if (transaction->call.reply->code != ER_SP_DOES_NOT_EXIST) {
        status = status == ONELOCK_INVALID ? (error->status = ONELOCK_FAILED) : status;
    } else if (own(transaction)->had_conflict) {
        status = error_set(error, ONELOCK_DEADLOCK,
                           "the server rolled the function back, for a deadlock or a conflict: try it again");
    } else {
        status =
            error_set(error, ONELOCK_UNKNOWN,
                      "the transaction ended while the function ran, by its own COMMIT, ROLLBACK or DDL, or "
                      "by a deadlock that it ignored; what it wrote after that was rolled back");
    }
    transaction_end_stage(transaction, status);
}

static void release_savepoint(transaction *transaction)
{
    if (own(transaction)->is_on_fast_path && transaction_is_to_commit(transaction)) {
        /* The commit checks for the primary. */
        transaction_run(transaction, on_savepoint_released, "RELEASE SAVEPOINT onelock");
    } else {
        run_both(transaction, ONELOCK_SQL_RUN, on_savepoint_released, "RELEASE SAVEPOINT onelock",
                 "SET SESSION %s", NO_AUTOCOMMIT_OR_FAIL);
    }
}

static void on_errors_shown(transaction *transaction, onelock_status status)
{
    const onelock_sql_reply *reply = transaction->call.reply;
    for (size_t row = 0; status == ONELOCK_OK && row < reply->row_count; row++) {
        own(transaction)->had_conflict |= is_conflict(cell_number(reply_cell(reply, row, 1)));
    }
    release_savepoint(transaction);
}

void check_on_mysql(transaction *transaction)
{
    own(transaction)->had_conflict = is_conflict(transaction->call.reply->code);
    if (own(transaction)->had_conflict || transaction_is_to_commit(transaction)) {
        release_savepoint(transaction);
    } else {
        /* Closing a prepared statement clears the client library's last error, but not the server's. */
        transaction_run(transaction, on_errors_shown, "SHOW ERRORS");
    }
}

/* ---- Committing and cleaning up ---- */

/* It restores the settings, and releases the first name if that is locked. */
static last_statement write_last_statement(transaction *transaction)
{
    const mysql_transaction *mysql = own(transaction);
    char release[sizeof(hex) + 64] = "";
    if (mysql->locked > 0) {
        hex name = hex_lock_name(transaction, 0);
        snprintf(release, sizeof release, " + 0 * ISNULL(RELEASE_LOCK(X'%s'))", name.text);
    }
    last_statement out;
    if (mysql->is_on_fast_path) {
        snprintf(out.text, sizeof out.text, "SET SESSION autocommit = %s%s%s", mysql->settings[AUTOCOMMIT],
                 release, is_mariadb(transaction) ? "" : RESET_CHARACTERISTICS);
        return out;
    }
    snprintf(out.text, sizeof out.text,
             "SET SESSION autocommit = %s, wait_timeout = %s%s, innodb_lock_wait_timeout = %s, %s = %s",
             mysql->settings[AUTOCOMMIT], mysql->settings[IDLE_TIMEOUT], release,
             mysql->settings[ROW_WAIT_TIMEOUT], statement_timeout_name(transaction),
             mysql->settings[STATEMENT_TIMEOUT]);
    return out;
}

/* MySQL has no deferred constraints, so any other error leaves the commit's outcome unknown. */
static void on_committed(transaction *transaction, onelock_status status)
{
    own(transaction)->needs_rollback = status != ONELOCK_OK;
    transaction_end_stage(transaction,
                          status == ONELOCK_OK || status == ONELOCK_DEADLOCK ? status : ONELOCK_UNAVAILABLE);
}

static void note_restored(transaction *transaction, onelock_status status)
{
    if (status == ONELOCK_OK) {
        own(transaction)->locked = 0;
        own(transaction)->needs_restore = false;
    }
}

static void on_committed_and_restored(transaction *transaction, onelock_status status)
{
    note_restored(transaction, status);
    on_committed(transaction, status);
}

/* Autocommit is on only if the commit has succeeded. */
static void offer_last_statement(transaction *transaction)
{
    mysql_transaction *mysql = own(transaction);
    hex name = hex_lock_name(transaction, 0);
    snprintf(mysql->after_commit.text, sizeof mysql->after_commit.text,
             "SET SESSION autocommit = IF(@@autocommit, %s + 0 * ISNULL(RELEASE_LOCK(X'%s')), " FAIL
             ")" RESET_CHARACTERISTICS,
             mysql->settings[AUTOCOMMIT], name.text);
    transaction->call.step.next_text = mysql->after_commit.text;
}

/* It also checks for the primary. */
static void commit_on_fast_path(transaction *transaction)
{
    if (is_mariadb(transaction)) {
        /* Each part runs only if the one before it succeeds. The session's statement timeout is not known,
         * and it could fail the statement after the commit. */
        last_statement last = write_last_statement(transaction);
        transaction_send(transaction, ONELOCK_SQL_COMMIT, NULL, on_committed_and_restored,
                         "SET STATEMENT max_statement_time = 0 FOR BEGIN NOT ATOMIC "
                         "SET SESSION " NO_AUTOCOMMIT_OR_FAIL "; " COMMIT "; %s; END",
                         last.text);
    } else {
        /* Turning autocommit on commits. This statement cannot release the lock too, because the server
         * evaluates all values before it assigns any. */
        transaction_send(transaction, ONELOCK_SQL_COMMIT, NULL, on_committed,
                         "SET SESSION " AUTOCOMMIT_OR_FAIL(MYSQL_IS_READ_ONLY, "ON"));
        if (own(transaction)->pipelines && transaction->call.step.action == ONELOCK_SQL_COMMIT) {
            offer_last_statement(transaction);
        }
    }
}

void commit_on_mysql(transaction *transaction)
{
    if (own(transaction)->is_on_fast_path) {
        commit_on_fast_path(transaction);
        return;
    }
    /* A statement timeout could fail the pair after its commit. */
    bool has_timeout = transaction->plan.max_hold || !is_zero(own(transaction)->settings[STATEMENT_TIMEOUT]);
    if (is_mariadb(transaction) && own(transaction)->locked <= 1 && !has_timeout) {
        last_statement last = write_last_statement(transaction);
        run_both(transaction, ONELOCK_SQL_COMMIT, on_committed_and_restored, COMMIT, "%s", last.text);
    } else {
        transaction_send(transaction, ONELOCK_SQL_COMMIT, NULL, on_committed, COMMIT);
    }
}

static void go_on_cleaning_up(transaction *transaction, onelock_status status)
{
    if (status == ONELOCK_OK) {
        clean_up_on_mysql(transaction);
    } else {
        transaction_end_stage(transaction, status);
    }
}

static void on_rolled_back(transaction *transaction, onelock_status status)
{
    own(transaction)->needs_rollback = false;
    go_on_cleaning_up(transaction, status);
}

static void on_name_released(transaction *transaction, onelock_status status)
{
    own(transaction)->locked--;
    go_on_cleaning_up(transaction, status);
}

static void on_restored(transaction *transaction, onelock_status status)
{
    note_restored(transaction, status);
    transaction_end_stage(transaction, status);
}

void clean_up_on_mysql(transaction *transaction)
{
    const mysql_transaction *mysql = own(transaction);
    if (mysql->needs_rollback) {
        roll_back_on_mysql(transaction, on_rolled_back);
    } else if (mysql->needs_restore && mysql->locked <= 1) {
        last_statement last = write_last_statement(transaction);
        transaction_run(transaction, on_restored, "%s", last.text);
    } else if (mysql->locked > 0) {
        hex name = hex_lock_name(transaction, mysql->locked - 1);
        transaction_run(transaction, on_name_released, "SELECT RELEASE_LOCK(X'%s') LIMIT 1", name.text);
    } else {
        transaction_end_stage(transaction, ONELOCK_OK);
    }
}
