#include "stores/zookeeper/session.h"

#include "base/error.h"
#include "base/thread.h"
#include "stores/zookeeper/status.h"
#include "stores/zookeeper/zookeeper.h"

#include <sys/random.h>

/* After a round of refusals the client sleeps for a sixtieth of the session timeout, unless it is given work.
 */
#define RECONNECT_EVERY (50 * MILLISECOND)
#define INQUIRE_EVERY (500 * MILLISECOND)
#define INQUIRY_PATIENCE (200 * MILLISECOND)
/* Half of the 200 ms for which a server waits for further votes in every election. */
#define SHORTER_THAN_ELECTION (100 * MILLISECOND)
#define CLOCK_TRUSTED_FOR (60 * SECOND)

static void set_state(zookeeper_store *store, session_state state)
{
    store->state = state;
    pthread_cond_broadcast(&store->changed);
    pthread_cond_signal(&store->chores);
}

void session_end(zookeeper_store *store)
{
    set_state(store, SESSION_ENDED);
}

/* The leader hears of a follower's clients only every half tick, and may be cut off before it has heard of
 * the last request. With a request every sixth of the timeout, what it has heard is at most a third older. */
nanos session_trusted(const zookeeper_store *store)
{
    return earlier(store->lease, store->granted ? store->granted / 3 * 2 : NEVER);
}

static nanos ping_interval(const zookeeper_store *store)
{
    return store->granted / 6;
}

nanos session_patience(const zookeeper_store *store)
{
    return earlier(store->timeout, later(session_trusted(store) / 3, SECOND / 2));
}

static void on_session_event(zhandle_t *client, int type, int state, const char *path, void *context)
{
    (void)path;
    zookeeper_store *store = context;
    if (type != ZOO_SESSION_EVENT) {
        return;
    }
    bool connected = state == ZOO_CONNECTED_STATE;
    if (connected) {
        client_hide_socket(client);
    }
    nanos granted = zoo_recv_timeout(client) * MILLISECOND;
    pthread_mutex_lock(&store->mutex);
    if (store->state == SESSION_ENDED || state == ZOO_EXPIRED_SESSION_STATE ||
        state == ZOO_AUTH_FAILED_STATE) {
        session_end(store);
    } else if (connected) {
        /* Another server may grant another timeout, and holds may still count on the last. */
        store->granted = later(earlier(granted, store->granted ? store->granted : NEVER), 10 * MILLISECOND);
        store->refusals = 0;
        set_state(store, SESSION_CONNECTED);
    } else {
        store->disconnected_at = clock_now();
        set_state(store, SESSION_CONNECTING);
    }
    store->heard_at = clock_now();
    pthread_mutex_unlock(&store->mutex);
    if (connected) {
        store->host->wake(store->host, NULL, 0, 0);
    }
}

static void on_ping_answer(int code, const struct Stat *stat, const void *context)
{
    (void)stat;
    zookeeper_store *store = (zookeeper_store *)context;
    pthread_mutex_lock(&store->mutex);
    store->pinging = false;
    store->heard_at = clock_now();
    if (code == ZCONNECTIONLOSS && store->state == SESSION_CONNECTING) {
        store->refusals++;
        pthread_cond_signal(&store->chores);
    }
    pthread_mutex_unlock(&store->mutex);
}

/* The steward's functions are called with the mutex, and let go of it for a while. */
static void ping(zookeeper_store *store)
{
    store->pinging = true;
    pthread_mutex_unlock(&store->mutex);
    bool sent = zoo_aexists(store->client, "/", 0, on_ping_answer, store) == ZOK;
    pthread_mutex_lock(&store->mutex);
    if (!sent) {
        session_end(store);
    }
}

static void fail_start(zookeeper_store *store, const onelock_error *why)
{
    store->start_failure = *why;
    store->failed_starts++;
    store->callers = 0;
    pthread_cond_broadcast(&store->changed);
}

/* Servers that have lost their data refuse an old session for ever, and never say that it has expired. */
static void inquire_after_data(zookeeper_store *store, nanos now)
{
    const ensemble *ensemble = &store->ensemble;
    size_t host = store->inquiries++ % ensemble->count;
    int64_t written = store->written;
    store->next_inquiry = now + INQUIRE_EVERY;
    pthread_mutex_unlock(&store->mutex);
    server_status status;
    status_ask(ensemble->hosts[host], ensemble->ports[host], &status, now + INQUIRY_PATIENCE, NULL);
    pthread_mutex_lock(&store->mutex);
    /* A follower may only be late. */
    bool is_behind =
        (status.standalone || status.leader) && status.transaction >= 0 && status.transaction < written;
    if (is_behind && store->state == SESSION_CONNECTING) {
        session_end(store);
    }
}

static void give_up_start(zookeeper_store *store)
{
    onelock_error why;
    pthread_mutex_unlock(&store->mutex);
    const ensemble *ensemble = &store->ensemble;
    status_explain_refusals(ensemble->hosts, ensemble->ports, ensemble->count, INQUIRY_PATIENCE, &why);
    pthread_mutex_lock(&store->mutex);
    if (!store->granted) {
        fail_start(store, &why);
        session_end(store);
    }
}

/* Returns when to look again. */
static nanos tend_disconnected(zookeeper_store *store, size_t addresses, nanos now)
{
    bool all_refused = store->refusals >= addresses;
    nanos away = now - store->disconnected_at;
    /* A silent first host must leave the first request time for another. */
    bool is_first_of_several = !store->granted && !store->refusals && addresses > 1;
    nanos patience = session_patience(store) / (is_first_of_several ? 2 : 1);
    if (!store->granted && all_refused) {
        give_up_start(store);
    } else if (store->granted &&
               (away > store->granted || (away > SECOND && !places_count(&store->places)))) {
        /* Nothing rests on it any more, and the servers may have forgotten it. */
        session_end(store);
    } else if (now - store->heard_at > patience) {
        /* The client would give one silent server two thirds of the session timeout. */
        store->heard_at = now;
        pthread_mutex_unlock(&store->mutex);
        client_sever(store->client);
        pthread_mutex_lock(&store->mutex);
    } else if (store->granted && all_refused && away > SECOND && now >= store->next_inquiry) {
        inquire_after_data(store, now);
    }
    return now + RECONNECT_EVERY;
}

static void tend(zookeeper_store *store, size_t addresses)
{
    nanos pinged_at = 0;
    while (store->state != SESSION_ENDED && !store->closing) {
        nanos now = clock_now();
        bool connected = store->state == SESSION_CONNECTED;
        nanos due = connected ? now + ping_interval(store) : tend_disconnected(store, addresses, now);
        nanos pause = store->refusals < addresses ? 0 : RECONNECT_EVERY;
        nanos next_ping = pinged_at + (connected ? ping_interval(store) : pause);
        if (store->state == SESSION_ENDED || store->closing ||
            connected != (store->state == SESSION_CONNECTED)) {
            continue;
        }
        if (!store->pinging && now >= next_ping) {
            pinged_at = now;
            ping(store);
        } else if (connected && store->has_abandoned) {
            store->has_abandoned = false;
            pthread_mutex_unlock(&store->mutex);
            release_abandoned(store);
            pthread_mutex_lock(&store->mutex);
            wait_until(&store->chores, &store->mutex, store->closing ? 0 : clock_now() + RECONNECT_EVERY);
        } else {
            wait_until(&store->chores, &store->mutex, next_ping > now ? earlier(due, next_ping) : due);
        }
    }
}

static void clear_away(zookeeper_store *store)
{
    session_end(store);
    trips_interrupt(store);
    while (store->users > 0) {
        pthread_cond_wait(&store->chores, &store->mutex);
    }
    driver_callbacks *host = store->closing ? NULL : store->host;
    pthread_mutex_unlock(&store->mutex);
    /* The holders' flags fall before the close lets anyone else in. */
    places_clear(&store->places, host);
    zookeeper_close(store->client);
    watches_clear(&store->watches);
    if (host) {
        host->wake(host, NULL, 0, RECONNECT_EVERY);
    }
    pthread_mutex_lock(&store->mutex);
    trips_free(store);
}

static onelock_status start_client(zookeeper_store *store, zhandle_t **client, size_t *addresses,
                                   onelock_error *error)
{
    if (getentropy(store->id, sizeof store->id) != 0) {
        return error_system(error, errno, "cannot get random bytes");
    }
    onelock_status status = client_resolve(&store->ensemble, &store->addresses, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    connect_string hosts = connect_string_of(&store->addresses, store->id[0]);
    *addresses = hosts.count;
    return client_start(hosts.text, store->ensemble.login, store->lease, on_session_event, store, client,
                        error);
}

static void run_session(zookeeper_store *store)
{
    store->granted = store->confirmed_at = store->clock_at = store->written = 0;
    store->refusals = 0;
    store->hosts_state = HOSTS_UNCHECKED;
    store->pinging = store->has_abandoned = false;
    store->heard_at = clock_now();
    pthread_mutex_unlock(&store->mutex);
    onelock_error why;
    zhandle_t *client = NULL;
    size_t addresses = 0;
    onelock_status status = start_client(store, &client, &addresses, &why);
    pthread_mutex_lock(&store->mutex);
    if (status == ONELOCK_OK) {
        store->client = client;
        set_state(store, store->state == SESSION_NONE ? SESSION_CONNECTING : store->state);
        tend(store, addresses);
        clear_away(store);
    } else {
        fail_start(store, &why);
    }
    store->client = NULL;
    set_state(store, SESSION_NONE);
}

static void *steward(void *argument)
{
    zookeeper_store *store = argument;
    pthread_mutex_lock(&store->mutex);
    while (!store->closing) {
        if (store->callers > 0) {
            run_session(store);
        } else {
            pthread_cond_wait(&store->chores, &store->mutex);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    return NULL;
}

onelock_status session_start_steward(zookeeper_store *store, onelock_error *error)
{
    places_init(&store->places);
    watches_init(&store->watches);
    pthread_mutex_init(&store->mutex, NULL);
    pthread_cond_init(&store->changed, NULL);
    pthread_cond_init(&store->chores, NULL);
    int failure = thread_start(&store->steward, "onelock-session", steward, store);
    return failure ? error_system(error, failure, "cannot start a thread") : ONELOCK_OK;
}

void session_stop_steward(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    store->closing = true;
    pthread_cond_broadcast(&store->changed);
    pthread_cond_signal(&store->chores);
    trips_interrupt(store);
    pthread_mutex_unlock(&store->mutex);
    pthread_join(store->steward, NULL);
}

static onelock_status describe_absence(onelock_error *error)
{
    return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time: no server of a quorum could be reached");
}

onelock_status session_enter(zookeeper_store *store, nanos deadline, onelock_error *error)
{
    pthread_mutex_lock(&store->mutex);
    onelock_status status = ONELOCK_OK;
    size_t failed_starts = store->failed_starts;
    store->callers++;
    while (status == ONELOCK_OK && (store->state != SESSION_CONNECTED || !store->client)) {
        pthread_cond_signal(&store->chores);
        if (!wait_until(&store->changed, &store->mutex, deadline)) {
            status = describe_absence(error);
        } else if (store->failed_starts != failed_starts) {
            error_copy(error, &store->start_failure);
            status = store->start_failure.status;
        }
    }
    /* A failed start has answered, and so uncounted, all who waited for it. */
    store->callers -= store->failed_starts == failed_starts;
    store->users += status == ONELOCK_OK;
    pthread_mutex_unlock(&store->mutex);
    return status;
}

bool session_enter_existing(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    bool exists = store->client && store->state != SESSION_ENDED;
    store->users += exists;
    pthread_mutex_unlock(&store->mutex);
    return exists;
}

static session_state await_outcome(zookeeper_store *store, nanos deadline)
{
    pthread_mutex_lock(&store->mutex);
    while (store->state == SESSION_CONNECTING && wait_until(&store->changed, &store->mutex, deadline)) {
    }
    session_state state = store->state;
    pthread_mutex_unlock(&store->mutex);
    return state;
}

onelock_status session_await_connection(zookeeper_store *store, nanos deadline, onelock_error *error)
{
    return await_outcome(store, deadline) == SESSION_CONNECTED ? ONELOCK_OK : describe_absence(error);
}

bool session_survives(zookeeper_store *store, nanos deadline)
{
    return await_outcome(store, deadline) != SESSION_ENDED;
}

void session_leave(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    if (--store->users == 0 && store->state == SESSION_ENDED) {
        pthread_cond_signal(&store->chores);
    }
    pthread_mutex_unlock(&store->mutex);
}

nanos session_lease_from(zookeeper_store *store, nanos began)
{
    pthread_mutex_lock(&store->mutex);
    nanos lease = session_trusted(store) - later(began - store->confirmed_at, 0);
    pthread_mutex_unlock(&store->mutex);
    return lease;
}

bool session_is_fresh(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    bool fresh = store->confirmed_at && clock_now() - store->confirmed_at < session_trusted(store) / 8;
    pthread_mutex_unlock(&store->mutex);
    return fresh;
}

bool session_has_current_leader(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    bool current = store->confirmed_at && clock_now() - store->confirmed_at < SHORTER_THAN_ELECTION;
    pthread_mutex_unlock(&store->mutex);
    return current;
}

void session_note_abandoned(zookeeper_store *store)
{
    pthread_mutex_lock(&store->mutex);
    store->has_abandoned = true;
    pthread_cond_signal(&store->chores);
    pthread_mutex_unlock(&store->mutex);
}

void session_note_write(zookeeper_store *store, int64_t time_ms, int64_t transaction)
{
    pthread_mutex_lock(&store->mutex);
    store->clock_ms = time_ms;
    store->written = transaction;
    store->clock_at = clock_now();
    pthread_mutex_unlock(&store->mutex);
}

bool session_time(zookeeper_store *store, int64_t *time_ms)
{
    pthread_mutex_lock(&store->mutex);
    nanos age = clock_now() - store->clock_at;
    bool known = store->clock_at && age < CLOCK_TRUSTED_FOR;
    *time_ms = store->clock_ms + age / MILLISECOND;
    pthread_mutex_unlock(&store->mutex);
    return known;
}
