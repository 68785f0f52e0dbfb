#include "stores/sql/listener.h"

#include <sys/socket.h>

#define RECONNECT_PAUSE (500 * MILLISECOND)

void listener_init(listener *listener, sql_store *store, sql_statement statement, driver_callbacks *host)
{
    *listener = (struct listener){
        .store = store, statement, host, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .fd = -1};
    pthread_mutex_lock(&store->listeners_mutex);
    LIST_INSERT_HEAD(&store->listeners, listener, in_store);
    pthread_mutex_unlock(&store->listeners_mutex);
}

/* Needs the mutex. */
static void disconnect(const listener *listener)
{
    if (listener->fd >= 0) {
        shutdown(listener->fd, SHUT_RD);
    }
}

/* False if it is to stop. */
static bool publish(listener *listener, int fd)
{
    pthread_mutex_lock(&listener->mutex);
    listener->fd = fd;
    bool stopping = listener->stopping || listener->paused;
    pthread_mutex_unlock(&listener->mutex);
    listener->host->wake(listener->host, NULL, 0, 0);
    return !stopping;
}

static void listen_until_cut(listener *listener)
{
    sql_store *store = listener->store;
    nanos deadline = clock_now() + store->timeout;
    session session;
    onelock_error ignored;
    /* Behind a pooler, the subscription would pass to whichever client got that connection next. */
    if (session_open(&session, store, deadline, &ignored) == ONELOCK_OK && !session.link->pooled &&
        session_ask(&session, &(sql_query){.statement = listener->statement}, deadline, &ignored) ==
            ONELOCK_OK) {
        if (publish(listener, session.link->fd)) {
            client_relay_releases(session.link, listener->host);
        }
        publish(listener, -1);
    }
    session_close(&session);
}

static void *keep_listening(void *argument)
{
    listener *listener = argument;
    pthread_mutex_lock(&listener->mutex);
    while (!listener->stopping) {
        if (listener->paused) {
            pthread_cond_wait(&listener->changed, &listener->mutex);
            continue;
        }
        pthread_mutex_unlock(&listener->mutex);
        if (!listener->store->pool.behind_pooler) {
            listen_until_cut(listener);
        }
        pthread_mutex_lock(&listener->mutex);
        nanos again = clock_now() + RECONNECT_PAUSE;
        while (!listener->stopping && wait_until(&listener->changed, &listener->mutex, again)) {
        }
    }
    pthread_mutex_unlock(&listener->mutex);
    return NULL;
}

bool listener_hears(listener *listener)
{
    if (!the_dialect.relay_releases || listener->store->pool.behind_pooler) {
        return false;
    }
    pthread_mutex_lock(&listener->mutex);
    if (!listener->started) {
        listener->started = thread_start(&listener->thread, "onelock-listen", keep_listening, listener) == 0;
    }
    if (listener->paused) {
        listener->paused = false;
        pthread_cond_signal(&listener->changed);
    }
    bool hears = listener->fd >= 0;
    pthread_mutex_unlock(&listener->mutex);
    return hears;
}

void listener_pause(listener *listener)
{
    pthread_mutex_lock(&listener->mutex);
    listener->paused = true;
    disconnect(listener);
    pthread_mutex_unlock(&listener->mutex);
}

void listeners_reconnect(sql_store *store)
{
    pthread_mutex_lock(&store->listeners_mutex);
    listener *each;
    LIST_FOREACH (each, &store->listeners, in_store) {
        pthread_mutex_lock(&each->mutex);
        disconnect(each);
        pthread_mutex_unlock(&each->mutex);
    }
    pthread_mutex_unlock(&store->listeners_mutex);
}

void listener_stop(listener *listener)
{
    pthread_mutex_lock(&listener->store->listeners_mutex);
    LIST_REMOVE(listener, in_store);
    pthread_mutex_unlock(&listener->store->listeners_mutex);
    pthread_mutex_lock(&listener->mutex);
    listener->stopping = true;
    disconnect(listener);
    pthread_cond_signal(&listener->changed);
    pthread_mutex_unlock(&listener->mutex);
    if (listener->started) {
        pthread_join(listener->thread, NULL);
    }
}
