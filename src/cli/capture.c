#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Another thread's child has a copy of the pipe until its exec. */
    HANGUP_TIMEOUT_MS = 20
};

static void write_to_stream(capture *capture, const char *bytes, size_t size)
{
    while (size > 0 && !capture->failure) {
        ssize_t written = write(capture->stream, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){capture->stream, POLLOUT, 0}, 1, -1);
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
        write_to_stream(capture, bytes, (size_t)size);
        /* If the stream has failed, keep reading only for the copy. */
        if (!capture->keep(capture->copy, bytes, (size_t)size) && capture->failure) {
            /* Closes the pipe, and keeps its number from being reused while the command runs. */
            dup3(capture->ended, capture->pipe[0], O_CLOEXEC);
            break;
        }
    }
    return NULL;
}

static void close_descriptors(const capture *capture)
{
    int before = errno;
    const int descriptors[] = {capture->pipe[0], capture->pipe[1], capture->ended};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    errno = before;
}

bool capture_begin(capture *capture, int stream, keep_fn *keep, void *copy)
{
    *capture = (struct capture){stream, {-1, -1}, eventfd(0, EFD_CLOEXEC), .keep = keep, .copy = copy};
    bool started = capture->ended >= 0 && pipe2(capture->pipe, O_CLOEXEC) == 0;
    if (started) {
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        errno = pthread_create(&capture->thread, NULL, copy_output, capture);
        started = errno == 0;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    if (!started) {
        close_descriptors(capture);
    }
    return started;
}

/* A process that the command has left in the background would die at its next write to a closed pipe. */
static void forward_in_background(const capture *capture)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, capture->pipe[0], STDIN_FILENO);
    /* Whoever reads a result from a pipe, as $(...) does, must not wait for that process. */
    struct stat stream;
    if (capture->stream == STDOUT_FILENO && fstat(STDOUT_FILENO, &stream) == 0 && S_ISFIFO(stream.st_mode)) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    } else {
        posix_spawn_file_actions_adddup2(&actions, capture->stream, STDOUT_FILENO);
    }
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawn(NULL, "/bin/cat", &actions, &attributes, (char *[]){"cat", NULL}, (char *[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

void capture_end(capture *capture)
{
    eventfd_write(capture->ended, 1);
    pthread_join(capture->thread, NULL);
    close(capture->pipe[1]);
    capture->pipe[1] = -1;
    struct pollfd reader = {capture->pipe[0], POLLIN, 0};
    if (!capture->failure && (poll(&reader, 1, HANGUP_TIMEOUT_MS) == 0 || reader.revents & POLLIN)) {
        forward_in_background(capture);
    }
    close_descriptors(capture);
}

bool tail_keep(void *copy, const char *bytes, size_t size)
{
    tail *tail = copy;
    const size_t capacity = sizeof tail->text - 1;
    size_t added = size < capacity ? size : capacity;
    size_t kept = tail->size < capacity - added ? tail->size : capacity - added;
    memmove(tail->text, tail->text + tail->size - kept, kept);
    tail->size = kept;
    for (const char *byte = bytes + size - added; byte < bytes + size; byte++) {
        tail->text[tail->size++] = (char)(*byte ? *byte : '?');
    }
    return true;
}

const char *tail_text(tail *tail, size_t most)
{
    while (tail->size > 0 && strchr("\r\n", tail->text[tail->size - 1])) {
        tail->size--;
    }
    tail->text[tail->size] = '\0';
    const char *text = tail->text + (tail->size > most ? tail->size - most : 0);
    while ((*text & 0xc0) == 0x80) {
        text++;
    }
    return text;
}
