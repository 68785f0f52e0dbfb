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
    size_t lent;
    size_t idle_count;
    memcached_link *idle[LINKS_MAX];
    int64_t server_started; /* the last server process that was met, */
    nanos server_settles;   /* and when it is a second old for certain */
} link_pool;

void pool_init(link_pool *pool);
/* Frees `endpoint` and `login` too. */
void pool_close(link_pool *pool);

/* An `urgent` caller never waits for others to give theirs back. */
onelock_status pool_borrow(link_pool *pool, bool urgent, nanos deadline, memcached_link **link,
                           onelock_error *error);
void pool_return(link_pool *pool, memcached_link *link, bool sound);

#endif
