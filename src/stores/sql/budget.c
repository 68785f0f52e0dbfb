#include "stores/sql/budget.h"

#include "stores/sql/store.h"

#include <unistd.h>

#define COUNT_SOONEST SECOND
#define COUNT_LATEST (10 * SECOND)
#define SLOW_POLL_SOONEST (250 * MILLISECOND)
#define SLOW_POLL_LATEST (5 * SECOND)
#define DELAY_PER_WAITER (5 * MILLISECOND)
#define IN_USE_AFTER_GRANT SECOND

enum {
    LIMIT_COUNT = 3,
    /* Fewer waiters than this poll at the usual rate. */
    CROWD_LEAST = 12,
    /* A slow poll waits this many times as long as it took, so that a busy server gets fewer. */
    PAUSE_PER_POLL_TIME = 20
};

static const struct {
    const char *name;
    const char *limit_row;
    const char *used_row;
} limits[LIMIT_COUNT] = {{"server", "server_limit", "server_used"},
                         {"account", "account_limit", "account_used"},
                         {"database", "database_limit", "database_used"}};

static void read_count(const char *const *cells, void *data)
{
    connection_use *uses = data;
    const char *name = strcmp(cells[0], "Threads_connected") == 0 ? limits[0].used_row : cells[0];
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        if (strcmp(name, limits[i].limit_row) == 0) {
            uses[i].limit = cell_number(cells[1]);
        } else if (strcmp(name, limits[i].used_row) == 0) {
            uses[i].used = cell_number(cells[1]);
        }
    }
}

onelock_status ask_on_session(void *session, sql_query *query, nanos deadline, onelock_error *error)
{
    return session_ask(session, query, deadline, error);
}

onelock_status count_connections(budget_ask_fn *ask, void *context, connection_use *use, nanos deadline,
                                 onelock_error *error)
{
    connection_use uses[LIMIT_COUNT] = {{0}};
    sql_query count = {SQL_COUNT_CONNECTIONS, .read_row = read_count, .data = uses};
    onelock_status status = ask(context, &count, deadline, error);
    *use = (connection_use){limits[0].name, .limit = INT32_MAX};
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        if (uses[i].limit > 0 && (uses[i].used + 1) * use->limit > (use->used + 1) * uses[i].limit) {
            *use = (connection_use){limits[i].name, uses[i].limit, uses[i].used};
        }
    }
    return status;
}

bool has_room_for_waiter(connection_use use)
{
    return 3 * (use.used + 1) <= 2 * use.limit;
}

/* Higher than the level for joining, so that waiters do not leave and come back in turn. */
static bool has_room_to_stay(connection_use use)
{
    return 5 * use.used <= 4 * use.limit;
}

bool budget_allows(sql_store *store, const budget_waiter *waiter, nanos deadline)
{
    budget *budget = &store->budget;
    nanos now = clock_now();
    nanos due = budget->next_count;
    nanos next = now + earlier(later((now - waiter->since) / 4, COUNT_SOONEST), COUNT_LATEST);
    if (now < due) {
        return budget->may_keep;
    }
    /* The first count is made by every thread that comes, since there is no earlier one to go by. */
    if (due && !atomic_compare_exchange_strong(&budget->next_count, &due, next)) {
        return budget->may_keep;
    }
    onelock_error ignored;
    connection_use use;
    sql_query waiters = {.statement = waiter->count_waiters};
    bool counted = count_connections(waiter->ask, waiter->context, &use, deadline, &ignored) == ONELOCK_OK;
    bool has_room = budget->may_keep ? has_room_to_stay(use) : has_room_for_waiter(use);
    budget->waiters = 0;
    if (counted && (!has_room || waiter->behind_pooler || (waiter->polls && use.used > CROWD_LEAST))) {
        counted = waiter->ask(waiter->context, &waiters, deadline, &ignored) == ONELOCK_OK;
        int64_t count = waiters.numbers[0] + !waiter->is_counted;
        budget->waiters = count;
        /* Where it is the application that fills the server, a few waiters would free next to nothing. */
        bool are_few = count <= (use.limit + 10) / 20 && (!waiter->needs_connection || use.used < use.limit);
        has_room = (has_room || are_few) && (!waiter->behind_pooler || count <= waiter->most_behind_pooler);
    }
    /* A count that fails must not change how the handle waits. */
    budget->may_keep = counted ? has_room : budget->may_keep || !due;
    budget->next_count = next;
    return budget->may_keep;
}

/* From half of the span to all of it, so that processes that began together do not poll together. */
static nanos with_jitter(nanos span)
{
    uint16_t random = 0;
    getentropy(&random, sizeof random);
    return span / 2 + span / 2 * random / UINT16_MAX;
}

bool budget_plan_slow_poll(sql_store *store, uint32_t round, nanos since, nanos asked, nanos *delay)
{
    budget *budget = &store->budget;
    nanos now = clock_now();
    if (round <= QUICK_POLLS || pool_has_leases(&store->pool) ||
        now < budget->last_grant + IN_USE_AFTER_GRANT) {
        return false;
    }
    nanos span = later(earlier(SLOW_POLL_SOONEST + now - since, SLOW_POLL_LATEST),
                       PAUSE_PER_POLL_TIME * (now - asked));
    nanos at = budget->next_poll;
    if (at <= now || at > now + span) {
        budget->next_poll = at = now + with_jitter(span);
    }
    *delay = at - now;
    budget->has_polled_slowly = true;
    return true;
}

bool budget_wants_connections_back(budget *budget)
{
    return budget->has_polled_slowly && atomic_exchange(&budget->has_polled_slowly, false);
}

nanos budget_crowd_delay(const budget *budget)
{
    return later(budget->waiters - CROWD_LEAST, 0) * DELAY_PER_WAITER;
}

static bool only_waiters(const driver_request *requests, size_t count)
{
    bool waiting = true;
    for (size_t i = 0; i < count; i++) {
        waiting &= requests[i].queue && requests[i].round > 1;
    }
    return waiting;
}

void budget_take(sql_store *store, driver_batch_fn *take, driver_request *requests, size_t count,
                 nanos deadline)
{
    budget *budget = &store->budget;
    nanos began = clock_now();
    if (began < budget->retry_after && only_waiters(requests, count)) {
        pthread_mutex_lock(&budget->mutex);
        for (size_t i = 0; i < count; i++) {
            requests[i].result = budget->failure;
        }
        pthread_mutex_unlock(&budget->mutex);
        return;
    }
    take(store, requests, count, deadline);
    /* The later ones of a batch may only have run out of time. */
    if (requests->result.status != ONELOCK_UNAVAILABLE || requests->maybe_applied) {
        atomic_store_explicit(&budget->retry_after, 0, memory_order_relaxed);
        return;
    }
    nanos now = clock_now();
    nanos longest = earlier(2 * store->timeout, store->lease / 4);
    pthread_mutex_lock(&budget->mutex);
    budget->failure = requests->result;
    budget->retry_after = now + with_jitter(earlier(PAUSE_PER_POLL_TIME * (now - began), longest));
    pthread_mutex_unlock(&budget->mutex);
}
