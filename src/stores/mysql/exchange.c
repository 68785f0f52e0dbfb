/* Sending a statement, and reading its results in as many steps as the deadlines ask for. */
#include "base/error.h"
#include "base/net.h"
#include "stores/mysql/link.h"

#include <poll.h>
#include <stdlib.h>

int link_await(int fd, int awaits, nanos deadline)
{
    short events =
        (short)((awaits & MYSQL_WAIT_READ ? POLLIN : 0) | (awaits & MYSQL_WAIT_WRITE ? POLLOUT : 0));
    return net_await(fd, events, deadline) ? awaits & (MYSQL_WAIT_READ | MYSQL_WAIT_WRITE) : 0;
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
            read_rows(link->result, query);
            link->result = NULL;
        } else if (mysql_field_count(link->mysql) > 0) {
            link->call = CALL_STORE_RESULT;
            link->awaits = mysql_store_result_start(&link->result, link->mysql);
            continue;
        }
        if (!mysql_more_results(link->mysql)) {
            return SQL_DONE;
        }
        link->call = CALL_NEXT_RESULT;
        link->awaits = mysql_next_result_start(&link->failed, link->mysql);
    }
}

static sql_outcome send_and_read(mysql_link *link, sql_query *query, nanos deadline, onelock_error *error)
{
    if (query) {
        size_t length;
        free(link->text);
        link->text = word_script(query, link->flavor, &length);
        if (!link->text) {
            error_format(error, ONELOCK_EXHAUSTED, 0, "out of memory");
            return SQL_REFUSED;
        }
        link->call = CALL_QUERY;
        link->awaits = mysql_real_query_start(&link->failed, link->mysql, link->text, length);
    }
    return read_results(link, query, deadline, error);
}

sql_outcome link_exchange(sql_link *base, sql_query *query, nanos deadline, onelock_error *error)
{
    mysql_link *link = (mysql_link *)base;
    if (!link->encrypted) {
        return send_and_read(link, query, deadline, error);
    }
    tls_guard guard;
    tls_guard_begin(&guard);
    sql_outcome outcome = send_and_read(link, query, deadline, error);
    tls_guard_end(&guard);
    return outcome;
}

sql_outcome exchange_through(void *connection, sql_query *query, onelock_error *error)
{
    MYSQL *mysql = connection;
    size_t length;
    char *text = word_script(query, flavor_of(mysql_get_server_info(mysql)), &length);
    if (!text) {
        error_format(error, ONELOCK_EXHAUSTED, 0, "out of memory");
        return SQL_REFUSED;
    }
    sql_outcome outcome = SQL_DONE;
    for (char *rest = text; rest && outcome == SQL_DONE;) {
        MYSQL_RES *result = NULL;
        if (mysql_query(mysql, strsep(&rest, ";")) != 0 ||
            (mysql_field_count(mysql) > 0 && !(result = mysql_store_result(mysql)))) {
            outcome = link_failure(mysql, error);
        } else if (result) {
            read_rows(result, query);
        }
    }
    free(text);
    return outcome;
}
