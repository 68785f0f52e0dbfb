/* The watches that the client has, or may soon have. After a reconnection it sends them all in one request.
 * If that passes jute.maxbuffer, no server accepts the session again. */
#ifndef ONELOCK_STORES_ZOOKEEPER_WATCHES_H
#define ONELOCK_STORES_ZOOKEEPER_WATCHES_H

#include <pthread.h>
#include <stdbool.h>

typedef struct watch watch;

typedef struct watches {
    pthread_mutex_t mutex; /* guards the rest */
    void *tree;            /* of tsearch(3) */
    size_t bytes;          /* in that request */
} watches;

void watches_init(watches *watches);
/* The client must be closed. */
void watches_clear(watches *watches);

/* Before a request that sets a watch. NULL if there is no room; otherwise watches_answered must follow. */
watch *watches_reserve(watches *watches, const char *path);
void watches_answered(watches *watches, watch *watch, bool was_set);

/* A watch lasts until it fires, also when its waiter has given up. */
void watches_fired(watches *watches, const char *path);

#endif
