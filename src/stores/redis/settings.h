/* A handle's settings, from its URL and from the core. They do not change once it is open. */
#ifndef ONELOCK_STORES_REDIS_SETTINGS_H
#define ONELOCK_STORES_REDIS_SETTINGS_H

#include "driver/driver.h"
#include "net/stream.h"

#include <string.h>

typedef enum deployment {
    ONE_SERVER,
    SENTINEL,
    CLUSTER
} deployment;

typedef struct address {
    char host[256]; /* or the path of a Unix socket */
    int port;
} address;

static inline address address_of(const char *host, int port)
{
    address made = {.port = port};
    memcpy(made.host, host, strnlen(host, sizeof made.host - 1));
    return made;
}

static inline bool same_address(const address *one, const address *other)
{
    return one->port == other->port && strcmp(one->host, other->host) == 0;
}

typedef struct login {
    stream_settings *tls; /* NULL without TLS */
    char *user;
    char *password;
    char database[12]; /* "" for database 0 */
} login;

typedef struct settings {
    deployment deployment;
    const handle_identity *identity;
    driver_callbacks *callbacks;
    nanos timeout;
    login login;
    login sentinel_login; /* has the same `tls` */
    char *primary_name;   /* as the sentinels know it */
    long replicas;        /* how many must confirm a write */
} settings;

/* Call settings_free afterwards, whatever it returns. */
onelock_status settings_read(settings *settings, const driver_setup *setup, onelock_error *error);
void settings_free(settings *settings);

/* One of the URL's hosts, with defaults filled in; or its socket. Index 0 is valid even if it has no host. */
address settings_address(const settings *settings, const url *url, size_t index);

#endif
