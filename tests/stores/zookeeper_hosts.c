/* URLs whose hosts are not one healthy ensemble. */
#include "harness/checkup.h"
#include "harness/runner.h"
#include "servers/zookeeper_server.h"

static text url_with(int port, const char *rest)
{
    text url;
    format_text(&url, "zookeeper://127.0.0.1:%d,127.0.0.1:%d%s", port, the_port, rest);
    return url;
}

/* A handle starts at a random host, so these cases open each URL many times. */
enum {
    HANDLES = 8
};

CASE(servers_of_different_ensembles_are_refused, 0)
{
    text url =
        url_with(zookeeper_start_spare((zookeeper_config){.settings = "4lw.commands.whitelist=srvr\n"}),
                 "/two?timeout=20s");
    findings found = findings_of(url.bytes);
    assert_sole_warning(found, "a standalone server beside others");
    assert_contains(found.unchecked, "the root does not exist yet");
    assert_contains(found.unchecked, "does not allow the command conf");
    for (int i = 0; i < HANDLES; i++) {
        expect_try_error(ONELOCK_INVALID, "different ensembles", url.bytes);
    }
    onelock_report *report;
    EXPECT(ONELOCK_INVALID, onelock_inspect(open_url(url.bytes, NULL), "key", &report, &error));
    assert_sole_warning(findings_of(url.bytes), "different ensembles");
    zookeeper_kill(ZOOKEEPER_SPARE);
}

CASE(two_addresses_of_one_server_are_compared_only_once, 0)
{
    relay *relay;
    open_relayed("", &relay);
    text url = url_with(relay_port(relay), "/one?timeout=20s");
    onelock_store *first = open_url(url.bytes, NULL);
    EXPECT(ONELOCK_OK, probe(first, "key"));
    assert_int_equal(count_listed(first, "", ONELOCK_FORCE), 0);
    assert_int_equal(findings_of(url.bytes).warning_count, 0);
    close_store(first);
    /* Each handle then opens one session, writes its node, deletes it, and ends the session. Its key's node
     * is there already, which counts as one more transaction. */
    long long before = zookeeper_number(0, "srvr", "Zxid: ");
    for (int i = 0; i < HANDLES; i++) {
        onelock_store *store = open_url(url.bytes, NULL);
        EXPECT(ONELOCK_OK, probe(store, "key"));
        close_store(store);
    }
    assert_in_range(zookeeper_number(0, "srvr", "Zxid: ") - before, 1, 6 * HANDLES);
}

CASE(a_read_only_server_is_skipped, 0)
{
    /* Its ensemble's other members never start. */
    const char *members = TEXT("%s\n%s\n%s\n", zookeeper_server_line(1).bytes, zookeeper_server_line(2).bytes,
                               zookeeper_server_line(ZOOKEEPER_SPARE).bytes);
    int port = zookeeper_start_spare((zookeeper_config){members, .property = "-Dreadonlymode.enabled=true"});
    assert_contains(zookeeper_command(ZOOKEEPER_SPARE, "srvr"), "Mode: read-only");
    text url = url_with(port, ZOOKEEPER_ROOT);
    onelock_lock *lock = hold(open_store(""), "key");
    for (int i = 0; i < HANDLES; i++) {
        onelock_store *store = open_url(url.bytes, NULL);
        assert_true(inspect(store, "key").held);
        EXPECT(ONELOCK_BUSY, probe(store, "key"));
        close_store(store);
    }
    release(lock);
    assert_sole_warning(findings_of(url.bytes), "not part of a quorum");
    expect_try_error(ONELOCK_UNAVAILABLE, "not part of a quorum", TEXT("zookeeper://127.0.0.1:%d", port));
    zookeeper_kill(ZOOKEEPER_SPARE);
}
