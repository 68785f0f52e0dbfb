/* A lock client, as main.c drives it. */
#ifndef ONELOCK_TESTS_PEERS_CLIENTS_C_CLIENT_H
#define ONELOCK_TESTS_PEERS_CLIENTS_C_CLIENT_H

#include "queue.h"

#include <err.h>
#include <stdbool.h>

/* Each function ends the program at an error. */
typedef struct client {
    const char *name;
    void (*open)(const char *address);
    /* Gives what `unlock` needs, or NULL if the key is busy. */
    void *(*lock)(const char *key, bool wait);
    void (*unlock)(const char *key, void *hold);
    /* Optional. */
    void (*close)(void);
    /* A client has this, or `lock` and `unlock`. */
    const queue *queue;
} client;

extern const client onelock_client, onelock_jobs_client;
extern const client bare_redis, bare_memcached, bare_zookeeper;
extern const client bare_mysql, bare_mysql_table, bare_postgres, bare_postgres_table;
extern const client bare_mysql_jobs, bare_postgres_jobs, bare_sqlite_jobs;

#endif
