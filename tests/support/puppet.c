#include "support/stage.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

static puppet puppets[64];
static size_t puppet_count;

puppet *puppet_start(const char *options)
{
    int ends[2];
    REQUIRE(puppet_count < COUNT_OF(puppets) &&
            socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    puppet *made = &puppets[puppet_count++];
    text url = store_url(options);
    *made =
        (puppet){.pid = process_start((const char *[]){ACTOR_PATH, url.bytes, NULL}, ends[1]), .fd = ends[0]};
    close(ends[1]);
    REQUIRE(puppet_reply(made) == ONELOCK_OK);
    return made;
}

void puppet_tell(puppet *puppet, const char *order)
{
    const char *line = TEXT("%s\n", order);
    REQUIRE(send(puppet->fd, line, strlen(line), MSG_NOSIGNAL) > 0);
}

bool puppet_has_replied(const puppet *puppet)
{
    return poll(&(struct pollfd){puppet->fd, POLLIN, 0}, 1, 0) == 1;
}

onelock_status puppet_reply(puppet *puppet)
{
    char line[64] = "";
    REQUIRE(poll(&(struct pollfd){puppet->fd, POLLIN, 0}, 1, 3 * PATIENCE_MS) == 1);
    REQUIRE(read(puppet->fd, line, sizeof line - 1) > 0);
    char *rest;
    onelock_status status = (onelock_status)strtol(line, &rest, 10);
    puppet->token = strtoull(rest, NULL, 10);
    return status;
}

onelock_status puppet_do(puppet *puppet, const char *order)
{
    puppet_tell(puppet, order);
    return puppet_reply(puppet);
}

void puppet_kill(puppet *puppet)
{
    process_end(puppet->pid, SIGKILL);
    puppet->pid = 0;
}

void puppets_end(void)
{
    while (puppet_count > 0) {
        puppet *last = &puppets[--puppet_count];
        if (last->pid) {
            puppet_kill(last);
        }
        close(last->fd);
    }
}
