/* A handle's pool of connections, which must all lead to the same server process. */
#include "base/error.h"
#include "stores/memcached/store.h"

#include <poll.h>

/* A connection that has been idle for this long may have been closed by the server, so it is checked. */
#define CHECK_AFTER (2 * MILLISECOND)

enum {
    /* The server counts its uptime from 2, and may add the first second at once. */
    UPTIME_AFTER_A_SECOND = 4,
    /* An idle connection keeps no larger buffer. */
    KEPT_CAPACITY = 4 * STREAM_CHUNK
};

/* A server process that has ended cannot answer again. If the previous server does, the URL leads to
 * several servers. Sets *first_seen to when the handle first reached the connection's server. */
static onelock_status check_server(memcached_store *store, const connection *connection, nanos began,
                                   nanos *first_seen, onelock_error *error)
{
    pthread_mutex_lock(&store->mutex);
    bool is_other = !same_server(connection->server, store->server);
    bool is_previous = is_other && same_server(connection->server, store->previous_server);
    bool replied_before_change = is_previous && began <= store->server_first_seen;
    if (is_other && !replied_before_change) {
        store->previous_server = store->server;
        store->server = connection->server;
        store->server_first_seen = connection->opened;
    }
    *first_seen = store->server_first_seen;
    pthread_mutex_unlock(&store->mutex);
    if (replied_before_change) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server has just been replaced");
    }
    if (is_other) {
        pool_close_idle(&store->pool);
    }
    if (is_previous) {
        return error_set(
            error, ONELOCK_INVALID,
            "the URL leads to more than one server, and each would grant the same lock: name one");
    }
    return ONELOCK_OK;
}

static onelock_status open_for_pool(void *context, pool_request *request, onelock_error *error)
{
    memcached_store *store = context;
    nanos began = clock_now();
    /* A server at its connection limit may not answer, so half of the time is kept for an open connection. */
    nanos deadline = request->has_others ? began + (request->deadline - began) / 2 : request->deadline;
    nanos first_seen = 0;
    connection *opened = NULL;
    onelock_status status = connection_open(&store->settings, deadline, &opened, error);
    status = status == ONELOCK_OK ? check_server(store, opened, began, &first_seen, error) : status;
    if (status == ONELOCK_OK) {
        bool is_new = opened->opened_server_time - opened->server.started < UPTIME_AFTER_A_SECOND;
        opened->grants_from = is_new ? first_seen + SECOND : 0;
        request->connection = opened;
    } else if (opened) {
        connection_close(opened);
    }
    request->fail_at_once = status != ONELOCK_UNAVAILABLE && status != ONELOCK_EXHAUSTED;
    return status;
}

static connection_state check_for_pool(void *context, pool_request *request)
{
    memcached_store *store = context;
    const connection *idle = request->connection;
    pthread_mutex_lock(&store->mutex);
    bool is_current = same_server(idle->server, store->server);
    pthread_mutex_unlock(&store->mutex);
    bool has_ended = clock_now() - idle->last_used > CHECK_AFTER && socket_wait(idle->stream.fd, POLLIN, 0);
    return is_current && !has_ended ? CONNECTION_READY : CONNECTION_BROKEN;
}

static void close_for_pool(void *connection)
{
    connection_close(connection);
}

const connection_pool_config memcached_pool_config = {
    .max_requests = 6,
    .max_urgent = 2,
    .open_backoff = SECOND,
    .open = open_for_pool,
    .check = check_for_pool,
    .close = close_for_pool,
};

/* Tokens are based on the second in which the server started. If no lock is granted within that second, the
 * tokens after a restart are always higher. */
onelock_status wait_if_just_started(const connection *connection, nanos deadline, onelock_error *error)
{
    if (clock_now() >= connection->grants_from) {
        return ONELOCK_OK;
    }
    if (connection->grants_from > deadline) {
        return error_set(error, ONELOCK_UNAVAILABLE,
                         "the server has only just started: try again in a second");
    }
    /* If the connection ends, the next one may reach a new process that started in the same second. */
    bool has_ended = socket_wait(connection->stream.fd, POLLIN, connection->grants_from);
    return has_ended ? describe_broken_connection(0, error) : ONELOCK_OK;
}

void return_connection(memcached_store *store, const pool_request *request, bool is_usable)
{
    connection *used = request->connection;
    used->last_used = clock_now();
    if (used->in.capacity > KEPT_CAPACITY || used->out.capacity > KEPT_CAPACITY) {
        buffer_free(&used->in);
        buffer_free(&used->out);
        used->parsed = 0;
    }
    if (!is_usable) {
        pool_close_idle(&store->pool);
    }
    pool_return(&store->pool, request, is_usable ? CONNECTION_READY : CONNECTION_BROKEN);
}
