/* Sessions that the server shortens, lengthens or forgets, and the client's effects on its process. */
#include "harness/checkup.h"
#include "harness/runner.h"
#include "servers/zookeeper_server.h"

#include <fcntl.h>
#include <sys/stat.h>

CASE(a_lease_follows_the_session_timeout_that_the_server_grants, 0)
{
    zookeeper_restart_with((zookeeper_config){.settings = TEXT("maxSessionTimeout=%d\n", SHORT_TTL_MS)});
    findings found = findings_of(store_url("ttl=1h").bytes);
    assert_int_equal(found.lease_ms, SHORT_TTL_MS);
    assert_sole_warning(found, "maxSessionTimeout");

    relay *relay;
    onelock_lock *lock = hold(open_relayed("ttl=1h", &relay), "key");
    THROUGHOUT(2 * SHORT_TTL_MS, onelock_held(lock) && onelock_remaining_ms(lock) < SHORT_TTL_MS);
    relay_set(relay, RELAY_STALL);
    onelock_lock *contenders = hold_when_free(open_store("ttl=1h"), "key");
    assert_false(onelock_held(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(contenders);
    the_backend->restart(false);
}

CASE(a_longer_session_gives_a_warning_and_no_longer_lease, 0)
{
    findings found = findings_of(store_url("ttl=100ms").bytes);
    assert_int_equal(found.lease_ms, 200);
    assert_sole_warning(found, "minSessionTimeout");
    onelock_lock *lock = hold_when_free(open_store("ttl=100ms"), "key");
    assert_true(onelock_remaining_ms(lock) <= 100);
    onelock_release(lock, NULL);
}

/* Such a server refuses a session that has seen later transactions than its own, with no reason given. */
CASE(a_servers_data_loss_is_detected_long_before_the_lease_ends, 0)
{
    onelock_store *idle = open_store("ttl=1h");
    for (int i = 0; i < 100; i++) {
        EXPECT(ONELOCK_OK, probe(idle, "key"));
    }
    onelock_lock *lock = hold(open_store("ttl=1h"), "key");
    the_backend->restart(false);
    EVENTUALLY(!onelock_held(lock));
    onelock_lock *next = hold_when_free(idle, "key");
    assert_true(onelock_token(next) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(next);
}

static bool is_inherited_socket(int fd)
{
    struct stat file;
    return fcntl(fd, F_GETFD) == 0 && fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode);
}

static size_t count_inherited_sockets(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        count += is_inherited_socket(fd);
    }
    return count;
}

CASE(the_client_prints_nothing_reseeds_nothing_and_leaks_no_socket_to_children, 0)
{
    srandom(42);
    long first = random();
    srandom(42);
    relay *relay;
    onelock_store *store = open_relayed("", &relay);
    FILE *captured = tmpfile();
    int standard_error = dup(STDERR_FILENO);
    REQUIRE(captured && dup2(fileno(captured), STDERR_FILENO) >= 0);
    size_t inherited_before = count_inherited_sockets();
    relay_drop_reply_to(relay, "invoice");
    onelock_status status = probe(store, "invoice");
    size_t inherited_after = count_inherited_sockets();
    close_store(store);
    dup2(standard_error, STDERR_FILENO);
    close(standard_error);
    struct stat file;
    REQUIRE(fstat(fileno(captured), &file) == 0 && fclose(captured) == 0);

    assert_int_equal(status, ONELOCK_OK);
    assert_int_equal(file.st_size, 0);
    assert_int_equal(random(), first);
    assert_int_equal(inherited_after, inherited_before);
}
