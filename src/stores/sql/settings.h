/* How to connect, as names and values of the dialect's choosing. Counted, because an attempt to connect can
 * outlive its store. */
#ifndef ONELOCK_STORES_SQL_SETTINGS_H
#define ONELOCK_STORES_SQL_SETTINGS_H

#include <onelock.h>
#include <stdatomic.h>

enum {
    SETTINGS_MAX = 32
};

typedef struct sql_settings {
    atomic_size_t users;
    atomic_size_t attempts; /* to connect, on threads of their own */
    bool needs_lookup;      /* a host is given by name */
    bool out_of_memory;
    size_t count;
    const char *names[SETTINGS_MAX + 1]; /* static, and ended by NULL */
    char *values[SETTINGS_MAX + 1];
} sql_settings;

/* NULL when out of memory. */
sql_settings *settings_new(void);
sql_settings *settings_share(sql_settings *settings);
void settings_drop(sql_settings *settings);

/* Ignores a value that is NULL or empty, and a name that is set already. */
void settings_add(sql_settings *settings, const char *name, const char *value);

/* NULL if it is not set. */
const char *settings_get(const sql_settings *settings, const char *name);

/* Checks a host or a socket's path, and notes whether it needs a look-up. */
onelock_status settings_note_host(sql_settings *settings, const char *host, onelock_error *error);

/* The value's place in `choices`, which are ended by NULL, whatever its case; or -1. */
int choice_index(const char *value, const char *const *choices);

#endif
