/* How to connect: the hosts, and names and values of the dialect's choosing. */
#ifndef ONELOCK_STORES_SQL_SETTINGS_H
#define ONELOCK_STORES_SQL_SETTINGS_H

#include "base/url.h"
#include "net/endpoint.h"

#include "stores/sql/scope.h"
#include <pthread.h>

#include <onelock.h>
#include <stdatomic.h>

enum {
    SETTINGS_MAX = 32
};

/* An address that gave no answer in time. */
typedef struct silent_address {
    char text[ADDRESS_TEXT_SIZE];
    nanos until; /* it is tried last until then */
} silent_address;

typedef struct sql_host {
    char *name; /* or a socket's path */
    char *port;
    endpoint *endpoint; /* NULL for a Unix socket */
    silent_address silent[ADDRESSES_MAX];
} sql_host;

typedef struct sql_settings {
    bool out_of_memory;
    size_t count;
    const char *names[SETTINGS_MAX + 1]; /* static, and ended by NULL */
    char *values[SETTINGS_MAX + 1];
    size_t host_count;
    sql_host hosts[URL_HOSTS_MAX];
    pthread_mutex_t mutex; /* guards the hosts' silent addresses */
    sql_scope scope;
} sql_settings;

/* NULL when out of memory. */
sql_settings *settings_new(void);
void settings_drop(sql_settings *settings);

/* Ignores a value that is NULL or empty, and a name that is set already. */
void settings_add(sql_settings *settings, const char *name, const char *value);

/* NULL if it is not set. */
const char *settings_get(const sql_settings *settings, const char *name);

/* Adds a host to try. `reached_at` is the name or address to connect to; NULL for a Unix socket. */
onelock_status settings_add_host(sql_settings *settings, const char *name, const char *reached_at,
                                 const char *port, onelock_error *error);

/* The value's place in `choices`, which are ended by NULL, whatever its case; or -1. */
int choice_index(const char *value, const char *const *choices);

#endif
