/* Socket I/O with optional TLS, for the drivers that do their own. stream_plain.c and stream_tls.c each
 * implement this header, and a module links one of them. Nothing here raises SIGPIPE. */
#ifndef ONELOCK_NET_STREAM_H
#define ONELOCK_NET_STREAM_H

#include "base/clock.h"
#include "base/url.h"

/* The names that redis-py and redis-cli use. */
#define TLS_OPTIONS                                                                                          \
    "ssl_ca_certs", "cacert", "ssl_ca_path", "cacertdir", "ssl_certfile", "cert", "ssl_keyfile", "key",      \
        "ssl_cert_reqs", "insecure", "ssl_check_hostname", "sni"

/* What a handle's connections have in common. */
typedef struct stream_settings stream_settings;

typedef struct stream {
    int fd;
    struct ssl_st *session; /* NULL without TLS */
} stream;

/* `protocol` is the ALPN protocol, or NULL. Call stream_settings_free afterwards, whatever it returns. */
onelock_status stream_settings_new(const url *url, const char *protocol, stream_settings **settings,
                                   onelock_error *error);
void stream_settings_free(stream_settings *settings);

/* On a connected socket. Call stream_stop afterwards, whatever it returns; the socket is the caller's to
 * close. A stream that was never started carries plain text. */
onelock_status stream_start(stream *stream, const stream_settings *settings, const char *host, nanos deadline,
                            onelock_error *error);
void stream_stop(stream *stream);

/* Neither waits, except after stream_set_receive_timeout. *size becomes the number of bytes that were sent or
 * received. Pass the unsent bytes again in the next call. Receive into at least STREAM_CHUNK bytes, or TLS
 * may keep bytes that poll(2) does not report. */
enum {
    STREAM_CHUNK = 16384
};
onelock_status stream_send(stream *stream, const char *bytes, size_t *size, onelock_error *error);
onelock_status stream_receive(stream *stream, char *bytes, size_t *size, onelock_error *error);

/* ---- stream_socket.c ---- */

onelock_status socket_send(int fd, const char *bytes, size_t *size, onelock_error *error);
onelock_status socket_receive(int fd, char *bytes, size_t *size, onelock_error *error);

/* Makes stream_receive wait up to `timeout` for the first byte, which saves a call of poll(2). False if the
 * stream cannot do that, as with TLS. */
bool stream_set_receive_timeout(stream *stream, nanos timeout);

onelock_status describe_no_answer(onelock_error *error);
/* `number` is an errno value, or 0 for an orderly end. */
onelock_status describe_broken_connection(int number, onelock_error *error);

#endif
