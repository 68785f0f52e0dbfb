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

/* Returns the token of a grant, or 0. */
static uint64_t await_grant(lane *lane, const char *name, int64_t carrier_id)
{
    const sql_store *sql = &lane->store->sql;
    int64_t lease_ms = sql->lease / MILLISECOND;
    onelock_error ignored;
    sql_query wait = {
        SQL_WAIT_LOCK,
        .values = {[2] = NUMBER(carrier_id), BYTES(sql->handle), NUMBER(lease_ms / 4), NUMBER(lease_ms)}};
    if (lane_ask(lane, name, &wait, NEVER, &ignored) != ONELOCK_OK) {
        return 0;
    }
    sql_query confirm = {SQL_CONFIRM_GRANT, .values = {[2] = NUMBER(lease_ms)}};
    bool is_sure = wait.numbers[2] == 0 ||
                   lane_ask(lane, name, &confirm, clock_now() + sql->timeout, &ignored) == ONELOCK_OK;
    return is_sure ? (uint64_t)later(wait.numbers[0], 0) : 0;
}

/* Needs the mutex, and lets go of it meanwhile. Returns the token of a grant that is kept, or 0. */
static uint64_t wait_in_server(lane *lane)
{
    native_store *store = lane->store;
    server_wait *wait = &lane->wait;
    int64_t carrier_id = wait->carrier_id;
    wait->sent = true;
    pthread_mutex_unlock(&store->mutex);
    uint64_t token = await_grant(lane, wait->name, carrier_id);
    pthread_mutex_lock(&store->mutex);
    wait->answered = true;
    pthread_cond_broadcast(&lane->wait_changed);
    while (wait->interrupting) {
        pthread_cond_wait(&lane->wait_changed, &store->mutex);
    }
    bool wanted = token && !wait->withdrawn && !lane->doomed && store->hold_count < HOLDS_MAX;
    hold *hold = wanted ? hold_add(lane, wait->serial, wait->name, wait->wanted_until) : NULL;
    if (hold) {
        store->sql.budget.last_grant = clock_now();
        return hold->token = token;
    }
    if (!wait->withdrawn) {
        store->grow_after = clock_now() + GROWTH_PAUSE;
    }
    /* Also after an error, which can come on the heels of the grant. */
    pthread_mutex_unlock(&store->mutex);
    bool clean = lane_ask(lane, wait->name, &(sql_query){.statement = SQL_UNLOCK},
                          clock_now() + store->sql.timeout, &(onelock_error){0}) == ONELOCK_OK;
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

    driver_callbacks *host = store->sql.host;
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

static lane *start_wait(lane *carrier, const driver_request *request)
{
    native_store *store = carrier->store;
    lane *lane = clock_now() >= store->grow_after ? free_lane(store) : NULL;
    if (lane && !lane->has_thread) {
        lane->has_thread = thread_start(&lane->thread, "onelock-wait", serve_waits, lane) == 0;
    }
    if (!lane || !lane->has_thread) {
        return NULL;
    }
    lane->wait = (server_wait){
        .serial = request->serial, .round = request->round, .carrier = carrier, .carrier_id = carrier->id};
    memcpy(lane->wait.name, request->name, request->name_length);
    pthread_cond_broadcast(&lane->wait_changed);
    return lane;
}

bool wait_keep(lane *carrier, const driver_request *request)
{
    native_store *store = carrier->store;
    pthread_mutex_lock(&store->mutex);
    /* A wait that has just been granted has an offer on its way. */
    bool granted = hold_find(store, request->serial);
    lane *lane = lane_waiting_for(store, request->serial);
    if (!lane && !granted) {
        lane = start_wait(carrier, request);
    }
    if (lane) {
        lane->wait.wanted_until = clock_now() + store->sql.lease;
    }
    bool kept = granted || (lane && !lane->wait.withdrawn);
    pthread_mutex_unlock(&store->mutex);
    return kept;
}

lane *wait_carrier(native_store *store, uint64_t serial)
{
    pthread_mutex_lock(&store->mutex);
    const lane *waiting = lane_waiting_for(store, serial);
    lane *carrier = waiting ? waiting->wait.carrier : NULL;
    pthread_mutex_unlock(&store->mutex);
    return carrier;
}

bool waits_name(const lane *carrier)
{
    for (const lane *each = carrier->store->lanes + CARRIERS; each < carrier->store->lanes + LANES; each++) {
        if (each->wait.carrier == carrier) {
            return true;
        }
    }
    return false;
}

/* ---- Ending ---- */

void waits_end_with(lane *carrier)
{
    for (lane *each = carrier->store->lanes + CARRIERS; each < carrier->store->lanes + LANES; each++) {
        if (each->wait.carrier != carrier) {
            continue;
        }
        each->wait.carrier = NULL;
        if (!each->wait.sent) {
            each->wait = (server_wait){0};
        } else if (!each->wait.answered && !each->doomed) {
            wait_sever(each);
        }
    }
}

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
    if (carrier_enter(store, NULL, deadline, &carrier, &ignored) != ONELOCK_OK) {
        return false;
    }
    /* After a failover, the number may be that of someone else's connection. */
    sql_query ours = {SQL_IS_OURS, .values = {NUMBER(id), BYTES(store->sql.handle)}};
    sql_query stop = {SQL_CANCEL, .values = {NUMBER(id)}};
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
