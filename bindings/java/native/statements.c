/* Locked transactions, and the steps that they share with adding jobs. */
#include "support.h"

#include <onelock/statements.h>

METHOD(jlong, SqlCall, newTransaction, jlong store, jboolean is_postgres, jbyteArray version_bytes,
       jboolean is_idle, jbyteArray key_bytes, jbyteArray row_bytes, jint stripes,
       jbyteArray stripe_key_bytes, jboolean insist_on_row, jlong wait_ms, jlong max_hold_ms,
       jlong timeout_ms)
{
    TEXT(version);
    TEXT(joined);
    TEXT(row);
    TEXT(stripe_key);
    if (!text_read(env, version_bytes, &version) || !text_read(env, key_bytes, &joined) ||
        !text_read(env, row_bytes, &row) || !text_read(env, stripe_key_bytes, &stripe_key)) {
        return 0;
    }
    onelock_sql_connection connection = {sizeof connection, ONELOCK_SQL_MYSQL, ONELOCK_SQL_QUESTION_MARK,
                                         .server_version = version.bytes};
    if (is_postgres) {
        connection.database = ONELOCK_SQL_POSTGRES;
        connection.state = is_idle ? ONELOCK_SQL_IDLE : ONELOCK_SQL_IN_TRANSACTION;
        connection.driver_begins = true;
    }
    const char *keys[ONELOCK_KEYS_MAX];
    size_t count = text_split(&joined, keys, ONELOCK_KEYS_MAX);
    onelock_sql_call *call;
    onelock_error error;
    onelock_sql_transaction(
        &connection,
        ONELOCK_TRANSACTION_OPTIONS(.store = pointer(store), .keys = count ? keys : NULL, .key_count = count,
                                    .row = row.bytes, .stripes = (size_t)stripes,
                                    .stripe_key = stripe_key.bytes, .insist_on_row = insist_on_row,
                                    .wait_ms = wait_ms, .max_hold_ms = max_hold_ms, .timeout_ms = timeout_ms),
        &call, &error);
    check(env, &error);
    return address(call);
}

static jbyteArray encode_step(JNIEnv *env, const onelock_sql_step *step)
{
    writer out;
    writer_begin(&out);
    write_number(&out, step->action);
    write_text(&out, step->text);
    write_number(&out, (int64_t)step->value_count);
    for (size_t i = 0; i < step->value_count; i++) {
        const onelock_sql_value *value = &step->values[i];
        write_number(&out, value->type);
        if (value->type == ONELOCK_SQL_NUMBER) {
            write_number(&out, value->number);
        } else {
            write_bytes(&out, value->bytes, value->size);
        }
    }
    write_number(&out, step->wants_insert_id);
    write_number(&out, step->pause_ms);
    write_number(&out, step->limit_ms);
    write_number(&out, step->state & ONELOCK_GOT_ROW);
    write_number(&out, step->state & ONELOCK_DISCARD);
    write_error(&out, &step->result);
    return writer_finish(env, &out, NULL);
}

METHOD(jbyteArray, SqlCall, next, jlong call, jbyteArray cell_bytes, jint columns, jlong insert_id,
       jbyteArray message_bytes, jbyteArray sqlstate_bytes, jint code, jboolean connection_lost,
       jboolean timed_out, jboolean commits)
{
    TEXT(joined);
    TEXT(message);
    TEXT(sqlstate);
    if (!text_read(env, cell_bytes, &joined) || !text_read(env, message_bytes, &message) ||
        !text_read(env, sqlstate_bytes, &sqlstate)) {
        return NULL;
    }
    const char *cells[ONELOCK_SQL_ROWS_MAX * ONELOCK_SQL_COLUMNS_MAX];
    size_t count = text_split(&joined, cells, sizeof cells / sizeof *cells);
    const onelock_sql_reply *reply =
        ONELOCK_SQL_REPLY(.cells = cells, .row_count = columns > 0 ? count / (size_t)columns : 0,
                          .column_count = (size_t)columns, .insert_id = insert_id, .message = message.bytes,
                          .sqlstate = sqlstate.bytes, .code = code, .connection_lost = connection_lost,
                          .timed_out = timed_out,
                          .ending = commits ? ONELOCK_END_COMMIT : ONELOCK_END_ROLLBACK);
    return encode_step(env, onelock_sql_next(pointer(call), reply));
}

METHOD(jbyteArray, SqlCall, cancel, jlong call)
{
    return encode_step(env, onelock_sql_cancel(pointer(call)));
}

METHOD(void, SqlCall, free, jlong call)
{
    onelock_sql_free(pointer(call));
}
