#include "stores/redis/subscriber.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "base/thread.h"
#include "stores/redis/keys.h"
#include "stores/redis/role.h"
#include "stores/redis/texts.h"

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

void subscriber_init(subscriber *subscriber, const server *server, const audience *audience)
{
    subscriber->server = server;
    subscriber->audience = audience;
    subscriber->nudge = -1;
    pthread_mutex_init(&subscriber->mutex, NULL);
}

static void hear_news(const audience *audience, const char *message)
{
    driver_callbacks *host = audience->host;
    news news;
    if (!parse_news(message, &news)) {
        return;
    }
    size_t length = name_length_in(news.key, strlen(news.key));
    if (news.kind == NEWS_DROP) {
        host->drop(host, news.key, length, news.serial);
    } else if (news.kind == NEWS_WAKE) {
        host->wake(host, news.key, length, (nanos)news.number * MILLISECOND);
    } else if (audience->confirms_offers) {
        host->wake(host, news.key, length, 0);
    } else {
        host->offer(host, news.key, length, news.serial, news.round, news.number);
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
            subscriber->audience->host->wake(subscriber->audience->host, name, strlen(name), 0);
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
    if (strstr(kind, "unsubscribe")) {
        return;
    }
    if (strcmp(channel, subscriber->audience->channel) != 0) {
        wake_watchers(subscriber, channel);
    } else if (reply->element[2]->type == REDIS_REPLY_STRING) {
        hear_news(subscriber->audience, reply->element[2]->str);
    } else {
        subscriber->listening = true;
        subscriber->audience->host->wake(subscriber->audience->host, NULL, 0, 0);
    }
}

/* A server with no sharded channels refuses the second command, which does no harm. */
static void add_watch_commands(const subscriber *subscriber, connection *connection,
                               const char *sharded_command, const watch *watch)
{
    commands_add(&connection->unsent, (const char *[]){sharded_command + strlen("S"), watch->channel, NULL});
    if (subscriber->audience->sharded) {
        commands_add(&connection->unsent, (const char *[]){sharded_command, watch->channel, NULL});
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
            add_watch_commands(subscriber, connection, "SUNSUBSCRIBE", watch);
            free(watch->channel);
            free(watch->name);
            *watch = subscriber->watches[--subscriber->watch_count];
        } else if (reconnected || !watch->subscribed) {
            add_watch_commands(subscriber, connection, "SSUBSCRIBE", watch);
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
                           {connection->stream.fd, connection_events(connection), 0}};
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
    commands_add(&connection->unsent, (const char *[]){"SUBSCRIBE", subscriber->audience->channel, NULL});
    nanos heard = clock_now();
    bool pinged = false;
    for (bool first = true; !subscriber->stopping && !subscriber->reconnecting; first = false) {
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
        /* A close waits for this. */
        nanos deadline = clock_now() + earlier(subscriber->audience->timeout, SECOND);
        subscriber->reconnecting = false;
        onelock_error unused;
        if (connect_to_primary(&connection, subscriber->server, deadline, &(bool){false}, &unused) ==
            ONELOCK_OK) {
            listen_on(subscriber, &connection);
            connection_close(&connection);
        }
        if (atomic_exchange(&subscriber->listening, false)) {
            /* Waiters must ask again, as ones that poll, or the queue would take them for dead. */
            subscriber->audience->host->wake(subscriber->audience->host, NULL, 0, 0);
            pause = RECONNECT_LEAST;
        }
        if (!subscriber->stopping) {
            rest(subscriber, &connection, clock_now() + pause);
        }
        pause = earlier(2 * pause, RECONNECT_MOST);
    }
    subscriber->stopped = true;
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
    if (!subscriber->started && !subscriber->stopping && subscriber->nudge >= 0) {
        subscriber->started = thread_start(&subscriber->thread, "onelock-listen", subscribe, subscriber) == 0;
    }
    if (subscriber->started && foreign_lock) {
        add_watch(subscriber, name, foreign_lock);
    }
    pthread_mutex_unlock(&subscriber->mutex);
}

void subscriber_reconnect(subscriber *subscriber)
{
    pthread_mutex_lock(&subscriber->mutex);
    if (subscriber->started) {
        subscriber->reconnecting = true;
        eventfd_write(subscriber->nudge, 1);
    }
    pthread_mutex_unlock(&subscriber->mutex);
}

bool subscriber_stop(subscriber *subscriber)
{
    pthread_mutex_lock(&subscriber->mutex);
    subscriber->stopping = true;
    bool running = subscriber->started && !subscriber->stopped;
    if (running) {
        eventfd_write(subscriber->nudge, 1);
    }
    pthread_mutex_unlock(&subscriber->mutex);
    return !running;
}

void subscriber_close(subscriber *subscriber)
{
    subscriber_stop(subscriber);
    if (subscriber->started) {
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
