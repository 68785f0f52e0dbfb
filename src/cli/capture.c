#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void pass_on(output *output, const char *bytes, size_t size)
{
    while (size > 0 && !output->failure) {
        ssize_t written = write(STDOUT_FILENO, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            output->failure = errno;
        }
    }
}

static void *pump(void *argument)
{
    output *output = argument;
    int left = -1; /* once the command has ended: of what it wrote */
    while (left != 0) {
        struct pollfd fds[] = {{output->pipe[0], POLLIN, 0}, {output->ended, POLLIN, 0}};
        poll(fds, 2, -1);
        if (fds[1].revents && left < 0 && (ioctl(output->pipe[0], FIONREAD, &left) != 0 || left == 0)) {
            break;
        }
        char bytes[65536];
        size_t wanted = left > 0 && (size_t)left < sizeof bytes ? (size_t)left : sizeof bytes;
        ssize_t size = fds[0].revents ? read(output->pipe[0], bytes, wanted) : 0;
        if (size <= 0) {
            continue;
        }
        left -= left > 0 ? (int)size : 0;
        pass_on(output, bytes, (size_t)size);
        /* With its reader gone, the command goes on only while duplicates have a use for its output. */
        if (!onelock_result_append(output->copy, bytes, (size_t)size) && output->failure) {
            break;
        }
    }
    /* Closes the pipe, and keeps its number from being reused while the command runs. */
    dup3(output->ended, output->pipe[0], O_CLOEXEC);
    return NULL;
}

bool output_begin(output *output, onelock_result *copy)
{
    *output = (struct output){.ended = eventfd(0, EFD_CLOEXEC), .copy = copy};
    if (output->ended < 0 || pipe2(output->pipe, O_CLOEXEC) != 0) {
        return false;
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&output->thread, NULL, pump, output);
    bool started = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void output_end(output *output)
{
    eventfd_write(output->ended, 1);
    pthread_join(output->thread, NULL);
    close(output->pipe[0]);
    close(output->pipe[1]);
    close(output->ended);
}
