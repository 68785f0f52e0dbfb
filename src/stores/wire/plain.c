#include "base/error.h"
#include "stores/wire/wire.h"

#include <string.h>

onelock_status wire_setup_new(const url *url, const char *protocol, wire_setup **setup, onelock_error *error)
{
    (void)protocol;
    *setup = NULL;
    for (const char *const *name = (const char *const[]){TLS_OPTIONS, NULL}; *name; name++) {
        if (url_get(url, *name)) {
            const char *rest = strchr(url->scheme, '+');
            return error_set(error, ONELOCK_INVALID,
                             "the option %s is for TLS, which %s:// lacks: use rediss%s://", *name,
                             url->scheme, rest && !strstr(rest, "unix") ? rest : "");
        }
    }
    return ONELOCK_OK;
}

void wire_setup_free(wire_setup *setup)
{
    (void)setup;
}

onelock_status wire_begin(wire *wire, const wire_setup *setup, const char *host, nanos deadline,
                          onelock_error *error)
{
    (void)wire, (void)setup, (void)host, (void)deadline, (void)error;
    return ONELOCK_OK;
}

void wire_end(wire *wire)
{
    (void)wire;
}

onelock_status wire_send(wire *wire, const char *bytes, size_t *size, onelock_error *error)
{
    return socket_send(wire->fd, bytes, size, error);
}

onelock_status wire_receive(wire *wire, char *bytes, size_t *size, onelock_error *error)
{
    return socket_receive(wire->fd, bytes, size, error);
}
