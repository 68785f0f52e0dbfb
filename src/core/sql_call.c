#include "core/sql_call.h"

#include "base/error.h"
#include "core/arguments.h"
#include "core/store.h"

#include <stdlib.h>

static bool is_valid_state(onelock_sql_state state)
{
    return (unsigned)state <= ONELOCK_SQL_IN_QUERY;
}

onelock_status read_sql_connection(const onelock_sql_connection *given, onelock_sql_connection *connection,
                                   onelock_sql_call **call, onelock_error *error)
{
    if (call) {
        *call = NULL;
    }
    if (!given || !call) {
        return error_set(error, ONELOCK_INVALID, "the `connection` or `call` argument is NULL");
    }
    onelock_status status =
        read_sized_struct(given, connection, sizeof *connection, "ONELOCK_SQL_CONNECTION", error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (connection->database != ONELOCK_SQL_MYSQL && connection->database != ONELOCK_SQL_POSTGRES) {
        return error_set(error, ONELOCK_INVALID,
                         "the connection's `database` must be ONELOCK_SQL_MYSQL or ONELOCK_SQL_POSTGRES");
    }
    if ((unsigned)connection->placeholders > ONELOCK_SQL_PERCENT || !is_valid_state(connection->state)) {
        return error_set(error, ONELOCK_INVALID, "the connection's `placeholders` or `state` is not valid");
    }
    return ONELOCK_OK;
}

void *sql_call_new(size_t size, const sql_call_type *type, const onelock_sql_connection *connection,
                   onelock_store *store, reply_handler *start)
{
    onelock_sql_call *call = calloc(1, size);
    if (!call) {
        return NULL;
    }
    call->type = type;
    call->connection = *connection;
    call->connection.server_version = NULL;
    call->kind = connection->database == ONELOCK_SQL_MYSQL ? DATABASE_MYSQL : DATABASE_POSTGRES;
    call->state = connection->state;
    call->store = store;
    if (store) {
        store_retain(store);
    }
    /* Nobody sees this step. The first onelock_sql_next replies to it. */
    sql_call_ask(call, ONELOCK_SQL_PAUSE, start, call);
    return call;
}

void sql_call_ask(onelock_sql_call *call, onelock_sql_action action, reply_handler *handler, void *data)
{
    call->step.action = action;
    call->step.text = "";
    call->step.next_text = NULL;
    call->step.values = call->values;
    call->step.value_count = 0;
    call->step.wants_insert_id = false;
    call->step.pause_ms = 0;
    call->handler = handler;
    call->handler_data = data;
}

/* The cast gives the value the same type with every driver. */
static void append_placeholder(onelock_sql_call *call, const onelock_sql_value *value)
{
    static const char *const marks[] = {"CAST($", "CAST(?", "CAST(%s"};
    static const char *const types[] = {" AS bigint)", " AS bytea)", " AS text)"};
    call->values[call->step.value_count++] = *value;
    buffer_append_text(&call->text, marks[call->connection.placeholders]);
    if (call->connection.placeholders == ONELOCK_SQL_DOLLAR) {
        buffer_append_number(&call->text, (int64_t)call->step.value_count);
    }
    buffer_append_text(&call->text, types[value->type]);
}

/* A schema's quoted name may have a $ or a % in it. */
static void write_placeholders(onelock_sql_call *call, const char *text, const onelock_sql_value *values)
{
    buffer_clear(&call->text, SIZE_MAX);
    for (bool in_quotes = false; *text;) {
        size_t length = strcspn(text, "$%\"");
        if (length > 0) {
            buffer_append(&call->text, text, length);
            text += length;
        } else if (*text == '$' && !in_quotes) {
            append_placeholder(call, &values[value_index(text, &text)]);
        } else {
            bool is_doubled = *text == '%' && call->connection.placeholders == ONELOCK_SQL_PERCENT;
            buffer_append(&call->text, is_doubled ? "%%" : text, is_doubled ? 2 : 1);
            in_quotes ^= *text++ == '"';
        }
    }
}

void sql_call_run(onelock_sql_call *call, onelock_sql_action action, const char *text,
                  const onelock_sql_value *values, reply_handler *handler, void *data)
{
    sql_call_ask(call, action, handler, data);
    if (values) {
        write_placeholders(call, text, values);
    }
    if (values && call->text.failed) {
        sql_call_out_of_memory(call);
    } else {
        call->step.text = values ? call->text.bytes : text;
    }
}

void sql_call_end(onelock_sql_call *call, onelock_status status, const onelock_error *error)
{
    sql_call_ask(call, ONELOCK_SQL_DONE, NULL, NULL);
    call->step.limit_ms = 0;
    if (status == ONELOCK_OK) {
        error_clear(&call->step.result);
    } else {
        error_copy(&call->step.result, error);
    }
}

void sql_call_out_of_memory(onelock_sql_call *call)
{
    onelock_error cause;
    (void)error_no_memory(&cause);
    call->type->fail(call, &cause);
}

const char *reply_cell(const onelock_sql_reply *reply, size_t row, size_t column)
{
    const char *cell = row < reply->row_count && column < reply->column_count
                           ? reply->cells[row * reply->column_count + column]
                           : NULL;
    return cell ? cell : "";
}

onelock_status reply_lacks_row(onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID, "the reply lacks the row that its statement gives");
}

static onelock_status read_reply(const onelock_sql_reply *given, onelock_sql_reply *reply,
                                 onelock_error *error)
{
    *reply = (onelock_sql_reply){0};
    onelock_status status =
        given ? read_sized_struct(given, reply, sizeof *reply, "ONELOCK_SQL_REPLY", error) : ONELOCK_OK;
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!reply->cells && reply->row_count && reply->column_count) {
        return error_set(error, ONELOCK_INVALID, "the reply has rows, and its `cells` are NULL");
    }
    if (!is_valid_state(reply->state) || (unsigned)reply->ending > ONELOCK_END_DEADLOCK) {
        return error_set(error, ONELOCK_INVALID, "the reply's `state` or `ending` is not valid");
    }
    reply->sqlstate = reply->sqlstate ? reply->sqlstate : "";
    reply->connection_lost |= reply->timed_out;
    if (reply->connection_lost && !reply->message) {
        reply->message = "the connection has ended";
    }
    return ONELOCK_OK;
}

static void track_connection(onelock_sql_call *call, const onelock_sql_reply *reply)
{
    onelock_sql_action action = call->step.action;
    call->broken |= reply->connection_lost;
    if (action != ONELOCK_SQL_PAUSE && action != ONELOCK_SQL_ASK_STORE) {
        bool has_ended = !reply->message && (action == ONELOCK_SQL_COMMIT || action == ONELOCK_SQL_ROLLBACK);
        call->state = has_ended ? ONELOCK_SQL_IDLE : reply->state;
    }
}

static const onelock_sql_step no_call = {ONELOCK_SQL_DONE, .text = "",
                                         .result = {ONELOCK_INVALID, "the `call` argument is NULL"}};

const onelock_sql_step *onelock_sql_next(onelock_sql_call *call, const onelock_sql_reply *reply)
{
    if (!call || call->step.action == ONELOCK_SQL_DONE) {
        return call ? &call->step : &no_call;
    }
    onelock_sql_reply known;
    onelock_error cause;
    if (read_reply(reply, &known, &cause) != ONELOCK_OK) {
        call->type->fail(call, &cause);
        return &call->step;
    }
    track_connection(call, &known);
    call->step.limit_ms = 0;
    call->reply = &known;
    call->handler(call->handler_data, &known);
    call->reply = NULL;
    return &call->step;
}

const onelock_sql_step *onelock_sql_cancel(onelock_sql_call *call)
{
    if (call && call->step.action != ONELOCK_SQL_DONE) {
        call->type->cancel(call);
    }
    return call ? &call->step : &no_call;
}

void onelock_sql_free(onelock_sql_call *call)
{
    if (!call) {
        return;
    }
    call->type->destroy(call);
    if (call->store && !store_inherited(call->store)) {
        store_release(call->store);
    }
    buffer_free(&call->text);
    free(call);
}
