#include "harness/runner.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

static child_client children[64];
static size_t child_count;

child_client *child_start(const char *options)
{
    int ends[2];
    REQUIRE(child_count < COUNT_OF(children) &&
            socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    child_client *made = &children[child_count++];
    text url = store_url(options);
    *made = (child_client){.pid = process_start((const char *[]){CHILD_PATH, url.bytes, NULL}, ends[1]),
                           .fd = ends[0]};
    close(ends[1]);
    REQUIRE(child_reply(made) == ONELOCK_OK);
    return made;
}

void child_send(child_client *child_client, const char *order)
{
    const char *line = TEXT("%s\n", order);
    REQUIRE(send(child_client->fd, line, strlen(line), MSG_NOSIGNAL) > 0);
}

bool child_has_replied(const child_client *child_client)
{
    return poll(&(struct pollfd){child_client->fd, POLLIN, 0}, 1, 0) == 1;
}

onelock_status child_reply(child_client *child_client)
{
    char line[64] = "";
    REQUIRE(poll(&(struct pollfd){child_client->fd, POLLIN, 0}, 1, 3 * TEST_TIMEOUT_MS) == 1);
    REQUIRE(read(child_client->fd, line, sizeof line - 1) > 0);
    char *rest;
    onelock_status status = (onelock_status)strtol(line, &rest, 10);
    child_client->token = strtoull(rest, NULL, 10);
    return status;
}

onelock_status child_call(child_client *child_client, const char *order)
{
    child_send(child_client, order);
    return child_reply(child_client);
}

void child_kill(child_client *child_client)
{
    process_end(child_client->pid, SIGKILL);
    child_client->pid = 0;
}

void children_end(void)
{
    while (child_count > 0) {
        child_client *last = &children[--child_count];
        if (last->pid) {
            child_kill(last);
        }
        close(last->fd);
    }
}
