/* Accounts, sockets and URLs. */
#include "harness/runner.h"
#include "servers/redis_server.h"
#include "stores/redis_account.h"

static onelock_status probe_as(const char *credentials, const char *rest)
{
    onelock_store *store = open_url(TEXT("redis://%s127.0.0.1:%d%s", credentials, the_port, rest), NULL);
    onelock_lock *lock;
    onelock_error error;
    onelock_status status =
        onelock_acquire(store, "app:key", ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock, &error);
    assert_null(strstr(error.message, "s3"));
    assert_null(strstr(onelock_store_name(store), "s3"));
    onelock_release(lock, NULL);
    return status;
}

CASE(passwords_are_checked_and_never_shown, 0)
{
    redis_text("ACL SETUSER app on >s3app ~app:* +@all");
    redis_text("ACL SETUSER reader on >s3read ~* +@read");
    redis_text("CONFIG SET requirepass s3/cr@t");
    const char *path = TEXT("%s/password", scratch_directory());
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs("s3/cr@t\r\n", file) >= 0 && fclose(file) == 0);

    EXPECT(ONELOCK_DENIED, probe_as("", ""));
    EXPECT(ONELOCK_DENIED, probe_as(":s3wrong@", ""));
    EXPECT(ONELOCK_DENIED, probe_as("reader:s3read@", ""));
    EXPECT(ONELOCK_OK, probe_as(":s3%2Fcr@t@", ""));
    EXPECT(ONELOCK_OK, probe_as("s3%2Fcr%40t@", "/3"));
    EXPECT(ONELOCK_OK, probe_as("default@", TEXT("?password_file=%s", path)));
    EXPECT(ONELOCK_OK, probe_as("app:s3app@", ""));
    EXPECT(ONELOCK_INVALID, probe_as("app:s3app@", "/99"));
    the_backend->restart(false);
}

CASE(an_account_without_channels_waits_by_polling, 0)
{
    static outcome wait;
    redis_text("ACL SETUSER app on nopass ~app:* resetchannels +@all");
    const char *url = TEXT("redis://app:@127.0.0.1:%d?prefix=app:", the_port);
    onelock_store *store = open_url(url, NULL);
    onelock_lock *lock = hold(store, "key");
    start_wait(open_url(url, NULL), "key", &wait);
    await_waiters(store, "key", 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(the_usual_spellings_reach_the_same_server, 0)
{
    onelock_lock *lock = hold(open_url(TEXT("redis://127.0.0.1:%d/2", the_port), NULL), "key");
    EXPECT(ONELOCK_OK, probe(open_store(""), "key"));
    EXPECT(ONELOCK_BUSY, probe(open_url(TEXT("VALKEY://localhost:%d/?db=2", the_port), NULL), "key"));
    EXPECT(ONELOCK_BUSY, probe(open_url(TEXT("unix://%s?db=2", redis_socket().bytes), NULL), "key"));
    release(lock);
}

CASE(a_socket_supports_every_feature, 0)
{
    use_every_feature(TEXT("redis+unix://%s?", redis_socket().bytes));
    expect_try_error(ONELOCK_UNAVAILABLE, "No such file", TEXT("unix://%s.absent", redis_socket().bytes));
}

CASE(the_documented_rights_are_enough, 0)
{
    add_documented_account(&redis_server, 5);
    redis_text("ACL LOG RESET");
    const char *url = TEXT("redis://app:secret@127.0.0.1:%d?db=0", the_port);
    use_every_feature(url);
    assert_int_equal(redis_number("ACL LOG"), 0);
    assert_sole_warning(findings_of(TEXT("%s&prefix=app:", url)), "set appendonly yes");
    expect_try_error(ONELOCK_DENIED, "NOPERM", url);

    onelock_store *store =
        open_url(TEXT("redis+unix://app:secret@%s?prefix=app:", redis_socket().bytes), NULL);
    EXPECT(ONELOCK_DENIED, probe(store, "{}"));
    redis_text("ACL SETUSER app %s", "~{????}app:*");
    EXPECT(ONELOCK_OK, probe(store, "{}"));
}

CASE(an_account_that_cannot_keep_a_token_works_and_is_warned_on_valkey, 0)
{
    add_documented_account(&redis_server, 5);
    redis_text("ACL SETUSER app -smembers -srem");
    const char *url = TEXT("redis://app:secret@127.0.0.1:%d?db=0", the_port);
    use_every_feature(url);
    bool is_warned = warns_of(TEXT("%s&prefix=app:", url), "+smembers +srem");
    assert_int_equal(is_warned, strcmp(the_backend->name, "valkey") == 0);
}

CASE(an_account_that_may_not_use_redissons_keys_is_refused_once, 0)
{
    add_documented_account(&redis_server, 5);
    redis_text("ACL SETUSER app resetkeys ~app:*");
    redis_text("CONFIG RESETSTAT");
    onelock_store *store = open_url(TEXT("redis://app:secret@127.0.0.1:%d?prefix=app:", the_port), NULL);
    for (int i = 0; i < 3; i++) {
        release(hold(store, "key"));
    }
    assert_true(node_reply_has(&redis_server, "errorstat_NOPERM:count=1\r", "INFO errorstats"));
}

CASE(a_checkup_names_each_right_that_is_missing, 0)
{
    const char *url = TEXT("redis://app:secret@127.0.0.1:%d?prefix=app:", the_port);
    const char *rights[] = {"eval",  "evalsha", "time",      "exists",       "hset",
                            "rpush", "publish", "subscribe", "pubsub|numsub"};
    for (size_t i = 0; i < COUNT_OF(rights); i++) {
        add_documented_account(&redis_server, 5);
        assert_false(warns_of(url, "rights"));
        redis_text("ACL SETUSER app -%s", rights[i]);
        assert_true(warns_of(url, TEXT("grant it +%s", rights[i])));
    }
    add_documented_account(&redis_server, 5);
    redis_text("ACL SETUSER app resetchannels -info");
    assert_true(warns_of(url, "&onelock:*"));
    findings checkup;
    EXPECT(ONELOCK_DENIED,
           checkup_of_url(TEXT("redis://app:wrong@127.0.0.1:%d", the_port), &checkup, &error));
}

CASE(a_right_that_a_script_lacks_is_denied_and_leaves_no_endless_lock, 0)
{
    const char *url = TEXT("redis://app:secret@127.0.0.1:%d?prefix=app:", the_port);
    const char *rights[] = {"time", "hset", "pexpire"};
    for (size_t i = 0; i < COUNT_OF(rights); i++) {
        add_documented_account(&redis_server, 5);
        redis_text("ACL SETUSER app -%s", rights[i]);
        expect_try_error(ONELOCK_DENIED, "", url);
        assert_int_equal(redis_number("EXISTS app:key"), 0);
    }
    the_backend->restart(false);
}

CASE(a_url_that_cannot_work_is_refused_with_its_cause, 0)
{
    const char *urls[][2] = {
        {"redis://127.0.0.1:1?replicas=many", "from 0 to 100"},
        {"redis://127.0.0.1:1?replicas=101", "from 0 to 100"},
        {"redis://127.0.0.1:1/1?db=2", "two ways"},
        {"redis://127.0.0.1:1?cacert=ca.crt", "use rediss://"},
        {"redis+cluster://127.0.0.1:1?cacert=ca.crt", "use rediss+cluster://"},
        {"redis+sentinel://127.0.0.1:1", "primary's name"},
        {"redis+sentinel://127.0.0.1:1/name/first", "database"},
        {"redis+sentinel://127.0.0.1:1/name?sentinel_password=secret&secret", "%26"},
        {"redis+sentinel://127.0.0.1:1/name?sentinel_password_file=/nonexistent", "/nonexistent"},
        {"redis://127.0.0.1:1?sentinel_password=secret", "redis+sentinel://"},
        {"unix://relative/path", "absolute path"},
        {TEXT("unix:///%0200d", 0), "at most 107"},
    };
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        expect_try_error(ONELOCK_INVALID, urls[i][1], urls[i][0]);
    }
    expect_try_error(ONELOCK_UNSUPPORTED, "needs a redis:// URL",
                     TEXT("redis+cluster://127.0.0.1:%d", the_port));
    expect_try_error(ONELOCK_UNSUPPORTED, "names the sentinels",
                     TEXT("redis+sentinel://127.0.0.1:%d/name", the_port));
}
