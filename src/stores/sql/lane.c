/* A lane's connection, from its start to its end. */
#include "base/error.h"
#include "stores/sql/native.h"
#include "stores/sql/pooler.h"

#include <stdlib.h>
#include <string.h>

/* Needs the mutex, and lets go of it meanwhile. */
static void end_connection(lane *lane)
{
    native_store *store = lane->store;
    if (lane->hold_count > 0) {
        ghost_add(store, lane->id);
    }
    LIST_HEAD(, hold) lost = LIST_HEAD_INITIALIZER(lost);
    for (hold *each = LIST_FIRST(&store->holds), *next; each; each = next) {
        next = LIST_NEXT(each, in_store);
        if (each->lane == lane) {
            hold_unlist(each);
            LIST_INSERT_HEAD(&lost, each, in_store);
        }
    }
    waits_end_with(lane);
    lane->fd = -1;
    lane->generation++;
    lane->doomed = false;
    pthread_mutex_unlock(&store->mutex);
    /* The holders hear before the close lets anyone else in. */
    for (hold *each = LIST_FIRST(&lost), *next; each; each = next) {
        next = LIST_NEXT(each, in_store);
        store->sql.host->drop(store->sql.host, each->name, strlen(each->name), each->serial);
        free(each);
    }
    session_close(&lane->session);
    pthread_mutex_lock(&store->mutex);
}

/* Needs the mutex, and lets go of it meanwhile. */
static onelock_status enter(lane *lane, nanos deadline, onelock_error *error)
{
    pthread_mutex_t *mutex = &lane->store->mutex;
    if (!semaphore_acquire(&lane->semaphore, mutex, deadline)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "no reply in time to the requests ahead of this one");
    }
    pthread_mutex_unlock(mutex);
    bool ended = session_has_ended(&lane->session);
    pthread_mutex_lock(mutex);
    if (ended || lane->doomed) {
        end_connection(lane);
    }
    return ONELOCK_OK;
}

onelock_status lane_enter(lane *lane, nanos deadline, onelock_error *error)
{
    pthread_mutex_lock(&lane->store->mutex);
    onelock_status status = enter(lane, deadline, error);
    pthread_mutex_unlock(&lane->store->mutex);
    return status;
}

void lane_leave(lane *lane)
{
    pthread_mutex_lock(&lane->store->mutex);
    /* A slow reply is worth waiting for only where a close would cost someone a lock. */
    bool unfinished = lane->session.owed || lane->hold_count > 0;
    if (lane->doomed || lane->session.broken || (unfinished && !hold_on(lane, true))) {
        end_connection(lane);
    }
    lane->last_used = clock_now();
    semaphore_release(&lane->semaphore);
    pthread_mutex_unlock(&lane->store->mutex);
}

void lanes_close_idle(native_store *store)
{
    pthread_mutex_lock(&store->mutex);
    for (lane *each = store->lanes; each < store->lanes + LANES; each++) {
        if (each->fd >= 0 && each->semaphore.users == 0 && each->hold_count == 0 && !each->wait.serial &&
            !waits_name(each)) {
            semaphore_acquire(&each->semaphore, &store->mutex, 0);
            end_connection(each);
            semaphore_release(&each->semaphore);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    pool_shrink(&store->sql.pool);
}

static onelock_status set_up_behind_pooler(native_store *store, session *session, nanos deadline,
                                           onelock_error *error)
{
    onelock_status status =
        store->pooler_keeps_sessions ? ONELOCK_OK : pooler_check(session, deadline, error);
    int64_t id = session->id;
    if (status == ONELOCK_OK && (status = session_set_up(session, id, deadline, error)) == ONELOCK_OK) {
        store->pooler_keeps_sessions = session->id == id;
        status = session->id == id ? ONELOCK_OK : refuse_pooler(error);
    }
    return status;
}

static onelock_status make_native(native_store *store, session *session, nanos deadline, onelock_error *error)
{
    onelock_status status =
        session->link->pooled ? set_up_behind_pooler(store, session, deadline, error) : ONELOCK_OK;
    if (status != ONELOCK_OK) {
        return status;
    }
    const sql_store *sql = &store->sql;
    sql_query setup = {SQL_SET_UP_NATIVE, .values = {NUMBER(sql->lease / MILLISECOND), BYTES(sql->handle),
                                                      NUMBER(sql->timeout / MILLISECOND)}};
    status = session_ask(session, &setup, deadline, error);
    if (status == ONELOCK_OK && setup.numbers[0] != 1) {
        return error_set(error, ONELOCK_UNSUPPORTED, "native locks need %s: add method=table to the URL",
                         the_dialect.native_needs);
    }
    if (status == ONELOCK_OK && sql_statements[SQL_PREPARE_NATIVE]) {
        sql_query prepare = {.statement =
                                 session->link->pooled ? SQL_PREPARE_BEHIND_POOLER : SQL_PREPARE_NATIVE};
        status = session_ask(session, &prepare, deadline, error);
        /* Another client has prepared them on this connection: the pooler has changed its mode. */
        if (session->outcome == SQL_REFUSED && session->link->pooled) {
            store->pooler_keeps_sessions = false;
        }
    }
    if (status == ONELOCK_OK) {
        pthread_mutex_lock(&store->mutex);
        store->lock_share = (size_t)later(setup.numbers[1], 0);
        pthread_mutex_unlock(&store->mutex);
    }
    return status;
}

onelock_status lane_connect(lane *lane, nanos deadline, onelock_error *error)
{
    native_store *store = lane->store;
    session *session = &lane->session;
    if (session->link) {
        return ONELOCK_OK;
    }
    onelock_status status = pool_detach(&store->sql.pool, session)
                                ? ONELOCK_OK
                                : session_open(session, &store->sql, deadline, error);
    if (status == ONELOCK_OK) {
        status = make_native(store, session, deadline, error);
    }
    if (status == ONELOCK_OK && lane >= store->lanes + CARRIERS && sql_statements[SQL_PREPARE_WAITS]) {
        status = session_ask(session, &(sql_query){.statement = SQL_PREPARE_WAITS}, deadline, error);
    }
    if (status != ONELOCK_OK) {
        session_close(session);
    }
    pthread_mutex_lock(&store->mutex);
    if (session->link) {
        lane->fd = session->link->fd;
        lane->id = session->id;
        minder_ring(store);
    } else {
        store->grow_after = clock_now() + GROWTH_PAUSE;
    }
    pthread_mutex_unlock(&store->mutex);
    return status;
}

/* Needs the mutex. An idle connection is best, then a new one, then the shortest line. */
static lane *choose_carrier(native_store *store)
{
    bool may_grow = clock_now() >= store->grow_after;
    lane *best = NULL;
    size_t least = SIZE_MAX;
    for (lane *each = store->lanes; each < store->lanes + CARRIERS; each++) {
        size_t cost = 2 * each->semaphore.users;
        /* With nobody in the lane, its session may be read. */
        if (each->fd < 0 || (cost == 0 && each->session.owed)) {
            cost += may_grow && each->fd < 0 ? 1 : SIZE_MAX / 2;
        }
        if (cost < least) {
            least = cost;
            best = each;
        }
    }
    return best;
}

/* Enters a carrier and connects it. After a failure, *other_is_open tells whether another would serve. */
static onelock_status enter_connected(native_store *store, lane *preferred, nanos deadline, lane **entered,
                                      bool *other_is_open, onelock_error *error)
{
    pthread_mutex_lock(&store->mutex);
    *entered = preferred ? preferred : choose_carrier(store);
    onelock_status status = enter(*entered, deadline, error);
    for (const lane *each = store->lanes; each < store->lanes + CARRIERS; each++) {
        *other_is_open |= each->fd >= 0;
    }
    pthread_mutex_unlock(&store->mutex);
    if (status == ONELOCK_OK && (status = lane_connect(*entered, deadline, error)) != ONELOCK_OK) {
        lane_leave(*entered);
    }
    return status;
}

onelock_status carrier_enter(native_store *store, lane *preferred, nanos deadline, lane **entered,
                             onelock_error *error)
{
    bool other_is_open = false;
    onelock_status status = enter_connected(store, preferred, deadline, entered, &other_is_open, error);
    if (status != ONELOCK_OK && other_is_open && clock_now() < deadline) {
        status = enter_connected(store, NULL, deadline, entered, &other_is_open, error);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    status = lane_tidy(*entered, deadline, error);
    if (status == ONELOCK_OK) {
        status = ghosts_lay(*entered, deadline, error);
    }
    if (status != ONELOCK_OK) {
        lane_leave(*entered);
    }
    return status;
}
