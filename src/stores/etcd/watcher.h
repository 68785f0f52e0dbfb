/* Waking a waiter when the place ahead of it goes. One thread has one stream, which watches the lines that
 * the handle has lately waited in. */
#ifndef ONELOCK_STORES_ETCD_WATCHER_H
#define ONELOCK_STORES_ETCD_WATCHER_H

#include "stores/etcd/client.h"
#include "stores/etcd/layout.h"

enum {
    WATCHED_MAX = 1024
};

typedef struct watched watched;

typedef struct watcher {
    client *client;
    driver_callbacks *host;
    nanos timeout;
    _Atomic uint64_t news; /* counts what the stream has told */

    pthread_mutex_t mutex; /* guards the rest, and is not held during I/O or a call to the host */
    bool started;
    bool stopping;
    bool failing; /* the stream ended by itself, and no other has begun */
    pthread_t thread;
    /* For a new name, and to stop: the bell interrupts a stream, and the condition ends a pause. */
    int bell;
    pthread_cond_t changed;
    size_t count;
    watched *names[WATCHED_MAX]; /* only the thread removes any */
} watcher;

void watcher_init(watcher *watcher, client *client, const driver_setup *setup);
void watcher_close(watcher *watcher);

/* `news` is the count from before the line was read. Returns how soon to read it again unprompted. */
nanos watcher_await(watcher *watcher, const char *name, slice ahead, uint64_t news);

#endif
