/* A whole driver against a fake server. The input is a line with the URL, a line of calls, and then the
 * server's replies, with a form feed wherever the server pauses.
 *
 * This file replaces net/endpoint.c and net/wait.c, so no address in a URL or a reply is ever resolved or
 * connected to. */
#include "base/error.h"
#include "base/private_fd.h"
#include "fuzz/fuzz.h"
#include "net/endpoint.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    DESCRIPTORS_MAX = 256
};

extern const driver onelock_driver;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards these two */
static cursor replies;
static int server_ends[DESCRIPTORS_MAX]; /* by the client's descriptor; 0 for none */

endpoint *endpoint_new(const char *host, int port)
{
    (void)port;
    return (endpoint *)strdup(host);
}

void endpoint_free(endpoint *endpoint)
{
    free(endpoint);
}

void endpoint_avoid(endpoint *endpoint, int fd)
{
    (void)endpoint, (void)fd;
}

bool endpoint_has_several_addresses(endpoint *endpoint)
{
    return strchr((char *)endpoint, '.');
}

static void close_server_end(int client)
{
    if (server_ends[client]) {
        close(server_ends[client]);
        server_ends[client] = 0;
    }
}

onelock_status endpoint_connect(endpoint *endpoint, nanos deadline, int *fd, onelock_error *error)
{
    (void)endpoint, (void)deadline;
    int ends[2];
    pthread_mutex_lock(&mutex);
    bool answers = replies.left > 0;
    if (answers) {
        ENSURE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
        *fd = private_dup(ends[0]);
        ENSURE(close(ends[0]) == 0 && *fd > 0 && *fd < DESCRIPTORS_MAX);
        close_server_end(*fd);
        server_ends[*fd] = ends[1];
    }
    pthread_mutex_unlock(&mutex);
    /* Not ONELOCK_UNAVAILABLE, which a driver may retry until its deadline. */
    return answers ? ONELOCK_OK : error_set(error, ONELOCK_DENIED, "the input has ended");
}

int socket_wait_or_wake(int fd, short events, int wakeup_fd, nanos deadline)
{
    (void)wakeup_fd, (void)deadline;
    struct pollfd watch = {.fd = fd, .events = events};
    pthread_mutex_lock(&mutex);
    if (poll(&watch, 1, 0) == 0) {
        cursor reply = cursor_field(&replies, '\f');
        if (reply.left) {
            send(server_ends[fd], reply.at, reply.left, MSG_NOSIGNAL);
        } else {
            close_server_end(fd);
        }
        poll(&watch, 1, 0);
    }
    pthread_mutex_unlock(&mutex);
    return watch.revents;
}

FUZZ(input)
{
    char *url = string_from(cursor_field(&input, '\n'));
    cursor calls = cursor_field(&input, '\n');
    replies = input;
    void *store = driver_open(&onelock_driver, url);
    for (int count = 0; store && calls.left && count < 4; count++) {
        driver_call(&onelock_driver, store, cursor_field(&calls, ' '));
    }
    if (store) {
        onelock_driver.close(store);
    }
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++) {
        close_server_end(fd);
    }
    free(url);
}
