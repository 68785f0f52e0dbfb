/* One connection to memcached, used by one thread at a time. */
#ifndef ONELOCK_STORES_MEMCACHED_CONNECTION_H
#define ONELOCK_STORES_MEMCACHED_CONNECTION_H

#include "base/buffer.h"
#include "driver/driver.h"
#include "net/endpoint.h"
#include "net/stream.h"
#include "stores/memcached/reply.h"

/* ---- settings.c ---- */

typedef struct settings {
    char *host; /* or the path of a Unix socket */
    endpoint *endpoint;
    stream_settings *tls; /* NULL without TLS */
    char *login;          /* "USER PASSWORD", or NULL */
} settings;

/* `settings` must be all zeros. Call settings_free afterwards, whatever this returns. */
onelock_status settings_read(settings *settings, const driver_setup *setup, onelock_error *error);
void settings_free(settings *settings);

/* ---- connection.c ---- */

/* Identifies one run of a server process. */
typedef struct server_id {
    int64_t started; /* by the server's clock, in Unix seconds */
    int64_t pid;
} server_id;

static inline bool same_server(server_id one, server_id other)
{
    return one.started == other.started && one.pid == other.pid;
}

typedef struct connection {
    stream stream;
    bool receive_waits; /* see stream_set_receive_timeout */
    buffer out;         /* commands for connection_flush to send */
    buffer in;
    size_t parsed; /* how much of `in` has been returned as replies */
    nanos last_used;

    server_id server;
    int64_t opened_server_time; /* by the server's clock, in Unix seconds */
    nanos opened;               /* the same moment, by clock_now */
    nanos grants_from;          /* see wait_if_just_started */
} connection;

/* Connects, logs in, and reads the server's identity and time. `error` is not NULL. */
onelock_status connection_open(const settings *settings, nanos deadline, connection **opened,
                               onelock_error *error);
void connection_close(connection *connection);

/* After either fails, the connection can only be closed. The reply is valid until the next call of either. */
onelock_status connection_flush(connection *connection, nanos deadline, onelock_error *error);
onelock_status connection_read(connection *connection, reply *reply, nanos deadline, onelock_error *error);

/* The server's time in Unix seconds. It may be up to 3 s behind. */
static inline int64_t server_time(const connection *connection)
{
    return connection->opened_server_time + (clock_now() - connection->opened) / SECOND;
}

/* ---- errors.c ---- */

bool error_contains(const reply *reply, const char *text);

/* For an error reply, or a reply of the wrong kind for its command. */
onelock_status describe_error_reply(const reply *reply, onelock_error *error);

/* For a reply to `stats` that lacks the server's time or uptime. */
onelock_status describe_missing_time(const reply *reply, onelock_error *error);

#endif
