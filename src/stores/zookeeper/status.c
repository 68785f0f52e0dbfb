#include "stores/zookeeper/status.h"

#include "base/cursor.h"
#include "base/net.h"
#include "base/private_fd.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

server_status status_parse(const char *bytes, size_t size)
{
    server_status status = {.transaction = -1};
    /* A line that was cut short is not read. */
    for (cursor lines = {bytes, size}; lines.left && memchr(lines.at, '\n', lines.left);) {
        cursor line = cursor_field(&lines, '\n');
        char digits[17];
        status.standalone |= cursor_equals(line, "Mode: standalone");
        status.leader |= cursor_equals(line, "Mode: leader");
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

/* srvr is the one four-letter command that is always allowed. */
bool status_ask(const char *host, int port, server_status *status, nanos deadline)
{
    endpoint *server = endpoint_new(host, port);
    int fd = -1;
    bool connected = server && endpoint_connect(server, deadline, &fd, NULL) == ONELOCK_OK;
    char reply[1024];
    size_t size = 0;
    ssize_t count = connected ? send(fd, "srvr", 4, MSG_NOSIGNAL) : 0;
    while (count > 0 && size < sizeof reply && net_await(fd, POLLIN, deadline)) {
        count = recv(fd, reply + size, sizeof reply - size, 0);
        size += count > 0 ? (size_t)count : 0;
    }
    private_close(fd);
    endpoint_free(server);
    *status = status_parse(reply, size);
    return connected;
}
