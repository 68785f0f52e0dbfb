/* Taking, renewing and releasing. Every change is conditional on a CAS value. The driver keeps none: the CAS
 * value of a new hold is computed from its token, and any other is read from the server. */
#include "base/error.h"
#include "stores/memcached/store.h"

#define POLL_FIRST (1 * MILLISECOND)
#define POLL_LONGEST (64 * MILLISECOND)

/* The longest that a request is assumed to be delayed in the network. */
#define NETWORK_DELAY_MAX (120 * SECOND)

/* CAS values start again at a restart, and the server uses far fewer than one per nanosecond. */
static int64_t token_base(const operation *op)
{
    return op->connection->server.started * SECOND;
}

bool read_lock(const operation *op, const reply *reply, lock_value *value)
{
    if (reply->kind != REPLY_VALUE || !lock_value_parse(reply->body.at, reply->body.left, value)) {
        return false;
    }
    /* Marking an item stale changes its CAS value, and then only its holder knows the token. */
    if (!value->token && !reply->stale) {
        value->token = after(token_base(op), reply->cas);
    } else if (!value->token && strcmp(value->claim, op->claim) == 0) {
        value->token = (int64_t)op->request->token;
    }
    return true;
}

bool is_own_hold(const operation *op, const lock_value *value)
{
    return strcmp(value->claim, op->claim) == 0 && (uint64_t)value->token == op->request->token;
}

static void put_lock(operation *op, int64_t cas, nanos ttl, const lock_value *value, step_fn *next)
{
    char bytes[LOCK_VALUE_SIZE];
    send_put(op, ITEM_LOCK, cas, ttl, lock_value_format(value, bytes), (cursor){0}, next);
}

static void delete_instead(operation *op, const reply *error)
{
    (void)error;
    if (op->put_cas) {
        send_delete(op, ITEM_LOCK, op->put_cas, op->after_free);
    }
}

void send_free(operation *op, int64_t cas, int64_t guarded_until, step_fn *next)
{
    int64_t left = guarded_until - server_time(op->connection);
    if (left > 0 || !cas) {
        put_lock(op, cas, later(left, 0) * SECOND, &(lock_value){.guarded_until = guarded_until}, next);
        op->if_full = delete_instead;
        op->after_free = next;
    } else {
        send_delete(op, ITEM_LOCK, cas, next);
    }
}

/* ---- Taking ---- */

static step_fn take_if_free;

static void end_take(operation *op, onelock_status status)
{
    driver_request *request = op->request;
    request->result.status = status;
    if (status == ONELOCK_BUSY && request->queue) {
        /* Exponential backoff with jitter, so that waiters do not all poll at the same time. */
        nanos backoff = earlier(POLL_FIRST << earlier(request->round, 16), POLL_LONGEST);
        request->poll_after = backoff / 2 + clock_now() % (backoff / 2);
        join_waiters(op);
    } else if (request->round > 1) {
        leave_waiters(op);
    }
}

static void save_put_result(operation *op, const reply *reply)
{
    op->stored = reply->kind == REPLY_DONE;
}

/* Keeps the token and the guard time that `value` has. */
static void put_own_hold(operation *op, int64_t cas, lock_value value)
{
    char text[HOLDER_TEXT_SIZE];
    value.holder =
        (cursor){text, (size_t)(holder_write(text, op->store->identity, op->request->label) - text)};
    stpcpy(value.claim, op->claim);
    value.since = server_time(op->connection);
    put_lock(op, cas, op->store->lease, &value, save_put_result);
    /* This gives the new item's CAS value, or else the current holder. */
    send_get(op, ITEM_LOCK, take_if_free);
}

static void take_if_free(operation *op, const reply *reply)
{
    lock_value value;
    bool readable = read_lock(op, reply, &value);
    bool own = readable && strcmp(value.claim, op->claim) == 0;
    if (reply->kind == REPLY_MISSING) {
        put_own_hold(op, 0, (lock_value){0});
    } else if (own && op->stored) {
        op->request->token = (uint64_t)value.token;
        end_take(op, ONELOCK_OK);
    } else if (own || (readable && !*value.claim)) {
        put_own_hold(op, reply->cas, value);
    } else {
        end_take(op, ONELOCK_BUSY);
    }
}

static void start_take(operation *op)
{
    if (op->request->round > 1) {
        send_get(op, ITEM_LOCK, take_if_free);
    } else {
        put_own_hold(op, 0, (lock_value){0});
    }
}

void memcached_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_operations((operation){store, .start = start_take, .is_take = true}, requests, count, deadline);
}

/* ---- Renewing. `touch` takes no CAS value, so it could shorten the lease of the next holder. ---- */

static void extend_instead(operation *op, const reply *error)
{
    (void)error;
    send_extend(op, ITEM_LOCK, op->put_cas, op->store->lease, restart_unless_done);
}

static void renew_if_held(operation *op, const reply *reply)
{
    lock_value value;
    if (read_lock(op, reply, &value) && is_own_hold(op, &value)) {
        put_lock(op, reply->cas, op->store->lease, &value, restart_unless_done);
        op->if_full = extend_instead;
    } else {
        op->request->result.status = ONELOCK_LOST;
    }
}

static void start_renewal(operation *op)
{
    send_get(op, ITEM_LOCK, renew_if_held);
}

void memcached_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_operations((operation){store, start_renewal, .urgent = true}, requests, count, deadline);
}

/* ---- Releasing ---- */

static step_fn free_if_own;

static void end_release(operation *op)
{
    if (!op->request->token) {
        leave_waiters(op);
    }
}

static void end_release_if_done(operation *op, const reply *reply)
{
    if (reply->kind == REPLY_DONE) {
        end_release(op);
    } else {
        send_get(op, ITEM_LOCK, free_if_own);
    }
}

static void free_if_own(operation *op, const reply *reply)
{
    driver_request *request = op->request;
    lock_value value;
    bool readable = read_lock(op, reply, &value);
    bool own = readable && strcmp(value.claim, op->claim) == 0;
    bool is_free = reply->kind == REPLY_MISSING || (readable && !*value.claim);
    request->result.status = readable && is_own_hold(op, &value) ? ONELOCK_OK : ONELOCK_LOST;
    int64_t guarded_until = readable ? value.guarded_until : 0;
    if (request->unanswered_take) {
        int64_t seconds = earlier(op->store->lease, NETWORK_DELAY_MAX) / SECOND + 1;
        guarded_until = later(guarded_until, server_time(op->connection) + seconds);
    }
    if (own || (is_free && request->unanswered_take)) {
        send_free(op, reply->cas, guarded_until, end_release_if_done);
    } else {
        end_release(op);
    }
}

static void start_release(operation *op)
{
    /* This is 0 or less for a token from before a restart, so another holder's item is not deleted. */
    int64_t first_cas = (int64_t)op->request->token - token_base(op);
    if (first_cas > 0 && !op->request->unanswered_take) {
        send_delete(op, ITEM_LOCK, first_cas, end_release_if_done);
    } else {
        send_get(op, ITEM_LOCK, free_if_own);
    }
}

void memcached_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_operations((operation){store, .start = start_release}, requests, count, deadline);
}

/* ---- Detaching ---- */

static void detach_if_held(operation *op, const reply *reply)
{
    claim_id detached = detached_id_of(op->store->identity, op->request);
    lock_value value;
    bool readable = read_lock(op, reply, &value);
    if (readable && is_own_hold(op, &value)) {
        char text[HOLDER_TEXT_SIZE + 1] = "0 ";
        cursor_field(&value.holder, ' ');
        char *end = mempcpy(text + 2, value.holder.at, value.holder.left);
        value.holder = (cursor){text, (size_t)(end - text)};
        stpcpy(value.claim, detached.text);
        put_lock(op, reply->cas, op->request->keep, &value, restart_unless_done);
    } else if (!readable || strcmp(value.claim, detached.text) != 0) {
        op->request->result.status = ONELOCK_LOST;
    }
}

static void start_detach(operation *op)
{
    send_get(op, ITEM_LOCK, op->request->keep ? detach_if_held : free_if_own);
}

void memcached_detach(void *store, driver_request *request, nanos deadline)
{
    run_operations((operation){store, .start = start_detach}, request, 1, deadline);
}
