#include "stores/zookeeper/pipeline.h"

/* After all servers have refused, the client sleeps for 1/60 of the session timeout, unless it gets a
 * request. */
#define RECONNECT_INTERVAL (50 * MILLISECOND)
#define DATA_CHECK_INTERVAL (500 * MILLISECOND)
#define ENSEMBLE_TIME_VALID_FOR (60 * SECOND)

static void set_state(zookeeper_store *store, session_state state)
{
    store->state = state;
    pthread_cond_broadcast(&store->changed);
    pthread_cond_signal(&store->has_work);
}

void session_end(zookeeper_store *store)
{
    set_state(store, SESSION_ENDED);
}

/* A follower reports its clients' activity to the leader only every half tick, and may be cut off before it
 * has reported the last request. With a ping every sixth of the timeout, the leader is at most a third
 * behind. */
nanos session_safe_lease(const zookeeper_store *store)
{
    nanos timeout = store->session_timeout;
    return earlier(store->lease, timeout ? timeout / 3 * 2 : NEVER);
}

nanos session_lease_from(const zookeeper_store *store, nanos began)
{
    return session_safe_lease(store) - later(began - store->confirmed_at, 0);
}

bool session_confirmed_within(const zookeeper_store *store, nanos span)
{
    return store->confirmed_at && clock_now() - store->confirmed_at < span;
}

nanos session_server_timeout(const zookeeper_store *store)
{
    return earlier(store->timeout, later(session_safe_lease(store) / 3, SECOND / 2));
}

/* ---- On the client's thread ---- */

static void on_session_event(zhandle_t *client, int type, int state, const char *path, void *context)
{
    (void)path;
    zookeeper_store *store = context;
    if (type != ZOO_SESSION_EVENT) {
        return;
    }
    bool connected = state == ZOO_CONNECTED_STATE;
    if (connected) {
        client_set_close_on_exec(client);
    }
    nanos granted = later(zoo_recv_timeout(client), 10) * MILLISECOND;
    pthread_mutex_lock(&store->mutex);
    if (store->state == SESSION_ENDED || state == ZOO_EXPIRED_SESSION_STATE ||
        state == ZOO_AUTH_FAILED_STATE) {
        session_end(store);
    } else if (connected) {
        /* Servers may grant different timeouts, and only the shortest is safe. */
        store->session_timeout = earlier(granted, store->session_timeout ? store->session_timeout : NEVER);
        store->refusals = 0;
        set_state(store, SESSION_CONNECTED);
    } else {
        store->disconnected_at = clock_now();
        set_state(store, SESSION_CONNECTING);
    }
    store->last_activity = clock_now();
    pthread_mutex_unlock(&store->mutex);
    if (connected) {
        store->callbacks->wake(store->callbacks, NULL, 0, 0);
    }
}

static void on_ping_reply(int code, const struct Stat *stat, const void *context)
{
    (void)stat;
    zookeeper_store *store = (zookeeper_store *)context;
    pthread_mutex_lock(&store->mutex);
    store->pinging = false;
    store->last_activity = clock_now();
    if (code == ZCONNECTIONLOSS && store->state == SESSION_CONNECTING) {
        store->refusals++;
        pthread_cond_signal(&store->has_work);
    }
    pthread_mutex_unlock(&store->mutex);
}

/* ---- On the session thread. These need the mutex, and unlock it during I/O ---- */

/* After a failure the client skips an address, so it reaches all only if their number is odd. */
static size_t client_address_count(const zookeeper_store *store)
{
    return store->addresses.count | 1;
}

static void ping(zookeeper_store *store)
{
    store->pinging = true;
    pthread_mutex_unlock(&store->mutex);
    bool sent = zoo_aexists(store->client, "/", 0, on_ping_reply, store) == ZOK;
    pthread_mutex_lock(&store->mutex);
    if (!sent) {
        session_end(store);
    }
}

/* Every caller that waits in session_connect gets this error. */
static void fail_start(zookeeper_store *store, const onelock_error *why)
{
    store->start_error = *why;
    store->failed_starts++;
    store->waiting_callers = 0;
    pthread_cond_broadcast(&store->changed);
}

static void fail_refused_start(zookeeper_store *store)
{
    onelock_error why;
    pthread_mutex_unlock(&store->mutex);
    describe_refusals(store, &why);
    pthread_mutex_lock(&store->mutex);
    if (!store->session_timeout) {
        fail_start(store, &why);
        session_end(store);
    }
}

/* Servers that have lost their data refuse an old session for ever, and never report that it has expired. */
static void check_for_data_loss(zookeeper_store *store, nanos now)
{
    const server *server = &store->servers[store->data_checks++ % store->server_count];
    int64_t write_zxid = store->write_zxid;
    store->next_data_check = now + DATA_CHECK_INTERVAL;
    pthread_mutex_unlock(&store->mutex);
    server_info info;
    server_read_info(server, &info, now + QUICK_COMMAND_TIMEOUT, NULL);
    pthread_mutex_lock(&store->mutex);
    /* A follower with an older transaction may only be lagging. */
    bool lost_data = (info.standalone || info.leader) && info.zxid >= 0 && info.zxid < write_zxid;
    if (lost_data && store->state == SESSION_CONNECTING) {
        session_end(store);
    }
}

static void handle_disconnected(zookeeper_store *store, nanos now)
{
    bool was_connected = store->session_timeout;
    bool all_refused = store->refusals >= client_address_count(store);
    nanos outage = now - store->disconnected_at;
    /* If the first server is silent, the first request needs time for a second. */
    bool is_first_of_several = !was_connected && !store->refusals && store->addresses.count > 1;
    if (!was_connected && all_refused) {
        fail_refused_start(store);
    } else if (was_connected &&
               (outage > store->session_timeout || (outage > SECOND && !store->entries.count))) {
        /* No hold can depend on the session any more, and the servers may have forgotten it. */
        session_end(store);
    } else if (now - store->last_activity > session_server_timeout(store) / (is_first_of_several ? 2 : 1)) {
        /* The client would wait for one silent server for two thirds of the session timeout. */
        store->last_activity = now;
        pthread_mutex_unlock(&store->mutex);
        client_disconnect(store->client);
        pthread_mutex_lock(&store->mutex);
    } else if (was_connected && all_refused && outage > SECOND && now >= store->next_data_check) {
        check_for_data_loss(store, now);
    }
}

static void keep_session_alive(zookeeper_store *store)
{
    nanos pinged_at = 0;
    while (store->state != SESSION_ENDED && !store->closing) {
        nanos now = clock_now();
        bool connected = store->state == SESSION_CONNECTED;
        nanos interval = connected ? store->session_timeout / 6 : RECONNECT_INTERVAL;
        if (!connected) {
            handle_disconnected(store, now);
            if (store->state != SESSION_CONNECTING || store->closing) {
                continue;
            }
        }
        bool has_untried_address = !connected && store->refusals < client_address_count(store);
        nanos next_ping = has_untried_address ? pinged_at : pinged_at + interval;
        if (!store->pinging && now >= next_ping) {
            pinged_at = now;
            ping(store);
        } else if (connected && store->has_failed_releases) {
            store->has_failed_releases = false;
            pthread_mutex_unlock(&store->mutex);
            retry_failed_releases(store);
            pthread_mutex_lock(&store->mutex);
            wait_until(&store->has_work, &store->mutex,
                       store->closing ? 0 : clock_now() + RECONNECT_INTERVAL);
        } else {
            wait_until(&store->has_work, &store->mutex, next_ping > now ? next_ping : now + interval);
        }
    }
}

static void close_session(zookeeper_store *store)
{
    session_end(store);
    pipelines_interrupt(store);
    while (store->users > 0) {
        pthread_cond_wait(&store->has_work, &store->mutex);
    }
    driver_callbacks *callbacks = store->closing ? NULL : store->callbacks;
    pthread_mutex_unlock(&store->mutex);
    /* The holders must learn of their loss before the close lets other clients take the locks. */
    entries_clear(&store->entries, callbacks);
    zookeeper_close(store->client);
    watches_clear(store);
    if (callbacks) {
        callbacks->wake(callbacks, NULL, 0, RECONNECT_INTERVAL);
    }
    pthread_mutex_lock(&store->mutex);
    pipelines_free(store);
}

/* Runs without the mutex. */
static onelock_status start_client(zookeeper_store *store, zhandle_t **client, onelock_error *error)
{
    if (resolve_servers(store, error) != ONELOCK_OK) {
        return error->status;
    }
    /* The handle's id is random, so handles start at different servers. */
    size_t first = ++store->uuid[0] % store->addresses.count;
    char addresses[(RESOLVED_ADDRESSES_MAX + 1) * ADDRESS_SIZE];
    char *end = addresses;
    for (size_t i = 0; i < client_address_count(store); i++) {
        end = stpcpy(stpcpy(end, i ? "," : ""), store->addresses.texts[(first + i) % store->addresses.count]);
    }
    return client_start(store, addresses, store->lease, on_session_event, client, error);
}

static void run_session(zookeeper_store *store)
{
    store->session_timeout = store->confirmed_at = store->write_seen_at = store->write_zxid = 0;
    store->refusals = 0;
    store->ensemble_state = ENSEMBLE_UNCHECKED;
    store->pinging = store->has_failed_releases = false;
    store->last_activity = clock_now();
    pthread_mutex_unlock(&store->mutex);
    onelock_error why;
    zhandle_t *client = NULL;
    onelock_status status = start_client(store, &client, &why);
    pthread_mutex_lock(&store->mutex);
    if (status == ONELOCK_OK) {
        store->client = client;
        set_state(store, store->state == SESSION_NONE ? SESSION_CONNECTING : store->state);
        keep_session_alive(store);
        close_session(store);
    } else {
        fail_start(store, &why);
    }
    store->client = NULL;
    set_state(store, SESSION_NONE);
}

static void *run_session_thread(void *argument)
{
    zookeeper_store *store = argument;
    pthread_mutex_lock(&store->mutex);
    while (!store->closing) {
        if (store->waiting_callers > 0) {
            run_session(store);
        } else {
            pthread_cond_wait(&store->has_work, &store->mutex);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    return NULL;
}

/* ---- On any thread ---- */

onelock_status session_start_thread(zookeeper_store *store, onelock_error *error)
{
    int failure = thread_start(&store->session_thread, "onelock-session", run_session_thread, store);
    return failure ? error_system(error, failure, "cannot start a thread") : ONELOCK_OK;
}

void session_stop_thread(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    store->closing = true;
    pthread_cond_broadcast(&store->changed);
    pthread_cond_signal(&store->has_work);
    pipelines_interrupt(store);
    pthread_mutex_unlock(&store->mutex);
    pthread_join(store->session_thread, NULL);
}

onelock_status session_connect(zookeeper_store *store, nanos deadline, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    size_t failed_starts = store->failed_starts;
    store->waiting_callers++;
    while (status == ONELOCK_OK && (store->state != SESSION_CONNECTED || !store->client)) {
        pthread_cond_signal(&store->has_work);
        if (!wait_until(&store->changed, &store->mutex, deadline)) {
            status = describe_no_connection(error);
        } else if (store->failed_starts != failed_starts) {
            status = error_copy(error, &store->start_error);
        }
    }
    /* A failed start has already reset the count. */
    store->waiting_callers -= store->failed_starts == failed_starts;
    return status;
}

session_state session_wait_while_connecting(zookeeper_store *store, nanos deadline)
{
    pthread_mutex_lock(&store->mutex);
    while (store->state == SESSION_CONNECTING && wait_until(&store->changed, &store->mutex, deadline)) {
    }
    session_state state = store->state;
    pthread_mutex_unlock(&store->mutex);
    return state;
}

void session_schedule_releases(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    store->has_failed_releases = true;
    pthread_cond_signal(&store->has_work);
    pthread_mutex_unlock(&store->mutex);
}

void session_save_write(zookeeper_store *store, const struct Stat *node)
{
    pthread_mutex_lock(&store->mutex);
    store->write_time_ms = node->mtime;
    store->write_zxid = node->mzxid;
    store->write_seen_at = clock_now();
    pthread_mutex_unlock(&store->mutex);
}

bool session_time(zookeeper_store *store, int64_t *time_ms)
{
    pthread_mutex_lock(&store->mutex);
    nanos age = clock_now() - store->write_seen_at;
    bool known = store->write_seen_at && age < ENSEMBLE_TIME_VALID_FOR;
    *time_ms = store->write_time_ms + age / MILLISECOND;
    pthread_mutex_unlock(&store->mutex);
    return known;
}
