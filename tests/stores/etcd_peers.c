/* Sharing locks with the real `etcdctl lock`. */
#include "etcd_fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

typedef struct peer {
    pid_t pid;
    int fd;
} peer;

/* It prints its key once it holds the lock, and releases it on SIGINT. */
static peer start_peer(const char *name)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    pid_t pid = process_start(
        (const char *[]){"etcdctl", TEXT("--endpoints=127.0.0.1:%d", the_port), "lock", name, NULL}, ends[1]);
    close(ends[1]);
    return (peer){pid, ends[0]};
}

static bool holds(peer peer)
{
    char byte;
    return recv(peer.fd, &byte, 1, MSG_DONTWAIT | MSG_PEEK) == 1;
}

static void end_peer(peer peer)
{
    process_end(peer.pid, SIGINT);
    close(peer.fd);
}

CASE(etcdctl_and_onelock_exclude_each_other, 0)
{
    static outcome wait;
    const char *names[] = {"team:42", "/locks/team 42", "\xef\xbc\x9a%2F\x01\xff\xf0\x9f\x94\x92/"};
    onelock_store *store = open_store("");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        onelock_lock *lock = hold(store, names[i]);
        peer peer = start_peer(names[i]);
        await_waiters(store, names[i], 1);
        THROUGHOUT(300, !holds(peer));
        release(lock);
        EVENTUALLY(holds(peer));

        EXPECT(ONELOCK_BUSY, probe(store, names[i]));
        onelock_info info = inspect(store, names[i]);
        assert_true(info.held && info.foreign && !info.token);
        assert_in_range(info.remaining_ms, 1, 60000);
        start_wait(store, names[i], &wait);
        await_waiters(store, names[i], 1);
        THROUGHOUT(300, wait.calls == 0);
        int64_t freed_ms = (int64_t)time(NULL) * 1000;
        end_peer(peer);
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        assert_true(inspect(store, names[i]).since_ms >= freed_ms);
        release(wait.lock);
    }
}

CASE(etcdctls_lock_is_listed_and_broken_only_by_force, 0)
{
    onelock_store *store = open_store("");
    peer peer = start_peer("key");
    EVENTUALLY(holds(peer));
    assert_int_equal(count_listed(store, "", 0), 0);
    assert_int_equal(count_listed(store, "", ONELOCK_FORCE), 1);
    EXPECT(ONELOCK_DENIED, onelock_break(store, "key", 0, NULL, &error));
    bool broken;
    EXPECT(ONELOCK_OK, onelock_break(store, "key", ONELOCK_FORCE, &broken, &error));
    assert_true(broken);
    EXPECT(ONELOCK_OK, probe(store, "key"));
    end_peer(peer);
}

enum {
    PEER_COUNT = 3,
    ADDS_BY_EACH_PEER = 15
};

typedef struct counter {
    onelock_store *stores[3];
    const char *path;
    atomic_long adds;
} counter;

static long load_number(const char *path)
{
    char digits[24] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, digits, sizeof digits - 1);
    close(fd);
    return size > 0 ? strtol(digits, NULL, 10) : 0;
}

static bool store_number(const char *path, long number)
{
    FILE *file = fopen(path, "we");
    return file && fprintf(file, "%ld\n", number) > 0 && fclose(file) == 0;
}

static bool add_until_peers_end(size_t index, void *data)
{
    counter *counter = data;
    int64_t give_up = now_ms() + 3 * TEST_TIMEOUT_MS;
    for (bool peers_ended = false; !peers_ended; counter->adds++) {
        onelock_lock *lock;
        if (onelock_acquire(counter->stores[index], "counter", ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS),
                            &lock, NULL) != ONELOCK_OK) {
            return false;
        }
        long seen = load_number(counter->path);
        usleep(5000);
        bool written = store_number(counter->path, seen + 1);
        peers_ended = load_number(TEXT("%s.peers", counter->path)) == PEER_COUNT * ADDS_BY_EACH_PEER;
        if (onelock_release(lock, NULL) != ONELOCK_OK || !written || now_ms() > give_up) {
            return false;
        }
    }
    return true;
}

CASE(contention_with_etcdctl_loses_no_update, 0)
{
    counter counter = {{open_store(""), open_store(""), open_store("")},
                       .path = TEXT("%s/sum", scratch_directory())};
    REQUIRE(store_number(counter.path, 0) && store_number(TEXT("%s.peers", counter.path), 0));
    const char *add =
        "for f in \"$0\" \"$0.peers\"; do read n <\"$f\"; sleep 0.005; echo $((n + 1)) >\"$f\"; done";
    const char *loop = TEXT("for i in $(seq %d); do etcdctl --endpoints=127.0.0.1:%d lock counter -- "
                            "sh -c \"$1\" \"$0\" || exit 1; done",
                            ADDS_BY_EACH_PEER, the_port);
    pid_t peers[PEER_COUNT];
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        peers[i] = process_start((const char *[]){"sh", "-c", loop, counter.path, add, NULL}, -1);
    }
    on_threads(COUNT_OF(counter.stores), add_until_peers_end, &counter);
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        assert_int_equal(process_end(peers[i], 0), 0);
    }
    assert_int_equal(load_number(counter.path), counter.adds + PEER_COUNT * ADDS_BY_EACH_PEER);
}
