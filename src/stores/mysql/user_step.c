/* Runs a step on the application's MYSQL, for the driver's module and for libonelock-mysql. */
#include "stores/mysql/user_step.h"
#include "stores/mysql/connection.h"

static void read_rows(MYSQL_RES *result, const char **cells, onelock_sql_reply *reply)
{
    size_t columns = mysql_num_fields(result);
    reply->column_count = columns < ONELOCK_SQL_COLUMNS_MAX ? columns : ONELOCK_SQL_COLUMNS_MAX;
    for (MYSQL_ROW row; reply->row_count < ONELOCK_SQL_ROWS_MAX && (row = mysql_fetch_row(result));) {
        memcpy(cells + reply->row_count++ * reply->column_count, row, reply->column_count * sizeof *cells);
    }
}

static onelock_sql_reply read_failure(MYSQL *mysql)
{
    return *ONELOCK_SQL_REPLY(.message = mysql_error(mysql), .sqlstate = mysql_sqlstate(mysql),
                              .code = (int)mysql_errno(mysql),
                              .connection_lost = mysql_get_socket(mysql) < 0);
}

static const onelock_sql_step *pass_on_result(MYSQL *mysql, bool failed, onelock_sql_call *call,
                                              next_step_fn *next)
{
    const char *cells[ONELOCK_SQL_ROWS_MAX * ONELOCK_SQL_COLUMNS_MAX];
    onelock_sql_reply reply = {sizeof reply, .cells = cells};
    MYSQL_RES *result = NULL;
    if (failed || (mysql_field_count(mysql) > 0 && !(result = mysql_store_result(mysql)))) {
        reply = read_failure(mysql);
        return next(call, &reply);
    }
    if (result) {
        read_rows(result, cells, &reply);
    } else if (mysql_affected_rows(mysql) > 0) {
        reply.insert_id = (int64_t)mysql_insert_id(mysql);
    }
    reply.state = transaction_state_of(mysql);
    const onelock_sql_step *step = next(call, &reply);
    mysql_free_result(result);
    return step;
}

static bool send_statement(MYSQL *mysql, const char *text)
{
    return mysql_send_query(mysql, text, strlen(text)) == 0;
}

/* If the second send fails, the connection is closed, so no reply is left to read. */
static const onelock_sql_step *run_pipelined(MYSQL *mysql, const onelock_sql_step *step,
                                             onelock_sql_call *call, next_step_fn *next)
{
    if (!send_statement(mysql, step->text) || !send_statement(mysql, step->next_text)) {
        return pass_on_result(mysql, true, call, next);
    }
    bool failed = mysql_read_query_result(mysql) != 0;
    step = pass_on_result(mysql, failed, call, next);
    bool next_failed = mysql_get_socket(mysql) < 0 || mysql_read_query_result(mysql) != 0;
    return failed ? step : pass_on_result(mysql, next_failed, call, next);
}

const onelock_sql_step *run_user_step(void *mysql, const onelock_sql_step *step, onelock_sql_call *call,
                                      next_step_fn *next)
{
    return step->next_text ? run_pipelined(mysql, step, call, next)
                           : pass_on_result(mysql, mysql_query(mysql, step->text) != 0, call, next);
}
