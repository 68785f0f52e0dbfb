/* Running a batch of operations on one connection. */
#include "base/error.h"
#include "stores/memcached/store.h"

enum {
    /* The server reads its clock once a second, in whole seconds, so it can step by 2 just after a put. */
    CLOCK_SLACK_SECONDS = 2,
    /* The server reads a larger expiry as a Unix time. */
    RELATIVE_EXPIRY_MAX = 30 * 86400,
    REPLIES_MAX = 256
};

int64_t ttl_seconds(nanos ttl)
{
    return ttl / SECOND + (ttl % SECOND != 0) + CLOCK_SLACK_SECONDS;
}

/* 0, for no expiry, if the time is beyond what the server can store. */
static int64_t expiry_for(const operation *op, nanos ttl)
{
    int64_t seconds = ttl_seconds(ttl);
    if (seconds <= RELATIVE_EXPIRY_MAX) {
        return seconds;
    }
    int64_t time = server_time(op->connection) + seconds + 1;
    return time <= INT32_MAX ? time : 0;
}

static buffer *begin_command(operation *op, const char *verb, item_kind kind, step_fn *next)
{
    buffer *out = &op->connection->out;
    buffer_append_text(out, verb);
    buffer_append_text(out, item_key_of(kind, op->request->name).text);
    op->before_next = op->next;
    op->next = next;
    op->if_full = NULL;
    return out;
}

static void append_argument(buffer *out, const char *prefix, int64_t number)
{
    buffer_append_text(out, prefix);
    buffer_append_number(out, number);
}

void send_get(operation *op, item_kind kind, step_fn *next)
{
    buffer_append_text(begin_command(op, "mg ", kind, next), " v c t\r\n");
}

void send_put(operation *op, item_kind kind, int64_t cas, nanos ttl, cursor head, cursor tail, step_fn *next)
{
    /* Not `ms`: when the server is out of memory, that command removes the item, even another holder's. */
    buffer *out = begin_command(op, cas ? "cas " : "add ", kind, next);
    op->put_cas = cas;
    append_argument(out, " 0 ", expiry_for(op, ttl));
    append_argument(out, " ", (int64_t)(head.left + tail.left));
    if (cas) {
        append_argument(out, " ", cas);
    }
    buffer_append_text(out, "\r\n");
    buffer_append(out, head.at, head.left);
    buffer_append(out, tail.at, tail.left);
    buffer_append_text(out, "\r\n");
}

void send_delete(operation *op, item_kind kind, int64_t cas, step_fn *next)
{
    buffer *out = begin_command(op, "md ", kind, next);
    if (cas) {
        append_argument(out, " C", cas);
    }
    buffer_append_text(out, "\r\n");
}

void send_extend(operation *op, item_kind kind, int64_t cas, nanos ttl, step_fn *next)
{
    buffer *out = begin_command(op, "md ", kind, next);
    append_argument(out, " I C", cas);
    append_argument(out, " T", expiry_for(op, ttl));
    buffer_append_text(out, "\r\n");
}

void restart_unless_done(operation *op, const reply *reply)
{
    if (reply->kind != REPLY_DONE) {
        op->start(op);
    }
}

/* Fails if the connection cannot be used further. With SERVER_ERROR, the server has skipped the value of a
 * put. After any other error, it may read that value as a command. */
static onelock_status read_reply(connection *connection, reply *reply, nanos deadline, onelock_error *error)
{
    onelock_status status = connection_read(connection, reply, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    cursor line = reply->body;
    if (reply->kind == REPLY_STATS || (reply->kind == REPLY_ERROR && !cursor_skip(&line, "SERVER_ERROR"))) {
        return describe_error_reply(reply, error);
    }
    if (reply->kind == REPLY_VALUE && !reply->cas) {
        return error_set(error, ONELOCK_UNSUPPORTED, "the server has CAS turned off: start it without -C");
    }
    return ONELOCK_OK;
}

/* False if the operation has failed. */
static bool run_step(operation *op, step_fn *step, const reply *reply)
{
    bool has_fallback = op->if_full && error_contains(reply, "SERVER_ERROR out of memory");
    if (reply->kind == REPLY_ERROR && !has_fallback) {
        describe_error_reply(reply, &op->request->result);
    } else if (++op->reply_count > REPLIES_MAX) {
        error_format(&op->request->result, ONELOCK_UNAVAILABLE, 0, "other clients keep changing " KEY_FORMAT,
                     op->request->name);
    } else {
        (has_fallback ? op->if_full : step)(op, reply);
        return true;
    }
    op->request->maybe_applied = op->reply_count > 0;
    return false;
}

/* Reads the one or two replies that the operation waits for. If the first fails it, the second is ignored. */
static onelock_status advance(operation *op, nanos deadline, onelock_error *error)
{
    step_fn **pending[] = {&op->before_next, &op->next};
    bool is_running = true;
    for (size_t i = op->before_next ? 0 : 1; i < 2 && op->next; i++) {
        reply reply;
        onelock_status status = read_reply(op->connection, &reply, deadline, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        step_fn *step = *pending[i];
        *pending[i] = NULL;
        is_running = is_running && run_step(op, step, &reply);
    }
    return ONELOCK_OK;
}

static onelock_status run_to_end(connection *connection, operation *ops, size_t count, nanos deadline,
                                 onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (bool has_more = true; has_more && status == ONELOCK_OK;) {
        has_more = false;
        status = connection_flush(connection, deadline, error);
        for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
            status = advance(&ops[i], deadline, error);
            has_more |= ops[i].next != NULL;
        }
    }
    return status;
}

static onelock_status borrow_connection(const operation *op, pool_request *borrowed, onelock_error *error)
{
    onelock_status status = pool_borrow(&op->store->pool, borrowed, error);
    if (status == ONELOCK_OK && op->is_take) {
        status = wait_if_just_started(borrowed->connection, borrowed->deadline, error);
        if (status != ONELOCK_OK) {
            return_connection(op->store, borrowed, false);
        }
    }
    return status;
}

void run_operations(operation op, driver_request *requests, size_t count, nanos deadline)
{
    pool_request borrowed = {op.urgent, .deadline = deadline};
    onelock_error failure;
    if (borrow_connection(&op, &borrowed, &failure) != ONELOCK_OK) {
        for (size_t i = 0; i < count; i++) {
            requests[i].result = failure;
        }
        return;
    }
    op.connection = borrowed.connection;
    operation ops[BATCH_MAX];
    for (size_t i = 0; i < count; i++) {
        ops[i] = op;
        ops[i].request = &requests[i];
        stpcpy(ops[i].claim, claim_id_of(op.store->identity, &requests[i]).text);
        error_clear(&requests[i].result);
        op.start(&ops[i]);
    }
    bool is_usable = run_to_end(op.connection, ops, count, deadline, &failure) == ONELOCK_OK;
    for (size_t i = 0; i < count && !is_usable; i++) {
        if (ops[i].next) {
            requests[i].result = failure;
            requests[i].maybe_applied = true;
        }
    }
    return_connection(op.store, &borrowed, is_usable);
}

onelock_status run_operation(operation op, driver_request request, nanos deadline, onelock_error *error)
{
    run_operations(op, &request, 1, deadline);
    return error_copy(error, &request.result);
}
