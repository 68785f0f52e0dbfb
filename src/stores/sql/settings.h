/* What the URL says about connecting. The dialect fills it in. */
#ifndef ONELOCK_STORES_SQL_SETTINGS_H
#define ONELOCK_STORES_SQL_SETTINGS_H

#include "base/url.h"
#include "net/endpoint.h"

enum {
    SETTINGS_MAX = 32,
    SCHEMA_LENGTH_MAX = 63
};

/* An address that did not reply in time. */
typedef struct silent_address {
    char text[ADDRESS_TEXT_SIZE];
    nanos until; /* it is tried last until then */
} silent_address;

typedef struct sql_host {
    char *name; /* or a socket's path */
    char *port;
    endpoint *endpoint;                   /* NULL for a Unix socket */
    silent_address silent[ADDRESSES_MAX]; /* guarded by the store's mutex */
} sql_host;

typedef struct sql_settings {
    bool out_of_memory;
    size_t count;
    const char *names[SETTINGS_MAX]; /* static, and chosen by the dialect */
    char *values[SETTINGS_MAX];
    size_t host_count;
    sql_host hosts[URL_HOSTS_MAX];

    /* Only for PostgreSQL: what else decides which locks and tables the URL means. */
    char schema[SCHEMA_LENGTH_MAX + 1]; /* the URL's; or "", for the search_path */
    bool has_default_database;          /* none is named, so the database has the role's name */
    bool search_path_from_environment;
    const char *environment_variable; /* static; the name of a variable that completes the URL, or NULL */
} sql_settings;

void settings_free(sql_settings *settings);

/* Ignores a value that is NULL or empty, and a name that is set already. */
void settings_add(sql_settings *settings, const char *name, const char *value);

/* NULL if it is not set. */
const char *settings_get(const sql_settings *settings, const char *name);

/* Adds a host to try. `connect_to` is a name or an address; NULL for a Unix socket. */
onelock_status settings_add_host(sql_settings *settings, const char *name, const char *connect_to,
                                 const char *port, onelock_error *error);

/* INVALID if the file that an option names cannot be read. `path` may be NULL. */
onelock_status check_readable(const char *option, const char *path, onelock_error *error);

/* The value's index in `choices`, which end with NULL; or -1. It ignores case. */
int choice_index(const char *value, const char *const *choices);

#endif
