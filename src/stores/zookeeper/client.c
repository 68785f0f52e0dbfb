#include "stores/zookeeper/client.h"

#include "base/error.h"
#include "base/private_fd.h"

#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CLIENT_THREADS = 2,
    CLIENT_DESCRIPTORS = 3 /* a pipe and a socket */
};

static int add_addresses(address_list *list, const char *host, int port)
{
    struct addrinfo *found;
    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        return failure;
    }
    for (const struct addrinfo *item = found; item && list->count < ADDRESSES_MAX; item = item->ai_next) {
        char number[64];
        if (getnameinfo(item->ai_addr, item->ai_addrlen, number, sizeof number, NULL, 0, NI_NUMERICHOST) ==
            0) {
            snprintf(list->at[list->count++], ADDRESS_SIZE, "%s:%d", number, port);
        }
    }
    freeaddrinfo(found);
    return 0;
}

static void discard_log(const char *message)
{
    (void)message;
}

onelock_status client_resolve(const ensemble *ensemble, address_list *list, onelock_error *error)
{
    list->count = 0;
    list->is_partial = false;
    int failure = EAI_NONAME;
    for (size_t i = 0; i < ensemble->count; i++) {
        int result = add_addresses(list, ensemble->hosts[i], ensemble->ports[i]);
        failure = result ? result : failure;
        list->is_partial |= result != 0;
    }
    return list->count > 0 ? ONELOCK_OK
                           : error_set(error, ONELOCK_UNAVAILABLE, "cannot resolve the host name: %s",
                                       gai_strerror(failure));
}

connect_string connect_string_of(const address_list *list, uint64_t first)
{
    /* After a failure the client skips an address, so it reaches all only if their number is odd. */
    connect_string hosts = {.count = list->count | 1};
    char *end = hosts.text;
    for (size_t i = 0; i < hosts.count; i++) {
        end = stpcpy(stpcpy(end, i ? "," : ""), list->at[(first % list->count + i) % list->count]);
    }
    return hosts;
}

typedef struct trial_thread {
    pthread_t thread;
    pthread_mutex_t *hold_until;
    pid_t id;
} trial_thread;

static void *run_trial_thread(void *argument)
{
    trial_thread *trial = argument;
    trial->id = gettid();
    pthread_mutex_lock(trial->hold_until);
    pthread_mutex_unlock(trial->hold_until);
    return NULL;
}

/* The client aborts the process if it cannot start its threads, so threads like them are started first.
 * Returns 0 or an errno value. */
static int try_threads(void)
{
    pthread_mutex_t all_started = PTHREAD_MUTEX_INITIALIZER;
    /* One more, for a thread that the library or the application starts meanwhile. */
    trial_thread trials[CLIENT_THREADS + 1];
    size_t count = 0;
    int failure = 0;
    pthread_mutex_lock(&all_started);
    while (count < CLIENT_THREADS + 1 && !failure) {
        trials[count].hold_until = &all_started;
        failure = pthread_create(&trials[count].thread, NULL, run_trial_thread, &trials[count]);
        count += !failure;
    }
    pthread_mutex_unlock(&all_started);
    for (size_t i = 0; i < count; i++) {
        pthread_join(trials[i].thread, NULL);
    }
    /* The kernel counts a thread against its limits for a moment after the join. */
    nanos give_up = clock_now() + 100 * MILLISECOND;
    for (size_t i = 0; i < count; i++) {
        while (tgkill(getpid(), trials[i].id, 0) == 0 && clock_now() < give_up) {
            usleep(20);
        }
    }
    return failure;
}

/* Without a descriptor for its socket, the client retries in silence. Returns 0 or an errno value. */
static int try_descriptors(int count)
{
    int fd = private_socket(AF_UNIX, SOCK_STREAM);
    int failure = fd < 0 ? errno : count > 1 ? try_descriptors(count - 1) : 0;
    private_close(fd);
    return failure;
}

static onelock_status start_threads(const char *addresses, nanos session_timeout, watcher_fn watcher,
                                    void *context, zhandle_t **client, onelock_error *error)
{
    int failure = try_threads();
    if (failure) {
        return error_system(error, failure, "cannot start the ZooKeeper client's threads");
    }
    failure = try_descriptors(CLIENT_DESCRIPTORS);
    if (failure) {
        return error_system(error, failure, "cannot start the ZooKeeper client");
    }
    /* To shuffle the addresses itself, it would reseed the application's random(3). */
    zoo_deterministic_conn_order(1);
    /* It doubles this in an int. */
    int timeout_ms = (int)earlier(session_timeout / MILLISECOND, INT32_MAX / 2);
    *client =
        zookeeper_init2(addresses, watcher, timeout_ms, NULL, context, ZOO_NO_LOG_CLIENTENV, discard_log);
    return *client ? ONELOCK_OK : error_system(error, errno, "cannot start the ZooKeeper client");
}

onelock_status client_start(const char *addresses, const char *login, nanos session_timeout,
                            watcher_fn watcher, void *context, zhandle_t **client, onelock_error *error)
{
    /* The client's threads take this thread's mask, and must get none of the application's signals. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    onelock_status status = start_threads(addresses, session_timeout, watcher, context, client, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status != ONELOCK_OK) {
        return status;
    }
    zoo_set_servers_resolution_delay(*client, -1);
    if (login && zoo_add_auth(*client, "digest", login, (int)strlen(login), NULL, NULL) == ZSYSTEMERROR) {
        zookeeper_close(*client);
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

server_address client_address(zhandle_t *client)
{
    server_address address = {"unknown"};
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    char host[64];
    char port[8];
    if (zookeeper_get_connected_host(client, (struct sockaddr *)&peer, &size) &&
        getnameinfo((struct sockaddr *)&peer, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0) {
        snprintf(address.text, sizeof address.text, "%s:%s", host, port);
    }
    return address;
}

/* The threaded client has no call that gives its socket. Since 3.6 its handle starts with a pointer to it. */
__attribute__((no_sanitize("thread"))) static int socket_of(zhandle_t *client)
{
    return (*(const volatile zsock_t *const *)client)->sock;
}

/* A duplicate, or -1. The client may close its socket at any time, and the number may pass to another. */
static int borrow_socket(zhandle_t *client)
{
    int fd = socket_of(client);
    int twin = fd < 0 ? -1 : private_twin(fd);
    struct stat ours;
    struct stat theirs;
    if (twin >= 0 && socket_of(client) == fd && fstat(twin, &ours) == 0 && fstat(fd, &theirs) == 0 &&
        S_ISSOCK(ours.st_mode) && ours.st_ino == theirs.st_ino) {
        return twin;
    }
    private_close(twin);
    return -1;
}

void client_hide_socket(zhandle_t *client)
{
    /* Making a twin marks the original close-on-exec. */
    private_close(borrow_socket(client));
}

void client_sever(zhandle_t *client)
{
    int twin = borrow_socket(client);
    if (twin >= 0) {
        shutdown(twin, SHUT_RDWR);
        private_close(twin);
    }
}
