#include "stores/sql/pool.h"

#include "base/error.h"
#include "stores/sql/store.h"
#include "stores/sql/tables.h"

/* The late connection may be dead, and must not delay the next attempt to connect for long. */
#define LATE_REPLY_PATIENCE (100 * MILLISECOND)

void pool_init(pool *pool, sql_store *store)
{
    pool->store = store;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->returned, NULL);
    semaphore_init(&pool->requests, POOL_REQUESTS_MAX);
    semaphore_init(&pool->renewals, POOL_RENEWALS_MAX);
    semaphore_init(&pool->borrowing, 1);
    semaphore_init(&pool->redialling, 1);
}

void pool_close(pool *pool)
{
    while (pool->idle_count > 0) {
        session_close(&pool->idle[--pool->idle_count]);
    }
    session_close(&pool->late);
    pthread_cond_destroy(&pool->returned);
    pthread_mutex_destroy(&pool->mutex);
}

bool pool_has_leases(const pool *pool)
{
    nanos now = clock_now();
    return (pool->hold_count > 0 && now < pool->has_holds_until) || now < pool->has_jobs_until;
}

/* ---- Borrowing and returning: these need the mutex, and let go of it meanwhile ---- */

static void discard(pool *pool, session *session)
{
    pool->open_count--;
    pthread_cond_broadcast(&pool->returned);
    pthread_mutex_unlock(&pool->mutex);
    session_close(session);
    pthread_mutex_lock(&pool->mutex);
}

static void give_back(pool *pool, session *session)
{
    if (session->broken || (session->owed && (pool->open_count > 1 || !pool_has_leases(pool)))) {
        discard(pool, session);
        return;
    }
    *(session->owed ? &pool->late : &pool->idle[pool->idle_count++]) = *session;
    pthread_cond_broadcast(&pool->returned);
}

static session take_late(pool *pool)
{
    session late = pool->late;
    pool->late = (session){0};
    return late;
}

/* False at the deadline. Otherwise the session is an open one, or is left closed for the caller to connect.
 */
static bool await_session(pool *pool, session *session, bool is_renewal, nanos deadline)
{
    nanos now = clock_now();
    /* On a busy server, a connection that is in use comes back sooner than a new one is made. */
    nanos patience = is_renewal ? now + (deadline - now) / 4 : 0;
    for (; now < deadline; now = clock_now()) {
        bool has_turn = is_renewal || pool->renewals_waiting == 0;
        nanos connect_at =
            later(pool->grow_after, pool->open_count > (pool->late.link != NULL) ? patience : 0);
        if (has_turn && pool->idle_count > 0) {
            *session = pool->idle[--pool->idle_count];
            return true;
        }
        if (has_turn && (pool->open_count == 0 || now >= connect_at)) {
            return true;
        }
        if (has_turn && pool->late.link && now < pool->grow_after) {
            *session = take_late(pool);
            return true;
        }
        wait_until(&pool->returned, &pool->mutex, has_turn ? earlier(deadline, connect_at) : deadline);
    }
    return false;
}

static bool await_session_in_turn(pool *pool, session *session, bool is_renewal, nanos deadline)
{
    *session = (struct session){0};
    if (!is_renewal && !semaphore_acquire(&pool->borrowing, &pool->mutex, deadline)) {
        return false;
    }
    pool->renewals_waiting += is_renewal;
    bool in_time = await_session(pool, session, is_renewal, deadline);
    if (is_renewal) {
        pool->renewals_waiting--;
        pthread_cond_broadcast(&pool->returned);
    } else {
        semaphore_release(&pool->borrowing);
    }
    return in_time;
}

/* After a failure, one at a time. A busy server that is asked for many connections at once may finish none in
 * time, and each is then asked for again. */
static onelock_status connect_gently(pool *pool, session *session, nanos deadline, onelock_error *error)
{
    bool alone = pool->failed_to_connect;
    if (alone && !semaphore_acquire(&pool->redialling, &pool->mutex, deadline)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
    }
    pthread_mutex_unlock(&pool->mutex);
    onelock_status status = session_open(session, pool->store, deadline, error);
    pthread_mutex_lock(&pool->mutex);
    pool->failed_to_connect = status != ONELOCK_OK;
    if (alone) {
        semaphore_release(&pool->redialling);
    }
    if (status != ONELOCK_OK) {
        pool->grow_after = clock_now() + earlier(GROWTH_PAUSE, pool->store->lease / 16);
        return status;
    }
    pool->behind_pooler = session->link->pooled;
    pool->open_count++;
    struct session late = take_late(pool);
    if (late.link) {
        discard(pool, &late);
    }
    return ONELOCK_OK;
}

/* False if the open session cannot serve, and then it has been given back. */
static bool is_ready(pool *pool, session *session, nanos deadline)
{
    pthread_mutex_unlock(&pool->mutex);
    session->broken = session_has_ended(session);
    if (session->owed && !session->broken) {
        session_catch_up(session, earlier(deadline, clock_now() + LATE_REPLY_PATIENCE), &(onelock_error){0});
    }
    pthread_mutex_lock(&pool->mutex);
    bool ready = !session->broken && !session->owed;
    if (!ready) {
        give_back(pool, session);
    }
    return ready;
}

static onelock_status borrow(pool *pool, session *session, sql_query *query, bool *is_new, nanos deadline,
                             onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    while (await_session_in_turn(pool, session, query->statement == SQL_RENEW, deadline)) {
        *is_new = !session->link;
        if (*is_new) {
            status = connect_gently(pool, session, deadline, error);
            query->not_primary |= session->outcome == SQL_NOT_PRIMARY;
        }
        if (*is_new ? status == ONELOCK_OK : is_ready(pool, session, deadline)) {
            return ONELOCK_OK;
        }
        if (*is_new && pool->open_count == 0) {
            return status;
        }
    }
    return status != ONELOCK_OK
               ? status
               : error_set(error, ONELOCK_UNAVAILABLE, "no reply in time to the requests ahead of this one");
}

/* ---- Asking ---- */

static onelock_status try_once(pool *pool, sql_query *query, query_tries *tries, nanos deadline,
                               onelock_error *error)
{
    semaphore *places = query->statement == SQL_RENEW ? &pool->renewals : &pool->requests;
    session session;
    bool is_new = false;
    tries->repeat = false;
    pthread_mutex_lock(&pool->mutex);
    bool entered = semaphore_acquire(places, &pool->mutex, deadline);
    onelock_status status =
        entered ? borrow(pool, &session, query, &is_new, deadline, error)
                : error_set(error, ONELOCK_UNAVAILABLE, "no reply in time to the requests ahead of this one");
    query->unsent = status != ONELOCK_OK;
    if (status == ONELOCK_OK) {
        pthread_mutex_unlock(&pool->mutex);
        status = tables_try(&session, query, tries, deadline, error);
        /* A new connection may reach the new primary. */
        query->not_primary |= session.outcome == SQL_NOT_PRIMARY;
        tries->repeat |= session.outcome == SQL_NOT_PRIMARY && !is_new;
        /* A script that fails may leave its statements half prepared. A late break may leave rows locked, and
         * no request follows that would roll it back. */
        session.broken |=
            status != ONELOCK_OK && (query->then || (session.owed && query->statement == SQL_BREAK));
        pthread_mutex_lock(&pool->mutex);
        give_back(pool, &session);
    }
    if (entered) {
        semaphore_release(places);
    }
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

onelock_status pool_ask(pool *pool, sql_query *query, nanos deadline, bool *maybe_applied,
                        onelock_error *error)
{
    if (query->statement >= SQL_CREATE_JOBS) {
        pool->has_jobs_until = clock_now() + pool->store->lease;
    }
    query->not_primary = false;
    query_tries tries = {0};
    onelock_status status;
    do {
        status = try_once(pool, query, &tries, deadline, error);
    } while (tries.repeat);
    if (maybe_applied) {
        *maybe_applied |= tries.maybe_applied;
    }
    return status == ONELOCK_OK ? error_clear(error) : status;
}

/* ---- Giving connections up ---- */

static bool take_spare(pool *pool, session *session)
{
    pthread_mutex_lock(&pool->mutex);
    size_t least = pool_has_leases(pool);
    bool has_spare = pool->idle_count > 0 && pool->open_count > least && pool->requests.users == 0 &&
                     pool->renewals.users == 0;
    if (has_spare) {
        *session = pool->idle[--pool->idle_count];
        pool->open_count--;
    }
    pthread_mutex_unlock(&pool->mutex);
    return has_spare;
}

bool pool_detach(pool *pool, session *session)
{
    while (take_spare(pool, session)) {
        if (!session_has_ended(session)) {
            return true;
        }
        session_close(session);
    }
    return false;
}

void pool_shrink(pool *pool)
{
    for (session spare; take_spare(pool, &spare);) {
        session_close(&spare);
    }
}
