#include "harness/peer.h"

#include "servers/zookeeper_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define CLIENTS PEERS "/clients/"

/* A JVM on a busy machine takes a while to start. */
enum {
    REPLY_PATIENCE_MS = 6 * TEST_TIMEOUT_MS
};

typedef struct program {
    const char *clients; /* each between spaces */
    const char *made;    /* there once it has been built */
    const char *words[5];
} program;

static const program programs[] = {
    {" redisson redisson-fair redisson-cluster redisson-cluster-fair curator ",
     CLIENTS "java/.built",
     {"java", "-cp", CLIENTS "java:" CLIENTS "java/jars/*", "Peer"}},
    {" onelock-java onelock-java-table onelock-spring lock4j-redisson lock4j-template shedlock "
     "jdbc-lock-registry ",
     CLIENTS "spring/.built",
     /* lock4j uses the common pool. On two cores the JVM would start a thread for each task instead. */
     {"java", "-Djava.util.concurrent.ForkJoinPool.common.parallelism=4", "-cp",
      CLIENTS "spring:" CLIENTS "spring/jars/*", "Peer"}},
    {" redsync rueidislock etcd bare-etcd river ", CLIENTS "go/.built", {CLIENTS "go/peer"}},
    {" redis-py onelock-python procrastinate onelock-python-jobs ",
     CLIENTS "python/.built",
     {"env", "PYTHONPATH=" PYTHON_PACKAGES, CLIENTS "python/venv/bin/python", CLIENTS "python/peer.py"}},
};

static const program *program_of(const char *client)
{
    static const program c_peer = {"", C_PEER_PATH, {C_PEER_PATH}};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        if (strstr(programs[i].clients, TEXT(" %s ", client))) {
            return &programs[i];
        }
    }
    return &c_peer;
}

static peer start(const char *client, const char *address)
{
    const program *program = program_of(client);
    if (access(program->made, F_OK) != 0) {
        STOP("%s is not built: `make test-peers` and `make bench` build their peers in %s", client, PEERS);
    }
    const char *argv[COUNT_OF(program->words) + 3] = {0};
    size_t count = 0;
    for (; count < COUNT_OF(program->words) && program->words[count]; count++) {
        argv[count] = program->words[count];
    }
    argv[count] = client;
    argv[count + 1] = address;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    peer peer = {client, process_start(argv, ends[1]), .fd = ends[0]};
    close(ends[1]);
    return peer;
}

void peers_start(peer *peers, size_t count, const char *client, const char *address)
{
    /* Two at a time, so that the time that one takes does not grow with their number. */
    for (size_t i = 0; i <= count; i++) {
        if (i < count) {
            peers[i] = start(client, address);
        }
        REQUIRE(i == 0 || strcmp(peer_reply(&peers[i - 1]).bytes, "ready") == 0);
    }
}

void peers_end(peer *peers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        close(peers[i].fd);
    }
    for (size_t i = 0; i < count; i++) {
        REQUIRE(process_end(peers[i].pid, 0) == 0);
    }
}

text peer_address(const backend *backend, int port)
{
    text address;
    if (backend->abilities & (NATIVE_SQL | TABLE_SQL)) {
        /* The URL's first option turns TLS off, and the rest are onelock's. */
        address = backend->url(port);
        address.bytes[strcspn(address.bytes, "&")] = '\0';
    } else {
        format_text(&address, "127.0.0.1:%d", port);
    }
    return address;
}

void peer_order(const peer *peer, const char *order, const char *key)
{
    const char *root = strcmp(peer->client, "curator") == 0          ? ZOOKEEPER_ROOT "/"
                       : strcmp(peer->client, "bare-zookeeper") == 0 ? "/"
                                                                     : "";
    const char *line = TEXT("%s %s%s\n", order, root, key);
    if (send(peer->fd, line, strlen(line), MSG_NOSIGNAL) < 0) {
        STOP("%s has ended", peer->client);
    }
}

static bool is_readable(const peer *peer, int ms)
{
    return poll(&(struct pollfd){peer->fd, .events = POLLIN}, 1, ms) == 1;
}

bool peer_has_replied(const peer *peer)
{
    return is_readable(peer, 0);
}

text peer_reply(const peer *peer)
{
    text line = {""};
    for (size_t size = 0; !strchr(line.bytes, '\n'); size = strlen(line.bytes)) {
        if (!is_readable(peer, REPLY_PATIENCE_MS)) {
            STOP("%s does not reply", peer->client);
        }
        if (read(peer->fd, line.bytes + size, sizeof line.bytes - size - 1) <= 0) {
            STOP("%s has ended", peer->client);
        }
    }
    line.bytes[strcspn(line.bytes, "\n")] = '\0';
    return line;
}

static long long unix_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

long long peers_run(peer *peers, size_t count, load load)
{
    const char *path = TEXT("%s/counter", scratch_directory());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int64_t counter = 0;
    REQUIRE(pwrite(file, &counter, sizeof counter, 0) == sizeof counter);

    long long from = unix_us() + load.lead_ms * 1000LL;
    const char *plan = TEXT("%s %d %lld %lld", load.key, load.threads, from, from + load.ms * 1000LL);
    for (size_t i = 0; i < count; i++) {
        peer_order(&peers[i], load.work_us ? "contend" : "spread",
                   load.work_us ? TEXT("%s %d %s", plan, load.work_us, path) : plan);
    }
    long long all = 0;
    for (peer *peer = peers; peer < peers + count; peer++) {
        text reply = peer_reply(peer);
        char *rest;
        all += strtoll(reply.bytes, &rest, 10);
        peer->grants = strtoll(rest, &rest, 10);
        peer->worst_wait_us = strtoll(rest, NULL, 10);
    }

    REQUIRE(pread(file, &counter, sizeof counter, 0) == sizeof counter);
    close(file);
    return load.work_us ? all - counter : 0;
}
