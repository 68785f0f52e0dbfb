/* A handle's connections. */
#ifndef ONELOCK_STORES_MEMCACHED_POOL_H
#define ONELOCK_STORES_MEMCACHED_POOL_H

#include "stores/memcached/link.h"

#include <pthread.h>

enum {
    LINKS_MAX = 6
};

typedef struct link_pool {
    endpoint *endpoint;
    char *login;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t returned;
    size_t lent; /* including those that are being opened */
    size_t opening;
    size_t urgent_waiters; /* they get the next that is returned */
    nanos open_failed_at;  /* 0 if the last attempt worked */
    size_t idle_count;
    memcached_link *idle[LINKS_MAX];
    server_id server;    /* the last server process that was met, */
    nanos server_met_at; /* and when */
    server_id previous_server;
} link_pool;

void pool_init(link_pool *pool);
/* Frees `endpoint` and `login` too. */
void pool_close(link_pool *pool);

/* An `urgent` caller may open more than LINKS_MAX. If none can be opened, a caller waits for one that is in
 * use. `error` is not NULL. */
onelock_status pool_borrow(link_pool *pool, bool urgent, nanos deadline, memcached_link **link,
                           onelock_error *error);
void pool_return(link_pool *pool, memcached_link *link, bool sound);

#endif
