/* Taking, renewing and releasing the server's own locks. */
#include "stores/sql/native.h"

#include "base/error.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A try on a carrier shows that the server is there, and finds a free key behind a link that has gone silent.
 */
#define POLL_BACKSTOP SECOND

static onelock_status native_start(sql_store *sql, onelock_error *error)
{
    native_store *store = (native_store *)sql;
    pthread_mutex_init(&store->mutex, NULL);
    store->minder_bell = -1;
    for (lane *each = store->lanes; each < store->lanes + LANES; each++) {
        each->store = store;
        each->fd = -1;
        turnstile_init(&each->turnstile, 1);
        pthread_cond_init(&each->wait_changed, NULL);
    }
    if (sql->lease > the_dialect.native_lease_max) {
        return error_set(error, ONELOCK_INVALID,
                         "a native lock's ttl is at most %lldd: add method=table to the URL",
                         (long long)(the_dialect.native_lease_max / DAY));
    }
    return minder_start(store, error);
}

static void native_stop(sql_store *sql)
{
    native_store *store = (native_store *)sql;
    pthread_mutex_lock(&store->mutex);
    store->stopping = true;
    for (lane *each = store->lanes; each < store->lanes + LANES; each++) {
        if (each->wait.sent) {
            wait_sever(each);
        }
        pthread_cond_broadcast(&each->wait_changed);
    }
    pthread_mutex_unlock(&store->mutex);
    if (store->minder_bell < 0) {
        return;
    }
    minder_ring(store);
    pthread_join(store->minder, NULL);
    for (lane *each = store->lanes; each < store->lanes + LANES; each++) {
        if (each->has_thread) {
            pthread_join(each->thread, NULL);
        }
    }
    for (lane *each = store->lanes; each < store->lanes + LANES; each++) {
        each->doomed = true;
        lane_enter(each, NEVER, NULL);
        lane_leave(each);
    }
    close(store->minder_bell);
}

/* The lane that has the claim's hold, or NULL. *token is 0 unless the hold is still wanted, and then it is
 * wanted for another lease. */
static lane *lane_holding(native_store *store, uint64_t serial, uint64_t *token)
{
    nanos now = clock_now();
    pthread_mutex_lock(&store->mutex);
    hold *hold = hold_find(store, serial);
    lane *lane = hold ? hold->lane : NULL;
    *token = 0;
    if (hold && hold->wanted_until > now) {
        hold->wanted_until = now + store->sql.lease;
        *token = hold->token;
    }
    pthread_mutex_unlock(&store->mutex);
    return lane;
}

/* Any statement starts the connection's lease anew, for all of its locks. LOST if there is no connection. */
static onelock_status prolong(lane *lane, nanos deadline, onelock_error *error)
{
    onelock_status status = lane_enter(lane, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    session *session = &lane->session;
    sql_query ping = {.statement = SQL_PING};
    if ((status = lane_tidy(lane, deadline, error)) == ONELOCK_OK &&
        (status = session_ask(session, &ping, deadline, error)) == ONELOCK_OK) {
        /* Something in between has moved us to another of the server's connections. */
        session->broken = ping.numbers[0] != session->id;
    }
    status = !session->link || session->broken ? ONELOCK_LOST : status;
    lane_leave(lane);
    return status;
}

/* ---- Taking ---- */

static onelock_status try_on(lane *lane, driver_request *request, nanos deadline)
{
    native_store *store = lane->store;
    pthread_mutex_lock(&store->mutex);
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
    sql_query try = {SQL_TRY_LOCK, .values = {LOCK(request->name)}};
    onelock_status status = session_ask(&lane->session, &try, deadline, &request->result);
    if (status == ONELOCK_OK && try.numbers[0] < 0) {
        status = error_set(&request->result, ONELOCK_UNAVAILABLE, "the server cut the request short");
    }
    /* After a failure the hold stays, unwanted, to be unlocked. */
    request->unsure = status != ONELOCK_OK;
    pthread_mutex_lock(&store->mutex);
    if (status == ONELOCK_OK && try.numbers[0] > 0) {
        hold->token = request->token = (uint64_t)try.numbers[0];
        hold->wanted_until = clock_now() + store->sql.lease;
    } else if (status == ONELOCK_OK) {
        hold_unlist(hold);
        free(hold);
        status = ONELOCK_BUSY;
    }
    pthread_mutex_unlock(&store->mutex);
    return status;
}

static onelock_status take_one(native_store *store, driver_request *request, nanos deadline)
{
    if (!request->queue) {
        wait_withdraw(store, request->serial, deadline);
    }
    /* What an earlier round has left: a grant to confirm, or an attempt to undo. */
    uint64_t token;
    lane *lane = request->round > 1 ? lane_holding(store, request->serial, &token) : NULL;
    if (lane) {
        onelock_status status = prolong(lane, deadline, &request->result);
        if (status != ONELOCK_OK && status != ONELOCK_LOST) {
            request->unsure = true;
            return status;
        }
        if (status == ONELOCK_OK && token && lane_holding(store, request->serial, &request->token) &&
            request->token) {
            return ONELOCK_OK;
        }
    }
    onelock_status status = carrier_enter(store, deadline, &lane, &request->result);
    if (status != ONELOCK_OK) {
        return status;
    }
    status = try_on(lane, request, deadline);
    lane_leave(lane);
    if (status == ONELOCK_OK) {
        wait_withdraw(store, request->serial, deadline);
    } else if (status == ONELOCK_BUSY && request->queue) {
        request->ask_again =
            wait_keep(store, request) ? POLL_BACKSTOP : store_plan_poll(&store->sql, request->round);
    }
    return status;
}

static void native_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    for (driver_request *request = requests; request < requests + count; request++) {
        request->result.status = take_one(store, request, deadline);
    }
}

/* ---- Renewing ---- */

static void native_renew(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    native_store *store = handle;
    lane *lanes[BATCH_MAX];
    bool needed[LANES] = {false};
    nanos lanes_left = 0;
    uint64_t token;
    for (size_t i = 0; i < count; i++) {
        lanes[i] = lane_holding(store, requests[i].serial, &token);
        requests[i].result.status = ONELOCK_LOST;
        if (lanes[i] && !needed[lanes[i] - store->lanes]) {
            needed[lanes[i] - store->lanes] = true;
            lanes_left++;
        }
    }
    for (lane *each = store->lanes; each < store->lanes + LANES && lanes_left > 0; each++) {
        if (!needed[each - store->lanes]) {
            continue;
        }
        /* A silent connection must leave time for those behind it. */
        nanos now = clock_now();
        onelock_error result = {0};
        result.status = prolong(each, now + (deadline - now) / lanes_left--, &result);
        for (size_t i = 0; i < count; i++) {
            /* The hold is looked for again, because the lane may have reconnected since. */
            if (lanes[i] == each && lane_holding(store, requests[i].serial, &token) &&
                token == requests[i].token) {
                error_copy(&requests[i].result, &result);
            }
        }
    }
}

/* ---- Releasing ---- */

/* With no hold on record, all that can be left of the claim is a ghost. */
static onelock_status release_ghosts(native_store *store, driver_request *request, nanos deadline)
{
    pthread_mutex_lock(&store->mutex);
    bool haunted = store->ghost_count > 0;
    pthread_mutex_unlock(&store->mutex);
    if (haunted) {
        lane *carrier;
        onelock_status status = carrier_enter(store, deadline, &carrier, &request->result);
        if (status != ONELOCK_OK) {
            return status;
        }
        lane_leave(carrier);
    }
    return ONELOCK_LOST;
}

static onelock_status release_one(native_store *store, driver_request *request, nanos deadline)
{
    wait_withdraw(store, request->serial, deadline);
    uint64_t token;
    lane *lane = lane_holding(store, request->serial, &token);
    if (!lane) {
        return release_ghosts(store, request, deadline);
    }
    onelock_status status = lane_enter(lane, deadline, &request->result);
    pthread_mutex_lock(&store->mutex);
    hold *hold = hold_find(store, request->serial);
    if (hold) {
        /* Whatever comes of this call, the next request on that connection unlocks it. */
        hold->wanted_until = 0;
    }
    pthread_mutex_unlock(&store->mutex);
    if (status != ONELOCK_OK) {
        request->unsure = true;
        return status;
    }
    /* A connection that breaks before the unlock is sent leaves no doubt that the hold had ended. */
    status = session_catch_up(&lane->session, deadline, &request->result);
    bool gone = !hold || lane->session.broken;
    if (!gone && status == ONELOCK_OK) {
        status = lane_unlock(lane, hold, deadline, &request->result);
    }
    request->unsure = !gone && status != ONELOCK_OK && status != ONELOCK_LOST;
    lane_leave(lane);
    return gone ? release_ghosts(store, request, deadline) : status;
}

static void native_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    for (driver_request *request = requests; request < requests + count; request++) {
        request->result.status = release_one(store, request, deadline);
    }
}

/* On the connection that has the lock, so that the write ends before the lock does. */
static onelock_status native_put_record(void *handle, const driver_request *holder,
                                        const driver_record *record, nanos deadline, onelock_error *error)
{
    native_store *store = handle;
    uint64_t token;
    lane *lane = lane_holding(store, holder->serial, &token);
    onelock_status status = lane ? lane_enter(lane, deadline, error) : ONELOCK_LOST;
    if (status != ONELOCK_OK) {
        return status;
    }
    sql_query put = {SQL_PUT_RESULT, .values = {BYTES(holder->name), BLOB(record->bytes, record->size),
                                                NUMBER(record->keep / MICROSECOND)}};
    sql_query forget = {SQL_FORGET_RESULT, .values = {BYTES(holder->name)}};
    if (lane_holding(store, holder->serial, &token) != lane || token != holder->token) {
        status = ONELOCK_LOST;
    } else if ((status = lane_tidy(lane, deadline, error)) == ONELOCK_OK) {
        status = session_ask(&lane->session, record->bytes ? &put : &forget, deadline, error);
    }
    lane_leave(lane);
    return status;
}

/* The server keeps a connection, until it has been silent for a lease, while any process has its socket. */
static int native_anchor(void *handle, uint64_t serial)
{
    native_store *store = handle;
    pthread_mutex_lock(&store->mutex);
    const hold *hold = hold_find(store, serial);
    int fd = hold ? fcntl(hold->lane->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    pthread_mutex_unlock(&store->mutex);
    return fd;
}

const sql_method native_method = {
    .size = sizeof(native_store),
    .start = native_start,
    .stop = native_stop,
    .calls = {.take = native_take,
              .renew = native_renew,
              .release = native_release,
              .inspect = native_inspect,
              .list = native_list,
              .break_hold = native_break,
              .put_record = native_put_record,
              .anchor = native_anchor},
};
