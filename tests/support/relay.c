#include "support/relay.h"

#include "support/check.h"
#include "support/process.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

enum {
    PAIRS_MAX = 128,
    CLIENT = 0,
    SERVER = 1
};

typedef struct pair {
    int fds[2];
    bool drops_reply;
    bool held_back;
} pair;

struct relay {
    int listener;
    int port;
    int server_port;
    pthread_t thread;
    pthread_mutex_t mutex; /* guards the rest */
    relay_mode mode;
    bool stopping;
    char trigger[256];
    bool trigger_holds_back;
    size_t caught;
    size_t requests;
    size_t count;
    pair pairs[PAIRS_MAX];
};

static void close_pair(relay *relay, size_t index)
{
    close(relay->pairs[index].fds[CLIENT]);
    close(relay->pairs[index].fds[SERVER]);
    relay->pairs[index] = relay->pairs[--relay->count];
}

static void accept_client(relay *relay)
{
    int client = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC);
    bool refused = client < 0 || relay->mode == RELAY_CUT || relay->count == PAIRS_MAX;
    int server = refused ? -1 : connect_to_port(relay->server_port);
    if (server < 0) {
        close(client);
        return;
    }
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    relay->pairs[relay->count++] = (pair){.fds = {client, server}};
}

/* False when the pair is done with. */
static bool forward(relay *relay, pair *pair, int from)
{
    char bytes[65536];
    ssize_t size = recv(pair->fds[from], bytes, sizeof bytes, MSG_DONTWAIT | MSG_PEEK);
    if (size <= 0 || (from == SERVER && pair->drops_reply)) {
        return false;
    }
    if (from == CLIENT && *relay->trigger &&
        memmem(bytes, (size_t)size, relay->trigger, strlen(relay->trigger))) {
        *relay->trigger = '\0';
        relay->caught++;
        pair->held_back = relay->trigger_holds_back;
        pair->drops_reply = !relay->trigger_holds_back;
    }
    if (pair->held_back) {
        return true;
    }
    relay->requests += from == CLIENT;
    size = recv(pair->fds[from], bytes, (size_t)size, MSG_DONTWAIT);
    return size > 0 && send(pair->fds[!from], bytes, (size_t)size, MSG_NOSIGNAL) == size;
}

static bool is_moving(const relay *relay, const pair *pair)
{
    return relay->mode == RELAY_FORWARD && !pair->held_back;
}

static void *relay_traffic(void *argument)
{
    relay *relay = argument;
    pthread_mutex_lock(&relay->mutex);
    while (!relay->stopping) {
        struct pollfd fds[2 * PAIRS_MAX + 1];
        size_t count = relay->count;
        for (size_t i = 0; i < 2 * count; i++) {
            const pair *pair = &relay->pairs[i / 2];
            fds[i] = (struct pollfd){is_moving(relay, pair) ? pair->fds[i % 2] : -1, POLLIN, 0};
        }
        fds[2 * count] = (struct pollfd){relay->listener, POLLIN, 0};
        pthread_mutex_unlock(&relay->mutex);
        poll(fds, 2 * count + 1, 2);
        pthread_mutex_lock(&relay->mutex);
        for (size_t i = count == relay->count ? count : 0; i-- > 0;) {
            for (int side = CLIENT; side <= SERVER; side++) {
                pair *pair = &relay->pairs[i];
                if (fds[2 * i + (size_t)side].revents && is_moving(relay, pair) &&
                    !forward(relay, pair, side)) {
                    close_pair(relay, i);
                    break;
                }
            }
        }
        if (fds[2 * count].revents) {
            accept_client(relay);
        }
    }
    pthread_mutex_unlock(&relay->mutex);
    return NULL;
}

relay *relay_start(int server_port)
{
    relay *made = calloc(1, sizeof *made);
    REQUIRE(made);
    made->server_port = server_port;
    made->listener = listen_on_free_port(&made->port);
    pthread_mutex_init(&made->mutex, NULL);
    REQUIRE(pthread_create(&made->thread, NULL, relay_traffic, made) == 0);
    return made;
}

void relay_stop(relay *relay)
{
    relay_set(relay, RELAY_CUT);
    pthread_mutex_lock(&relay->mutex);
    relay->stopping = true;
    pthread_mutex_unlock(&relay->mutex);
    pthread_join(relay->thread, NULL);
    close(relay->listener);
    free(relay);
}

int relay_port(const relay *relay)
{
    return relay->port;
}

void relay_set(relay *relay, relay_mode mode)
{
    pthread_mutex_lock(&relay->mutex);
    relay->mode = mode;
    while (mode == RELAY_CUT && relay->count > 0) {
        close_pair(relay, 0);
    }
    pthread_mutex_unlock(&relay->mutex);
}

static void set_trigger(relay *relay, const char *text, bool holds_back)
{
    pthread_mutex_lock(&relay->mutex);
    snprintf(relay->trigger, sizeof relay->trigger, "%s", text);
    relay->trigger_holds_back = holds_back;
    pthread_mutex_unlock(&relay->mutex);
}

void relay_drop_reply_to(relay *relay, const char *text)
{
    set_trigger(relay, text, false);
}

void relay_hold_back(relay *relay, const char *text)
{
    set_trigger(relay, text, true);
}

void relay_deliver(relay *relay)
{
    pthread_mutex_lock(&relay->mutex);
    for (size_t i = relay->count; i-- > 0;) {
        pair *pair = &relay->pairs[i];
        bool was_held = pair->held_back;
        pair->held_back = false;
        if (was_held && !forward(relay, pair, CLIENT)) {
            close_pair(relay, i);
        }
    }
    pthread_mutex_unlock(&relay->mutex);
}

static size_t read_counter(relay *relay, const size_t *counter)
{
    pthread_mutex_lock(&relay->mutex);
    size_t value = *counter;
    pthread_mutex_unlock(&relay->mutex);
    return value;
}

size_t relay_caught(relay *relay)
{
    return read_counter(relay, &relay->caught);
}

size_t relay_requests(relay *relay)
{
    return read_counter(relay, &relay->requests);
}
