#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void write_to_stdout(capture *capture, const char *bytes, size_t size)
{
    while (size > 0 && !capture->failure) {
        ssize_t written = write(STDOUT_FILENO, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            capture->failure = errno;
        }
    }
}

static void *copy_output(void *argument)
{
    capture *capture = argument;
    int left = -1; /* once the command has ended, how many of its bytes are still unread */
    while (left != 0) {
        struct pollfd fds[] = {{capture->pipe[0], POLLIN, 0}, {capture->ended, POLLIN, 0}};
        poll(fds, 2, -1);
        if (fds[1].revents && left < 0 && (ioctl(capture->pipe[0], FIONREAD, &left) != 0 || left == 0)) {
            break;
        }
        char bytes[65536];
        size_t wanted = left > 0 && (size_t)left < sizeof bytes ? (size_t)left : sizeof bytes;
        ssize_t size = fds[0].revents ? read(capture->pipe[0], bytes, wanted) : 0;
        if (size <= 0) {
            continue;
        }
        left -= left > 0 ? (int)size : 0;
        write_to_stdout(capture, bytes, (size_t)size);
        /* If standard output has failed, keep reading only while the copy is small enough to be kept. */
        if (!onelock_result_append(capture->copy, bytes, (size_t)size) && capture->failure) {
            break;
        }
    }
    /* Closes the pipe, and keeps its number from being reused while the command runs. */
    dup3(capture->ended, capture->pipe[0], O_CLOEXEC);
    return NULL;
}

bool capture_begin(capture *capture, onelock_result *copy)
{
    *capture = (struct capture){.ended = eventfd(0, EFD_CLOEXEC), .copy = copy};
    if (capture->ended < 0 || pipe2(capture->pipe, O_CLOEXEC) != 0) {
        return false;
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&capture->thread, NULL, copy_output, capture);
    bool started = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void capture_end(capture *capture)
{
    eventfd_write(capture->ended, 1);
    pthread_join(capture->thread, NULL);
    close(capture->pipe[0]);
    close(capture->pipe[1]);
    close(capture->ended);
}
