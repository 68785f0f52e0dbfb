#include "stores/zookeeper/client.h"

#include "base/error.h"
#include "base/private_fd.h"

#include <netdb.h>
#include <string.h>
#include <sys/stat.h>

enum {
    ADDRESSES_MAX = 32,
    ADDRESS_SIZE = 80
};

typedef struct address_list {
    size_t count;
    char at[ADDRESSES_MAX][ADDRESS_SIZE];
} address_list;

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

onelock_status client_start(const ensemble *ensemble, uint64_t first, nanos session_timeout,
                            watcher_fn watcher, void *context, zhandle_t **client, size_t *addresses,
                            onelock_error *error)
{
    /* Given names, the client would look them up on its I/O thread, and stop if one were missing. */
    address_list list = {0};
    int failure = EAI_NONAME;
    for (size_t i = 0; i < ensemble->count; i++) {
        int result = add_addresses(&list, ensemble->hosts[i], ensemble->ports[i]);
        failure = result ? result : failure;
    }
    if (list.count == 0) {
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot resolve the host name: %s",
                         gai_strerror(failure));
    }
    /* After a failure it skips an address, so it reaches all only if their number is odd. */
    *addresses = list.count | 1;
    char hosts[(ADDRESSES_MAX + 1) * ADDRESS_SIZE];
    char *end = hosts;
    for (size_t i = 0; i < *addresses; i++) {
        end = stpcpy(stpcpy(end, i ? "," : ""), list.at[(first % list.count + i) % list.count]);
    }
    /* To shuffle them itself, it would reseed the application's random(3). */
    zoo_deterministic_conn_order(1);
    /* It doubles this in an int. */
    int timeout_ms = (int)earlier(session_timeout / MILLISECOND, INT32_MAX / 2);
    *client = zookeeper_init2(hosts, watcher, timeout_ms, NULL, context, ZOO_NO_LOG_CLIENTENV, discard_log);
    if (!*client) {
        return error_system(error, errno, "cannot start the ZooKeeper client");
    }
    zoo_set_servers_resolution_delay(*client, -1);
    const char *login = ensemble->login;
    if (login && zoo_add_auth(*client, "digest", login, (int)strlen(login), NULL, NULL) == ZSYSTEMERROR) {
        zookeeper_close(*client);
        return error_no_memory(error);
    }
    return ONELOCK_OK;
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
