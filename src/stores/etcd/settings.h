/* The settings in an etcd:// URL. They are constant after the open. */
#ifndef ONELOCK_STORES_ETCD_SETTINGS_H
#define ONELOCK_STORES_ETCD_SETTINGS_H

#include "driver/driver.h"
#include "net/endpoint.h"

enum {
    HOST_NAME_LENGTH_MAX = 253,
    ADDRESS_SIZE = 272
};

typedef struct member {
    endpoint *endpoint;
    char host[HOST_NAME_LENGTH_MAX + 1];
    char address[ADDRESS_SIZE]; /* HOST:PORT, as in an HTTP URL */
} member;

typedef struct settings {
    member members[URL_HOSTS_MAX];
    size_t member_count;
    bool tls;
    url tls_options; /* only `options` is set, with allocated values */
    char *user;      /* NULL if the URL has none */
    char *password;
} settings;

extern const char *const etcd_options[];

/* Call etcd_settings_free afterwards, whatever it returns. */
onelock_status etcd_settings_read(settings *settings, const url *url, const char *password,
                                  onelock_error *error);
void etcd_settings_free(settings *settings);

#endif
