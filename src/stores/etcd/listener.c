/* Waking a waiter when the queue entry ahead of it is deleted. The listener has one stream, with a watch on
 * the queue of each name in the list. */
#include "stores/etcd/store.h"

#include <stdlib.h>

#define POLL_UNWATCHED (100 * MILLISECOND)
#define POLL_WATCHED (500 * MILLISECOND)
/* A name stays watched for this long after its last wait, so that repeated waits share one watch. */
#define IDLE_TIMEOUT (5 * SECOND)
/* The stream is replaced this often, to drop idle names and to follow the client to another member. */
#define STREAM_LIFETIME (10 * SECOND)
#define RETRY_DELAY (250 * MILLISECOND)
/* The cost of starting a stream grows with the number of names, so the time between starts does too. */
#define RESTART_DELAY_PER_NAME (100 * MICROSECOND)
/* Short, because closing the handle waits for the connection attempt. */
#define CONNECT_TIMEOUT (1 * SECOND)

typedef struct watch {
    nanos last_wait;
    uint64_t last_notification; /* a value of notification_count */
    etcd_key ahead;             /* empty once the waiter has been woken */
    size_t length;
    char name[];
} watch;

typedef struct watch_stream {
    etcd_store *store;
    grpc_call call;
    size_t count;   /* the stream watches the first `count` names of the list */
    size_t created; /* how many of those watches etcd has confirmed */
} watch_stream;

static watch *find_watch(const watch_list *watches, const void *name, size_t length)
{
    for (size_t i = 0; i < watches->count; i++) {
        watch *watch = watches->items[i];
        if (watch->length == length && memcmp(watch->name, name, length) == 0) {
            return watch;
        }
    }
    return NULL;
}

/* Needs the mutex, and unlocks it during the callback. */
static void notify(etcd_store *store, watch *watch, bool wake)
{
    watch->last_notification = ++store->watches.notification_count;
    if (wake && watch->ahead.size) {
        watch->ahead.size = 0;
        pthread_mutex_unlock(&store->watches.mutex);
        store->callbacks->wake(store->callbacks, watch->name, watch->length, 0);
        pthread_mutex_lock(&store->watches.mutex);
    }
}

static onelock_status on_watch_reply(grpc_call *call, slice message, onelock_error *error)
{
    watch_stream *stream = CONTAINER_OF(call, watch_stream, call);
    watch_list *watches = &stream->store->watches;
    Pb__WatchReply *reply = pb__watch_reply__unpack(NULL, message.len, message.data);
    if (!reply || reply->canceled) {
        reply_free(reply);
        return error_set(error, ONELOCK_UNAVAILABLE, "the watch has ended");
    }
    pthread_mutex_lock(&watches->mutex);
    /* A watch starts at the current revision, because etcd sends older events only every 100 ms. So the
     * waiter may have missed a deletion, and must read its queue again. */
    if (reply->created && (uint64_t)reply->watch_id < stream->count) {
        watches->failing = false;
        stream->created++;
        /* Watches are numbered in the order of their requests. A proxy confirms them in any order. */
        notify(stream->store, watches->items[reply->watch_id], true);
    }
    for (size_t i = 0; i < reply->n_events; i++) {
        const Pb__Pair *deleted = reply->events[i]->pair;
        watch *watch =
            deleted ? find_watch(watches, deleted->key.data, queue_name_length(deleted->key)) : NULL;
        if (watch) {
            notify(stream->store, watch, same_slice(deleted->key, key_slice(&watch->ahead)));
        }
    }
    pthread_mutex_unlock(&watches->mutex);
    reply_free(reply);
    return ONELOCK_OK;
}

static bool append_watch_request(buffer *frames, const char *name)
{
    key_range range;
    range_of_queue(name, &range);
    Pb__WatchCreate create = PB__WATCH_CREATE__INIT;
    create.key = key_slice(&range.start);
    create.range_end = key_slice(&range.end);
    create.filters = &(Pb__WatchCreate__Filter){PB__WATCH_CREATE__FILTER__NO_PUT};
    create.n_filters = 1;
    Pb__Watch request = PB__WATCH__INIT;
    request.create = &create;
    return frame_append(frames, &request.base);
}

/* After a wakeup. False if the stream must end: the handle is closing, or the list is full and idle names
 * must be dropped. */
static bool include_new_names(watch_stream *stream)
{
    watch_list *watches = &stream->store->watches;
    listener_clear_wakeup(&watches->listener);
    pthread_mutex_lock(&watches->mutex);
    stream->count = watches->count;
    pthread_mutex_unlock(&watches->mutex);
    return !listener_stopping(&watches->listener) && stream->count < WATCHES_MAX;
}

/* False if the stream failed. There is no failover or login here, because the waiters' polls do both. */
static bool run_stream(etcd_store *store, size_t count)
{
    client *client = &store->client;
    grpc_connection *connection;
    nanos deadline = clock_now() + earlier(store->timeout, CONNECT_TIMEOUT);
    if (grpc_connection_open(&client->settings, client->member, deadline, &connection, NULL) != ONELOCK_OK) {
        return false;
    }
    buffer frames = {0};
    char *auth_token;
    bool ok = client_copy_auth_token(client, &auth_token);
    watch_stream stream = {store, .count = count};
    grpc_call *call = &stream.call;
    *call = (grpc_call){"Watch/Watch",  &frames,
                        auth_token,     store->watches.listener.wakeup_fd,
                        on_watch_reply, .deadline = clock_now() + STREAM_LIFETIME};
    size_t requested = 0;
    do {
        while (ok && requested < stream.count) {
            ok = append_watch_request(&frames, store->watches.items[requested++]->name);
        }
        ok = ok && (call->sent ? grpc_call_resume : grpc_call_run)(connection, call, NULL) == ONELOCK_OK;
    } while (ok && call->interrupted && include_new_names(&stream));
    grpc_connection_close(connection);
    free(auth_token);
    buffer_free(&frames);
    return call->interrupted || (stream.created == stream.count && clock_now() >= call->deadline);
}

/* Returns how many names are left. */
static size_t drop_idle_names(watch_list *watches, nanos now)
{
    pthread_mutex_lock(&watches->mutex);
    for (size_t i = watches->count; i-- > 0;) {
        if (now - watches->items[i]->last_wait > IDLE_TIMEOUT) {
            free(watches->items[i]);
            watches->items[i] = watches->items[--watches->count];
        }
    }
    size_t count = watches->count;
    pthread_mutex_unlock(&watches->mutex);
    return count;
}

static nanos listen_for_deletions(listener *listener)
{
    etcd_store *store = CONTAINER_OF(listener, etcd_store, watches.listener);
    nanos started = clock_now();
    size_t count = drop_idle_names(&store->watches, started);
    if (count == 0) {
        return NEVER;
    }
    if (run_stream(store, count)) {
        return later(started + (nanos)count * RESTART_DELAY_PER_NAME - clock_now(), 0);
    }
    store->watches.failing = true;
    return RETRY_DELAY;
}

void watches_init(watch_list *watches)
{
    listener_init(&watches->listener, listen_for_deletions);
    pthread_mutex_init(&watches->mutex, NULL);
}

void watches_close(watch_list *watches)
{
    listener_close(&watches->listener);
    while (watches->count > 0) {
        free(watches->items[--watches->count]);
    }
}

/* NULL if the name cannot be watched. */
static watch *add_watch(watch_list *watches, const char *name, size_t length)
{
    bool possible = watches->count < WATCHES_MAX && listener_start(&watches->listener);
    watch *watch = possible ? calloc(1, sizeof *watch + length + 1) : NULL;
    if (watch) {
        watch->length = length;
        memcpy(watch->name, name, length + 1);
        watches->items[watches->count++] = watch;
        listener_wake(&watches->listener);
    }
    return watch;
}

nanos watches_wait_for(watch_list *watches, const char *name, slice ahead, uint64_t notification_count)
{
    size_t length = strlen(name);
    nanos poll_after = POLL_UNWATCHED;
    pthread_mutex_lock(&watches->mutex);
    watch *watch = find_watch(watches, name, length);
    watch = watch ? watch : add_watch(watches, name, length);
    if (watch) {
        watch->last_wait = clock_now();
        watch->ahead.size = ahead.len <= KEY_SIZE ? ahead.len : 0;
        memcpy(watch->ahead.bytes, ahead.data, watch->ahead.size);
        poll_after = watch->ahead.size && !watches->failing ? POLL_WATCHED : POLL_UNWATCHED;
        /* The notification may have arrived before the reply to the read. */
        poll_after = watch->last_notification > notification_count ? 0 : poll_after;
    }
    pthread_mutex_unlock(&watches->mutex);
    return poll_after;
}
