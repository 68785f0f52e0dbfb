/* Waiting for a socket, within a deadline. */
#ifndef ONELOCK_NET_WAIT_H
#define ONELOCK_NET_WAIT_H

#include "base/clock.h"

/* Waits for poll(2) events. Returns the events, or 0 at the deadline or once `wakeup_fd` is readable. */
int socket_wait_or_wake(int fd, short events, int wakeup_fd, nanos deadline);

static inline int socket_wait(int fd, short events, nanos deadline)
{
    return socket_wait_or_wake(fd, events, -1, deadline);
}

#endif
