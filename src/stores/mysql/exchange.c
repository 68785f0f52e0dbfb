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

static void read_rows(mysql_link *link, sql_query *query)
{
    for (MYSQL_ROW row; (row = mysql_fetch_row(link->result));) {
        query_add_row(query, (const char *const *)row, mysql_fetch_lengths(link->result),
                      mysql_num_fields(link->result));
    }
    mysql_free_result(link->result);
    link->result = NULL;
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
            read_rows(link, query);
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
        link->text = word_statement(query, link->flavor, &length);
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
    sigpipe_guard guard;
    sigpipe_block(&guard);
    sql_outcome outcome = send_and_read(link, query, deadline, error);
    sigpipe_restore(&guard);
    return outcome;
}
