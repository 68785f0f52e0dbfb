/* How bytes cross a socket, for the drivers whose client library leaves that to them. plain.c and tls.c each
 * implement this, and a module links one of them. Nothing here raises SIGPIPE. */
#ifndef ONELOCK_STORES_WIRE_WIRE_H
#define ONELOCK_STORES_WIRE_WIRE_H

#include "base/clock.h"
#include "base/url.h"

/* As redis-py and redis-cli spell them. */
#define TLS_OPTIONS                                                                                          \
    "ssl_ca_certs", "cacert", "ssl_ca_path", "cacertdir", "ssl_certfile", "cert", "ssl_keyfile", "key",      \
        "ssl_cert_reqs", "insecure", "ssl_check_hostname", "sni"

/* What a handle's connections have in common. */
typedef struct wire_setup wire_setup;

typedef struct wire {
    int fd;
    struct ssl_st *session; /* NULL without TLS */
} wire;

/* `protocol` is the one to ask for in the handshake, or NULL. Call wire_setup_free afterwards, whatever it
 * returns. */
onelock_status wire_setup_new(const url *url, const char *protocol, wire_setup **setup, onelock_error *error);
void wire_setup_free(wire_setup *setup);

/* On a connected socket. Call wire_end afterwards, whatever it returns; the socket is the caller's to close.
 * A wire that was never begun carries plain text. */
onelock_status wire_begin(wire *wire, const wire_setup *setup, const char *host, nanos deadline,
                          onelock_error *error);
void wire_end(wire *wire);

/* Neither waits: *size becomes the number of bytes that were moved. What was not sent must be offered again.
 * Poll tells of all that a buffer of WIRE_CHUNK bytes leaves unread. */
enum {
    WIRE_CHUNK = 16384
};
onelock_status wire_send(wire *wire, const char *bytes, size_t *size, onelock_error *error);
onelock_status wire_receive(wire *wire, char *bytes, size_t *size, onelock_error *error);

/* ---- socket.c ---- */

onelock_status socket_send(int fd, const char *bytes, size_t *size, onelock_error *error);
onelock_status socket_receive(int fd, char *bytes, size_t *size, onelock_error *error);

onelock_status describe_silence(onelock_error *error);
/* `number` is an errno value, or 0 for an orderly end. */
onelock_status describe_break(int number, onelock_error *error);

#endif
