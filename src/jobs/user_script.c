#include "jobs/user_script.h"

static void on_reply(void *data, const onelock_sql_reply *reply);

static bool wants_insert_id(const user_script *script)
{
    return script->call->kind == DATABASE_MYSQL && script->query->statement == SQL_ADD_JOB;
}

static void run_next_statement(user_script *script)
{
    for (; script->query && !*script->statement; script->statement++) {
        script->query = script->query->then;
    }
    if (!script->query) {
        script->done(script->data, ONELOCK_OK);
        return;
    }
    onelock_sql_value values[VALUES_MAX];
    for (size_t i = 0; i < VALUES_MAX; i++) {
        const sql_value *value = &script->query->values[i];
        values[i] = value->kind == VALUE_BYTES
                        ? (onelock_sql_value){ONELOCK_SQL_BYTES, 0, value->bytes, (size_t)value->number}
                        : (onelock_sql_value){ONELOCK_SQL_NUMBER, .number = value->number};
    }
    /* On MySQL the values are already in the text. */
    bool has_values = script->call->kind == DATABASE_POSTGRES && script->query->values->kind != VALUE_NONE;
    sql_call_run(script->call, ONELOCK_SQL_RUN, script->statement, has_values ? values : NULL, on_reply,
                 script);
    script->call->step.wants_insert_id = wants_insert_id(script);
}

static void read_rows(const onelock_sql_reply *reply, sql_query *reader)
{
    for (size_t row = 0; row < reply->row_count && row < ONELOCK_SQL_ROWS_MAX; row++) {
        const char *cells[ONELOCK_SQL_COLUMNS_MAX];
        size_t sizes[ONELOCK_SQL_COLUMNS_MAX];
        for (size_t i = 0; i < ONELOCK_SQL_COLUMNS_MAX; i++) {
            cells[i] = reply_cell(reply, row, i);
            sizes[i] = strlen(cells[i]);
        }
        query_add_row(reader, cells, sizes, ONELOCK_SQL_COLUMNS_MAX);
    }
}

static void on_reply(void *data, const onelock_sql_reply *reply)
{
    user_script *script = data;
    if (reply->message) {
        script->done(script->data, script->driver->describe_reply(reply, script->error));
        return;
    }
    if (wants_insert_id(script)) {
        query_add_receipt(script->reader, script->query, reply->insert_id);
    } else {
        read_rows(reply, script->reader);
    }
    script->statement += strlen(script->statement) + 1;
    run_next_statement(script);
}

void user_script_run(user_script *script, sql_query *queries, const database_identity *database,
                     script_done_fn *done, void *data)
{
    query_reset(queries);
    buffer_clear(&script->text, SIZE_MAX);
    onelock_status status = script->driver->write_script(&script->text, queries, database, script->error);
    if (status != ONELOCK_OK) {
        done(data, status);
        return;
    }
    script->statement = script->text.bytes;
    script->query = script->reader = queries;
    script->done = done;
    script->data = data;
    run_next_statement(script);
}

void user_script_free(user_script *script)
{
    buffer_free(&script->text);
}
