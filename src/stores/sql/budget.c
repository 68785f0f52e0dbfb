/* Keeps waiters from using up the server's connections and time. While connections are scarce, a waiter keeps
 * none open: it connects for each poll, and polls slowly. */
#include "stores/sql/store.h"

#include <unistd.h>

#define COUNT_INTERVAL_MIN SECOND
#define COUNT_INTERVAL_MAX (10 * SECOND)
#define QUICK_POLL_STEP (2 * MILLISECOND)
#define POLL_INTERVAL (25 * MILLISECOND)
#define POLL_INTERVAL_MAX SECOND
#define POLL_SPACING (2 * MILLISECOND) /* between the polls of one handle */
#define POLL_DELAY_PER_WAITER (5 * MILLISECOND)
#define SLOW_POLL_MIN (250 * MILLISECOND)
#define SLOW_POLL_MAX (5 * SECOND)
#define BUSY_AFTER_GRANT SECOND

enum {
    LIMIT_COUNT = 3,
    /* Most holds are short, so a waiter's first polls come quickly. */
    QUICK_POLLS = 4,
    /* With more waiters than this on the server, they poll less often. */
    MANY_WAITERS = 12,
    /* A slow or failed request is followed by a delay of this many times its duration, so that a busy server
     * gets fewer. */
    BACKOFF_FACTOR = 20
};

/* ---- Counting connections ---- */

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

static onelock_status run(sql_store *store, sql_connection *connection, sql_query *query, nanos deadline,
                          onelock_error *error)
{
    return connection ? connection_run(connection, query, deadline, error)
                      : store_run(store, query, deadline, error);
}

onelock_status count_connections(sql_store *store, sql_connection *connection, connection_use *use,
                                 nanos deadline, onelock_error *error)
{
    connection_use uses[LIMIT_COUNT] = {{0}};
    sql_query count = {SQL_COUNT_CONNECTIONS, .read_row = read_count, .data = uses};
    onelock_status status = run(store, connection, &count, deadline, error);
    *use = (connection_use){limits[0].name, .limit = INT32_MAX};
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        if (uses[i].limit > 0 && (uses[i].used + 1) * use->limit > (use->used + 1) * uses[i].limit) {
            *use = (connection_use){limits[i].name, uses[i].limit, uses[i].used};
        }
    }
    return status;
}

bool has_capacity_for_waiter(connection_use use)
{
    return 3 * (use.used + 1) <= 2 * use.limit;
}

/* Higher than the level for a new waiter, so that waiters do not keep leaving and coming back. */
static bool has_capacity_to_stay(connection_use use)
{
    return 5 * use.used <= 4 * use.limit;
}

/* Sets *allowed. False if the server could not be asked. */
static bool ask_server(sql_store *store, sql_connection *connection, bool is_new, nanos deadline,
                       bool *allowed)
{
    budget *budget = &store->budget;
    onelock_error ignored;
    connection_use use;
    bool counted = count_connections(store, connection, &use, deadline, &ignored) == ONELOCK_OK;
    *allowed = budget->may_keep_connections ? has_capacity_to_stay(use) : has_capacity_for_waiter(use);
    budget->waiters = 0;

    bool behind_pooler = connection ? connection->behind_pooler : store->behind_pooler;
    bool polls = store->method == &table_method && !the_dialect.receive_notifications;
    if (counted && (!*allowed || behind_pooler || (polls && use.used > MANY_WAITERS))) {
        sql_query waiters = {.statement = store->method->count_waiters};
        counted = run(store, connection, &waiters, deadline, &ignored) == ONELOCK_OK;
        int64_t count = waiters.numbers[0] + is_new;
        budget->waiters = count;
        /* If the application uses most of the connections, closing those of a few waiters would not help. */
        bool are_few = count <= (use.limit + 10) / 20 && (!is_new || use.used < use.limit);
        *allowed =
            (*allowed || are_few) && (!behind_pooler || count <= store->method->max_waiters_behind_pooler);
    }
    return counted;
}

bool budget_allows_waiter(sql_store *store, sql_connection *connection, bool is_new, nanos waiting_since,
                          nanos deadline)
{
    budget *budget = &store->budget;
    nanos now = clock_now();
    nanos due = budget->next_count;
    nanos next = now + earlier(later((now - waiting_since) / 4, COUNT_INTERVAL_MIN), COUNT_INTERVAL_MAX);
    /* Until the first count has ended every thread makes its own, since there is no earlier result to use. */
    if (now < due || (due && !atomic_compare_exchange_strong(&budget->next_count, &due, next))) {
        return budget->may_keep_connections;
    }
    bool allowed;
    /* A count that fails must not change how the handle waits. */
    if (!ask_server(store, connection, is_new, deadline, &allowed)) {
        allowed = budget->may_keep_connections || !due;
    }
    budget->may_keep_connections = allowed;
    budget->next_count = next;
    return allowed;
}

/* ---- Planning polls ---- */

/* Polls are spread out within the handle and over all waiting handles, so that the server has time for other
 * keys. */
nanos budget_plan_poll(sql_store *store, uint32_t round)
{
    if (round <= QUICK_POLLS) {
        return QUICK_POLL_STEP * round;
    }
    budget *budget = &store->budget;
    nanos now = clock_now();
    nanos interval = POLL_INTERVAL + later(budget->waiters - MANY_WAITERS, 0) * POLL_DELAY_PER_WAITER;
    nanos at = earlier(later(budget->last_poll + POLL_SPACING, now + interval), now + POLL_INTERVAL_MAX);
    budget->last_poll = at;
    return at - now;
}

/* From half of the span to all of it, so that processes that began together do not poll together. */
static nanos with_jitter(nanos span)
{
    uint16_t random = 0;
    getentropy(&random, sizeof random);
    return span / 2 + span / 2 * random / UINT16_MAX;
}

bool budget_plan_slow_poll(sql_store *store, driver_request *request, nanos waiting_since, take_batch *batch)
{
    budget *budget = &store->budget;
    nanos now = clock_now();
    if (request->round <= QUICK_POLLS || store_has_leases(store) ||
        now < budget->last_grant + BUSY_AFTER_GRANT) {
        return false;
    }
    nanos span = later(earlier(SLOW_POLL_MIN + now - waiting_since, SLOW_POLL_MAX),
                       BACKOFF_FACTOR * (now - batch->began));
    nanos at = budget->next_slow_poll;
    if (at <= now || at > now + span) {
        budget->next_slow_poll = at = now + with_jitter(span);
    }
    request->poll_after = at - now;
    batch->close_idle = true;
    budget->has_polled_slowly = true;
    return true;
}

/* ---- Taking and releasing ---- */

static bool only_waiters(const driver_request *requests, size_t count)
{
    bool waiting = true;
    for (size_t i = 0; i < count; i++) {
        waiting &= requests[i].queue && requests[i].round > 1;
    }
    return waiting;
}

/* After a failure to connect, waiters get the same failure for a while without a request. Otherwise a server
 * that is too busy to finish their logins would never catch up. */
void budget_take(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    sql_store *store = handle;
    budget *budget = &store->budget;
    take_batch batch = {clock_now(), .deadline = deadline};
    if (batch.began < budget->retry_after && only_waiters(requests, count)) {
        pthread_mutex_lock(&store->mutex);
        for (size_t i = 0; i < count; i++) {
            requests[i].result = budget->failure;
        }
        pthread_mutex_unlock(&store->mutex);
        return;
    }
    store->method->take(store, requests, count, &batch);
    if (batch.close_idle) {
        store->method->close_idle(store);
    }
    /* Only the first request's result is checked, because later requests may just have run out of time. */
    if (requests->result.status != ONELOCK_UNAVAILABLE || requests->maybe_applied) {
        atomic_store_explicit(&budget->retry_after, 0, memory_order_relaxed);
        return;
    }
    nanos now = clock_now();
    nanos longest = earlier(2 * store->timeout, store->lease / 4);
    pthread_mutex_lock(&store->mutex);
    budget->failure = requests->result;
    budget->retry_after = now + with_jitter(earlier(BACKOFF_FACTOR * (now - batch.began), longest));
    pthread_mutex_unlock(&store->mutex);
}

void budget_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    sql_store *store = handle;
    store->method->release(store, requests, count, deadline);
    /* Connections were scarce while this handle waited, so other waiters may need these. */
    if (store->budget.has_polled_slowly && atomic_exchange(&store->budget.has_polled_slowly, false)) {
        store->method->close_idle(store);
    }
}
