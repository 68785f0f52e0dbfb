#include "base/private_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct entry {
    int fd;
    int original; /* -1 unless `fd` is a duplicate */
} entry;

/* Held from a descriptor's creation until it is listed, and across fork, so that no child gets one
 * unlisted. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static entry *fds;
static size_t count;

static void lock_list(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&mutex);
}

static bool is_same_file(int a, int b)
{
    struct stat first;
    struct stat second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void close_in_child(void)
{
    while (count > 0) {
        entry last = fds[--count];
        /* The original may have been closed, and its number reused by the application. */
        if (last.original >= 0 && is_same_file(last.fd, last.original)) {
            close(last.original);
        }
        close(last.fd);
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

static int list_and_unlock(int fd, int original)
{
    fd = fd_above_stdio(fd);
    entry *grown = fd < 0 ? NULL : realloc(fds, (count + 1) * sizeof *fds);
    if (grown) {
        fds = grown;
        fds[count++] = (entry){fd, original};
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
    return list_and_unlock(open(path, flags | O_CLOEXEC), -1);
}

int private_socket(int family, int type)
{
    lock_list();
    return list_and_unlock(socket(family, type | SOCK_CLOEXEC, 0), -1);
}

int private_dup(int original)
{
    lock_list();
    fcntl(original, F_SETFD, FD_CLOEXEC);
    return list_and_unlock(fcntl(original, F_DUPFD_CLOEXEC, 0), original);
}

void private_close(int fd)
{
    lock_list();
    for (size_t i = 0; i < count; i++) {
        if (fds[i].fd == fd) {
            fds[i] = fds[--count];
            close(fd);
            break;
        }
    }
    if (count == 0) {
        free(fds);
        fds = NULL;
    }
    unlock_list();
}
