/* Borrowing, opening and closing the native method's connections. */
#include "stores/sql/native_method/native.h"

#include <stdlib.h>
#include <sys/eventfd.h>

/* Needs the mutex, and unlocks it meanwhile. */
static void close_connection(native_connection *connection)
{
    native_store *store = connection->store;
    if (connection->hold_count > 0) {
        orphan_add(store, connection->id);
    }
    LIST_HEAD(, hold) lost = LIST_HEAD_INITIALIZER(lost);
    for (hold *each = LIST_FIRST(&store->holds), *next; each; each = next) {
        next = LIST_NEXT(each, in_store);
        if (each->connection == connection) {
            hold_remove(each);
            LIST_INSERT_HEAD(&lost, each, in_store);
        }
    }
    waits_end_with(connection);
    connection->fd = -1;
    connection->generation++;
    connection->must_close = false;
    pthread_mutex_unlock(&store->mutex);
    /* The holders are told before the close lets anyone else take their locks. */
    for (hold *each = LIST_FIRST(&lost), *next; each; each = next) {
        next = LIST_NEXT(each, in_store);
        store->base.callbacks->drop(store->base.callbacks, each->name, strlen(each->name), each->serial);
        free(each);
    }
    connection_close(connection->sql);
    connection->sql = NULL;
    pthread_mutex_lock(&store->mutex);
}

/* Needs the mutex, and unlocks it meanwhile. */
static onelock_status borrow(native_connection *connection, nanos deadline, onelock_error *error)
{
    pthread_mutex_t *mutex = &connection->store->mutex;
    if (!semaphore_acquire(&connection->semaphore, mutex, deadline)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "no reply in time to the requests ahead of this one");
    }
    pthread_mutex_unlock(mutex);
    bool ended = connection->sql && connection_has_ended(connection->sql);
    pthread_mutex_lock(mutex);
    if (ended || connection->must_close) {
        close_connection(connection);
    }
    return ONELOCK_OK;
}

onelock_status native_borrow(native_connection *connection, nanos deadline, onelock_error *error)
{
    pthread_mutex_lock(&connection->store->mutex);
    onelock_status status = borrow(connection, deadline, error);
    pthread_mutex_unlock(&connection->store->mutex);
    return status;
}

onelock_status native_borrow_holder(native_connection *connection, nanos deadline, onelock_error *error)
{
    pthread_mutex_lock(&connection->store->mutex);
    onelock_status status = connection->hold_count > 0 ? borrow(connection, deadline, error) : ONELOCK_LOST;
    pthread_mutex_unlock(&connection->store->mutex);
    return status;
}

void native_return(native_connection *connection)
{
    pthread_mutex_lock(&connection->store->mutex);
    const sql_connection *sql = connection->sql;
    /* A late reply or a pending unlock is worth waiting for only if a close would lose a wanted lock. */
    bool unfinished = (sql && sql->reply_pending) || connection->hold_count > 0;
    if (connection->must_close || (sql && sql->broken) || (unfinished && !has_wanted_hold(connection))) {
        close_connection(connection);
    }
    connection->last_used = clock_now();
    semaphore_release(&connection->semaphore);
    pthread_mutex_unlock(&connection->store->mutex);
}

void native_close_unused(native_connection *connection)
{
    semaphore_acquire(&connection->semaphore, &connection->store->mutex, 0);
    close_connection(connection);
    semaphore_release(&connection->semaphore);
}

void native_close_idle(sql_store *base)
{
    native_store *store = (native_store *)base;
    pthread_mutex_lock(&store->mutex);
    for (native_connection *each = store->connections; each < store->connections + CONNECTIONS_MAX; each++) {
        if (each->fd >= 0 && each->semaphore.users == 0 && each->hold_count == 0 && !each->wait.serial &&
            !waits_depend_on(each)) {
            native_close_unused(each);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    store_close_spares(base);
}

/* ---- Opening ---- */

static onelock_status set_up_behind_pooler(native_store *store, sql_connection *sql, nanos deadline,
                                           onelock_error *error)
{
    onelock_status status = store->pooler_keeps_sessions ? ONELOCK_OK : pooler_check(sql, deadline, error);
    int64_t id = sql->id;
    if (status == ONELOCK_OK && (status = connection_set_up(sql, id, deadline, error)) == ONELOCK_OK) {
        store->pooler_keeps_sessions = sql->id == id;
        status = sql->id == id ? ONELOCK_OK : refuse_pooler(error);
    }
    return status;
}

/* `setup` has no rows unless it has run with the set-up of the session. */
static onelock_status set_up(native_store *store, sql_connection *sql, sql_query *setup, nanos deadline,
                             onelock_error *error)
{
    onelock_status status =
        sql->behind_pooler ? set_up_behind_pooler(store, sql, deadline, error) : ONELOCK_OK;
    if (status == ONELOCK_OK && (sql->behind_pooler || setup->rows == 0)) {
        setup->values[0] = (sql_value)NUMBER(sql->id);
        status = connection_run(sql, setup, deadline, error);
    }
    if (status == ONELOCK_OK && sql->behind_pooler && setup->numbers[2] != sql->id) {
        store->pooler_keeps_sessions = false;
        return refuse_pooler(error);
    }
    if (status == ONELOCK_OK && setup->numbers[0] != 1) {
        return error_set(error, ONELOCK_UNSUPPORTED, "native locks need %s: add method=table to the URL",
                         the_dialect.native_needs);
    }
    if (status == ONELOCK_OK && sql->behind_pooler) {
        status = connection_run_plain(sql, SQL_PREPARE_BEHIND_POOLER, deadline, error);
        /* Another client has prepared statements on this connection, so the pooler has changed its mode. */
        if (sql->outcome == SQL_REFUSED) {
            store->pooler_keeps_sessions = false;
        }
    }
    if (status == ONELOCK_OK) {
        pthread_mutex_lock(&store->mutex);
        store->lock_share = (size_t)later(setup->numbers[1], 0);
        pthread_mutex_unlock(&store->mutex);
    }
    return status;
}

onelock_status native_connect(native_connection *connection, nanos deadline, onelock_error *error)
{
    native_store *store = connection->store;
    if (connection->sql) {
        return ONELOCK_OK;
    }
    sql_store *base = &store->base;
    sql_query setup = {SQL_SET_UP_NATIVE, .values = {[1] = NUMBER(base->lease / MILLISECOND),
                                                     BYTES(base->identity->id),
                                                     NUMBER(base->timeout / MILLISECOND)}};
    sql_connection *sql = store_take_spare(base);
    sql = sql ? sql : connection_open(base, &setup, deadline, NULL, error);
    onelock_status status = sql ? set_up(store, sql, &setup, deadline, error) : error->status;
    if (sql && status == ONELOCK_OK && connection >= store->connections + MAIN_MAX) {
        status = connection_run_plain(sql, SQL_PREPARE_WAITS, deadline, error);
    }
    if (status != ONELOCK_OK) {
        connection_close(sql);
        sql = NULL;
    }
    pthread_mutex_lock(&store->mutex);
    if (sql) {
        connection->sql = sql;
        connection->fd = sql->fd;
        connection->id = sql->id;
        eventfd_write(store->monitor_wakeup_fd, 1);
    } else {
        store->connect_after = clock_now() + CONNECT_BACKOFF;
    }
    pthread_mutex_unlock(&store->mutex);
    return status;
}

/* ---- Choosing a main connection ---- */

bool native_has_open_main(const native_store *store)
{
    bool found = false;
    for (size_t i = 0; i < MAIN_MAX; i++) {
        found |= store->connections[i].fd >= 0;
    }
    return found;
}

/* Needs the mutex. An idle connection is best, then a new one, then the one with the shortest queue. */
static native_connection *choose_main(native_store *store)
{
    nanos now = clock_now();
    bool may_connect = now >= store->connect_after;
    native_connection *best = NULL;
    size_t least = SIZE_MAX;
    for (native_connection *each = store->connections; each < store->connections + MAIN_MAX; each++) {
        size_t cost = 2 * (each->semaphore.users + (now < each->releases_due));
        /* `sql` may be read while no thread has borrowed the connection. */
        if (each->fd < 0 || (cost == 0 && each->sql->reply_pending)) {
            cost += may_connect && each->fd < 0 ? 1 : SIZE_MAX / 2;
        }
        if (cost < least) {
            least = cost;
            best = each;
        }
    }
    return best;
}

/* NULL after a failure. *has_open then tells whether another main connection is open. */
static native_connection *borrow_and_connect(native_store *store, native_connection *preferred,
                                             nanos deadline, bool *has_open, onelock_error *error)
{
    pthread_mutex_lock(&store->mutex);
    native_connection *connection = preferred ? preferred : choose_main(store);
    onelock_status status = borrow(connection, deadline, error);
    *has_open = native_has_open_main(store);
    pthread_mutex_unlock(&store->mutex);
    if (status == ONELOCK_OK && (status = native_connect(connection, deadline, error)) != ONELOCK_OK) {
        native_return(connection);
    }
    return status == ONELOCK_OK ? connection : NULL;
}

native_connection *native_borrow_main(native_store *store, native_connection *preferred, nanos deadline,
                                      onelock_error *error)
{
    bool has_open;
    native_connection *connection = borrow_and_connect(store, preferred, deadline, &has_open, error);
    if (!connection && has_open && clock_now() < deadline) {
        connection = borrow_and_connect(store, NULL, deadline, &has_open, error);
    }
    if (connection && (native_unlock_unwanted(connection, deadline, error) != ONELOCK_OK ||
                       orphans_terminate(connection, deadline, error) != ONELOCK_OK)) {
        native_return(connection);
        return NULL;
    }
    return connection;
}
