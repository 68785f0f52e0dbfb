/* What a checkup says of one server. */
#include "harness/runner.h"
#include "servers/redis_server.h"
#include "stores/redis_account.h"

CASE(a_checkup_gives_the_address_that_was_reached_and_the_database, 0)
{
    assert_contains(findings_of(TEXT("redis://localhost:%d/3", the_port)).identity,
                    TEXT("address=127.0.0.1:%d\ndatabase=3\n", the_port));
    assert_contains(findings_of(TEXT("unix://%s", redis_socket().bytes)).identity,
                    TEXT("address=%s\ndatabase=0\n", redis_socket().bytes));
}

CASE(a_checkup_warns_of_what_a_restart_loses, 0)
{
    text url = store_url("");
    assert_sole_warning(findings_of(url.bytes),
                        "no persistence, so a restart loses all locks and kept results");
    redis_text("CONFIG SET save %s", "3600 1000000");
    assert_sole_warning(findings_of(url.bytes), "since its last snapshot");
    redis_text("CONFIG SET appendonly yes");
    assert_int_equal(findings_of(url.bytes).warning_count, 0);
    redis_text("CONFIG SET appendonly no");
    the_backend->restart(false);
}

CASE(a_checkup_uses_info_or_config_and_says_what_neither_gave, 0)
{
    const char *url = TEXT("redis://checker:secret@127.0.0.1:%d", the_port);
    redis_text("CONFIG SET maxmemory 1gb");
    redis_text("CONFIG SET maxmemory-policy allkeys-lru");
    const char *denied[][2] = {{"-info", "number of replicas"}, {"-config", "CONFIG GET"}};
    for (size_t i = 0; i < COUNT_OF(denied); i++) {
        redis_text("ACL SETUSER checker on >secret ~* &* +@all %s", denied[i][0]);
        findings found = findings_of(url);
        assert_contains(found.warnings, "evicts");
        assert_contains(found.warnings, "set appendonly yes");
        assert_contains(found.unchecked, denied[i][1]);
        assert_null(strstr(found.unchecked, "evicts"));
    }
    redis_text("ACL SETUSER checker -@dangerous");
    findings found = findings_of(url);
    assert_int_equal(found.warning_count, 0);
    assert_contains(found.unchecked, "whether a full server evicts locks");
    assert_contains(found.unchecked, "survive a restart");
    the_backend->restart(false);
}

CASE(a_checkup_warns_of_settings_that_close_connections, 0)
{
    redis_text("CONFIG SET timeout 60");
    assert_false(warns_of(store_url("").bytes, "set timeout"));
    assert_true(warns_of(store_url("ttl=4m").bytes, "set timeout"));
    redis_text("CONFIG SET client-output-buffer-limit %s", "normal 256kb 0 0");
    assert_true(warns_of(store_url("").bytes, "a large result cannot be read"));
    the_backend->restart(false);
}

CASE(a_disabled_command_is_named_and_not_retried, 0)
{
    static redis_node node;
    const char *commands[] = {"evalsha", "hset", "time"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        node_discard(&node);
        format_text(&node.settings, "rename-command %s \"\"\n", commands[i]);
        node_start(&node);
        expect_try_error(ONELOCK_UNSUPPORTED, i ? commands[i] : "EVALSHA",
                         TEXT("redis://127.0.0.1:%d", node.port));
    }
    node_discard(&node);
}

CASE(a_right_that_a_script_lacks_is_named_and_not_reported_as_a_busy_key, 0)
{
    const char *url = TEXT("redis://checker:secret@127.0.0.1:%d", the_port);
    redis_text("ACL SETUSER checker on >secret ~* &* +@all -hscan");
    onelock_lock *lock = hold_with(open_store(""), "key", ONELOCK_OPTIONS(.shared = true));
    expect_try_error(ONELOCK_DENIED, "hscan", url);
    release(lock);
}
