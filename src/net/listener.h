/* A thread that receives a store's notifications on a connection of its own, and connects again when that
 * ends. It starts at its first use. */
#ifndef ONELOCK_NET_LISTENER_H
#define ONELOCK_NET_LISTENER_H

#include "base/thread.h"

#include <stdatomic.h>

typedef struct listener listener;

/* Connects and listens, until the connection ends or listener_stopping is true. It must also watch wakeup_fd.
 * Returns how long to wait before it runs again; NEVER means until the next listener_wake. A wakeup does not
 * shorten any other delay. */
typedef nanos listen_fn(listener *listener);

/* Put it in the driver's own struct, and find that with CONTAINER_OF. */
struct listener {
    listen_fn *listen;
    int wakeup_fd; /* an eventfd; -1 until listener_start */
    atomic_bool stopping;
    atomic_bool stopped;

    pthread_mutex_t mutex; /* guards the rest; no other is taken while it is held */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    bool woken;
};

void listener_init(listener *listener, listen_fn *listen);

/* Starts the thread if needed. False if it cannot start or has been stopped; waiters must then poll. */
bool listener_start(listener *listener);

/* Makes wakeup_fd readable, if the thread has started. */
void listener_wake(listener *listener);

/* The thread calls this before it checks what has changed. It is also called before each run of `listen`. */
void listener_clear_wakeup(listener *listener);

static inline bool listener_stopping(const listener *listener)
{
    return listener->stopping;
}

/* Tells the thread to stop, and does not wait. True if it has ended or never started. */
bool listener_stop(listener *listener);
void listener_close(listener *listener);

#endif
