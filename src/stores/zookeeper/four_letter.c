#include "stores/zookeeper/four_letter.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/private_fd.h"
#include "net/stream.h"

#include <poll.h>
#include <stdlib.h>

enum {
    REPLY_SIZE_MAX = 1 << 17
};

/* False at the end. An incomplete last line is ignored. */
static bool next_line(cursor *text, cursor *line)
{
    if (!text->at || !memchr(text->at, '\n', text->left)) {
        return false;
    }
    *line = cursor_field(text, '\n');
    return true;
}

server_info server_parse_info(cursor reply)
{
    server_info info = {.zxid = -1};
    for (cursor line; next_line(&reply, &line);) {
        char digits[17];
        info.standalone |= cursor_equals(line, "Mode: standalone");
        info.leader |= cursor_equals(line, "Mode: leader");
        info.lacks_quorum |= cursor_equals(line, "Mode: read-only") ||
                             cursor_equals(line, "This ZooKeeper instance is not currently serving requests");
        if (cursor_skip(&line, "Zookeeper version: ")) {
            cursor build = cursor_field(&line, ',');
            cursor_copy(cursor_field(&build, '-'), info.version, sizeof info.version);
        } else if (cursor_skip(&line, "Zxid: 0x") && cursor_copy(line, digits, sizeof digits) &&
                   strspn(digits, "0123456789abcdef") == line.left) {
            info.zxid = strtoll(digits, NULL, 16);
        }
    }
    return info;
}

int64_t server_parse_number(cursor reply, const char *name)
{
    int64_t number;
    for (cursor line; next_line(&reply, &line);) {
        if (cursor_skip(&line, name) && cursor_number(&line, &number)) {
            return number;
        }
    }
    return -1;
}

typedef enum command_end {
    COMMAND_UNREACHABLE,
    COMMAND_CLOSED, /* by the server, which is the normal end of a reply */
    COMMAND_INCOMPLETE
} command_end;

static command_end run_command(const server *server, const char *command, buffer *reply, nanos deadline,
                               onelock_error *error)
{
    int fd;
    if (endpoint_connect(server->endpoint, deadline, &fd, error) != ONELOCK_OK) {
        /* These mean that the server accepted the connection, and closed it before the result was read. */
        return errno == EPIPE || errno == ECONNRESET ? COMMAND_CLOSED : COMMAND_UNREACHABLE;
    }
    bool open = socket_send(fd, command, &(size_t){strlen(command)}, NULL) == ONELOCK_OK;
    while (open && !reply->failed && reply->size < REPLY_SIZE_MAX && socket_wait(fd, POLLIN, deadline)) {
        char bytes[STREAM_CHUNK];
        size_t size = sizeof bytes;
        open = socket_receive(fd, bytes, &size, NULL) == ONELOCK_OK;
        buffer_append(reply, bytes, size);
    }
    private_close(fd);
    return open ? COMMAND_INCOMPLETE : COMMAND_CLOSED;
}

bool server_read_info(const server *server, server_info *info, nanos deadline, onelock_error *error)
{
    buffer reply = {0};
    command_end end = run_command(server, "srvr", &reply, deadline, error);
    *info = server_parse_info((cursor){reply.bytes, reply.size});
    info->closed_at_once = end == COMMAND_CLOSED && reply.size == 0;
    buffer_free(&reply);
    return end != COMMAND_UNREACHABLE;
}

int64_t server_read_number(const server *server, const char *command, const char *name, nanos deadline)
{
    buffer reply = {0};
    run_command(server, command, &reply, deadline, NULL);
    int64_t number = server_parse_number((cursor){reply.bytes, reply.size}, name);
    buffer_free(&reply);
    return number;
}
