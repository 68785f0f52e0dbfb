#include "net/wait.h"

#include "net/exit_guard.h"

#include <poll.h>

int socket_wait_or_wake(int fd, short events, int wakeup_fd, nanos deadline)
{
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = wakeup_fd, .events = POLLIN}};
    if (!exit_guard_begin_wait(fd)) {
        return 0;
    }
    int ready;
    do {
        ready = poll(fds, wakeup_fd < 0 ? 1 : 2, poll_ms_until(deadline));
    } while (ready <= 0 && clock_now() < deadline);
    exit_guard_end_wait();
    return ready > 0 && !fds[1].revents ? fds[0].revents : 0;
}
