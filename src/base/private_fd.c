#include "base/private_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Held from a descriptor's creation until it is listed, and across fork, so that no child gets one unlisted.
 */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int *fds;
static size_t count;

static void lock_list(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&mutex);
}

static void close_in_child(void)
{
    while (count > 0) {
        close(fds[--count]);
    }
    unlock_list();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_list, unlock_list, close_in_child);
}

int fd_above_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO) {
        return fd;
    }
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

static int list_and_unlock(int fd)
{
    fd = fd_above_stdio(fd);
    int *grown = fd < 0 ? NULL : realloc(fds, (count + 1) * sizeof *fds);
    if (grown) {
        fds = grown;
        fds[count++] = fd;
    } else if (fd >= 0) {
        close(fd);
        fd = -1;
        errno = ENOMEM;
    }
    unlock_list();
    return fd;
}

int private_open(const char *path, int flags)
{
    lock_list();
    return list_and_unlock(open(path, flags | O_CLOEXEC));
}

int private_socket(int family, int type)
{
    lock_list();
    return list_and_unlock(socket(family, type | SOCK_CLOEXEC, 0));
}

void private_close(int fd)
{
    lock_list();
    for (size_t i = 0; i < count; i++) {
        if (fds[i] == fd) {
            fds[i] = fds[--count];
            close(fd);
            break;
        }
    }
    unlock_list();
}
