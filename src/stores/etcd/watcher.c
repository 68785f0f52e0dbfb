#include "stores/etcd/watcher.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "base/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define POLL_UNWATCHED (100 * MILLISECOND)
#define POLL_BACKSTOP (500 * MILLISECOND)
/* A name stays watched for this long after its last wait, so that a busy lock is watched once. */
#define LINGER (5 * SECOND)
/* A stream is replaced this often, to drop idle names and to follow the client to another member. */
#define STREAM_LIFE (10 * SECOND)
#define RETRY_PAUSE (250 * MILLISECOND)
/* Restarts cost in proportion to the names, so their rate falls in the same proportion. */
#define RESTART_PAUSE_PER_NAME (100 * MICROSECOND)
/* A close may have to wait for this. */
#define CONNECT_PATIENCE (1 * SECOND)

struct watched {
    nanos last_wait;
    uint64_t last_news;
    etcd_key ahead; /* empty once the waiter has been woken */
    size_t length;
    char name[];
};

typedef struct stream {
    watcher *watcher;
    channel *channel;
    transfer transfer;
    size_t names;     /* it watches that many of the first */
    size_t confirmed; /* of them */
} stream;

static watched *find(const watcher *watcher, const void *name, size_t length)
{
    for (size_t i = 0; i < watcher->count; i++) {
        watched *entry = watcher->names[i];
        if (entry->length == length && memcmp(entry->name, name, length) == 0) {
            return entry;
        }
    }
    return NULL;
}

/* With the mutex held, which it lets go of for a moment. */
static void tell(watcher *watcher, watched *entry, bool concerns_waiter)
{
    entry->last_news = ++watcher->news;
    if (concerns_waiter && entry->ahead.size) {
        entry->ahead.size = 0;
        pthread_mutex_unlock(&watcher->mutex);
        watcher->host->wake(watcher->host, entry->name, entry->length, 0);
        pthread_mutex_lock(&watcher->mutex);
    }
}

static onelock_status hear(transfer *transfer, slice message, onelock_error *error)
{
    stream *stream = CONTAINER_OF(transfer, struct stream, transfer);
    watcher *watcher = stream->watcher;
    Pb__WatchReply *reply = pb__watch_reply__unpack(NULL, message.len, message.data);
    if (!reply || reply->canceled) {
        reply_free(reply);
        return error_set(error, ONELOCK_UNAVAILABLE, "the watch has ended");
    }
    pthread_mutex_lock(&watcher->mutex);
    /* A watch begins now, and not at the revision that was read, because etcd catches up only every 100 ms.
     * So each waiter looks again for what it may have missed. */
    if (reply->created && (uint64_t)reply->watch_id < stream->names) {
        watcher->failing = false;
        stream->confirmed++;
        /* Watches are numbered in the order of their requests. A proxy confirms them in any order. */
        tell(watcher, watcher->names[reply->watch_id], true);
    }
    for (size_t i = 0; i < reply->n_events; i++) {
        const Pb__Pair *gone = reply->events[i]->pair;
        watched *entry = gone ? find(watcher, gone->key.data, line_name_length(gone->key)) : NULL;
        if (entry) {
            tell(watcher, entry, same_slice(gone->key, key_slice(&entry->ahead)));
        }
    }
    pthread_mutex_unlock(&watcher->mutex);
    reply_free(reply);
    return ONELOCK_OK;
}

static bool add_watch(buffer *frames, const char *name)
{
    key_span span;
    span_of_line(name, &span);
    Pb__WatchCreate create = PB__WATCH_CREATE__INIT;
    create.key = key_slice(&span.start);
    create.range_end = key_slice(&span.end);
    create.filters = &(Pb__WatchCreate__Filter){PB__WATCH_CREATE__FILTER__NO_PUT};
    create.n_filters = 1;
    Pb__Watch watch = PB__WATCH__INIT;
    watch.create = &create;
    return frame_append(frames, &watch.base);
}

static bool connect_stream(stream *stream)
{
    client *client = stream->watcher->client;
    size_t member = client->member;
    if (stream->channel && channel_member(stream->channel) == member) {
        return true;
    }
    channel_close(stream->channel);
    stream->channel = NULL;
    nanos deadline = clock_now() + earlier(stream->watcher->timeout, CONNECT_PATIENCE);
    return channel_open(&client->settings, member, deadline, &stream->channel, NULL) == ONELOCK_OK;
}

/* False if the stream should end instead: to stop, or to make room by dropping idle names. */
static bool take_new_names(stream *stream)
{
    watcher *watcher = stream->watcher;
    pthread_mutex_lock(&watcher->mutex);
    eventfd_read(watcher->bell, &(eventfd_t){0});
    stream->names = watcher->count;
    bool goes_on = !watcher->stopping && watcher->count < WATCHED_MAX;
    pthread_mutex_unlock(&watcher->mutex);
    return goes_on;
}

/* False if it ended before its time. The waiters' own polls keep the client's member and token fresh. */
static bool run_stream(stream *stream)
{
    watcher *watcher = stream->watcher;
    transfer *transfer = &stream->transfer;
    buffer frames = {0};
    char *token;
    bool works = client_copy_token(watcher->client, &token) && connect_stream(stream);
    stream->confirmed = 0;
    *transfer = (struct transfer){"Watch/Watch", &frames,        token, clock_now() + STREAM_LIFE,
                                  watcher->bell, .receive = hear};
    size_t added = 0;
    do {
        while (works && added < stream->names) {
            works = add_watch(&frames, watcher->names[added++]->name);
        }
        works = works && (transfer->sent ? channel_resume : channel_run)(stream->channel, transfer, NULL) ==
                             ONELOCK_OK;
    } while (works && transfer->interrupted && take_new_names(stream));
    if (!works) {
        channel_close(stream->channel);
        stream->channel = NULL;
    }
    free(token);
    frames_free(&frames);
    return transfer->interrupted || transfer->stale ||
           (stream->confirmed == stream->names && clock_now() >= transfer->deadline);
}

static void forget_idle_names(watcher *watcher)
{
    nanos now = clock_now();
    for (size_t i = watcher->count; i-- > 0;) {
        if (now - watcher->names[i]->last_wait > LINGER) {
            free(watcher->names[i]);
            watcher->names[i] = watcher->names[--watcher->count];
        }
    }
}

static void *watch(void *argument)
{
    watcher *watcher = argument;
    stream stream = {.watcher = watcher};
    pthread_mutex_lock(&watcher->mutex);
    while (!watcher->stopping) {
        eventfd_read(watcher->bell, &(eventfd_t){0});
        forget_idle_names(watcher);
        stream.names = watcher->count;
        pthread_mutex_unlock(&watcher->mutex);
        nanos next = clock_now() + (nanos)stream.names * RESTART_PAUSE_PER_NAME;
        bool failed = stream.names > 0 && !run_stream(&stream);
        pthread_mutex_lock(&watcher->mutex);
        watcher->failing |= failed;
        next = failed ? clock_now() + RETRY_PAUSE : next;
        while (!watcher->stopping &&
               wait_until(&watcher->changed, &watcher->mutex, watcher->count ? next : NEVER)) {
        }
    }
    pthread_mutex_unlock(&watcher->mutex);
    channel_close(stream.channel);
    return NULL;
}

void watcher_init(watcher *watcher, client *client, const driver_setup *setup)
{
    *watcher = (struct watcher){client,
                                setup->callbacks,
                                setup->timeout,
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .bell = -1};
}

static void ring(watcher *watcher)
{
    eventfd_write(watcher->bell, 1);
    pthread_cond_signal(&watcher->changed);
}

void watcher_close(watcher *watcher)
{
    if (watcher->started) {
        pthread_mutex_lock(&watcher->mutex);
        watcher->stopping = true;
        ring(watcher);
        pthread_mutex_unlock(&watcher->mutex);
        pthread_join(watcher->thread, NULL);
    }
    if (watcher->bell >= 0) {
        close(watcher->bell);
    }
    while (watcher->count > 0) {
        free(watcher->names[--watcher->count]);
    }
}

static bool start(watcher *watcher)
{
    if (watcher->bell < 0) {
        watcher->bell = fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    }
    if (watcher->bell >= 0 && !watcher->started) {
        watcher->started = thread_start(&watcher->thread, "onelock-watch", watch, watcher) == 0;
    }
    return watcher->started;
}

static watched *add(watcher *watcher, const char *name, size_t length)
{
    watched *entry =
        watcher->count < WATCHED_MAX && start(watcher) ? calloc(1, sizeof *entry + length + 1) : NULL;
    if (entry) {
        entry->length = length;
        memcpy(entry->name, name, length + 1);
        watcher->names[watcher->count++] = entry;
        ring(watcher);
    }
    return entry;
}

nanos watcher_await(watcher *watcher, const char *name, slice ahead, uint64_t news)
{
    size_t length = strlen(name);
    nanos poll = POLL_UNWATCHED;
    pthread_mutex_lock(&watcher->mutex);
    watched *entry = find(watcher, name, length);
    entry = entry ? entry : add(watcher, name, length);
    if (entry) {
        entry->last_wait = clock_now();
        entry->ahead.size = ahead.len <= KEY_SIZE ? ahead.len : 0;
        memcpy(entry->ahead.bytes, ahead.data, entry->ahead.size);
        poll = entry->ahead.size && !watcher->failing ? POLL_BACKSTOP : POLL_UNWATCHED;
        /* The news may have overtaken the reply. */
        poll = entry->last_news > news ? 0 : poll;
    }
    pthread_mutex_unlock(&watcher->mutex);
    return poll;
}
