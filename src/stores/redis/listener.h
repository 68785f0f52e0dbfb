/* The subscriber: a listener for one server's notifications to this handle, and for Redisson's release
 * messages. It starts at the first wait on that server. */
#ifndef ONELOCK_STORES_REDIS_LISTENER_H
#define ONELOCK_STORES_REDIS_LISTENER_H

#include "net/listener.h"
#include "stores/redis/connection.h"

/* Waiters on more foreign locks than this only poll. */
enum {
    WATCHES_MAX = 256
};

/* A subscription to a foreign lock's Redisson channel. It lasts while a waiter keeps polling that lock. */
typedef struct watch {
    char *channel;
    char *name;
    nanos last_polled;
    bool subscribed;
} watch;

typedef struct subscriber {
    const server *server;
    const settings *settings;
    listener listener;
    char own_channel[64];
    nanos backoff;          /* only the thread uses it */
    atomic_bool subscribed; /* the server has confirmed the subscription to the handle's channel */
    atomic_bool must_reconnect;
    _Atomic nanos round_trip; /* about the shortest that a waiter's take has lasted; 0 before the first */

    /* Held by whoever uses the connection: the thread, except while it waits, or a caller that reads. It is
     * held during I/O and callbacks. */
    pthread_mutex_t connection_mutex;
    connection *connection; /* NULL if a caller may not read */
    /* The thread waits on this, and not on the socket. So a caller can begin and end reading without waking
     * it. */
    int epoll_fd;
    nanos last_received;
    bool pinged;

    pthread_mutex_t mutex; /* guards the rest; not held during a callback */
    size_t watch_count;
    watch watches[WATCHES_MAX];
} subscriber;

/* `subscriber` must be all zeros. */
void subscriber_init(subscriber *subscriber, const server *server, const settings *settings);
void subscriber_close(subscriber *subscriber);

/* Makes the thread replace its connection, if it has one. Does not wait. */
void subscriber_reconnect(subscriber *subscriber);

/* As driver.read_notifications. listener_wake interrupts it. */
bool subscriber_read(subscriber *subscriber, const atomic_bool *stop, nanos deadline);

/* Call it after each busy take of a waiter. Starts the thread, and a watch if the lock is foreign. */
void subscriber_add_waiter(subscriber *subscriber, const char *name, bool is_foreign, nanos take_time);

#endif
