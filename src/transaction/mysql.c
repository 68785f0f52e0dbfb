/* A transaction under locks on MySQL and MariaDB. */
#include "stores/mysql/layout.h"
#include "transaction/transaction.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <onelock/mysql.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A wait for a row is in whole seconds, and on MySQL so is GET_LOCK's. The rest of a wait is polled. */
#define POLL_INTERVAL (5 * MILLISECOND)

/* Turns autocommit off on the primary. On any other server the value is invalid, and the statement fails.
 * read_only does not restrict every account, and from MariaDB 12 it is a word. */
#define NO_AUTOCOMMIT_OR_FAIL                                                                                \
    "autocommit = IF(CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only, "          \
    "'not the primary', 'OFF')"

enum {
    /* MySQL's own, which Connector/C's header lacks. */
    MYSQL_USER_LOCK_DEADLOCK = 3058,
    MYSQL_LOCK_NOWAIT = 3572,
    VALUE_SIZE = 32,
    HEX_SIZE = 2 * ONELOCK_KEY_MAX + 1,
    NO_VALUE = -1
};

enum {
    AUTOCOMMIT,
    IDLE_TIMEOUT,
    ROW_WAIT_TIMEOUT,
    STATEMENT_TIMEOUT,
    SETTING_COUNT
};

typedef struct mysql_transaction {
    transaction base;
    MYSQL *mysql;
    onelock_mysql_fn work;
    mysql_flavor flavor;
    unsigned last_error;
    size_t locked;                            /* how many of the plan's names may be locked */
    char settings[SETTING_COUNT][VALUE_SIZE]; /* the original values */
} mysql_transaction;

/* ER_CHECKREAD is MariaDB's serialization failure. */
static bool is_conflict(long number)
{
    return number == ER_LOCK_DEADLOCK || number == MYSQL_USER_LOCK_DEADLOCK || number == ER_CHECKREAD;
}

static bool is_read_only(unsigned number, const char *message)
{
    return (number == ER_WRONG_VALUE_FOR_VAR && strstr(message, "not the primary")) ||
           number == ER_OPTION_PREVENTS_STATEMENT || number == ER_READ_ONLY_MODE;
}

static onelock_status describe_last_error(mysql_transaction *own)
{
    unsigned number = own->last_error = mysql_errno(own->mysql);
    const char *message = mysql_error(own->mysql);
    if (is_read_only(number, message)) {
        return transaction_not_primary(&own->base);
    }
    onelock_status status = ONELOCK_FAILED;
    if (is_conflict(number)) {
        status = ONELOCK_DEADLOCK;
    } else if (number == ER_TABLEACCESS_DENIED_ERROR || number == ER_COLUMNACCESS_DENIED_ERROR) {
        status = ONELOCK_DENIED;
    } else if (number == CR_COMMANDS_OUT_OF_SYNC) {
        status = ONELOCK_INVALID;
    } else if ((number >= CR_MIN_ERROR && number <= CR_MAX_ERROR) || number == ER_CONNECTION_KILLED ||
               number == ER_SERVER_SHUTDOWN || mysql_get_socket(own->mysql) < 0) {
        status = ONELOCK_UNAVAILABLE;
        own->base.broken = true;
    }
    return error_set(&own->base.error, status, "%s", message);
}

/* Any text from the caller must be in hex. It reads no rows. */
__attribute__((format(printf, 2, 3))) static onelock_status execute(mysql_transaction *own,
                                                                    const char *format, ...)
{
    char sql[HEX_SIZE + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sql, sizeof sql, format, arguments);
    va_end(arguments);
    return mysql_query(own->mysql, sql) == 0 ? ONELOCK_OK : describe_last_error(own);
}

typedef struct hex {
    char text[HEX_SIZE];
} hex;

static hex in_hex(const char *name)
{
    hex out;
    mysql_hex_string(out.text, name, strlen(name));
    return out;
}

/* Reads the result of a query whose execute() returned `status`. *value is NO_VALUE for no row, or for
 * NULL. */
static onelock_status read_number(mysql_transaction *own, onelock_status status, long long *value)
{
    MYSQL_RES *result = status == ONELOCK_OK ? mysql_store_result(own->mysql) : NULL;
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    *value = row && row[0] ? strtoll(row[0], NULL, 10) : NO_VALUE;
    bool failed = status == ONELOCK_OK && !result;
    mysql_free_result(result);
    return failed ? describe_last_error(own) : status;
}

static const char *statement_timeout_name(const mysql_transaction *own)
{
    return own->flavor == FLAVOR_MARIADB ? "max_statement_time" : "max_execution_time";
}

/* Here and below, CAST and LIMIT make the reply the same for any character set and sql_select_limit. */
static onelock_status prepare(transaction *transaction)
{
    mysql_transaction *own = (mysql_transaction *)transaction;
    own->flavor = flavor_of(mysql_get_server_info(own->mysql));
    onelock_status status =
        execute(own,
                "SELECT CAST(@@autocommit + 0 AS BINARY), CAST(@@wait_timeout AS BINARY), "
                "CAST(@@innodb_lock_wait_timeout AS BINARY), CAST(@@%s AS BINARY) LIMIT 1",
                statement_timeout_name(own));
    MYSQL_RES *result = status == ONELOCK_OK ? mysql_store_result(own->mysql) : NULL;
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    for (size_t i = 0; row && i < SETTING_COUNT; i++) {
        snprintf(own->settings[i], VALUE_SIZE, "%.*s", (int)strspn(row[i], "0123456789."), row[i]);
    }
    mysql_free_result(result);
    if (!row) {
        return status == ONELOCK_OK ? describe_last_error(own) : status;
    }
    unsigned server_status = 0;
    mariadb_get_infov(own->mysql, MARIADB_CONNECTION_SERVER_STATUS, &server_status);
    if (server_status & SERVER_STATUS_IN_TRANS) {
        return error_set(&transaction->error, ONELOCK_INVALID, "the connection is already in a transaction");
    }
    return ONELOCK_OK;
}

/* False once the wait is over. */
static bool sleep_before_retry(const transaction *transaction, int64_t waited_ms)
{
    struct timespec pause =
        to_timespec(earlier(POLL_INTERVAL, transaction_wait_ms(transaction) * MILLISECOND));
    nanosleep(&pause, NULL);
    return waited_ms > 0;
}

static onelock_status take_named_lock(mysql_transaction *own, const char *name)
{
    transaction *transaction = &own->base;
    lock_name server_name = lock_name_of(name, own->flavor);
    int64_t wait_ms;
    do {
        wait_ms = transaction_wait_ms(transaction);
        onelock_status status = execute(own, "SELECT CAST(GET_LOCK(X'%s', %d.%03d) AS BINARY) LIMIT 1",
                                        in_hex(server_name.text).text, (int)(wait_ms / 1000),
                                        own->flavor == FLAVOR_MARIADB ? (int)(wait_ms % 1000) : 0);
        long long got;
        status = read_number(own, status, &got);
        if (status != ONELOCK_OK || got == 1) {
            return status;
        }
    } while (sleep_before_retry(transaction, wait_ms));
    return transaction_busy(transaction, "", name);
}

static long long max_hold_seconds(const plan *plan)
{
    return earlier(plan->max_hold, 20 * DAY) / SECOND + 1;
}

static onelock_status lock_and_begin(transaction *transaction)
{
    mysql_transaction *own = (mysql_transaction *)transaction;
    long long idle = strtoll(own->settings[IDLE_TIMEOUT], NULL, 10);
    idle = transaction->plan.max_hold ? earlier(idle, max_hold_seconds(&transaction->plan)) : idle;
    /* A deadlock rolls the transaction back. With autocommit off, the function's later writes are not kept
     * either. */
    onelock_status status = execute(own, "SET SESSION " NO_AUTOCOMMIT_OR_FAIL ", wait_timeout = %lld, %s = 0",
                                    idle, statement_timeout_name(own));
    while (status == ONELOCK_OK && own->locked < transaction->plan.name_count) {
        status = take_named_lock(own, transaction->plan.names[own->locked]);
        own->locked += status != ONELOCK_BUSY;
    }
    return status;
}

static onelock_status roll_back(mysql_transaction *own)
{
    return execute(own, "ROLLBACK AND NO CHAIN NO RELEASE");
}

static onelock_status lock_row(transaction *transaction)
{
    mysql_transaction *own = (mysql_transaction *)transaction;
    int64_t wait_ms;
    do {
        wait_ms = transaction_wait_ms(transaction);
        int seconds = (int)(wait_ms / 1000);
        long long enabled = NO_VALUE;
        onelock_status status =
            seconds ? execute(own, "SET SESSION innodb_lock_wait_timeout = %d", seconds) : ONELOCK_OK;
        if (status == ONELOCK_OK) {
            status = execute(own,
                             "SELECT CAST(enabled <> 0 AS BINARY) FROM onelock_rows_v1 WHERE name = X'%s' "
                             "LIMIT 1 FOR UPDATE%s",
                             in_hex(transaction->plan.row).text, seconds ? "" : " NOWAIT");
            status = read_number(own, status, &enabled);
        }
        unsigned cause = status == ONELOCK_OK ? 0 : own->last_error;
        bool busy = cause == ER_LOCK_WAIT_TIMEOUT || cause == MYSQL_LOCK_NOWAIT;
        if (enabled == 1 || (status != ONELOCK_OK && !busy && cause != ER_NO_SUCH_TABLE)) {
            return status;
        }
        /* A disabled row, or the gap where a missing one would be, must not stay locked. */
        status = roll_back(own);
        if (status != ONELOCK_OK || !busy) {
            return status != ONELOCK_OK ? status : enabled == 0 ? ONELOCK_ROW_DISABLED : ONELOCK_NO_ROW;
        }
    } while (sleep_before_retry(transaction, wait_ms));
    return transaction_busy(transaction, "the lock row ", transaction->plan.row);
}

static onelock_status start_work(transaction *transaction)
{
    mysql_transaction *own = (mysql_transaction *)transaction;
    const char *timeout = own->settings[STATEMENT_TIMEOUT];
    char lowered[VALUE_SIZE];
    if (transaction->plan.max_hold) {
        long long seconds = max_hold_seconds(&transaction->plan);
        long long limit = own->flavor == FLAVOR_MARIADB ? seconds : 1000 * seconds;
        snprintf(lowered, sizeof lowered, "%lld", limit);
        bool has_none = timeout[strspn(timeout, "0.")] == '\0';
        timeout = has_none || strtoll(timeout, NULL, 10) >= limit ? lowered : timeout;
    }
    onelock_status status =
        execute(own, "SET SESSION " NO_AUTOCOMMIT_OR_FAIL ", innodb_lock_wait_timeout = %s, %s = %s",
                own->settings[ROW_WAIT_TIMEOUT], statement_timeout_name(own), timeout);
    /* If this savepoint is missing at the end, the transaction ended while the function ran. */
    return status == ONELOCK_OK ? execute(own, "SAVEPOINT onelock") : status;
}

static onelock_ending work(transaction *transaction, unsigned state)
{
    mysql_transaction *own = (mysql_transaction *)transaction;
    return own->work(own->mysql, state, transaction->data);
}

/* Closing a prepared statement clears the client library's last error, but not the server's. */
static bool had_deadlock(const mysql_transaction *own, bool asks_server)
{
    bool found = is_conflict(mysql_errno(own->mysql));
    MYSQL_RES *errors = !found && asks_server && mysql_query(own->mysql, "SHOW ERRORS") == 0
                            ? mysql_store_result(own->mysql)
                            : NULL;
    for (MYSQL_ROW row; errors && (row = mysql_fetch_row(errors));) {
        found |= is_conflict(strtol(row[1], NULL, 10));
    }
    mysql_free_result(errors);
    return found;
}

static onelock_status check(transaction *transaction, bool to_commit)
{
    mysql_transaction *own = (mysql_transaction *)transaction;
    bool deadlock = had_deadlock(own, !to_commit);
    onelock_status status = execute(own, "RELEASE SAVEPOINT onelock");
    if (status == ONELOCK_OK) {
        return execute(own, "SET SESSION " NO_AUTOCOMMIT_OR_FAIL);
    }
    if (own->last_error != ER_SP_DOES_NOT_EXIST) {
        return status == ONELOCK_INVALID ? (transaction->error.status = ONELOCK_FAILED) : status;
    }
    if (deadlock) {
        return error_set(&transaction->error, ONELOCK_DEADLOCK,
                         "the server rolled the function back, for a deadlock or a conflict: try it again");
    }
    return error_set(&transaction->error, ONELOCK_UNKNOWN,
                     "the transaction ended while the function ran, by its own COMMIT, ROLLBACK or DDL, or "
                     "by a deadlock that it ignored; what it wrote after that was rolled back");
}

static onelock_status commit(transaction *transaction)
{
    onelock_status status = execute((mysql_transaction *)transaction, "COMMIT AND NO CHAIN NO RELEASE");
    /* MySQL has no deferred constraints, so any other error leaves the commit's outcome unknown. */
    return status == ONELOCK_OK || status == ONELOCK_DEADLOCK ? status : ONELOCK_UNAVAILABLE;
}

static onelock_status clean_up(transaction *transaction)
{
    mysql_transaction *own = (mysql_transaction *)transaction;
    onelock_status status = roll_back(own);
    while (status == ONELOCK_OK && own->locked > 0) {
        lock_name server_name = lock_name_of(transaction->plan.names[--own->locked], own->flavor);
        long long released;
        status = read_number(
            own, execute(own, "SELECT RELEASE_LOCK(X'%s') LIMIT 1", in_hex(server_name.text).text),
            &released);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    return execute(own,
                   "SET SESSION autocommit = %s, wait_timeout = %s, innodb_lock_wait_timeout = %s, %s = %s",
                   own->settings[AUTOCOMMIT], own->settings[IDLE_TIMEOUT], own->settings[ROW_WAIT_TIMEOUT],
                   statement_timeout_name(own), own->settings[STATEMENT_TIMEOUT]);
}

onelock_status onelock_mysql_transaction(MYSQL *connection, const onelock_transaction_options *options,
                                         onelock_mysql_fn function, void *data, unsigned *state,
                                         onelock_error *error)
{
    static const transaction_steps steps = {prepare, lock_and_begin, lock_row, start_work,
                                            work,    check,          commit,   clean_up};
    mysql_transaction own = {{&steps, DATABASE_MYSQL, connection, data, .has_function = function != NULL},
                             .mysql = connection,
                             .work = function};
    if (!connection) {
        return transaction_run(&own.base, -1, options, state, error);
    }
    /* On a new connection the function would go on writing, with no lock and no transaction. */
    my_bool reconnects = 0;
    mysql_get_option(connection, MYSQL_OPT_RECONNECT, &reconnects);
    mysql_options(connection, MYSQL_OPT_RECONNECT, &(my_bool){0});
    onelock_status status = transaction_run(&own.base, mysql_get_socket(connection), options, state, error);
    mysql_options(connection, MYSQL_OPT_RECONNECT, &reconnects);
    return status;
}
