#include "stores/redis/listener.h"

#include "base/private_fd.h"
#include "stores/redis/layout.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define WATCH_IDLE_TIMEOUT (2 * SECOND)
#define PING_AFTER (5 * SECOND)
#define BACKOFF_MIN (5 * MILLISECOND)
#define BACKOFF_MAX SECOND

static void deliver_notification(const subscriber *subscriber, const char *message)
{
    const settings *settings = subscriber->settings;
    redis_notification parsed;
    if (!parse_notification(message, &parsed)) {
        return;
    }
    driver_callbacks *callbacks = settings->callbacks;
    const char *name = parsed.key.at;
    size_t length = name_length_in(name, parsed.key.left);
    if (parsed.kind == NOTIFY_DROP) {
        callbacks->drop(callbacks, name, length, (uint64_t)parsed.serial);
    } else if (parsed.kind == NOTIFY_WAKE) {
        /* The number is the length of a gap, or 0. The take should reach the server as the gap ends. */
        nanos delay = later(parsed.number * MILLISECOND - subscriber->round_trip, 0);
        callbacks->wake(callbacks, name, length, delay);
    } else if (settings->replicas > 0) {
        /* The waiter must take the offered lock itself, so that the replicas confirm the grant. */
        callbacks->wake(callbacks, name, length, 0);
    } else {
        callbacks->offer(callbacks, name, length, (uint64_t)parsed.serial, (uint32_t)parsed.round,
                         (uint64_t)parsed.number);
    }
}

/* A NULL name is every name. */
static void wake_waiters(const subscriber *subscriber, const char *name)
{
    driver_callbacks *callbacks = subscriber->settings->callbacks;
    callbacks->wake(callbacks, name, name ? strlen(name) : 0, 0);
}

static void wake_watchers(subscriber *subscriber, const char *channel)
{
    /* Watches are removed only under connection_mutex, so the index and the name stay valid meanwhile. */
    pthread_mutex_lock(&subscriber->mutex);
    for (size_t i = 0; i < subscriber->watch_count; i++) {
        const char *name = subscriber->watches[i].name;
        if (strcmp(subscriber->watches[i].channel, channel) == 0) {
            pthread_mutex_unlock(&subscriber->mutex);
            wake_waiters(subscriber, name);
            pthread_mutex_lock(&subscriber->mutex);
        }
    }
    pthread_mutex_unlock(&subscriber->mutex);
}

/* The confirmation of a subscription also wakes waiters, because a release may have come just before it. */
static void handle_reply(subscriber *subscriber, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 3 || !reply->element[0]->str ||
        !reply->element[1]->str || strstr(reply->element[0]->str, "unsubscribe")) {
        return;
    }
    const char *channel = reply->element[1]->str;
    if (strcmp(channel, subscriber->own_channel) != 0) {
        wake_watchers(subscriber, channel);
    } else if (reply->element[2]->type == REDIS_REPLY_STRING) {
        deliver_notification(subscriber, reply->element[2]->str);
    } else {
        subscriber->subscribed = true;
        wake_waiters(subscriber, NULL);
    }
}

static onelock_status read_replies(subscriber *subscriber, connection *connection)
{
    subscriber->last_received = clock_now();
    subscriber->pinged = false;
    onelock_status status = connection_receive(connection, NULL);
    redisReply *reply;
    while (status == ONELOCK_OK && (status = connection_next_reply(connection, &reply, NULL)) == ONELOCK_OK &&
           reply) {
        handle_reply(subscriber, reply);
        freeReplyObject(reply);
    }
    return status;
}

/* In a cluster, Redisson uses a sharded channel if it can. A server that has none refuses the second command,
 * which does no harm. */
static void set_subscribed(const subscriber *subscriber, connection *connection, watch *watch,
                           bool subscribed)
{
    watch->subscribed = subscribed;
    char marker[REDIS_KEY_SIZE];
    stpcpy(stpcpy(marker, WATCH_CHANNEL), watch->channel + strlen(REDISSON_CHANNEL));
    connection_add(connection, COMMAND(subscribed ? "SUBSCRIBE" : "UNSUBSCRIBE", marker, watch->channel));
    if (subscriber->settings->deployment == CLUSTER) {
        connection_add(connection, COMMAND(subscribed ? "SSUBSCRIBE" : "SUNSUBSCRIBE", watch->channel));
    }
}

static void free_watch(watch *watch)
{
    free(watch->channel);
    free(watch->name);
}

/* Returns when to call it again. */
static nanos update_watches(subscriber *subscriber, connection *connection, bool is_new_connection)
{
    nanos now = clock_now();
    pthread_mutex_lock(&subscriber->mutex);
    for (size_t i = subscriber->watch_count; i-- > 0;) {
        watch *watch = &subscriber->watches[i];
        if (now - watch->last_polled > WATCH_IDLE_TIMEOUT) {
            set_subscribed(subscriber, connection, watch, false);
            free_watch(watch);
            *watch = subscriber->watches[--subscriber->watch_count];
        } else if (is_new_connection || !watch->subscribed) {
            set_subscribed(subscriber, connection, watch, true);
        }
    }
    nanos again = subscriber->watch_count ? now + WATCH_IDLE_TIMEOUT : NEVER;
    pthread_mutex_unlock(&subscriber->mutex);
    return again;
}

static bool set_interest(const subscriber *subscriber, const connection *connection, int operation,
                         short events)
{
    struct epoll_event event = {.events = (uint32_t)events};
    return epoll_ctl(subscriber->epoll_fd, operation, connection->stream.fd, &event) == 0;
}

/* Unlocks connection_mutex during the wait, so that a caller can read. */
static void wait_for_events(subscriber *subscriber, connection *connection, nanos deadline)
{
    listener *listener = &subscriber->listener;
    set_interest(subscriber, connection, EPOLL_CTL_MOD, connection_events(connection));
    subscriber->connection = connection->unsent.size ? NULL : connection;
    pthread_mutex_unlock(&subscriber->connection_mutex);
    socket_wait_or_wake(subscriber->epoll_fd, POLLIN, listener->wakeup_fd, deadline);
    if (pthread_mutex_trylock(&subscriber->connection_mutex) != 0) {
        /* It interrupts the caller that reads, and no other begins until the wakeup is cleared. */
        listener_wake(listener);
        pthread_mutex_lock(&subscriber->connection_mutex);
    }
    subscriber->connection = NULL;
    listener_clear_wakeup(listener);
}

static nanos silence_deadline(const subscriber *subscriber)
{
    return subscriber->last_received + (subscriber->pinged ? 2 : 1) * PING_AFTER;
}

/* Returns when the connection ends, or stays silent after a ping. */
static void listen_on(subscriber *subscriber, connection *connection)
{
    connection_add(connection, COMMAND("SUBSCRIBE", subscriber->own_channel));
    subscriber->last_received = clock_now();
    subscriber->pinged = false;
    for (bool first = true; !listener_stopping(&subscriber->listener) && !subscriber->must_reconnect;
         first = false) {
        nanos next_update = update_watches(subscriber, connection, first);
        if (connection_flush(connection, NULL) != ONELOCK_OK) {
            return;
        }
        wait_for_events(subscriber, connection, earlier(next_update, silence_deadline(subscriber)));
        if (socket_wait(connection->stream.fd, POLLIN, 0)) {
            if (read_replies(subscriber, connection) != ONELOCK_OK) {
                return;
            }
        } else if (clock_now() >= silence_deadline(subscriber)) {
            if (subscriber->pinged) {
                return;
            }
            connection_add(connection, COMMAND("PING"));
            subscriber->pinged = true;
        }
    }
}

static void listen_with_epoll(subscriber *subscriber, connection *connection)
{
    pthread_mutex_lock(&subscriber->connection_mutex);
    subscriber->epoll_fd = fd_above_stdio(epoll_create1(EPOLL_CLOEXEC));
    if (subscriber->epoll_fd >= 0) {
        if (set_interest(subscriber, connection, EPOLL_CTL_ADD, POLLIN)) {
            listen_on(subscriber, connection);
        }
        close(subscriber->epoll_fd);
    }
    pthread_mutex_unlock(&subscriber->connection_mutex);
}

bool subscriber_read(subscriber *subscriber, const atomic_bool *stop, nanos deadline)
{
    if (pthread_mutex_trylock(&subscriber->connection_mutex) != 0) {
        return false;
    }
    connection *connection = subscriber->connection;
    if (connection && set_interest(subscriber, connection, EPOLL_CTL_MOD, 0)) {
        while (!*stop && clock_now() < deadline &&
               socket_wait_or_wake(connection->stream.fd, POLLIN, subscriber->listener.wakeup_fd, deadline)) {
            if (read_replies(subscriber, connection) != ONELOCK_OK) {
                subscriber_reconnect(subscriber);
            }
        }
        set_interest(subscriber, connection, EPOLL_CTL_MOD, POLLIN);
    }
    pthread_mutex_unlock(&subscriber->connection_mutex);
    return *stop || clock_now() >= deadline;
}

static nanos connect_and_listen(listener *listener)
{
    subscriber *subscriber = CONTAINER_OF(listener, struct subscriber, listener);
    subscriber->must_reconnect = false;
    subscriber->round_trip = 0; /* this may be another server */
    /* Short, because closing the handle waits for it. */
    nanos deadline = clock_now() + earlier(subscriber->settings->timeout, SECOND);
    connection connection;
    onelock_error unused;
    if (connect_to_primary(&connection, subscriber->server, deadline, &(bool){false}, &unused) ==
        ONELOCK_OK) {
        listen_with_epoll(subscriber, &connection);
        connection_close(&connection);
    }
    subscriber->backoff = earlier(later(2 * subscriber->backoff, BACKOFF_MIN), BACKOFF_MAX);
    if (atomic_exchange(&subscriber->subscribed, false)) {
        /* Each queue entry must be rewritten as that of a waiter that polls, or a release would skip it. */
        wake_waiters(subscriber, NULL);
        subscriber->backoff = BACKOFF_MIN;
    }
    return subscriber->backoff;
}

static void add_watch(subscriber *subscriber, const char *name)
{
    for (size_t i = 0; i < subscriber->watch_count; i++) {
        if (strcmp(subscriber->watches[i].name, name) == 0) {
            subscriber->watches[i].last_polled = clock_now();
            return;
        }
    }
    redis_keys keys;
    keys_of(name, &keys);
    char channel[REDIS_KEY_SIZE + 32];
    snprintf(channel, sizeof channel,
             strchr(keys.lock, '{') ? REDISSON_CHANNEL "%s" : REDISSON_CHANNEL "{%s}", keys.lock);
    watch made = {strdup(channel), strdup(name), clock_now(), false};
    if (made.channel && made.name && subscriber->watch_count < WATCHES_MAX) {
        subscriber->watches[subscriber->watch_count++] = made;
        listener_wake(&subscriber->listener);
    } else {
        free_watch(&made);
    }
}

void subscriber_init(subscriber *subscriber, const server *server, const settings *settings)
{
    subscriber->server = server;
    subscriber->settings = settings;
    listener_init(&subscriber->listener, connect_and_listen);
    pthread_mutex_init(&subscriber->mutex, NULL);
    pthread_mutex_init(&subscriber->connection_mutex, NULL);
    stpcpy(stpcpy(subscriber->own_channel, HANDLE_CHANNEL), settings->identity->id);
}

void subscriber_add_waiter(subscriber *subscriber, const char *name, bool is_foreign, nanos take_time)
{
    nanos shortest = subscriber->round_trip;
    if (!shortest || take_time < shortest) {
        subscriber->round_trip = take_time;
    }
    if (listener_start(&subscriber->listener) && is_foreign) {
        pthread_mutex_lock(&subscriber->mutex);
        add_watch(subscriber, name);
        pthread_mutex_unlock(&subscriber->mutex);
    }
}

void subscriber_reconnect(subscriber *subscriber)
{
    subscriber->must_reconnect = true;
    listener_wake(&subscriber->listener);
}

void subscriber_close(subscriber *subscriber)
{
    listener_close(&subscriber->listener);
    for (size_t i = 0; i < subscriber->watch_count; i++) {
        free_watch(&subscriber->watches[i]);
    }
}
