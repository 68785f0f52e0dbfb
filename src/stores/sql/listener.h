/* Hears of released lease rows or new jobs, on a connection and a thread of its own, where the database can
 * tell. */
#ifndef ONELOCK_STORES_SQL_LISTENER_H
#define ONELOCK_STORES_SQL_LISTENER_H

#include "stores/sql/store.h"

typedef struct listener {
    LIST_ENTRY(listener) in_store;
    sql_store *store;
    sql_statement statement; /* that subscribes */
    driver_callbacks *host;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    bool paused;
    bool stopping;
    int fd; /* -1 unless it is listening */
} listener;

void listener_init(listener *listener, sql_store *store, sql_statement statement, driver_callbacks *host);
void listener_stop(listener *listener);

/* Starts it, or ends its pause. All waiters are woken whenever the answer changes. */
bool listener_hears(listener *listener);

/* Closes its connection until the next listener_hears. */
void listener_pause(listener *listener);

/* A listener sends nothing, and so cannot find out by itself that its server is no longer the primary. */
void listeners_reconnect(sql_store *store);

#endif
