/* Reading a memcached URL. */
#include "base/error.h"
#include "stores/memcached/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

enum {
    DEFAULT_PORT = 11211,
    SOCKET_PATH_MAX = sizeof(struct sockaddr_un){0}.sun_path - 1
};

static onelock_status read_address(settings *settings, const url *url, onelock_error *error)
{
    bool has_path = strlen(url->path) > 1;
    url_host given = url->host_count ? url->hosts[0] : (url_host){"", 0};
    const char *host = has_path ? url->path : *given.name ? given.name : "localhost";
    if (url->host_count > 1) {
        return error_set(error, ONELOCK_INVALID,
                         "%s:// takes one host: servers share nothing, so each would grant the same lock",
                         url->scheme);
    }
    if (has_path && url->host_count) {
        return error_set(error, ONELOCK_INVALID,
                         "%s:// takes a host or a socket's path, not both: use prefix= to keep keys apart",
                         url->scheme);
    }
    if (*host == '/' && settings->tls) {
        return error_set(error, ONELOCK_INVALID, "memcached has no TLS on a Unix socket: use memcached://");
    }
    if (*host == '/' && strlen(host) > SOCKET_PATH_MAX) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %d bytes", SOCKET_PATH_MAX);
    }
    settings->host = strdup(host);
    settings->endpoint = endpoint_new(host, given.port ? given.port : DEFAULT_PORT);
    return settings->host && settings->endpoint ? ONELOCK_OK : error_no_memory(error);
}

static onelock_status read_login(settings *settings, const driver_setup *setup, onelock_error *error)
{
    const char *user = setup->url->user && *setup->url->user ? setup->url->user : NULL;
    if (!user && !setup->password) {
        return ONELOCK_OK;
    }
    if (!user || !setup->password || strchr(user, ' ') || strchr(setup->password, ' ')) {
        return error_set(error, ONELOCK_INVALID,
                         "%s:// takes both a user and a password, with no space in either; or neither",
                         setup->url->scheme);
    }
    if (asprintf(&settings->login, "%s %s", user, setup->password) < 0) {
        settings->login = NULL;
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

onelock_status settings_read(settings *settings, const driver_setup *setup, onelock_error *error)
{
    onelock_status status = stream_settings_new(setup->url, NULL, &settings->tls, error);
    status = status == ONELOCK_OK ? read_address(settings, setup->url, error) : status;
    return status == ONELOCK_OK ? read_login(settings, setup, error) : status;
}

void settings_free(settings *settings)
{
    if (settings->login) {
        explicit_bzero(settings->login, strlen(settings->login));
    }
    free(settings->login);
    free(settings->host);
    endpoint_free(settings->endpoint);
    stream_settings_free(settings->tls);
}
