/* Sending a statement, and reading its results in as many steps as the deadlines ask for. */
#include "base/error.h"
#include "net/endpoint.h"
#include "stores/mysql/link.h"

#include <mysqld_error.h>
#include <poll.h>
#include <stdlib.h>

/* It goes before a connection's first script, and so costs no round trip. */
#define ASK_SETTINGS                                                                                         \
    "SELECT CAST(@@max_allowed_packet AS BINARY), "                                                          \
    "CAST(@@log_bin AND @@binlog_format = 'STATEMENT' AS BINARY) LIMIT 1"

enum {
    /* What a packet has besides its statements, with some to spare. */
    PACKET_OVERHEAD = 16
};

int link_await(int fd, int awaits, nanos deadline)
{
    short events =
        (short)((awaits & MYSQL_WAIT_READ ? POLLIN : 0) | (awaits & MYSQL_WAIT_WRITE ? POLLOUT : 0));
    return socket_wait(fd, events, deadline) ? awaits & (MYSQL_WAIT_READ | MYSQL_WAIT_WRITE) : 0;
}

static int resume_call(mysql_link *link, int ready)
{
    if (link->call == CALL_QUERY) {
        return mysql_real_query_cont(&link->failed, link->mysql, ready);
    }
    return link->call == CALL_STORE_RESULT ? mysql_store_result_cont(&link->result, link->mysql, ready)
                                           : mysql_next_result_cont(&link->failed, link->mysql, ready);
}

/* Frees the result. */
static void read_rows(MYSQL_RES *result, sql_query *query)
{
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
        query_add_row(query, (const char *const *)row, mysql_fetch_lengths(result), mysql_num_fields(result));
    }
    mysql_free_result(result);
}

/* Just before the script's first statement. */
static script_cursor cursor_before(const sql_query *script)
{
    return (script_cursor){script, NULL};
}

static void cursor_advance(script_cursor *cursor)
{
    if (cursor->text && !(cursor->text = strchr(cursor->text + 1, ';'))) {
        cursor->query = cursor->query->then;
    }
    while (!cursor->text && cursor->query && !(cursor->text = sql_statements[cursor->query->statement])) {
        cursor->query = cursor->query->then;
    }
}

/* MySQL has no RETURNING, and the reply to an INSERT has all that a job's receipt needs. */
static void add_receipt(MYSQL *mysql, const sql_query *answered, sql_query *reader)
{
    if (!reader || !answered || answered->statement != SQL_ADD_JOB || mysql_affected_rows(mysql) == 0) {
        return;
    }
    char index[NUMBER_SIZE];
    char id[NUMBER_SIZE];
    const size_t sizes[] = {(size_t)(write_number(index, answered->values[0].number) - index),
                            (size_t)(write_number(id, (int64_t)mysql_insert_id(mysql)) - id), 1};
    query_add_row(reader, (const char *[]){index, id, "1"}, sizes, 3);
}

/* The server answers a packet that is too large by closing the connection, so none is sent. A limit of 0 is
 * not known. */
static bool each_statement_fits(const char *text, size_t length, size_t limit, onelock_error *error)
{
    for (const char *at = text; limit && length > limit - PACKET_OVERHEAD && *at;) {
        size_t size = strcspn(at, ";");
        if (size > limit - PACKET_OVERHEAD) {
            error_format(
                error, ONELOCK_EXHAUSTED, 0,
                "the data takes %zu bytes in a statement, and the server's max_allowed_packet is %zu: "
                "raise that setting, or send less",
                size + PACKET_OVERHEAD, limit);
            return false;
        }
        at += size + (at[size] == ';');
    }
    return true;
}

/* Sends as many whole statements as fit. */
static void send_packet(mysql_link *link)
{
    const char *start = link->unsent;
    size_t room = link->packet_limit ? link->packet_limit - PACKET_OVERHEAD : SIZE_MAX;
    const char *end = (size_t)(link->end - start) > room ? memrchr(start, ';', room + 1) : link->end;
    link->unsent = end + (end < link->end);
    link->call = CALL_QUERY;
    link->awaits = mysql_real_query_start(&link->failed, link->mysql, start, (size_t)(end - start));
}

static void take_result(mysql_link *link, sql_query *query)
{
    sql_query settings = {.rows = 0};
    read_rows(link->result, link->packet_limit ? query : &settings);
    link->result = NULL;
    if (!link->packet_limit) {
        link->packet_limit = settings.numbers[0] > PACKET_OVERHEAD ? (size_t)settings.numbers[0] : SIZE_MAX;
        link->logs_statements = settings.numbers[1] == 1;
    }
}

static sql_outcome read_results(mysql_link *link, sql_query *query, nanos deadline, onelock_error *error)
{
    for (;;) {
        while (link->awaits) {
            int ready = link_await(link->link.fd, link->awaits, deadline);
            if (!ready) {
                return SQL_LATE;
            }
            link->awaits = resume_call(link, ready);
        }
        if (link->call == CALL_STORE_RESULT ? !link->result : link->failed != 0) {
            return link_failure(link->mysql, error);
        }
        if (link->call == CALL_STORE_RESULT) {
            take_result(link, query);
        } else if (mysql_field_count(link->mysql) > 0) {
            link->call = CALL_STORE_RESULT;
            link->awaits = mysql_store_result_start(&link->result, link->mysql);
            continue;
        } else {
            add_receipt(link->mysql, link->cursor.text ? link->cursor.query : NULL, query);
        }
        cursor_advance(&link->cursor);
        if (mysql_more_results(link->mysql)) {
            link->call = CALL_NEXT_RESULT;
            link->awaits = mysql_next_result_start(&link->failed, link->mysql);
        } else if (link->unsent < link->end) {
            send_packet(link);
        } else {
            return SQL_DONE;
        }
    }
}

/* One statement to go before the script, or "". */
static const char *script_start(const mysql_link *link, const sql_query *script)
{
    if (!link->packet_limit) {
        return ASK_SETTINGS;
    }
    /* InnoDB refuses to write at our usual isolation level where statements are logged. */
    bool is_for_jobs = script->statement == SQL_BEGIN_JOBS || script->statement == SQL_BEGIN_ROUND;
    return link->logs_statements && is_for_jobs ? "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ" : "";
}

static sql_outcome send_and_read(mysql_link *link, sql_query *query, nanos deadline, onelock_error *error)
{
    /* The query of a reply that is owed may be gone. */
    link->cursor = cursor_before(query);
    if (query) {
        size_t length;
        const char *start = script_start(link, query);
        if (!*start) {
            cursor_advance(&link->cursor);
        }
        free(link->text);
        link->text = word_script(start, query, link->flavor, &length);
        if (!link->text) {
            error_format(error, ONELOCK_EXHAUSTED, 0, "out of memory");
            return SQL_REFUSED;
        }
        if (!each_statement_fits(link->text, length, link->packet_limit, error)) {
            return SQL_REFUSED;
        }
        link->unsent = link->text;
        link->end = link->text + length;
        send_packet(link);
    }
    return read_results(link, query, deadline, error);
}

sql_outcome link_exchange(sql_link *base, sql_query *query, nanos deadline, onelock_error *error)
{
    mysql_link *link = (mysql_link *)base;
    if (!link->link.encrypted) {
        return send_and_read(link, query, deadline, error);
    }
    tls_guard guard;
    tls_guard_begin(&guard);
    sql_outcome outcome = send_and_read(link, query, deadline, error);
    tls_guard_end(&guard);
    return outcome;
}

/* *result stays NULL for a statement that gives no rows. */
static sql_outcome run_blocking(MYSQL *mysql, const char *statement, MYSQL_RES **result, onelock_error *error)
{
    *result = NULL;
    if (mysql_query(mysql, statement) == 0 &&
        (mysql_field_count(mysql) == 0 || (*result = mysql_store_result(mysql)))) {
        return SQL_DONE;
    }
    if (mysql_errno(mysql) == ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION) {
        error_format(error, ONELOCK_INVALID, 0, "the connection's transaction is read-only");
        return SQL_REFUSED;
    }
    return link_failure(mysql, error);
}

sql_outcome exchange_through(void *connection, const database_identity *database, sql_query *script,
                             onelock_error *error)
{
    MYSQL *mysql = connection;
    size_t length;
    char *text = word_script("", script, flavor_of(mysql_get_server_info(mysql)), &length);
    if (!text) {
        error_format(error, ONELOCK_EXHAUSTED, 0, "out of memory");
        return SQL_REFUSED;
    }
    sql_outcome outcome =
        each_statement_fits(text, length, database->packet_limit, error) ? SQL_DONE : SQL_REFUSED;
    char *rest = text;
    script_cursor cursor = cursor_before(script);
    for (cursor_advance(&cursor); cursor.query && outcome == SQL_DONE; cursor_advance(&cursor)) {
        MYSQL_RES *result;
        outcome = run_blocking(mysql, strsep(&rest, ";"), &result, error);
        if (result) {
            read_rows(result, script);
        } else if (outcome == SQL_DONE) {
            add_receipt(mysql, cursor.query, script);
        }
    }
    free(text);
    return outcome;
}
