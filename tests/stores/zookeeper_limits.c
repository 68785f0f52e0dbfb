/* Requests and transactions near jute.maxbuffer, servers that are silent or have low limits, and a process
 * with few threads. */
#include "harness/checkup.h"
#include "harness/runner.h"
#include "servers/zookeeper_server.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char names[ONELOCK_KEYS_MAX + 1][ONELOCK_KEY_MAX + 1];
static const char *keys[ONELOCK_KEYS_MAX + 1];

/* Every byte of these keys is escaped, and so takes three in a path. */
static void make_longest_keys(char filler)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        memset(names[i], filler, ONELOCK_KEY_MAX);
        names[i][0] = (char)(0x80 + i / 64);
        names[i][1] = (char)(0x80 + i % 64);
        keys[i] = names[i];
    }
}

/* Has the longest prefix, and the longest root with which the docs promise that any call's keys fit. One
 * timeout must cover the release of all keys of a call. */
static text longest_url(int port, const char *options)
{
    text url;
    char *end = url.bytes +
                sprintf(url.bytes, "zookeeper://127.0.0.1:%d/%049d?timeout=60s%s&prefix=", port, 0, options);
    for (int i = 0; i < ONELOCK_PREFIX_MAX; i++) {
        end = stpcpy(end, "%25");
    }
    return url;
}

static onelock_lock *hold_all(onelock_store *store, size_t count)
{
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, count,
                                           ONELOCK_OPTIONS(.wait_ms = 3 * TEST_TIMEOUT_MS), &lock, &error));
    return lock;
}

CASE(the_server_restarts_after_the_fullest_session_has_ended, 0)
{
    make_longest_keys('\xff');
    relay *relay;
    open_relayed("", &relay);
    onelock_store *store = open_url(longest_url(relay_port(relay), "&ttl=9s").bytes, NULL);
    onelock_lock *all = hold_all(store, ONELOCK_KEYS_MAX);
    onelock_store *contender = open_url(longest_url(the_port, "").bytes, NULL);
    assert_int_equal(count_listed(contender, "", 0), ONELOCK_KEYS_MAX);
    assert_contains(error_of_try(store, keys[ONELOCK_KEYS_MAX], ONELOCK_EXHAUSTED).bytes, "more handles");
    /* A waiter's node counts too. */
    onelock_lock *theirs = hold(contender, keys[ONELOCK_KEYS_MAX]);
    onelock_lock *lock;
    EXPECT(ONELOCK_EXHAUSTED, onelock_acquire(store, keys[ONELOCK_KEYS_MAX],
                                              ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock, &error));
    release(theirs);
    assert_true(onelock_held(all));

    relay_set(relay, RELAY_CUT);
    release(hold_when_free(contender, keys[0]));
    the_backend->restart(true);
    release(hold_when_free(contender, keys[0]));
    EXPECT(ONELOCK_LOST, onelock_release(all, &error));
}

CASE(a_release_frees_capacity_in_the_session, 0)
{
    make_longest_keys('\xfe');
    onelock_store *store = open_url(longest_url(the_port, "").bytes, NULL);
    onelock_lock *most = hold_all(store, ONELOCK_KEYS_MAX - 1);
    onelock_lock *last = hold(store, keys[ONELOCK_KEYS_MAX - 1]);
    error_of_try(store, keys[ONELOCK_KEYS_MAX], ONELOCK_EXHAUSTED);
    release(last);
    EXPECT(ONELOCK_OK, probe(store, keys[ONELOCK_KEYS_MAX]));
    release(most);
}

/* The client sends all of its watches in one request when it reconnects. */
CASE(a_session_with_many_waits_can_reconnect, 0)
{
    static outcome waits[600];
    make_longest_keys('\xfd');
    onelock_lock *theirs = hold_all(open_url(longest_url(the_port, "").bytes, NULL), COUNT_OF(waits));
    relay *relay;
    open_relayed("", &relay);
    onelock_store *store = open_url(longest_url(relay_port(relay), "").bytes, NULL);
    onelock_lock *lock = hold(store, "mine");
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        start_acquire(store, keys[i], ONELOCK_OPTIONS(.wait_ms = 3 * TEST_TIMEOUT_MS), &waits[i]);
    }
    EVENTUALLY(the_backend->leftovers() == 2 * COUNT_OF(waits) + 1 &&
               zookeeper_number(0, "mntr", "zk_watch_count") > 480);
    /* This is answered after the requests of the waiters. */
    assert_true(inspect(store, "mine").held);
    relay_drop_reply_to(relay, "other");
    release(hold_when_free(store, "other"));
    assert_int_equal(relay_caught(relay), 1);
    release(lock);
    release(theirs);
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        release(waits[i].lock);
    }
}

/* A handle starts at a random host, so the URL is opened many times. */
CASE(the_first_request_has_time_to_skip_a_silent_host, 0)
{
    int silent;
    int listener = listen_on_free_port(&silent);
    for (int i = 0; i < 6; i++) {
        onelock_store *store =
            open_url(TEXT("zookeeper://127.0.0.1:%d,127.0.0.1:%d?timeout=2s", silent, the_port), NULL);
        assert_false(inspect(store, "key").held);
        close_store(store);
    }
    close(listener);
}

static bool return_largest_result(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    static char zeros[ONELOCK_RESULT_MAX];
    return onelock_result_append(result, zeros, sizeof zeros);
}

static atomic_bool server_closes_first;

/* Replaces the C library's function. If the flag is set, the result of a connect is read only after the
 * server has closed that connection, as can happen on a busy machine. */
__attribute__((visibility("default"))) int getsockopt(int fd, int level, int name, void *value,
                                                      socklen_t *size)
{
    if (server_closes_first && level == SOL_SOCKET && name == SO_ERROR) {
        poll(&(struct pollfd){.fd = fd}, 1, 1000);
    }
    return (int)syscall(SYS_getsockopt, fd, level, name, value, size);
}

CASE(low_limits_of_the_server_are_named, 0)
{
    int port = zookeeper_start_spare(
        (zookeeper_config){"maxClientCnxns=3\n", .property = "-Djute.maxbuffer=100000"});
    const char *url = TEXT("zookeeper://127.0.0.1:%d", port);
    findings found = findings_of(url);
    assert_contains(found.warnings, "jute.maxbuffer is below the default");
    assert_contains(found.warnings, "takes 3 connections from one machine");

    onelock_store *stores[] = {open_url(url, NULL), open_url(url, NULL), open_url(url, NULL)};
    onelock_lock *lock = hold_when_free(stores[0], "held");
    onelock_error why;
    assert_int_equal(onelock_once(stores[0], "large", NULL, return_largest_result, NULL, NULL, &why),
                     ONELOCK_EXHAUSTED);
    assert_contains(why.message, "jute.maxbuffer");
    release(hold_when_free(stores[1], "key"));
    release(hold_when_free(stores[2], "key"));
    expect_try_error(ONELOCK_UNAVAILABLE, "maxClientCnxns", url);
    server_closes_first = true;
    text message = error_of_try(open_url(url, NULL), "key", ONELOCK_UNAVAILABLE);
    server_closes_first = false;
    assert_contains(message.bytes, "maxClientCnxns");
    release(lock);
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        close_store(stores[i]);
    }
    zookeeper_kill(ZOOKEEPER_SPARE);
}

CASE(a_server_that_gives_only_local_sessions_is_refused, 0)
{
    /* An ensemble of one, because a standalone server has no local sessions. */
    const char *settings = TEXT("standaloneEnabled=false\nlocalSessionsEnabled=true\n%s\n",
                                zookeeper_server_line(ZOOKEEPER_SPARE).bytes);
    int port = zookeeper_start_spare((zookeeper_config){.settings = settings});
    expect_try_error(ONELOCK_UNSUPPORTED, "localSessionsUpgradingEnabled",
                     TEXT("zookeeper://127.0.0.1:%d", port));
    zookeeper_kill(ZOOKEEPER_SPARE);
}

/* The client's threads have the default stack, which `ulimit -s` sets. Only two such stacks fit. */
CASE(no_memory_for_the_clients_threads_is_an_error, 0)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip();
#endif
    FILE *output = popen(
        TEXT("ulimit -s 1000000 && ulimit -v 2900000 && exec timeout 20 '%s' status --store '%s' key 2>&1",
             COMMAND_PATH, store_url("").bytes),
        "re");
    text printed = {""};
    REQUIRE(output && fread(printed.bytes, 1, sizeof printed.bytes - 1, output) > 0);
    int status = pclose(output);
    assert_contains(printed.bytes, "cannot start the ZooKeeper client's threads");
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) != 0);
}
