/* Waiting in the server's own queue. Each lane that does so has a thread, which is blocked meanwhile. */
#include "stores/sql/native.h"

#include <string.h>
#include <sys/socket.h>

/* An interruption that overtakes its statement is lost, so it is repeated. */
#define INTERRUPT_AGAIN (5 * MILLISECOND)

static lane *lane_waiting_for(native_store *store, uint64_t serial)
{
    for (lane *each = store->lanes + CARRIERS; each < store->lanes + LANES; each++) {
        if (each->wait.serial == serial) {
            return each;
        }
    }
    return NULL;
}

/* ---- The lane's thread ---- */

/* Needs the mutex, and lets go of it meanwhile. Returns the token of a grant that is kept, or 0. */
static uint64_t wait_in_server(lane *lane)
{
    native_store *store = lane->store;
    server_wait *wait = &lane->wait;
    sql_query query = {SQL_WAIT_LOCK, .values = {LOCK(wait->name)}};
    onelock_error ignored;
    wait->sent = true;
    pthread_mutex_unlock(&store->mutex);
    bool granted = session_ask(&lane->session, &query, NEVER, &ignored) == ONELOCK_OK && query.numbers[0] > 0;
    pthread_mutex_lock(&store->mutex);
    wait->answered = true;
    pthread_cond_broadcast(&lane->wait_changed);
    while (wait->interrupting) {
        pthread_cond_wait(&lane->wait_changed, &store->mutex);
    }
    bool wanted = granted && !wait->withdrawn && !lane->doomed && store->hold_count < HOLDS_MAX;
    hold *hold = wanted ? hold_add(lane, wait->serial, wait->name, wait->wanted_until) : NULL;
    if (hold) {
        return hold->token = (uint64_t)query.numbers[0];
    }
    if (!wait->withdrawn) {
        store->grow_after = clock_now() + GROWTH_PAUSE;
    }
    /* Also after an error, which can come on the heels of the grant. */
    pthread_mutex_unlock(&store->mutex);
    query.statement = SQL_UNLOCK;
    bool clean =
        session_ask(&lane->session, &query, clock_now() + store->sql.timeout, &ignored) == ONELOCK_OK;
    pthread_mutex_lock(&store->mutex);
    if (!clean) {
        wait_sever(lane);
    }
    return 0;
}

static void serve_wait(lane *lane)
{
    native_store *store = lane->store;
    onelock_error ignored;
    lane_enter(lane, NEVER, &ignored);
    bool connected = lane_connect(lane, clock_now() + store->sql.timeout, &ignored) == ONELOCK_OK;
    pthread_mutex_lock(&store->mutex);
    uint64_t token = connected && lane->wait.serial && !store->stopping ? wait_in_server(lane) : 0;
    server_wait ended = lane->wait;
    lane->wait = (server_wait){0};
    pthread_cond_broadcast(&lane->wait_changed);
    pthread_mutex_unlock(&store->mutex);
    lane_leave(lane);

    driver_host *host = store->sql.host;
    /* Only the first round's take is sure to have been sent before the grant, and so to bound the lease.
     * If the core has asked again since, it answers this offer with a take, which confirms the hold. */
    if (token) {
        host->offer(host, ended.name, strlen(ended.name), ended.serial, ended.round, token);
    } else if (ended.serial && !ended.withdrawn) {
        host->wake(host, ended.name, strlen(ended.name), 0);
    }
}

static void *serve_waits(void *argument)
{
    lane *lane = argument;
    native_store *store = lane->store;
    pthread_mutex_lock(&store->mutex);
    while (!store->stopping) {
        if (lane->wait.serial) {
            pthread_mutex_unlock(&store->mutex);
            serve_wait(lane);
            pthread_mutex_lock(&store->mutex);
        } else {
            pthread_cond_wait(&lane->wait_changed, &store->mutex);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    return NULL;
}

/* ---- Starting ---- */

static lane *free_lane(native_store *store)
{
    lane *unconnected = NULL;
    for (lane *each = store->lanes + CARRIERS; each < store->lanes + LANES; each++) {
        if (each->wait.serial || each->hold_count > 0) {
            continue;
        }
        if (each->fd >= 0) {
            return each;
        }
        unconnected = unconnected ? unconnected : each;
    }
    return unconnected;
}

static lane *start_wait(native_store *store, const driver_request *request)
{
    lane *lane = clock_now() >= store->grow_after ? free_lane(store) : NULL;
    if (lane && !lane->has_thread) {
        lane->has_thread = thread_start(&lane->thread, "onelock-wait", serve_waits, lane) == 0;
    }
    if (!lane || !lane->has_thread) {
        return NULL;
    }
    lane->wait = (server_wait){.serial = request->serial, .round = request->round};
    memcpy(lane->wait.name, request->name, request->name_length);
    pthread_cond_broadcast(&lane->wait_changed);
    return lane;
}

bool wait_keep(native_store *store, const driver_request *request)
{
    pthread_mutex_lock(&store->mutex);
    /* A wait that has just been granted has an offer on its way. */
    bool granted = hold_find(store, request->serial);
    lane *lane = lane_waiting_for(store, request->serial);
    if (!lane && !granted) {
        lane = start_wait(store, request);
    }
    if (lane) {
        lane->wait.wanted_until = clock_now() + store->sql.lease;
    }
    bool kept = granted || (lane && !lane->wait.withdrawn);
    pthread_mutex_unlock(&store->mutex);
    return kept;
}

/* ---- Ending ---- */

void wait_sever(lane *lane)
{
    if (lane->fd >= 0) {
        lane->doomed = true;
        shutdown(lane->fd, SHUT_RDWR);
        ghost_add(lane->store, lane->id);
    }
}

static bool interrupt(native_store *store, int64_t id, nanos deadline)
{
    onelock_error ignored;
    lane *carrier;
    if (carrier_enter(store, deadline, &carrier, &ignored) != ONELOCK_OK) {
        return false;
    }
    /* After a failover, the number may be that of someone else's connection. */
    sql_query ours = {SQL_IS_OURS, .values = {NUMBER(id), BYTES(store->sql.handle)}};
    sql_query stop = {SQL_INTERRUPT, .values = {NUMBER(id)}};
    bool sent = session_ask(&carrier->session, &ours, deadline, &ignored) == ONELOCK_OK &&
                ours.numbers[0] == 1 &&
                session_ask(&carrier->session, &stop, deadline, &ignored) == ONELOCK_OK;
    lane_leave(carrier);
    return sent;
}

/* Needs the mutex, and lets go of it meanwhile. The connection is kept, if that can be done by `patience`. */
static void end_sent_wait(lane *lane, nanos patience, nanos deadline)
{
    native_store *store = lane->store;
    server_wait *wait = &lane->wait;
    uint64_t serial = wait->serial;
    int64_t id = lane->id;
    bool working = true;
    wait->interrupting = true;
    while (working && !wait->answered && clock_now() < patience) {
        pthread_mutex_unlock(&store->mutex);
        working = interrupt(store, id, deadline);
        pthread_mutex_lock(&store->mutex);
        nanos again = clock_now() + INTERRUPT_AGAIN;
        while (working && !wait->answered && wait_until(&lane->wait_changed, &store->mutex, again)) {
        }
    }
    wait->interrupting = false;
    pthread_cond_broadcast(&lane->wait_changed);
    while (working && wait->serial == serial && wait_until(&lane->wait_changed, &store->mutex, patience)) {
    }
    if (wait->serial == serial) {
        wait_sever(lane);
    }
    while (wait->serial == serial && wait_until(&lane->wait_changed, &store->mutex, deadline)) {
    }
}

void wait_withdraw(native_store *store, uint64_t serial, nanos deadline)
{
    pthread_mutex_lock(&store->mutex);
    lane *lane = lane_waiting_for(store, serial);
    if (lane && lane->wait.sent) {
        nanos now = clock_now();
        lane->wait.withdrawn = true;
        end_sent_wait(lane, now + (deadline - now) / 2, deadline);
    } else if (lane) {
        lane->wait = (server_wait){0};
    }
    pthread_mutex_unlock(&store->mutex);
}
