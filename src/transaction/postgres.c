/* A transaction under locks on PostgreSQL. The locks and settings belong to the transaction, so the server
 * releases them just after the commit, and nothing is left on a pooler's connection. */
#include "stores/postgres/layout.h"
#include "transaction/transaction.h"

#include <inttypes.h>
#include <onelock/postgres.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_SUCH_TABLE "42P01"

/* A replica is read-only, and so is a former primary that has this setting for all clients. */
#define READ_ONLY_BY_DEFAULT "current_setting('default_transaction_read_only')::boolean"
#define SERVER_IS_READ_ONLY                                                                                  \
    "SELECT pg_is_in_recovery() OR source IN ('configuration file', 'command line', 'database') "            \
    "FROM pg_settings WHERE name = 'default_transaction_read_only'"
/* Plain SQL cannot raise an error, so this causes one on purpose. */
#define FAIL_IF_DEMOTED "CAST(CASE WHEN " READ_ONLY_BY_DEFAULT " THEN 'not the primary' END AS integer)"

/* A setting's value in milliseconds, lowered to `limit` unless that is 0. */
#define LOWERED(value, limit)                                                                                \
    "coalesce(least(nullif(extract(epoch FROM " value "::interval) * 1000, 0), nullif(" limit                \
    ", 0)), 0)::int::text"
#define IDLE_TIMEOUT "'idle_in_transaction_session_timeout'"
#define LOWER_IDLE_TIMEOUT                                                                                   \
    "set_config(" IDLE_TIMEOUT ", " LOWERED("current_setting(" IDLE_TIMEOUT ")", "%d") ", true)"

enum {
    ISOLATION,
    LOCK_TIMEOUT,
    STATEMENT_TIMEOUT,
    TRANSACTION_TIMEOUT,
    READ_ONLY,
    SETTING_COUNT,
    VALUE_SIZE = 32
};

typedef struct postgres_transaction {
    transaction base;
    PGconn *connection;
    onelock_postgres_fn work;
    char last_state[6];
    char row[SETTING_COUNT][VALUE_SIZE];      /* the last result's first row, or empty cells */
    char settings[SETTING_COUNT][VALUE_SIZE]; /* the original values */
} postgres_transaction;

/* On the primary, this is the role's or the session's own setting. A demotion cannot be detected then. */
static bool began_read_only(const postgres_transaction *own)
{
    return *own->settings[READ_ONLY] == 't';
}

static bool has_transaction_timeout(const postgres_transaction *own)
{
    return PQserverVersion(own->connection) >= 170000;
}

/* The statements that stop the session's timeouts from ending a wait. */
static const char *disable_timeouts(const postgres_transaction *own)
{
    return has_transaction_timeout(own) ? "SET LOCAL statement_timeout = 0; SET LOCAL transaction_timeout = 0"
                                        : "SET LOCAL statement_timeout = 0";
}

static onelock_status status_of(const postgres_transaction *own)
{
    const char *state = own->last_state;
    if (PQstatus(own->connection) != CONNECTION_OK || !*state || strncmp(state, "08", 2) == 0 ||
        strncmp(state, "57P", 3) == 0) {
        return ONELOCK_UNAVAILABLE;
    }
    if (strcmp(state, "40P01") == 0 || strcmp(state, "40001") == 0) {
        return ONELOCK_DEADLOCK;
    }
    if (strcmp(state, "55P03") == 0) {
        return ONELOCK_BUSY;
    }
    return strcmp(state, "42501") == 0 ? ONELOCK_DENIED : ONELOCK_FAILED;
}

static onelock_status read_result(postgres_transaction *own, PGresult *result)
{
    ExecStatusType kind = PQresultStatus(result);
    for (int i = 0; i < SETTING_COUNT; i++) {
        bool present = PQntuples(result) > 0 && i < PQnfields(result);
        snprintf(own->row[i], VALUE_SIZE, "%s", present ? PQgetvalue(result, 0, i) : "");
    }
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    snprintf(own->last_state, sizeof own->last_state, "%s", state ? state : "");
    PQclear(result);
    if (kind == PGRES_COMMAND_OK || kind == PGRES_TUPLES_OK) {
        return ONELOCK_OK;
    }
    const char *message = PQerrorMessage(own->connection);
    if ((strcmp(own->last_state, "22P02") == 0 && strstr(message, "not the primary")) ||
        (strcmp(own->last_state, "25006") == 0 && !began_read_only(own))) {
        return transaction_not_primary(&own->base);
    }
    onelock_status status = status_of(own);
    own->base.broken |= status == ONELOCK_UNAVAILABLE;
    return error_set(&own->base.error, status, "%.*s", (int)strcspn(message, "\n"), message);
}

/* For statements with nothing in them but numbers. */
__attribute__((format(printf, 2, 3))) static onelock_status execute(postgres_transaction *own,
                                                                    const char *format, ...)
{
    char *sql;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&sql, format, arguments);
    va_end(arguments);
    if (length < 0) {
        return error_no_memory(&own->base.error);
    }
    onelock_status status = read_result(own, PQexec(own->connection, sql));
    free(sql);
    return status;
}

static onelock_status prepare(transaction *transaction)
{
    PGTransactionStatusType state = PQtransactionStatus(transaction->connection);
    if (state == PQTRANS_UNKNOWN) {
        transaction->broken = true;
        return error_set(&transaction->error, ONELOCK_UNAVAILABLE, "the connection is broken");
    }
    return state == PQTRANS_IDLE ? ONELOCK_OK
                                 : error_set(&transaction->error, ONELOCK_INVALID,
                                             "the connection is already in a transaction, or in a query");
}

/* A little longer than max_hold, so that the watchdog acts first and the caller gets ONELOCK_LOST. 0 for
 * none. */
static int server_limit_ms(const plan *plan)
{
    return plan->max_hold && plan->max_hold < 20 * DAY ? (int)(plan->max_hold / MILLISECOND) + 100 : 0;
}

static onelock_status take_named_lock(postgres_transaction *own, const char *name)
{
    int64_t wait_ms = transaction_wait_ms(&own->base);
    onelock_status status =
        wait_ms ? execute(own,
                          "SET LOCAL lock_timeout = %" PRId64
                          "; SELECT true FROM pg_advisory_xact_lock('%" PRId64 "'::bigint)",
                          wait_ms, lock_key_of(name))
                : execute(own, "SELECT pg_try_advisory_xact_lock('%" PRId64 "'::bigint)", lock_key_of(name));
    bool busy = status == ONELOCK_BUSY || (status == ONELOCK_OK && *own->row[0] != 't');
    return busy ? transaction_busy(&own->base, "", name) : status;
}

/* Above READ COMMITTED the snapshot dates from before the wait. So this begins a new transaction, and keeps
 * the locks as session locks meanwhile. It is one message, so a pooler cannot change the connection. */
static onelock_status renew_snapshot(postgres_transaction *own)
{
    const plan *plan = &own->base.plan;
    char *keys = malloc(plan->name_count * 24);
    if (!keys) {
        return error_no_memory(&own->base.error);
    }
    char *end = keys;
    for (size_t i = 0; i < plan->name_count; i++) {
        end += sprintf(end, i ? ",%" PRId64 : "%" PRId64, lock_key_of(plan->names[i]));
    }
    onelock_status status = execute(
        own,
        "SELECT pg_advisory_lock(key) FROM unnest('{%s}'::bigint[]) AS key;"
        "COMMIT; BEGIN; %s; SELECT " LOWER_IDLE_TIMEOUT ";"
        "SELECT pg_advisory_xact_lock(key), pg_advisory_unlock(key) FROM unnest('{%s}'::bigint[]) AS key",
        keys, disable_timeouts(own), server_limit_ms(plan), keys);
    own->base.broken |= status != ONELOCK_OK;
    free(keys);
    return status;
}

/* The expression that lowers the idle timeout is slow, so it is sent only with max_hold. */
static onelock_status begin(postgres_transaction *own)
{
    int limit_ms = server_limit_ms(&own->base.plan);
    char lower_idle_timeout[sizeof LOWER_IDLE_TIMEOUT + VALUE_SIZE];
    snprintf(lower_idle_timeout, sizeof lower_idle_timeout, ", " LOWER_IDLE_TIMEOUT, limit_ms);
    onelock_status status = execute(
        own,
        "BEGIN; SELECT current_setting('transaction_isolation'), current_setting('lock_timeout'), "
        "current_setting('statement_timeout'), current_setting('transaction_timeout', true), "
        "pg_is_in_recovery() OR " READ_ONLY_BY_DEFAULT ", set_config('statement_timeout', '0', true)%s%s",
        has_transaction_timeout(own) ? ", set_config('transaction_timeout', '0', true)" : "",
        limit_ms ? lower_idle_timeout : "");
    memcpy(own->settings, own->row, sizeof own->settings);
    if (status != ONELOCK_OK || !began_read_only(own)) {
        return status;
    }
    status = execute(own, SERVER_IS_READ_ONLY);
    return *own->row[0] == 't' ? transaction_not_primary(&own->base) : status;
}

static onelock_status lock_and_begin(transaction *transaction)
{
    postgres_transaction *own = (postgres_transaction *)transaction;
    onelock_status status = begin(own);
    for (size_t i = 0; status == ONELOCK_OK && i < transaction->plan.name_count; i++) {
        status = take_named_lock(own, transaction->plan.names[i]);
    }
    bool stale =
        transaction->plan.name_count && strncmp(own->settings[ISOLATION], "read ", strlen("read ")) != 0;
    return status == ONELOCK_OK && stale ? renew_snapshot(own) : status;
}

/* The row is also written. A waiter whose snapshot is older than this commit is then refused, and starts
 * again. */
static onelock_status select_row(postgres_transaction *own, bool waits)
{
    const plan *plan = &own->base.plan;
    char table[SCHEMA_NAME_SIZE + sizeof ".onelock_rows_v1"];
    snprintf(table, sizeof table, "%s%sonelock_rows_v1", plan->row_schema, *plan->row_schema ? "." : "");
    char sql[2 * sizeof table + 256];
    snprintf(sql, sizeof sql,
             "WITH found AS (SELECT name, enabled FROM %s WHERE name = $1 FOR UPDATE%s), "
             "touched AS (UPDATE %s SET enabled = true WHERE name = (SELECT name FROM found WHERE enabled)) "
             "SELECT enabled FROM found",
             table, waits ? "" : " NOWAIT", table);
    const char *row = plan->row;
    return read_result(
        own, PQexecParams(own->connection, sql, 1, NULL, &row, &(int){(int)strlen(row)}, &(int){1}, 0));
}

static onelock_status lock_row(transaction *transaction)
{
    postgres_transaction *own = (postgres_transaction *)transaction;
    const char *row = transaction->plan.row;
    int64_t wait_ms = transaction_wait_ms(transaction);
    onelock_status status =
        execute(own, "SET LOCAL lock_timeout = %" PRId64 "; SAVEPOINT onelock", later(wait_ms, 1));
    if (status != ONELOCK_OK) {
        return status;
    }
    status = select_row(own, wait_ms > 0);
    char enabled = *own->row[0];
    if (enabled == 't') {
        return execute(own, "RELEASE onelock");
    }
    if (status == ONELOCK_BUSY || strcmp(own->last_state, "40001") == 0) {
        return transaction_busy(transaction, "the lock row ", row);
    }
    if (status != ONELOCK_OK && strcmp(own->last_state, NO_SUCH_TABLE) != 0) {
        return status;
    }
    status = execute(own, "ROLLBACK TO onelock; RELEASE onelock");
    return status != ONELOCK_OK ? status : enabled ? ONELOCK_ROW_DISABLED : ONELOCK_NO_ROW;
}

static onelock_status start_work(transaction *transaction)
{
    postgres_transaction *own = (postgres_transaction *)transaction;
    char sql[512];
    /* Setting transaction_timeout restarts its timer, so the function gets the full time. */
    snprintf(sql, sizeof sql,
             "SELECT set_config('lock_timeout', $1, true), "
             "set_config('statement_timeout', " LOWERED("$2", "$3::int") ", true)%s%s",
             has_transaction_timeout(own) ? ", set_config('transaction_timeout', $4, true)" : "",
             began_read_only(own) ? "" : ", " FAIL_IF_DEMOTED);
    char limit_ms[VALUE_SIZE];
    snprintf(limit_ms, sizeof limit_ms, "%d", server_limit_ms(&transaction->plan));
    const char *values[] = {own->settings[LOCK_TIMEOUT], own->settings[STATEMENT_TIMEOUT], limit_ms,
                            own->settings[TRANSACTION_TIMEOUT]};
    int count = has_transaction_timeout(own) ? 4 : 3;
    return read_result(own, PQexecParams(own->connection, sql, count, NULL, values, NULL, NULL, 0));
}

static onelock_ending work(transaction *transaction, unsigned state)
{
    postgres_transaction *own = (postgres_transaction *)transaction;
    return own->work(own->connection, state, transaction->data);
}

static onelock_status check(transaction *transaction, bool to_commit)
{
    (void)to_commit;
    PGconn *connection = transaction->connection;
    onelock_error *error = &transaction->error;
    /* Detect a connection that the server has ended now, and not as a commit of unknown outcome. The first
     * read gets the server's last message, and the second gets the end of the stream. */
    for (int i = 0; i < 2 && PQtransactionStatus(connection) == PQTRANS_INTRANS; i++) {
        PQconsumeInput(connection);
    }
    const char *message = PQerrorMessage(connection);
    int length = (int)strcspn(message, "\n");
    switch (PQtransactionStatus(connection)) {
    case PQTRANS_INTRANS:
        return ONELOCK_OK;
    case PQTRANS_INERROR:
        /* libpq keeps only the text of the function's last error. */
        return strstr(message, "deadlock detected") || strstr(message, "could not serialize")
                   ? error_set(error, ONELOCK_DEADLOCK, "rolled back, and worth trying again: %.*s", length,
                               message)
                   : error_set(error, ONELOCK_FAILED, "rolled back: %.*s", length, message);
    case PQTRANS_IDLE:
        return error_set(error, ONELOCK_UNKNOWN,
                         "the function ended the transaction itself, and the locks with it");
    case PQTRANS_ACTIVE:
        transaction->broken = true;
        return error_set(error, ONELOCK_FAILED, "the function left a query unfinished, and was rolled back");
    default:
        transaction->broken = true;
        return error_set(error, ONELOCK_UNAVAILABLE, "the connection broke before the commit: %.*s", length,
                         message);
    }
}

static onelock_status commit(transaction *transaction)
{
    postgres_transaction *own = (postgres_transaction *)transaction;
    onelock_status status =
        execute(own, began_read_only(own) ? "COMMIT" : "SELECT " FAIL_IF_DEMOTED "; COMMIT");
    /* A deferred check may time out on a lock, or lack a right; but the function has run. */
    return status == ONELOCK_BUSY || status == ONELOCK_DENIED ? (transaction->error.status = ONELOCK_FAILED)
                                                              : status;
}

static onelock_status clean_up(transaction *transaction)
{
    postgres_transaction *own = (postgres_transaction *)transaction;
    return PQtransactionStatus(own->connection) == PQTRANS_IDLE ? ONELOCK_OK : execute(own, "ROLLBACK");
}

onelock_status onelock_postgres_transaction(PGconn *connection, const onelock_transaction_options *options,
                                            onelock_postgres_fn function, void *data, unsigned *state,
                                            onelock_error *error)
{
    static const transaction_steps steps = {prepare, lock_and_begin, lock_row, start_work,
                                            work,    check,          commit,   clean_up};
    postgres_transaction own = {
        {&steps, DATABASE_POSTGRES, connection, data, .has_function = function != NULL},
        .connection = connection,
        .work = function};
    return transaction_run(&own.base, PQsocket(connection), options, state, error);
}
