#include "stores/memcached/link.h"

#include "base/error.h"
#include "base/number.h"
#include "base/private_fd.h"
#include "stores/memcached/items.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

/* A reply is first awaited in recv itself, which saves a poll. The kernel may be late with this timeout. */
#define RECEIVE_PATIENCE (20 * MILLISECOND)

enum {
    READ_SIZE = 4096,
    KEPT_CAPACITY = 16384
};

static bool reserve(buffer *buffer, size_t more)
{
    if (buffer->capacity - buffer->size >= more) {
        return true;
    }
    size_t capacity = 2 * buffer->size + more;
    char *grown = realloc(buffer->bytes, capacity);
    if (grown) {
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    return grown;
}

void link_write(memcached_link *link, cursor bytes)
{
    link->out_of_memory |= !reserve(&link->out, bytes.left);
    if (!link->out_of_memory && bytes.left) {
        memcpy(link->out.bytes + link->out.size, bytes.at, bytes.left);
        link->out.size += bytes.left;
    }
}

void link_text(memcached_link *link, const char *text)
{
    link_write(link, (cursor){text, strlen(text)});
}

void link_number(memcached_link *link, const char *before, int64_t number)
{
    char digits[NUMBER_SIZE];
    link_text(link, before);
    link_write(link, (cursor){digits, (size_t)(write_number(digits, number) - digits)});
}

static onelock_status describe_no_answer(onelock_error *error)
{
    return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time");
}

static onelock_status describe_broken_connection(int number, onelock_error *error)
{
    error_format(error, ONELOCK_UNAVAILABLE, number, number ? "the connection broke" : "the server hung up");
    return ONELOCK_UNAVAILABLE;
}

static onelock_status receive(memcached_link *link, int flags, onelock_error *error)
{
    buffer *in = &link->in;
    if (link->consumed) {
        in->size -= link->consumed;
        memmove(in->bytes, in->bytes + link->consumed, in->size);
        link->consumed = 0;
    }
    if (!reserve(in, READ_SIZE)) {
        return error_no_memory(error);
    }
    ssize_t count = recv(link->fd, in->bytes + in->size, in->capacity - in->size, flags);
    if (count > 0) {
        in->size += (size_t)count;
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        return describe_broken_connection(count ? errno : 0, error);
    }
    return ONELOCK_OK;
}

onelock_status link_flush(memcached_link *link, nanos deadline, onelock_error *error)
{
    onelock_status status = link->out_of_memory ? error_no_memory(error) : ONELOCK_OK;
    for (size_t sent = 0; status == ONELOCK_OK && sent < link->out.size;) {
        ssize_t count =
            send(link->fd, link->out.bytes + sent, link->out.size - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0) {
            sent += (size_t)count;
            continue;
        }
        if (errno != EAGAIN && errno != EINTR) {
            return describe_broken_connection(errno, error);
        }
        /* The server stops reading while its replies are not being read. */
        int events = socket_wait(link->fd, POLLIN | POLLOUT, deadline);
        status =
            events && clock_now() < deadline ? receive(link, MSG_DONTWAIT, error) : describe_no_answer(error);
    }
    link->out.size = 0;
    return status;
}

onelock_status link_read(memcached_link *link, reply *reply, nanos deadline, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (bool first = true; status == ONELOCK_OK; first = false) {
        size_t unread = link->in.size - link->consumed;
        ssize_t size = unread ? reply_parse(link->in.bytes + link->consumed, unread, reply) : 0;
        if (size > 0) {
            link->consumed += (size_t)size;
            return ONELOCK_OK;
        }
        if (size < 0) {
            return error_set(error, ONELOCK_UNAVAILABLE,
                             "the server's reply is not what memcached would send");
        }
        nanos left = deadline - clock_now();
        if (first && left > 4 * RECEIVE_PATIENCE) {
            status = receive(link, 0, error);
        } else if ((first || left > 0) && socket_wait(link->fd, POLLIN, deadline)) {
            status = receive(link, MSG_DONTWAIT, error);
        } else {
            status = describe_no_answer(error);
        }
    }
    return status;
}

void link_trim(memcached_link *link)
{
    if (link->in.capacity > KEPT_CAPACITY || link->out.capacity > KEPT_CAPACITY) {
        free(link->in.bytes);
        free(link->out.bytes);
        link->in = link->out = (buffer){0};
        link->consumed = 0;
    }
}

static bool mentions(const reply *reply, const char *text)
{
    return reply->kind == REPLY_ERROR && memmem(reply->body.at, reply->body.left, text, strlen(text));
}

bool is_out_of_memory(const reply *reply)
{
    return mentions(reply, "SERVER_ERROR out of memory");
}

onelock_status describe_refusal(const reply *reply, onelock_error *error)
{
    static const struct {
        const char *text;
        onelock_status status;
        const char *advice;
    } known[] = {
        {"unauthenticated", ONELOCK_DENIED, " (put a user, and a password or password_file=, in the URL)"},
        {"authentication", ONELOCK_DENIED, ""},
        {"out of memory", ONELOCK_EXHAUSTED, " (raise memcached's -m)"},
        {"too large", ONELOCK_EXHAUSTED, " (memcached's -I must be 1m or more)"},
        {"Too many open", ONELOCK_UNAVAILABLE, " (raise memcached's -c)"},
        {"SERVER_ERROR", ONELOCK_UNAVAILABLE, ""},
        {"ERROR", ONELOCK_UNSUPPORTED, " (onelock needs the meta commands of memcached 1.6.10 or later)"},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (mentions(reply, known[i].text)) {
            return error_set(error, known[i].status, "the server said: %.*s%s",
                             (int)earlier((int64_t)reply->body.left, 200), reply->body.at, known[i].advice);
        }
    }
    return error_set(error, ONELOCK_UNAVAILABLE, "the server's reply does not fit the command");
}

static onelock_status converse(memcached_link *link, reply *reply, nanos deadline, onelock_error *error)
{
    onelock_status status = link_flush(link, deadline, error);
    return status == ONELOCK_OK ? link_read(link, reply, deadline, error) : status;
}

static onelock_status log_in(memcached_link *link, const char *login, nanos deadline, onelock_error *error)
{
    link_number(link, "set login 0 0 ", (int64_t)strlen(login));
    link_text(link, "\r\n");
    link_text(link, login);
    link_text(link, "\r\n");
    reply reply;
    onelock_status status = converse(link, &reply, deadline, error);
    if (link->out.bytes) {
        explicit_bzero(link->out.bytes, link->out.capacity);
    }
    if (status == ONELOCK_OK && reply.kind != REPLY_DONE) {
        return error_set(error, ONELOCK_DENIED, "the server refused the user and password");
    }
    return status;
}

static bool read_number(const reply *stats, const char *name, int64_t *number)
{
    cursor text = reply_statistic(stats->body.at, stats->body.left, name);
    return stats->kind == REPLY_STATS && cursor_number(&text, number) && *number < NEVER / SECOND;
}

static onelock_status describe_missing_time(const reply *reply, onelock_error *error)
{
    if (mentions(reply, "authenticat") || mentions(reply, "Too many open") ||
        (mentions(reply, "SERVER_ERROR") && !mentions(reply, "support"))) {
        return describe_refusal(reply, error);
    }
    return error_set(
        error, ONELOCK_UNSUPPORTED,
        "the server does not give its time and uptime in reply to stats, and tokens need them: name "
        "memcached itself, not a proxy%s%.*s",
        reply->kind == REPLY_ERROR ? ". It said: " : "",
        reply->kind == REPLY_ERROR ? (int)earlier((int64_t)reply->body.left, 200) : 0, reply->body.at);
}

static onelock_status greet(memcached_link *link, const char *login, nanos deadline, onelock_error *error)
{
    reply reply;
    link_text(link, "stats\r\n");
    onelock_status status = converse(link, &reply, deadline, error);
    if (status == ONELOCK_UNAVAILABLE && clock_now() < deadline) {
        return error_set(error, status,
                         "%s at the first command (does it need SASL or TLS, which onelock lacks?)",
                         error->message);
    }
    /* Only when asked: a login is a set, and any other server would store the password as an item. */
    if (status == ONELOCK_OK && login && mentions(&reply, "unauthenticated")) {
        status = log_in(link, login, deadline, error);
        link_text(link, "stats\r\n");
        status = status == ONELOCK_OK ? converse(link, &reply, deadline, error) : status;
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    int64_t uptime;
    if (!read_number(&reply, "time", &link->greeted) || !read_number(&reply, "uptime", &uptime) ||
        uptime > link->greeted) {
        return describe_missing_time(&reply, error);
    }
    link->server.started = link->greeted - uptime;
    read_number(&reply, "pid", &link->server.pid);
    link->greeted_at = clock_now();
    return ONELOCK_OK;
}

/* If this fails, the first recv returns at once, and the poll follows. */
static void let_receive_wait(int fd)
{
    struct timeval patience = {.tv_usec = RECEIVE_PATIENCE / MICROSECOND};
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0) {
        fcntl(fd, F_SETFL, 0);
    }
}

onelock_status link_open(endpoint *endpoint, const char *login, nanos deadline, memcached_link **link,
                         onelock_error *error)
{
    memcached_link *made = calloc(1, sizeof *made);
    if (!made) {
        return error_no_memory(error);
    }
    made->fd = -1;
    onelock_status status = endpoint_connect(endpoint, deadline, &made->fd, error);
    if (status == ONELOCK_OK) {
        let_receive_wait(made->fd);
        status = greet(made, login, deadline, error);
    }
    if (status == ONELOCK_OK) {
        *link = made;
    } else {
        link_close(made);
    }
    return status;
}

void link_close(memcached_link *link)
{
    if (link) {
        private_close(link->fd);
        free(link->in.bytes);
        free(link->out.bytes);
        free(link);
    }
}

int64_t link_server_time(const memcached_link *link)
{
    return link->greeted + (clock_now() - link->greeted_at) / SECOND;
}
