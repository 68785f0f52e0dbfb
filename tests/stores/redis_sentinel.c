/* What is particular to redis+sentinel://. */
#include "harness/runner.h"
#include "servers/redis_group.h"
#include "stores/redis_account.h"

CASE(one_sentinel_that_answers_is_enough_and_a_known_primary_needs_none, REDIS_SENTINELS)
{
    node_kill(&the_sentinels[0]);
    process_freeze(the_sentinels[1].pid);
    onelock_store *store = open_store("ttl=3s&timeout=2s");
    onelock_lock *lock = hold_when_free(store, "key");
    node_kill(&the_sentinels[2]);
    THROUGHOUT(3000, onelock_held(lock));
    release(lock);
    expect_try_error(ONELOCK_UNAVAILABLE, "127.0.0.1", store_url("timeout=300ms").bytes);
    shard_repair(shard_of("key"));
}

CASE(a_sentinel_has_a_password_of_its_own, REDIS_SENTINELS)
{
    redis_node sentinel = {.kind = REDIS_SENTINEL};
    format_text(&sentinel.settings, "sentinel monitor name 127.0.0.1 %d 2\n", shard_of("key")->primary->port);
    node_start(&sentinel);
    node_text(&sentinel, "ACL SETUSER asker on >secret +sentinel|get-master-addr-by-name");
    node_text(&sentinel, "ACL SETUSER default >secret2");
    const char *url = TEXT("redis+sentinel://127.0.0.1:%d/name/2?", sentinel.port);
    expect_try_error(ONELOCK_DENIED, "sentinel_password=", url);
    expect_try_error(ONELOCK_DENIED, "WRONGPASS", TEXT("%ssentinel_password=secret3", url));
    const char *path = TEXT("%s/password", scratch_directory());
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs("secret2\n", file) >= 0 && fclose(file) == 0);
    onelock_lock *lock = hold(open_url(TEXT("%ssentinel_password_file=%s", url, path), NULL), "key");
    EXPECT(ONELOCK_BUSY,
           probe(open_url(TEXT("%ssentinel_username=asker&sentinel_password=secret", url), NULL), "key"));
    assert_true(node_reply_has(shard_of("key")->primary, "db2:keys=1", "INFO keyspace"));
    release(lock);
    node_discard(&sentinel);
}

CASE(a_wrong_name_scheme_or_role_is_reported, REDIS_SENTINELS)
{
    expect_try_error(ONELOCK_INVALID, "no primary named \"other\"",
                     TEXT("redis+sentinel://127.0.0.1:%d/other", the_port));
    const char *sentinel = TEXT("redis://127.0.0.1:%d", the_port);
    expect_try_error(ONELOCK_UNSUPPORTED, "", sentinel);
    assert_true(warns_of(sentinel, "use a redis+sentinel:// URL"));
    const char *replica = TEXT("redis://127.0.0.1:%d", shard_of("key")->replica->port);
    expect_try_error(ONELOCK_UNAVAILABLE, "only the primary grants", replica);
    assert_true(warns_of(replica, "name its primary"));
}
