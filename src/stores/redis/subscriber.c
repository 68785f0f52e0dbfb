#include "stores/redis/subscriber.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "base/thread.h"
#include "stores/redis/keys.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WATCH_LINGER (2 * SECOND)
#define PING_AFTER (5 * SECOND)
#define RECONNECT_LEAST (5 * MILLISECOND)
#define RECONNECT_MOST SECOND

void subscriber_init(subscriber *subscriber, const server *server, const driver_setup *setup,
                     const char *handle)
{
    subscriber->server = server;
    subscriber->host = setup->host;
    /* A close waits for an attempt to connect. */
    subscriber->timeout = earlier(setup->timeout, SECOND);
    subscriber->nudge = -1;
    snprintf(subscriber->channel, sizeof subscriber->channel, "onelock:1:news:%s", handle);
    pthread_mutex_init(&subscriber->mutex, NULL);
}

/* "offer SERIAL ROUND TOKEN KEY", "wake SERIAL ROUND DELAY_MS KEY" or "drop SERIAL 0 0 KEY". */
static void hear_news(driver_host *host, const redisReply *message)
{
    char *at = strchr(message->str, ' ');
    uint64_t numbers[3];
    for (size_t i = 0; i < 3; i++) {
        numbers[i] = at ? strtoull(at, &at, 10) : 0;
    }
    if (!at || *at++ != ' ') {
        return;
    }
    size_t length = name_length_in(at, message->len - (size_t)(at - message->str));
    if (strncmp(message->str, "offer ", strlen("offer ")) == 0) {
        host->offer(host, at, length, numbers[0], (uint32_t)numbers[1], numbers[2]);
    } else if (strncmp(message->str, "drop ", strlen("drop ")) == 0) {
        host->drop(host, at, length, numbers[0]);
    } else {
        host->wake(host, at, length, (nanos)(uint16_t)numbers[2] * MILLISECOND);
    }
}

static void wake_watchers(subscriber *subscriber, const char *channel)
{
    /* Only this thread removes watches, so the index and the name stay good while the mutex is let go. */
    pthread_mutex_lock(&subscriber->mutex);
    for (size_t i = 0; i < subscriber->watch_count; i++) {
        const char *name = subscriber->watches[i].name;
        if (strcmp(subscriber->watches[i].channel, channel) == 0) {
            pthread_mutex_unlock(&subscriber->mutex);
            subscriber->host->wake(subscriber->host, name, strlen(name), 0);
            pthread_mutex_lock(&subscriber->mutex);
        }
    }
    pthread_mutex_unlock(&subscriber->mutex);
}

/* A confirmation wakes waiters too, because a release may have come just before it. */
static void hear(subscriber *subscriber, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 3 || !reply->element[0]->str ||
        !reply->element[1]->str) {
        return;
    }
    const char *kind = reply->element[0]->str;
    const char *channel = reply->element[1]->str;
    if (strcmp(kind, "unsubscribe") == 0) {
        return;
    }
    if (strcmp(channel, subscriber->channel) != 0) {
        wake_watchers(subscriber, channel);
    } else if (reply->element[2]->type == REDIS_REPLY_STRING) {
        hear_news(subscriber->host, reply->element[2]);
    } else {
        subscriber->listening = true;
        subscriber->host->wake(subscriber->host, NULL, 0, 0);
    }
}

/* Returns when to do it again. */
static nanos update_watches(subscriber *subscriber, connection *connection, bool reconnected)
{
    nanos now = clock_now();
    pthread_mutex_lock(&subscriber->mutex);
    for (size_t i = subscriber->watch_count; i-- > 0;) {
        watch *watch = &subscriber->watches[i];
        if (now - watch->asked > WATCH_LINGER) {
            commands_add(&connection->unsent, (const char *[]){"UNSUBSCRIBE", watch->channel, NULL});
            free(watch->channel);
            free(watch->name);
            *watch = subscriber->watches[--subscriber->watch_count];
        } else if (reconnected || !watch->subscribed) {
            commands_add(&connection->unsent, (const char *[]){"SUBSCRIBE", watch->channel, NULL});
            watch->subscribed = true;
        }
    }
    nanos again = subscriber->watch_count ? now + WATCH_LINGER : NEVER;
    pthread_mutex_unlock(&subscriber->mutex);
    return again;
}

/* True if the connection has something to read. */
static bool rest(const subscriber *subscriber, const connection *connection, nanos until)
{
    struct pollfd fds[] = {{subscriber->nudge, POLLIN, 0},
                           {connection->fd, connection_events(connection), 0}};
    poll(fds, 2, poll_ms_until(until));
    if (fds[0].revents) {
        eventfd_t count;
        eventfd_read(subscriber->nudge, &count);
    }
    return fds[1].revents & ~POLLOUT;
}

static onelock_status hear_all(subscriber *subscriber, connection *connection)
{
    onelock_status status = connection_fill(connection, NULL);
    redisReply *reply;
    while (status == ONELOCK_OK && (status = connection_reply(connection, &reply, NULL)) == ONELOCK_OK &&
           reply) {
        hear(subscriber, reply);
        freeReplyObject(reply);
    }
    return status;
}

/* Until the connection ends, or is silent after a ping. */
static void listen_on(subscriber *subscriber, connection *connection)
{
    commands_add(&connection->unsent, (const char *[]){"SUBSCRIBE", subscriber->channel, NULL});
    nanos heard = clock_now();
    bool pinged = false;
    for (bool first = true; !subscriber->stopping; first = false) {
        nanos again = update_watches(subscriber, connection, first);
        nanos overdue = heard + (pinged ? 2 : 1) * PING_AFTER;
        if (connection_flush(connection, NULL) != ONELOCK_OK) {
            return;
        }
        if (rest(subscriber, connection, earlier(again, overdue))) {
            if (hear_all(subscriber, connection) != ONELOCK_OK) {
                return;
            }
            heard = clock_now();
            pinged = false;
        } else if (clock_now() >= overdue) {
            if (pinged) {
                return;
            }
            commands_add(&connection->unsent, (const char *[]){"PING", NULL});
            pinged = true;
        }
    }
}

static void *subscribe(void *argument)
{
    subscriber *subscriber = argument;
    nanos pause = RECONNECT_LEAST;
    while (!subscriber->stopping) {
        connection connection;
        if (connection_open(&connection, subscriber->server, clock_now() + subscriber->timeout, NULL) ==
            ONELOCK_OK) {
            listen_on(subscriber, &connection);
            connection_close(&connection);
        }
        if (atomic_exchange(&subscriber->listening, false)) {
            /* Waiters must ask again, as ones that poll, or the queue would take them for dead. */
            subscriber->host->wake(subscriber->host, NULL, 0, 0);
            pause = RECONNECT_LEAST;
        }
        if (!subscriber->stopping) {
            rest(subscriber, &connection, clock_now() + pause);
        }
        pause = earlier(2 * pause, RECONNECT_MOST);
    }
    return NULL;
}

static void add_watch(subscriber *subscriber, const char *name, const char *lock)
{
    for (size_t i = 0; i < subscriber->watch_count; i++) {
        if (strcmp(subscriber->watches[i].name, name) == 0) {
            subscriber->watches[i].asked = clock_now();
            return;
        }
    }
    char channel[REDIS_KEY_SIZE + 32];
    snprintf(channel, sizeof channel,
             strchr(lock, '{') ? "redisson_lock__channel:%s" : "redisson_lock__channel:{%s}", lock);
    watch made = {strdup(channel), strdup(name), clock_now(), false};
    if (made.channel && made.name && subscriber->watch_count < WATCHES_MAX) {
        subscriber->watches[subscriber->watch_count++] = made;
        eventfd_write(subscriber->nudge, 1);
    } else {
        free(made.channel);
        free(made.name);
    }
}

void subscriber_await(subscriber *subscriber, const char *name, const char *foreign_lock)
{
    pthread_mutex_lock(&subscriber->mutex);
    if (subscriber->nudge < 0) {
        subscriber->nudge = fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    }
    if (!subscriber->started && subscriber->nudge >= 0) {
        subscriber->started = thread_start(&subscriber->thread, "onelock-listen", subscribe, subscriber) == 0;
    }
    if (subscriber->started && foreign_lock) {
        add_watch(subscriber, name, foreign_lock);
    }
    pthread_mutex_unlock(&subscriber->mutex);
}

void subscriber_close(subscriber *subscriber)
{
    if (subscriber->started) {
        subscriber->stopping = true;
        eventfd_write(subscriber->nudge, 1);
        pthread_join(subscriber->thread, NULL);
    }
    if (subscriber->nudge >= 0) {
        close(subscriber->nudge);
    }
    for (size_t i = 0; i < subscriber->watch_count; i++) {
        free(subscriber->watches[i].channel);
        free(subscriber->watches[i].name);
    }
}
