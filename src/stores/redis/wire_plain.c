#include "base/error.h"
#include "stores/redis/wire.h"

#include <string.h>
#include <sys/socket.h>

onelock_status wire_setup_new(const url *url, wire_setup **setup, onelock_error *error)
{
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

static onelock_status count_moved(ssize_t moved, size_t *size, onelock_error *error)
{
    *size = moved > 0 ? (size_t)moved : 0;
    return moved > 0 || (moved < 0 && (errno == EAGAIN || errno == EINTR))
               ? ONELOCK_OK
               : describe_break(moved ? errno : 0, error);
}

onelock_status wire_send(wire *wire, const char *bytes, size_t *size, onelock_error *error)
{
    return count_moved(send(wire->fd, bytes, *size, MSG_NOSIGNAL), size, error);
}

onelock_status wire_receive(wire *wire, char *bytes, size_t *size, onelock_error *error)
{
    return count_moved(recv(wire->fd, bytes, *size, 0), size, error);
}
