/* Taking the server's own locks. */
#include "base/error.h"
#include "stores/sql/native.h"

#include <stdlib.h>

/* A try on a carrier shows that the server is there, and finds a free key behind a link that has gone silent.
 */
#define POLL_BACKSTOP SECOND

enum {
    /* With two connections each, four fifths of PgBouncer's default pool. */
    WAITERS_BEHIND_POOLER_MAX = 8
};

/* A full lock table would keep everyone from connecting. */
static onelock_status check_lock_table(lane *lane, nanos deadline, onelock_error *error)
{
    enum {
        ADVISORY,
        ALL,
        SIZE
    };
    sql_query count = {.statement = SQL_COUNT_LOCKS};
    onelock_status status = session_ask(&lane->session, &count, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    native_store *store = lane->store;
    pthread_mutex_lock(&store->mutex);
    int64_t room =
        earlier(count.numbers[SIZE] / 2 - count.numbers[ADVISORY], count.numbers[SIZE] - count.numbers[ALL]);
    store->lock_allowance = store->hold_count + (size_t)earlier(later(room, 0), (int64_t)store->lock_share);
    pthread_mutex_unlock(&store->mutex);
    return room > 0 ? ONELOCK_OK
                    : error_set(
                          error, ONELOCK_EXHAUSTED,
                          "the server's lock table has no room to spare: of its %lld entries, advisory locks "
                          "have %lld and may have half. Raise max_locks_per_transaction, or add method=table "
                          "to the URL",
                          (long long)count.numbers[SIZE], (long long)count.numbers[ADVISORY]);
}

/* Needs the mutex. */
static bool is_past_allowance(const native_store *store)
{
    return store->lock_share && store->hold_count >= store->lock_share &&
           store->hold_count >= store->lock_allowance && store->hold_count < HOLDS_MAX;
}

static onelock_status try_on(lane *lane, driver_request *request, nanos deadline)
{
    native_store *store = lane->store;
    pthread_mutex_lock(&store->mutex);
    if (is_past_allowance(store)) {
        pthread_mutex_unlock(&store->mutex);
        if (check_lock_table(lane, deadline, &request->result) != ONELOCK_OK) {
            return request->result.status;
        }
        pthread_mutex_lock(&store->mutex);
    }
    bool full = store->hold_count >= HOLDS_MAX;
    hold *hold = full ? NULL : hold_add(lane, request->serial, request->name, 0);
    pthread_mutex_unlock(&store->mutex);
    if (full) {
        return error_set(&request->result, ONELOCK_EXHAUSTED,
                         "a handle holds at most %d native locks, since more would burden the server: add "
                         "method=table to the URL",
                         HOLDS_MAX);
    }
    if (!hold) {
        return error_no_memory(&request->result);
    }
    sql_query try = {.statement = SQL_TRY_LOCK};
    onelock_status status = lane_ask(lane, request->name, &try, deadline, &request->result);
    if (status == ONELOCK_OK && try.numbers[0] < 0) {
        status = error_set(&request->result, ONELOCK_UNAVAILABLE, "the server cut the request short");
    }
    /* After a failure the hold stays, unwanted, to be unlocked. */
    request->maybe_applied = status != ONELOCK_OK && lane->session.outcome != SQL_NOT_PRIMARY;
    pthread_mutex_lock(&store->mutex);
    if (status == ONELOCK_OK && try.numbers[0] > 0) {
        hold->token = request->token = (uint64_t)try.numbers[0];
        nanos now = clock_now();
        hold->wanted_until = now + store->sql.lease;
        store->sql.budget.last_grant = now;
    } else if (status == ONELOCK_OK) {
        hold_unlist(hold);
        free(hold);
        status = ONELOCK_BUSY;
    }
    pthread_mutex_unlock(&store->mutex);
    return status;
}

/* The state of one call of native_take. */
typedef struct take_call {
    nanos began;
    nanos deadline;
    bool frees_connections;
} take_call;

/* On the carrier that found the key busy. False if connections are too scarce to wait with. */
static bool join_queue(lane *carrier, driver_request *request, bool has_wait, const take_call *call)
{
    sql_store *sql = &carrier->store->sql;
    request->driver_data = request->driver_data ? request->driver_data : (uint64_t)call->began;
    budget_waiter waiter = {ask_on_session,
                            &carrier->session,
                            SQL_COUNT_NATIVE_WAITERS,
                            WAITERS_BEHIND_POOLER_MAX,
                            .is_counted = has_wait,
                            .needs_connection = !has_wait,
                            .behind_pooler = carrier->session.link->pooled,
                            .since = (nanos)request->driver_data};
    bool allowed = budget_allows(sql, &waiter, call->deadline);
    request->poll_after =
        allowed && wait_keep(carrier, request) ? POLL_BACKSTOP : store_plan_poll(sql, request->round);
    return allowed;
}

static void leave_queue(native_store *store, driver_request *request, take_call *call)
{
    wait_withdraw(store, request->serial, call->deadline);
    pthread_mutex_lock(&store->mutex);
    bool has_holds = store->hold_count > 0;
    pthread_mutex_unlock(&store->mutex);
    call->frees_connections |=
        !has_holds && budget_plan_slow_poll(&store->sql, request->round, (nanos)request->driver_data,
                                            call->began, &request->poll_after);
}

static onelock_status try_on_carrier(native_store *store, driver_request *request, take_call *call)
{
    onelock_status status;
    bool must_leave_queue = false;
    bool was_demoted;
    /* Each connection to a former primary ends as it is found out, and a new one may reach the new primary.
     */
    do {
        lane *named = request->round > 1 ? wait_carrier(store, request->serial) : NULL;
        lane *carrier;
        if ((status = carrier_enter(store, named, call->deadline, &carrier, &request->result)) !=
            ONELOCK_OK) {
            return status;
        }
        status = try_on(carrier, request, call->deadline);
        was_demoted = status != ONELOCK_OK && carrier->session.outcome == SQL_NOT_PRIMARY;
        if (status == ONELOCK_BUSY && request->queue) {
            must_leave_queue = !join_queue(carrier, request, named, call);
        }
        lane_leave(carrier);
    } while (was_demoted && clock_now() < call->deadline);
    if (status == ONELOCK_OK) {
        wait_withdraw(store, request->serial, call->deadline);
    } else if (must_leave_queue) {
        leave_queue(store, request, call);
    }
    return status;
}

static onelock_status take_one(native_store *store, driver_request *request, take_call *call)
{
    nanos deadline = call->deadline;
    if (!request->queue) {
        wait_withdraw(store, request->serial, deadline);
    }
    /* What an earlier round has left: a grant to confirm, or an attempt to undo. */
    uint64_t token;
    lane *lane = request->round > 1 ? lane_holding(store, request->serial, &token) : NULL;
    if (lane) {
        onelock_status status = lane_prolong(lane, deadline, &request->result);
        if (status != ONELOCK_OK && status != ONELOCK_LOST) {
            request->maybe_applied = true;
            return status;
        }
        if (status == ONELOCK_OK && token && lane_holding(store, request->serial, &request->token) &&
            request->token) {
            return ONELOCK_OK;
        }
    }
    return try_on_carrier(store, request, call);
}

void native_take(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    native_store *store = handle;
    take_call call = {clock_now(), .deadline = deadline};
    for (driver_request *request = requests; request < requests + count; request++) {
        request->result.status = take_one(store, request, &call);
    }
    if (call.frees_connections) {
        lanes_close_idle(store);
    }
}
