/* ZooKeeper's URLs: hosts, roots and accounts. */
#include "harness/checkup.h"
#include "harness/runner.h"
#include "zookeeper_peer.h"

static text url_of(const char *account, const char *rest)
{
    text url;
    format_text(&url, "zookeeper://%s127.0.0.1:%d%s", account, the_port, rest);
    return url;
}

static onelock_store *open_as(const char *account, const char *rest)
{
    return open_url(url_of(account, rest).bytes, NULL);
}

CASE(a_root_is_made_when_needed_and_keeps_locks_apart, 0)
{
    peer_connect();
    onelock_store *deep = open_as("", "/a/b%20c/d/");
    assert_false(inspect(deep, "key").held);
    assert_int_equal(count_listed(deep, "", 0), 0);
    assert_false(peer_exists("/a"));
    onelock_lock *locks[] = {hold(deep, "key"), hold(open_as("", ""), "key")};
    peer_only_child("/a/b c/d/key");
    peer_only_child("/onelock/key");
    EXPECT(ONELOCK_BUSY, probe(open_as("", "/a/b%20c/d"), "key"));
    EXPECT(ONELOCK_BUSY, probe(open_url(TEXT("zk://localhost:%d/", the_port), NULL), "key"));
    release(locks[0]);
    release(locks[1]);
    peer_close();
}

CASE(a_bad_url_is_refused_with_its_cause, 0)
{
    expect_try_error(ONELOCK_INVALID, "path", url_of("", "/a//b").bytes);
    expect_try_error(ONELOCK_INVALID, "path", url_of("", "/a/../b").bytes);
    expect_try_error(ONELOCK_INVALID, "path", url_of("", "/a%01").bytes);
    expect_try_error(ONELOCK_INVALID, "512", url_of("", TEXT("/%0512d", 0)).bytes);
    expect_try_error(ONELOCK_INVALID, "password", url_of("app@", "").bytes);
    expect_try_error(ONELOCK_INVALID, "user", url_of(":secret@", "").bytes);
    expect_try_error(ONELOCK_INVALID, "colon", url_of("a%3Ab:secret@", "").bytes);
    expect_try_error(ONELOCK_INVALID, "acl", url_of("", "?acl=creator").bytes);
    expect_try_error(ONELOCK_INVALID, "acl", url_of("app:secret@", "?acl=world").bytes);
    expect_try_error(ONELOCK_INVALID, "Unix sockets", TEXT("zookeeper://%%2Fnowhere:%d", the_port));
    expect_try_error(ONELOCK_INVALID, "chroot", url_of("", "?chroot=a").bytes);
}

CASE(the_longest_root_and_the_worst_name_fit_together, 0)
{
    char key[ONELOCK_KEY_MAX + 1] = "";
    memset(key, '\xff', ONELOCK_KEY_MAX);
    onelock_store *store = open_as("", TEXT("/%0511d?prefix=%0128d", 0, 0));
    onelock_lock *lock = hold(store, key);
    assert_int_equal(count_listed(store, "\xff", 0), 1);
    release(lock);
}

/* A handle starts at a random host, so each URL is opened many times. */
CASE(one_host_that_answers_is_enough, 0)
{
    relay *dead;
    open_relayed("", &dead);
    relay_set(dead, RELAY_CUT);
    text hosts = {""};
    char *end = hosts.bytes;
    for (int dead_hosts = 1; dead_hosts <= 4; dead_hosts++) {
        end += sprintf(end, "127.0.0.1:%d,", relay_port(dead));
        for (int i = 0; i < 10; i++) {
            onelock_store *store = open_as(hosts.bytes, "");
            release(hold(store, "key"));
            close_store(store);
        }
    }
    expect_try_error(ONELOCK_UNAVAILABLE, "every server refused",
                     TEXT("zookeeper://%s127.0.0.1:%d?timeout=1h", hosts.bytes, relay_port(dead)));
}

CASE(a_hold_moves_from_a_silent_host_to_the_next, 0)
{
    relay *relays[2];
    open_relayed("", &relays[0]);
    open_relayed("", &relays[1]);
    relay_set(relays[1], RELAY_STALL);
    onelock_store *store = open_url(TEXT("zookeeper://127.0.0.1:%d,127.0.0.1:%d?ttl=6s&timeout=500ms",
                                         relay_port(relays[0]), relay_port(relays[1])),
                                    NULL);
    onelock_lock *lock = hold_when_free(store, "key");
    relay_set(relays[0], RELAY_STALL);
    relay_set(relays[1], RELAY_FORWARD);
    int64_t stalled_end = now_ms() + onelock_remaining_ms(lock);
    EVENTUALLY(now_ms() + onelock_remaining_ms(lock) > stalled_end + 500);
    release(lock);
}

CASE(digest_authentication_keeps_other_accounts_out, 0)
{
    static outcome wait;
    FILE *file = fopen(TEXT("%s/password", scratch_directory()), "we");
    REQUIRE(file && fputs("se:cret word\n", file) >= 0 && fclose(file) == 0);
    onelock_store *store = open_as("app:se:cret%20word@", "/private");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_as("app@", TEXT("/private?password_file=%s/password", scratch_directory())), "key",
               &wait);
    await_waiters(store, "key", 1);

    const char *other_accounts[] = {"", "app:secret@", "other:secret@"};
    for (size_t i = 0; i < COUNT_OF(other_accounts); i++) {
        expect_try_error(ONELOCK_DENIED, "ACL", url_of(other_accounts[i], "/private").bytes);
        expect_try_error(ONELOCK_DENIED, "ACL", url_of(other_accounts[i], "/private/further/down").bytes);
        onelock_store *other = open_as(other_accounts[i], "/private");
        onelock_report *report;
        EXPECT(ONELOCK_DENIED, onelock_inspect(other, "key", &report, &error));
        EXPECT(ONELOCK_DENIED, onelock_list(other, "", 0, &report, &error));
        EXPECT(ONELOCK_DENIED, onelock_break(other, "key", ONELOCK_FORCE, NULL, &error));
        assert_sole_warning(findings_of(url_of(other_accounts[i], "/private").bytes), "ACL");
    }
    assert_int_equal(findings_of(url_of("app:se:cret%20word@", "/private").bytes).warning_count, 0);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(a_login_survives_a_reconnection, 0)
{
    relay *relay;
    open_relayed("", &relay);
    onelock_store *store =
        open_url(TEXT("zookeeper://app:secret@127.0.0.1:%d/mine", relay_port(relay)), NULL);
    onelock_lock *lock = hold(store, "key");
    for (int i = 0; i < 20; i++) {
        relay_drop_reply_to(relay, "invoice");
        release(hold_when_free(store, "invoice"));
    }
    assert_int_equal(relay_caught(relay), 20);
    release(lock);
}

CASE(an_open_acl_shares_a_users_locks_with_everyone, 0)
{
    onelock_lock *lock = hold(open_as("app:secret@", "/public?acl=open"), "key");
    onelock_store *anonymous = open_as("", "/public");
    EXPECT(ONELOCK_BUSY, probe(anonymous, "key"));
    release(lock);
    EXPECT(ONELOCK_OK, probe(anonymous, "key"));
}

CASE(a_checkup_gives_the_version_and_the_identity_and_warns_of_absent_hosts, 0)
{
    findings found = findings_of(store_url("").bytes);
    assert_contains(found.server.bytes, "ZooKeeper 3.");
    assert_int_equal(found.lease_ms, 30000);
    assert_int_equal(found.warning_count, 0);
    assert_contains(found.identity, TEXT("address=127.0.0.1:%d\n", the_port));
    assert_contains(found.identity, "ensemble=one standalone server\npath=" ZOOKEEPER_ROOT "\n");
    assert_int_equal(found.unchecked_count, 1);
    assert_contains(found.unchecked, "forceSync");

    int closed;
    close(listen_on_free_port(&closed));
    EXPECT(ONELOCK_OK, probe(open_store(""), "key"));
    found = findings_of(url_of(TEXT("127.0.0.1:%d,", closed), ZOOKEEPER_ROOT).bytes);
    assert_sole_warning(found, "cannot be reached");
    assert_contains(found.unchecked, TEXT("whether 127.0.0.1:%d is in the same ensemble", closed));
}
