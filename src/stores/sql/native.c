/* The native method's start and end, renewals and releases. */
#include "stores/sql/native.h"

#include "base/error.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static onelock_status native_start(sql_store *sql, onelock_error *error)
{
    native_store *store = (native_store *)sql;
    pthread_mutex_init(&store->mutex, NULL);
    store->minder_bell = -1;
    for (lane *each = store->lanes; each < store->lanes + LANES; each++) {
        each->store = store;
        each->fd = -1;
        semaphore_init(&each->semaphore, 1);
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
        result.status = lane_prolong(each, now + (deadline - now) / lanes_left--, &result);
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
        onelock_status status = carrier_enter(store, NULL, deadline, &carrier, &request->result);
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
        request->maybe_applied = true;
        return status;
    }
    /* A connection that breaks before the unlock is sent leaves no doubt that the hold had ended. */
    status = session_catch_up(&lane->session, deadline, &request->result);
    bool gone = !hold || lane->session.broken;
    if (!gone && status == ONELOCK_OK) {
        status = lane_unlock(lane, hold, deadline, &request->result);
        /* The new primary may have granted the key by now. */
        status = lane->session.outcome == SQL_NOT_PRIMARY ? ONELOCK_LOST : status;
    }
    request->maybe_applied = !gone && status != ONELOCK_OK && status != ONELOCK_LOST;
    lane_leave(lane);
    return gone ? release_ghosts(store, request, deadline) : status;
}

static void native_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    native_store *store = handle;
    for (driver_request *request = requests; request < requests + count; request++) {
        request->result.status = release_one(store, request, deadline);
    }
    if (budget_wants_connections_back(&store->sql.budget)) {
        lanes_close_idle(store);
    }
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
    .ask = native_ask,
    .calls = {.take = native_take,
              .renew = native_renew,
              .release = native_release,
              .inspect = native_inspect,
              .list = native_list,
              .break_hold = native_break,
              .put_record = native_put_record,
              .anchor = native_anchor},
};
