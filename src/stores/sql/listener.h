/* Hears of released lease rows or new jobs, on a connection and a thread of its own, where the database can
 * tell. */
#ifndef ONELOCK_STORES_SQL_LISTENER_H
#define ONELOCK_STORES_SQL_LISTENER_H

#include "stores/sql/store.h"

typedef struct listener {
    sql_store *store;
    sql_statement statement; /* that subscribes */
    driver_host *host;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t stopped;
    pthread_t thread;
    bool started;
    bool stopping;
    int fd; /* -1 unless it is listening */
} listener;

void listener_init(listener *listener, sql_store *store, sql_statement statement, driver_host *host);
void listener_stop(listener *listener);

/* Starts it at the first call. All waiters are woken whenever the answer changes. */
bool listener_hears(listener *listener);

#endif
