#include "base/error.h"
#include "net/stream.h"

#include <string.h>

onelock_status stream_settings_new(const url *url, const char *protocol, stream_settings **settings,
                                   onelock_error *error)
{
    (void)protocol;
    *settings = NULL;
    for (const char *const *name = (const char *const[]){TLS_OPTIONS, NULL}; *name; name++) {
        if (url_get(url, *name)) {
            /* A TLS scheme adds an s to the first word. Redis's Unix socket schemes have no TLS form. */
            const char *scheme = strstr(url->scheme, "unix") ? "redis" : url->scheme;
            int length = (int)strcspn(scheme, "+");
            return error_set(error, ONELOCK_INVALID,
                             "the option %s is for TLS, which %s:// lacks: use %.*ss%s://", *name,
                             url->scheme, length, scheme, scheme + length);
        }
    }
    return ONELOCK_OK;
}

void stream_settings_free(stream_settings *settings)
{
    (void)settings;
}

onelock_status stream_start(stream *stream, const stream_settings *settings, const char *host, nanos deadline,
                            onelock_error *error)
{
    (void)stream, (void)settings, (void)host, (void)deadline, (void)error;
    return ONELOCK_OK;
}

void stream_stop(stream *stream)
{
    (void)stream;
}

onelock_status stream_send(stream *stream, const char *bytes, size_t *size, onelock_error *error)
{
    return socket_send(stream->fd, bytes, size, error);
}

onelock_status stream_receive(stream *stream, char *bytes, size_t *size, onelock_error *error)
{
    return socket_receive(stream->fd, bytes, size, error);
}
