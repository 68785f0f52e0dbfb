/* Taking, renewing and releasing. Every change is conditional on a CAS value, and none is kept here: that of
 * a new hold follows from its token, and the others are read. */
#include "base/error.h"
#include "stores/memcached/memcached.h"

#define POLL_FIRST (1 * MILLISECOND)
#define POLL_LONGEST (64 * MILLISECOND)

/* How long a request is taken to survive in the network. */
#define STRAY_LIFE (120 * SECOND)

/* CAS values start again with the server, which gives out far less than one a nanosecond. */
static int64_t token_base(const errand *errand)
{
    return errand->link->server.started * SECOND;
}

static int64_t token_for(const errand *errand, int64_t cas)
{
    return after(token_base(errand), cas);
}

bool read_lock(const errand *errand, const reply *reply, lock_value *value)
{
    if (reply->kind != REPLY_VALUE || !lock_value_parse(reply->body.at, reply->body.left, value)) {
        return false;
    }
    /* A stale item has lost the CAS value of its grant, and only its holder still knows the token. */
    if (!value->token && !reply->stale) {
        value->token = token_for(errand, reply->cas);
    } else if (!value->token && strcmp(value->claim, errand->claim) == 0) {
        value->token = (int64_t)errand->request->token;
    }
    return true;
}

bool is_own_hold(const errand *errand, const lock_value *value)
{
    return strcmp(value->claim, errand->claim) == 0 && (uint64_t)value->token == errand->request->token;
}

static void put_lock(errand *errand, int64_t cas, nanos life, const lock_value *value, step_fn *next)
{
    char bytes[LOCK_VALUE_SIZE];
    ask_put(errand, ITEM_LOCK, cas, life, lock_value_format(value, bytes), (cursor){0}, next);
}

static void delete_instead(errand *errand, const reply *refusal)
{
    (void)refusal;
    if (errand->cas) {
        ask_delete(errand, ITEM_LOCK, errand->cas, errand->after_free);
    }
}

void ask_free(errand *errand, int64_t cas, int64_t guarded_until, step_fn *next)
{
    int64_t left = guarded_until - link_server_time(errand->link);
    if (left > 0 || !cas) {
        put_lock(errand, cas, later(left, 0) * SECOND, &(lock_value){.guarded_until = guarded_until}, next);
        errand->if_full = delete_instead;
        errand->after_free = next;
    } else {
        ask_delete(errand, ITEM_LOCK, cas, next);
    }
}

/* ---- Taking ---- */

static step_fn take_if_free;

static void end_take(errand *errand, onelock_status status)
{
    driver_request *request = errand->request;
    request->result.status = status;
    if (status == ONELOCK_BUSY && request->queue) {
        /* Uneven, so that waiters do not fall into step. */
        nanos pause = earlier(POLL_FIRST << earlier(request->round, 16), POLL_LONGEST);
        request->poll_after = pause / 2 + clock_now() % (pause / 2);
        join_waiters(errand);
    } else if (request->round > 1) {
        leave_waiters(errand);
    }
}

static void note_put(errand *errand, const reply *reply)
{
    errand->stored = reply->kind == REPLY_DONE;
}

/* `found` is what the item has, and its token is kept. */
static void put_own_hold(errand *errand, int64_t cas, lock_value *found)
{
    const memcached_store *store = errand->store;
    stpcpy(found->claim, errand->claim);
    stpcpy(found->host, store->host);
    stpcpy(found->label, errand->request->label);
    found->pid = store->pid;
    found->since = link_server_time(errand->link);
    put_lock(errand, cas, store->lease, found, note_put);
    /* For its CAS value, or else to learn who has it. */
    ask_get(errand, ITEM_LOCK, take_if_free);
}

static void take_if_free(errand *errand, const reply *reply)
{
    lock_value value;
    bool readable = read_lock(errand, reply, &value);
    bool own = readable && strcmp(value.claim, errand->claim) == 0;
    if (reply->kind == REPLY_MISSING) {
        put_own_hold(errand, 0, &(lock_value){0});
    } else if (own && errand->stored) {
        errand->request->token = (uint64_t)value.token;
        end_take(errand, ONELOCK_OK);
    } else if (own || (readable && !*value.claim)) {
        put_own_hold(errand, reply->cas, &value);
    } else {
        end_take(errand, ONELOCK_BUSY);
    }
}

static void begin_take(errand *errand, const reply *none)
{
    (void)none;
    if (errand->request->round > 1) {
        ask_get(errand, ITEM_LOCK, take_if_free);
    } else {
        put_own_hold(errand, 0, &(lock_value){0});
    }
}

void memcached_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_errands(store, (errand_plan){.begin = begin_take}, requests, count, deadline);
}

/* ---- Renewing. A touch would be shorter, but takes no CAS value, and could cut a successor's lease. ---- */

static step_fn renew_if_held;

static void renew_unless_done(errand *errand, const reply *reply)
{
    if (!reply || reply->kind != REPLY_DONE) {
        ask_get(errand, ITEM_LOCK, renew_if_held);
    }
}

static void extend_instead(errand *errand, const reply *refusal)
{
    (void)refusal;
    ask_extend(errand, ITEM_LOCK, errand->cas, errand->store->lease, renew_unless_done);
}

static void renew_if_held(errand *errand, const reply *reply)
{
    lock_value value;
    if (read_lock(errand, reply, &value) && is_own_hold(errand, &value)) {
        put_lock(errand, reply->cas, errand->store->lease, &value, renew_unless_done);
        errand->if_full = extend_instead;
    } else {
        errand->request->result.status = ONELOCK_LOST;
    }
}

void memcached_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_errands(store, (errand_plan){renew_unless_done, .urgent = true}, requests, count, deadline);
}

/* ---- Releasing ---- */

static step_fn free_if_own;

static void end_release(errand *errand)
{
    if (!errand->request->token) {
        leave_waiters(errand);
    }
}

static void after_free(errand *errand, const reply *reply)
{
    if (reply->kind == REPLY_DONE) {
        end_release(errand);
    } else {
        ask_get(errand, ITEM_LOCK, free_if_own);
    }
}

static void free_if_own(errand *errand, const reply *reply)
{
    driver_request *request = errand->request;
    lock_value value;
    bool readable = read_lock(errand, reply, &value);
    bool own = readable && strcmp(value.claim, errand->claim) == 0;
    bool vacant = reply->kind == REPLY_MISSING || (readable && !*value.claim);
    request->result.status = own && is_own_hold(errand, &value) ? ONELOCK_OK : ONELOCK_LOST;
    int64_t guarded_until = readable ? value.guarded_until : 0;
    if (request->unanswered_take) {
        int64_t span = earlier(errand->store->lease, STRAY_LIFE) / SECOND + 1;
        guarded_until = later(guarded_until, link_server_time(errand->link) + span);
    }
    if (own || (vacant && request->unanswered_take)) {
        ask_free(errand, reply->cas, guarded_until, after_free);
    } else {
        end_release(errand);
    }
}

static void begin_release(errand *errand, const reply *none)
{
    (void)none;
    /* Not above 0 if the token is from before a restart, when that CAS value may be someone else's. */
    int64_t first_cas = (int64_t)errand->request->token - token_base(errand);
    if (first_cas > 0 && !errand->request->unanswered_take) {
        ask_delete(errand, ITEM_LOCK, first_cas, after_free);
    } else {
        ask_get(errand, ITEM_LOCK, free_if_own);
    }
}

void memcached_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_errands(store, (errand_plan){.begin = begin_release}, requests, count, deadline);
}
