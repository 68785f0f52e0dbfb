#include "stores/sql/pool.h"

#include "base/error.h"

void pool_init(pool *pool, sql_settings *settings, nanos timeout, size_t size)
{
    pool->settings = settings;
    pool->timeout = timeout;
    pthread_mutex_init(&pool->mutex, NULL);
    turnstile_init(&pool->turnstile, size);
    turnstile_init(&pool->redialling, 1);
}

void pool_close(pool *pool)
{
    while (pool->idle_count > 0) {
        session_close(&pool->idle[--pool->idle_count]);
    }
    pthread_mutex_destroy(&pool->mutex);
}

static bool borrow(pool *pool, session *session, nanos deadline)
{
    pthread_mutex_lock(&pool->mutex);
    bool entered = turnstile_enter(&pool->turnstile, &pool->mutex, deadline);
    *session = entered && pool->idle_count > 0 ? pool->idle[--pool->idle_count] : (struct session){0};
    pthread_mutex_unlock(&pool->mutex);
    if (session_has_ended(session)) {
        session_close(session);
    }
    return entered;
}

static void give_back(pool *pool, const session *session)
{
    pthread_mutex_lock(&pool->mutex);
    if (session->link) {
        pool->idle[pool->idle_count++] = *session;
    }
    turnstile_leave(&pool->turnstile);
    pthread_mutex_unlock(&pool->mutex);
}

static onelock_status connect_session(pool *pool, session *session, nanos deadline, onelock_error *error)
{
    onelock_status status = session_open(session, pool->settings, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    pool->behind_pooler = session->link->pooled;
    sql_query setup = {SQL_TABLE_SESSION,
                       .values = {NUMBER(pool->timeout / MILLISECOND), NUMBER(session->link->announced_id)}};
    return session_ask(session, &setup, deadline, error);
}

/* After a failure, one at a time. A busy server that is asked for many connections at once may finish none in
 * time, and each is then asked for again. */
static onelock_status connect_gently(pool *pool, session *session, nanos deadline, onelock_error *error)
{
    pthread_mutex_lock(&pool->mutex);
    bool alone = pool->failed_to_connect;
    bool admitted = !alone || turnstile_enter(&pool->redialling, &pool->mutex, deadline);
    pthread_mutex_unlock(&pool->mutex);
    if (!admitted) {
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
    }
    onelock_status status = connect_session(pool, session, deadline, error);
    pthread_mutex_lock(&pool->mutex);
    pool->failed_to_connect = status != ONELOCK_OK;
    if (alone) {
        turnstile_leave(&pool->redialling);
    }
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

static sql_outcome ask_once(pool *pool, sql_query *query, nanos deadline, bool *unsure, onelock_error *error)
{
    session session;
    if (clock_now() >= deadline || !borrow(pool, &session, deadline)) {
        error_format(error, ONELOCK_UNAVAILABLE, 0, "no reply in time to the requests ahead of this one");
        return SQL_LATE;
    }
    sql_outcome outcome = SQL_BROKEN;
    if (session.link || connect_gently(pool, &session, deadline, error) == ONELOCK_OK) {
        bool failed = session_ask(&session, query, deadline, error) == ONELOCK_UNAVAILABLE;
        outcome = session.outcome;
        /* A missing table and a conflict are answers: nothing was done. */
        *unsure |= failed && outcome != SQL_NO_TABLE && outcome != SQL_CONFLICT && outcome != SQL_NOT_PRIMARY;
    }
    /* After an error a transaction may be open, and a server that has turned read-only may have a successor.
     */
    if (outcome != SQL_DONE) {
        session_close(&session);
    }
    give_back(pool, &session);
    return outcome;
}

static sql_outcome ask_past_conflicts(pool *pool, sql_query *query, nanos deadline, bool *unsure,
                                      onelock_error *error)
{
    sql_outcome outcome;
    do {
        outcome = ask_once(pool, query, deadline, unsure, error);
    } while (outcome == SQL_CONFLICT && clock_now() < deadline);
    return outcome;
}

static sql_outcome create_table_for(pool *pool, sql_statement statement, nanos deadline, onelock_error *error)
{
    bool unsure = false;
    sql_query create = {.statement = statement};
    while (create.statement > SQL_CREATE_LEASES && create.statement != SQL_CREATE_RESULTS &&
           create.statement != SQL_CREATE_ROWS && create.statement != SQL_CREATE_JOBS) {
        create.statement--;
    }
    sql_outcome outcome = ask_past_conflicts(pool, &create, deadline, &unsure, error);
    if (outcome != SQL_DONE && error->status == ONELOCK_DENIED) {
        error_format(
            error, ONELOCK_DENIED, 0,
            "onelock's table is missing, and this account cannot create it: have an administrator run "
            "what `onelock schema` prints (%s)",
            error->message);
    }
    return outcome;
}

onelock_status pool_ask(pool *pool, sql_query *query, nanos deadline, bool *unsure, onelock_error *error)
{
    bool ignored = false;
    unsure = unsure ? unsure : &ignored;
    sql_outcome outcome = ask_past_conflicts(pool, query, deadline, unsure, error);
    if (outcome == SQL_NO_TABLE && create_table_for(pool, query->statement, deadline, error) == SQL_DONE) {
        outcome = ask_past_conflicts(pool, query, deadline, unsure, error);
    }
    return outcome == SQL_DONE ? error_clear(error) : error->status;
}
