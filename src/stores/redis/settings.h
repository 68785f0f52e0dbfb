/* What a Redis URL says. */
#ifndef ONELOCK_STORES_REDIS_SETTINGS_H
#define ONELOCK_STORES_REDIS_SETTINGS_H

#include "stores/redis/connection.h"

typedef enum deployment {
    ONE_SERVER,
    SENTINEL,
    CLUSTER
} deployment;

typedef struct settings {
    deployment deployment;
    login login;
    login sentinel_login;
    char *primary_name; /* as the sentinels know it */
    long replicas;      /* how many must confirm a write */
    stream_settings *stream;
} settings;

extern const char *const redis_options[];

/* Call settings_free afterwards, whatever it returns. */
onelock_status settings_read(settings *settings, const driver_setup *setup, onelock_error *error);
void settings_free(settings *settings);

/* One of the URL's hosts, with what was left out filled in; or its socket. There is always a first. */
url_host settings_host(const settings *settings, const url *url, size_t index);

#endif
