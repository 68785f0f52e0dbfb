/* What a check-up finds. */
#include "etcd_cases.h"
#include "support/checkup.h"

static findings examine(const char *url)
{
    findings found;
    EXPECT(ONELOCK_OK, examine_url(url, &found, &error));
    return found;
}

static void assert_warning(findings checkup, const char *words)
{
    assert_int_equal(checkup.warning_count, 1);
    assert_contains(checkup.warnings, words);
}

CASE(a_checkup_gives_the_version_and_the_real_lease, 0)
{
    findings checkup = examine(store_url("").bytes);
    assert_contains(checkup.server.bytes, "etcd 3.");
    assert_int_equal(checkup.lease_ms, 31500);
    assert_int_equal(checkup.warning_count, 0);
}

CASE(a_checkup_warns_of_short_leases_and_of_wrong_or_absent_members, 0)
{
    int port =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--election-timeout=1000"}})->nodes->port;
    findings checkup = examine(TEXT("etcd://127.0.0.1:%d?ttl=500ms", port));
    assert_int_equal(checkup.lease_ms, 2500);
    assert_warning(checkup, "shortest lease is 2 s");
    const char *both = TEXT("etcd://127.0.0.1:%d,127.0.0.1:%d", port, the_port);
    assert_warning(examine(both), "different clusters");
    stop_own_cluster();
    assert_warning(examine(both), "a member is away");
}

CASE(a_full_cluster_refuses_clearly_and_the_checkup_says_why, 0)
{
    int port =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--quota-backend-bytes=1"}})->nodes->port;
    const char *url = TEXT("etcd://127.0.0.1:%d", port);
    text why = refusal_of(open_url(url, NULL), "key", ONELOCK_EXHAUSTED);
    assert_contains(why.bytes, "database space exceeded");
    assert_warning(examine(url), "alarm disarm");
    stop_own_cluster();
}
