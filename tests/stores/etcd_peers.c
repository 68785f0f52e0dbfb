/* Sharing locks with the real `etcdctl lock`. */
#include "etcd_cases.h"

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
    PEERS_IN_CROWD = 3,
    ADDS_BY_EACH_PEER = 15
};

typedef struct crowd {
    onelock_store *stores[3];
    const char *path;
    atomic_long adds;
} crowd;

static long read_number(const char *path)
{
    char digits[24] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, digits, sizeof digits - 1);
    close(fd);
    return size > 0 ? strtol(digits, NULL, 10) : 0;
}

static bool write_number(const char *path, long number)
{
    FILE *file = fopen(path, "we");
    return file && fprintf(file, "%ld\n", number) > 0 && fclose(file) == 0;
}

static bool add_until_peers_end(size_t index, void *data)
{
    crowd *crowd = data;
    int64_t give_up = now_ms() + 3 * TEST_TIMEOUT_MS;
    for (bool peers_ended = false; !peers_ended; crowd->adds++) {
        onelock_lock *lock;
        if (onelock_acquire(crowd->stores[index], "counter", ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS),
                            &lock, NULL) != ONELOCK_OK) {
            return false;
        }
        long seen = read_number(crowd->path);
        usleep(5000);
        bool written = write_number(crowd->path, seen + 1);
        peers_ended = read_number(TEXT("%s.peers", crowd->path)) == PEERS_IN_CROWD * ADDS_BY_EACH_PEER;
        if (onelock_release(lock, NULL) != ONELOCK_OK || !written || now_ms() > give_up) {
            return false;
        }
    }
    return true;
}

CASE(a_crowd_with_etcdctl_loses_no_update, 0)
{
    crowd crowd = {{open_store(""), open_store(""), open_store("")},
                   .path = TEXT("%s/sum", scratch_directory())};
    REQUIRE(write_number(crowd.path, 0) && write_number(TEXT("%s.peers", crowd.path), 0));
    const char *add =
        "for f in \"$0\" \"$0.peers\"; do read n <\"$f\"; sleep 0.005; echo $((n + 1)) >\"$f\"; done";
    const char *loop = TEXT("for i in $(seq %d); do etcdctl --endpoints=127.0.0.1:%d lock counter -- "
                            "sh -c \"$1\" \"$0\" || exit 1; done",
                            ADDS_BY_EACH_PEER, the_port);
    pid_t peers[PEERS_IN_CROWD];
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        peers[i] = process_start((const char *[]){"sh", "-c", loop, crowd.path, add, NULL}, -1);
    }
    on_threads(COUNT_OF(crowd.stores), add_until_peers_end, &crowd);
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        assert_int_equal(process_end(peers[i], 0), 0);
    }
    assert_int_equal(read_number(crowd.path), crowd.adds + PEERS_IN_CROWD * ADDS_BY_EACH_PEER);
}
