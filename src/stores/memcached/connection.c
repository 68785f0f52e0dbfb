#include "stores/memcached/connection.h"

#include "base/error.h"
#include "base/private_fd.h"

#include <poll.h>
#include <stdlib.h>

/* The first wait for a reply is in stream_receive, which saves a poll. The kernel may exceed this timeout, so
 * it is used only well before the deadline. */
#define RECEIVE_TIMEOUT (20 * MILLISECOND)

static onelock_status receive(connection *connection, onelock_error *error)
{
    buffer *in = &connection->in;
    buffer_consume(in, connection->parsed);
    connection->parsed = 0;
    char *end = buffer_reserve(in, STREAM_CHUNK);
    if (!end) {
        return error_no_memory(error);
    }
    size_t size = in->capacity - in->size - 1;
    onelock_status status = stream_receive(&connection->stream, end, &size, error);
    buffer_commit(in, status == ONELOCK_OK ? size : 0);
    return status;
}

onelock_status connection_flush(connection *connection, nanos deadline, onelock_error *error)
{
    buffer *out = &connection->out;
    onelock_status status = out->failed ? error_no_memory(error) : ONELOCK_OK;
    for (size_t sent = 0; status == ONELOCK_OK && sent < out->size;) {
        size_t size = out->size - sent;
        status = stream_send(&connection->stream, out->bytes + sent, &size, error);
        sent += size;
        if (status != ONELOCK_OK || size > 0) {
            continue;
        }
        /* The server stops reading while its replies are not being read. */
        int events = socket_wait(connection->stream.fd, POLLIN | POLLOUT, deadline);
        if (!events || clock_now() >= deadline) {
            status = describe_no_answer(error);
        } else if (events & ~POLLOUT) {
            status = receive(connection, error);
        }
    }
    buffer_clear(out, SIZE_MAX);
    return status;
}

onelock_status connection_read(connection *connection, reply *reply, nanos deadline, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (bool first = true; status == ONELOCK_OK; first = false) {
        size_t unparsed = connection->in.size - connection->parsed;
        ssize_t size = unparsed ? reply_parse(connection->in.bytes + connection->parsed, unparsed, reply) : 0;
        if (size > 0) {
            connection->parsed += (size_t)size;
            return ONELOCK_OK;
        }
        if (size < 0) {
            return error_set(error, ONELOCK_UNAVAILABLE, "the server's reply is not in memcached's protocol");
        }
        nanos left = deadline - clock_now();
        bool can_receive = (first && connection->receive_waits && left > 4 * RECEIVE_TIMEOUT) ||
                           ((first || left > 0) && socket_wait(connection->stream.fd, POLLIN, deadline));
        status = can_receive ? receive(connection, error) : describe_no_answer(error);
    }
    return status;
}

static onelock_status round_trip(connection *connection, const char *text, reply *reply, nanos deadline,
                                 onelock_error *error)
{
    buffer_append_text(&connection->out, text);
    onelock_status status = connection_flush(connection, deadline, error);
    return status == ONELOCK_OK ? connection_read(connection, reply, deadline, error) : status;
}

static onelock_status log_in(connection *connection, const char *login, nanos deadline, onelock_error *error)
{
    buffer *out = &connection->out;
    /* A buffer that grew later would leave a copy of the password in freed memory. */
    buffer_reserve(out, strlen(login) + 64);
    buffer_append_text(out, "set login 0 0 ");
    buffer_append_number(out, (int64_t)strlen(login));
    buffer_append_text(out, "\r\n");
    buffer_append_text(out, login);
    reply reply;
    onelock_status status = round_trip(connection, "\r\n", &reply, deadline, error);
    explicit_bzero(out->bytes, out->capacity);
    if (status == ONELOCK_OK && reply.kind != REPLY_DONE) {
        return error_set(error, ONELOCK_DENIED, "the server refused the user and password");
    }
    return status;
}

static bool read_number(const reply *stats, const char *name, int64_t *number)
{
    cursor text = reply_statistic(stats, name);
    return stats->kind == REPLY_STATS && cursor_number(&text, number) && *number < NEVER / SECOND;
}

static onelock_status identify_server(connection *connection, const settings *settings, nanos deadline,
                                      onelock_error *error)
{
    reply stats;
    onelock_status status = round_trip(connection, "stats\r\n", &stats, deadline, error);
    if (status == ONELOCK_UNAVAILABLE && clock_now() < deadline) {
        return error_set(error, status, "%s at the first command (%sonelock does not support SASL)",
                         error->message,
                         settings->tls ? "" : "if the server uses TLS, write memcacheds://; ");
    }
    /* A login is a `set`, so a server that did not ask for one would store the password as an item. */
    if (status == ONELOCK_OK && settings->login && error_contains(&stats, "unauthenticated")) {
        status = log_in(connection, settings->login, deadline, error);
        status = status == ONELOCK_OK ? round_trip(connection, "stats\r\n", &stats, deadline, error) : status;
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    int64_t time;
    int64_t uptime;
    if (!read_number(&stats, "time", &time) || !read_number(&stats, "uptime", &uptime) || uptime > time) {
        return describe_missing_time(&stats, error);
    }
    connection->server.started = time - uptime;
    read_number(&stats, "pid", &connection->server.pid);
    connection->opened_server_time = time;
    connection->opened = clock_now();
    return ONELOCK_OK;
}

static onelock_status start_stream(connection *connection, const settings *settings, nanos deadline,
                                   onelock_error *error)
{
    onelock_status status = stream_start(&connection->stream, settings->tls, settings->host, deadline, error);
    if (status == ONELOCK_UNAVAILABLE) {
        return error_set(error, status, "%s; if the server has no TLS, write memcached://", error->message);
    }
    connection->receive_waits = stream_set_receive_timeout(&connection->stream, RECEIVE_TIMEOUT);
    return status;
}

onelock_status connection_open(const settings *settings, nanos deadline, connection **opened,
                               onelock_error *error)
{
    connection *made = malloc(sizeof *made);
    if (!made) {
        return error_no_memory(error);
    }
    *made = (connection){.stream.fd = -1};
    onelock_status status = endpoint_connect(settings->endpoint, deadline, &made->stream.fd, error);
    status = status == ONELOCK_OK ? start_stream(made, settings, deadline, error) : status;
    status = status == ONELOCK_OK ? identify_server(made, settings, deadline, error) : status;
    if (status == ONELOCK_OK) {
        *opened = made;
    } else {
        connection_close(made);
    }
    return status;
}

void connection_close(connection *connection)
{
    stream_stop(&connection->stream);
    private_close(connection->stream.fd);
    buffer_free(&connection->in);
    buffer_free(&connection->out);
    free(connection);
}
