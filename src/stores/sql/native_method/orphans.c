/* An orphaned session is the server's end of a connection that we closed while it had locks. The close may
 * never reach the server. The locks would then stay for a lease, and look busy even to their own holder. So
 * the next connection tells the server to end that session. */
#include "stores/sql/native_method/native.h"

/* How long to wait for a session that SQL_IS_OURS does not recognise. Either it is ending, or its id now
 * belongs to another client. */
#define UNMARKED_TIMEOUT (50 * MILLISECOND)

static void remove_at(native_store *store, size_t index)
{
    store->orphan_count--;
    memmove(&store->orphans[index], &store->orphans[index + 1],
            (store->orphan_count - index) * sizeof *store->orphans);
}

void orphan_add(native_store *store, int64_t id)
{
    if (store->orphan_count == ORPHANS_MAX) {
        remove_at(store, 0);
    }
    store->orphans[store->orphan_count++] = id;
}

/* Needs the mutex. A server that has restarted gives the old ids out again, also to us. */
static bool is_in_use(const native_store *store, int64_t id)
{
    for (const native_connection *each = store->connections; each < store->connections + CONNECTIONS_MAX;
         each++) {
        if (each->fd >= 0 && each->id == id && !each->must_close) {
            return true;
        }
    }
    return false;
}

static onelock_status terminate(native_connection *connection, int64_t id, nanos deadline,
                                onelock_error *error)
{
    sql_connection *sql = connection->sql;
    sql_query ours = {SQL_IS_OURS, .values = {NUMBER(id), BYTES(connection->store->base.identity->id)}};
    onelock_status status = connection_run(sql, &ours, deadline, error);
    nanos now = clock_now();
    nanos give_up = now + earlier(UNMARKED_TIMEOUT, (deadline - now) / 4);
    if (status == ONELOCK_OK && ours.numbers[0] == 1) {
        status = connection_run(sql, &(sql_query){SQL_TERMINATE, .values = {NUMBER(id)}}, deadline, error);
        give_up = now + (deadline - now) / 2;
    }
    sql_query connected = {SQL_IS_CONNECTED, .values = {NUMBER(id)}};
    while (status == ONELOCK_OK &&
           (status = connection_run(sql, &connected, deadline, error)) == ONELOCK_OK &&
           connected.numbers[0] == 1 && clock_now() < give_up) {
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    /* If the account may not end sessions, the orphan ends when its lease does. */
    return connection_is_ready(sql) ? ONELOCK_OK : status;
}

onelock_status orphans_terminate(native_connection *connection, nanos deadline, onelock_error *error)
{
    native_store *store = connection->store;
    onelock_status status = ONELOCK_OK;
    pthread_mutex_lock(&store->mutex);
    while (status == ONELOCK_OK && store->orphan_count > 0) {
        /* It stays listed meanwhile, so that other takes also wait for its end. */
        int64_t id = store->orphans[0];
        if (!is_in_use(store, id)) {
            pthread_mutex_unlock(&store->mutex);
            status = terminate(connection, id, deadline, error);
            pthread_mutex_lock(&store->mutex);
        }
        if (status == ONELOCK_OK && store->orphan_count > 0 && store->orphans[0] == id) {
            remove_at(store, 0);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    return status;
}
