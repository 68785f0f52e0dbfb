#include "stores/zookeeper/status.h"

#include "base/cursor.h"
#include "base/error.h"
#include "base/private_fd.h"
#include "net/endpoint.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    LONG_REPLY_SIZE = 1 << 17
};

server_status status_parse(const char *bytes, size_t size)
{
    server_status status = {.transaction = -1};
    /* A line that was cut short is not read. */
    for (cursor lines = {bytes, size}; lines.left && memchr(lines.at, '\n', lines.left);) {
        cursor line = cursor_field(&lines, '\n');
        char digits[17];
        status.standalone |= cursor_equals(line, "Mode: standalone");
        status.leader |= cursor_equals(line, "Mode: leader");
        status.lacks_quorum |=
            cursor_equals(line, "Mode: read-only") ||
            cursor_equals(line, "This ZooKeeper instance is not currently serving requests");
        if (cursor_skip(&line, "Zookeeper version: ")) {
            cursor build = cursor_field(&line, ',');
            cursor_copy(cursor_field(&build, '-'), status.version, sizeof status.version);
        } else if (cursor_skip(&line, "Zxid: 0x") && cursor_copy(line, digits, sizeof digits) &&
                   strspn(digits, "0123456789abcdef") == line.left) {
            status.transaction = strtoll(digits, NULL, 16);
        }
    }
    return status;
}

int64_t status_number(const char *bytes, size_t size, const char *name)
{
    for (cursor lines = {bytes, size}; lines.left && memchr(lines.at, '\n', lines.left);) {
        cursor line = cursor_field(&lines, '\n');
        int64_t number;
        if (cursor_skip(&line, name) && cursor_number(&line, &number)) {
            return number;
        }
    }
    return -1;
}

typedef struct reply {
    char *bytes;
    size_t capacity;
    size_t size;
    bool ended; /* by the server */
} reply;

static bool run_command(const char *host, int port, const char *command, reply *reply, nanos deadline,
                        onelock_error *error)
{
    endpoint *server = endpoint_new(host, port);
    int fd = -1;
    bool connected =
        (server ? endpoint_connect(server, deadline, &fd, error) : error_no_memory(error)) == ONELOCK_OK;
    /* The server accepted the connection, and closed it before the result of the connect was read. */
    bool was_closed = !connected && (errno == EPIPE || errno == ECONNRESET);
    ssize_t count = connected ? send(fd, command, strlen(command), MSG_NOSIGNAL) : 0;
    while (count > 0 && reply->size < reply->capacity && socket_wait(fd, POLLIN, deadline)) {
        count = recv(fd, reply->bytes + reply->size, reply->capacity - reply->size, 0);
        reply->size += count > 0 ? (size_t)count : 0;
    }
    connected |= was_closed;
    reply->ended = connected && count <= 0;
    private_close(fd);
    endpoint_free(server);
    return connected;
}

/* srvr is the one four-letter command that is always allowed. */
bool status_ask(const char *host, int port, server_status *status, nanos deadline, onelock_error *error)
{
    char bytes[1024];
    reply reply = {bytes, .capacity = sizeof bytes};
    bool connected = run_command(host, port, "srvr", &reply, deadline, error);
    *status = status_parse(bytes, reply.size);
    status->hung_up = reply.ended && reply.size == 0;
    return connected;
}

static const char *cause_of_refusal(const server_status *status)
{
    if (status->lacks_quorum) {
        return "it is not part of a quorum";
    }
    return status->hung_up
               ? "it closes new connections at once, as it does when this machine has maxClientCnxns of them"
               : "it gave no session";
}

void status_explain_refusals(char *const *hosts, const int *ports, size_t count, nanos timeout,
                             onelock_error *error)
{
    /* A server that can be reached tells more than one that cannot. */
    bool reached = false;
    for (size_t i = 0; i < count && !reached; i++) {
        server_status status;
        onelock_error why;
        reached = status_ask(hosts[i], ports[i], &status, clock_now() + timeout, &why);
        error_format(error, ONELOCK_UNAVAILABLE, 0, "every server refused (%.200s:%d: %.200s)", hosts[i],
                     ports[i], reached ? cause_of_refusal(&status) : why.message);
    }
}

int64_t status_ask_number(const char *host, int port, const char *command, const char *name, nanos deadline)
{
    reply reply = {malloc(LONG_REPLY_SIZE), .capacity = LONG_REPLY_SIZE};
    int64_t number = reply.bytes && run_command(host, port, command, &reply, deadline, NULL)
                         ? status_number(reply.bytes, reply.size, name)
                         : -1;
    free(reply.bytes);
    return number;
}
