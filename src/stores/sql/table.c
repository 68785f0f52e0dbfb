/* method=table, where a hold is a row that expires by the database's clock. */
#include "base/error.h"
#include "stores/sql/listener.h"
#include "stores/sql/table_look.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define POLL_BACKSTOP SECOND
#define STRAY_LIFETIME (120 * SECOND) /* no packet lives longer */
#define SWEEP_AT_LEAST_EVERY (60 * SECOND)

enum {
    SWEEP_ROWS = 128,
    /* Half of the clients that PgBouncer accepts by default. */
    WAITERS_BEHIND_POOLER_MAX = 50,
    /* A request's note is this for a hold, and otherwise 0 or when its wait began. */
    NOTE_HELD = 1
};

typedef struct table_store {
    sql_store sql;
    listener listener;
    _Atomic nanos next_sweep;
} table_store;

typedef struct owner {
    char text[64];
} owner;

static owner owner_of(const table_store *store, const driver_request *request)
{
    owner out;
    snprintf(out.text, sizeof out.text, "%s:%" PRIu64, store->sql.handle, request->serial);
    return out;
}

/* How many the mode admits, as the table has it. */
static int64_t room_of(hold_mode mode)
{
    return mode.kind == HOLD_SHARED ? -1 : (int64_t)mode.permits;
}

static onelock_status table_start(sql_store *sql, onelock_error *error)
{
    (void)error;
    table_store *store = (table_store *)sql;
    listener_init(&store->listener, sql, SQL_LISTEN_FOR_RELEASES, sql->host);
    return ONELOCK_OK;
}

static void table_stop(sql_store *sql)
{
    table_store *store = (table_store *)sql;
    listener_stop(&store->listener);
}

static onelock_status ask_pool(void *store, sql_query *query, nanos deadline, onelock_error *error)
{
    return pool_ask(&((sql_store *)store)->pool, query, deadline, NULL, error);
}

/* ---- Renewing and releasing: one statement for a whole batch ---- */

typedef struct batch {
    driver_request *requests;
    size_t count;
    owner owners[BATCH_MAX];
} batch;

static void confirm_hold(const char *const *cells, void *data)
{
    batch *batch = data;
    for (size_t i = 0; i < batch->count; i++) {
        driver_request *request = &batch->requests[i];
        if (request->token == (uint64_t)cell_number(cells[1]) &&
            strcmp(batch->owners[i].text, cells[0]) == 0) {
            request->result.status = ONELOCK_OK;
        }
    }
}

static void fail_all(driver_request *requests, size_t count, const onelock_error *failure, bool maybe_applied)
{
    for (size_t i = 0; i < count; i++) {
        requests[i].result = *failure;
        requests[i].maybe_applied = maybe_applied;
    }
}

static void run_batch(table_store *store, sql_statement statement, driver_request *requests, size_t count,
                      nanos deadline)
{
    batch batch = {.requests = requests, .count = count};
    const char *names[BATCH_MAX];
    const char *owners[BATCH_MAX];
    for (size_t i = 0; i < count; i++) {
        batch.owners[i] = owner_of(store, &requests[i]);
        names[i] = requests[i].name;
        owners[i] = batch.owners[i].text;
        requests[i].result.status = ONELOCK_LOST;
    }
    sql_query query = {statement,
                       {LIST(names, count), LIST(owners, count), NUMBER(store->sql.lease / MICROSECOND)},
                       confirm_hold,
                       .data = &batch};
    bool maybe_applied = false;
    onelock_error failure;
    if (pool_ask(&store->sql.pool, &query, deadline, &maybe_applied, &failure) != ONELOCK_OK) {
        fail_all(requests, count, &failure, maybe_applied);
        for (size_t i = 0; i < count && query.not_primary && failure.status == ONELOCK_UNAVAILABLE; i++) {
            requests[i].not_primary = true;
        }
    }
}

static void table_renew(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    table_store *store = handle;
    store->sql.pool.has_holds_until = clock_now() + store->sql.lease;
    run_batch(store, SQL_RENEW, requests, count, deadline);
}

static void table_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    table_store *store = handle;
    for (size_t i = 0; i < count; i++) {
        owner owner = owner_of(store, &requests[i]);
        sql_query bar = {SQL_REJECT_LATE_TAKES,
                         .values = {BYTES(requests[i].name), BYTES(owner.text),
                                    NUMBER(earlier(store->sql.lease, STRAY_LIFETIME) / MICROSECOND)}};
        onelock_error failure;
        if (requests[i].unanswered_take &&
            pool_ask(&store->sql.pool, &bar, deadline, NULL, &failure) != ONELOCK_OK) {
            fail_all(requests, count, &failure, false);
            return;
        }
    }
    run_batch(store, SQL_RELEASE, requests, count, deadline);
    for (const driver_request *request = requests; request < requests + count; request++) {
        bool has_ended = request->result.status == ONELOCK_OK || request->result.status == ONELOCK_LOST;
        store->sql.pool.hold_count -= has_ended && request->driver_data == NOTE_HELD;
    }
    if (budget_wants_connections_back(&store->sql.budget)) {
        listener_pause(&store->listener);
        pool_shrink(&store->sql.pool);
    }
}

/* ---- Sweeping the rows of the dead, whose keys nobody may ever ask for again ---- */

typedef struct expired {
    size_t count;
    char *names[SWEEP_ROWS];
} expired;

static void note_expired(const char *const *cells, void *data)
{
    expired *expired = data;
    if (expired->count < SWEEP_ROWS && (expired->names[expired->count] = strdup(cells[0]))) {
        expired->count++;
    }
}

static void sweep_if_due(table_store *store, nanos deadline)
{
    nanos now = clock_now();
    nanos due = store->next_sweep;
    nanos next = now + earlier(store->sql.lease, SWEEP_AT_LEAST_EVERY);
    if (now < due || !atomic_compare_exchange_strong(&store->next_sweep, &due, next)) {
        return;
    }
    /* The caller's own request matters more, and a lease that is half spent would be no grant. */
    deadline = now + earlier((deadline - now) / 2, store->sql.lease / 8);
    expired found = {0};
    onelock_error ignored;
    sql_query find = {SQL_FIND_EXPIRED, {NUMBER(SWEEP_ROWS)}, note_expired, .data = &found};
    if (pool_ask(&store->sql.pool, &find, deadline, NULL, &ignored) == ONELOCK_OK && found.count > 0) {
        sql_query sweep = {SQL_DELETE_EXPIRED, .values = {LIST((const char *const *)found.names, found.count)}};
        if (pool_ask(&store->sql.pool, &sweep, deadline, NULL, &ignored) == ONELOCK_OK &&
            found.count == SWEEP_ROWS) {
            store->next_sweep = 0;
        }
    }
    while (found.count > 0) {
        free(found.names[--found.count]);
    }
}

/* ---- Taking ---- */

static bool ask_for(table_store *store, driver_request *request, sql_query *query, nanos deadline)
{
    return pool_ask(&store->sql.pool, query, deadline, &request->maybe_applied, &request->result) ==
           ONELOCK_OK;
}

/* The state of one call of table_take. */
typedef struct take_call {
    nanos began;
    nanos deadline;
    bool frees_connections;
} take_call;

static nanos plan_poll(table_store *store, const driver_request *request, take_call *call)
{
    sql_store *sql = &store->sql;
    budget_waiter waiter = {ask_pool,
                            sql,
                            SQL_COUNT_TABLE_WAITERS,
                            WAITERS_BEHIND_POOLER_MAX,
                            .is_counted = true,
                            .polls = !the_dialect.relay_releases,
                            .behind_pooler = sql->pool.behind_pooler,
                            .since = (nanos)request->driver_data};
    if (budget_allows(sql, &waiter, call->deadline)) {
        return listener_hears(&store->listener) ? POLL_BACKSTOP : store_plan_poll(sql, request->round);
    }
    listener_pause(&store->listener);
    nanos delay;
    if (budget_plan_slow_poll(sql, request->round, waiter.since, call->began, &delay)) {
        call->frees_connections = true;
        return delay;
    }
    return store_plan_poll(sql, request->round);
}

/* `hold_left` is of the hold that is in the way, and `place_left` of this claim's row as a waiter. */
static void await_turn(table_store *store, driver_request *request, nanos hold_left, nanos place_left,
                       take_call *call)
{
    sql_store *sql = &store->sql;
    if (place_left < sql->lease / 2) {
        owner owner = owner_of(store, request);
        sql_query join = {SQL_ADD_WAITER,
                          .values = {BYTES(request->name), BYTES(owner.text), NUMBER(room_of(request->mode)),
                                     NUMBER(sql->lease / MICROSECOND)}};
        if (!ask_for(store, request, &join, call->deadline)) {
            return;
        }
        hold_left = join.numbers[0] * MICROSECOND;
    }
    if (request->driver_data <= NOTE_HELD) {
        store->sql.pool.hold_count -= request->driver_data == NOTE_HELD;
        request->driver_data = (uint64_t)call->began;
    }
    request->poll_after = earlier(plan_poll(store, request, call), later(hold_left, 0) + MILLISECOND);
    request->result.status = ONELOCK_BUSY;
}

static void note_grant(table_store *store, driver_request *request)
{
    nanos now = clock_now();
    store->sql.budget.last_grant = now;
    store->sql.pool.has_holds_until = now + store->sql.lease;
    store->sql.pool.hold_count += request->driver_data != NOTE_HELD;
    request->driver_data = NOTE_HELD;
}

/* False if it is busy. */
static bool try_take(table_store *store, driver_request *request, nanos deadline)
{
    const sql_store *sql = &store->sql;
    owner owner = owner_of(store, request);
    const char *slot = request->mode.kind == HOLD_EXCLUSIVE ? "" : owner.text;
    char mode[] = {(char)request->mode.kind, '\0'};
    sql_query take = {SQL_TAKE,
                      .values = {BYTES(request->name), BYTES(owner.text), NUMBER(room_of(request->mode)),
                                 BYTES(slot), BYTES(mode), NUMBER(sql->lease / MICROSECOND),
                                 BYTES(sql->host_name), NUMBER(sql->pid), BYTES(request->label)}};
    if (!ask_for(store, request, &take, deadline)) {
        return true;
    }
    request->token = (uint64_t)later(take.numbers[0], 0);
    if (request->token) {
        note_grant(store, request);
    }
    return request->token;
}

static void take_one(table_store *store, driver_request *request, take_call *call)
{
    nanos deadline = call->deadline;
    owner owner = owner_of(store, request);
    /* A waiter looks before it tries, because a try that fails is still a write. */
    sql_query peek = {SQL_FIND_BLOCKER,
                      .values = {BYTES(request->name), BYTES(owner.text), NUMBER(room_of(request->mode))}};
    if ((request->round > 1 || request->mode.permits) && !ask_for(store, request, &peek, deadline)) {
        return;
    }
    nanos hold_left = peek.numbers[0] * MICROSECOND;
    nanos place_left = peek.numbers[1] * MICROSECOND;
    hold_mode theirs = {HOLD_PERMIT, (uint32_t)later(peek.numbers[2], 0)};
    bool disagree = modes_disagree(theirs, request->mode);
    if (!disagree && hold_left <= 0 && try_take(store, request, deadline)) {
        return;
    }
    if (!disagree && request->queue) {
        await_turn(store, request, hold_left, place_left, call);
        return;
    }
    if (place_left > 0) {
        /* Should this fail, the place expires. */
        run_batch(store, SQL_RELEASE, request, 1, deadline);
    }
    request->result.status = disagree ? describe_disagreement(&request->result, request->name, theirs.permits,
                                                              request->mode.permits)
                                      : ONELOCK_BUSY;
}

static void table_take(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    table_store *store = handle;
    take_call call = {clock_now(), .deadline = deadline};
    for (size_t i = 0; i < count; i++) {
        take_one(store, &requests[i], &call);
    }
    if (call.frees_connections) {
        pool_shrink(&store->sql.pool);
    }
    if (requests[count - 1].result.status == ONELOCK_OK) {
        sweep_if_due(store, deadline);
    }
}

static onelock_status table_put_record(void *handle, const driver_request *holder,
                                       const driver_record *record, nanos deadline, onelock_error *error)
{
    table_store *store = handle;
    owner owner = owner_of(store, holder);
    sql_query put = {SQL_PUT_RECORD_IF_HELD,
                     .values = {BYTES(holder->name), BLOB(record->bytes ? record->bytes : "", record->size),
                                NUMBER(record->bytes ? record->keep / MICROSECOND : 0), BYTES(owner.text),
                                NUMBER(holder->token)}};
    onelock_status status = pool_ask(&store->sql.pool, &put, deadline, NULL, error);
    return status == ONELOCK_OK && put.numbers[0] != 1 ? ONELOCK_LOST : status;
}

static onelock_status table_ask(sql_store *store, const char *held, sql_query *query, nanos deadline,
                                onelock_error *error)
{
    (void)held;
    return ask_pool(store, query, deadline, error);
}

const sql_method table_method = {
    .size = sizeof(table_store),
    .start = table_start,
    .stop = table_stop,
    .ask = table_ask,
    .calls = {.take = table_take,
              .renew = table_renew,
              .release = table_release,
              .inspect = table_inspect,
              .list = table_list,
              .break_hold = table_break,
              .put_record = table_put_record},
};
