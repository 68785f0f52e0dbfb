/* What a checkup reports. */
#include "etcd_fixture.h"
#include "stores/etcd/client.h"

CASE(a_checkup_gives_the_version_and_the_real_lease, 0)
{
    findings checkup = findings_ignoring_version(store_url("").bytes);
    assert_contains(checkup.server.bytes, "etcd 3.");
    assert_int_equal(checkup.lease_ms, 31500);
    assert_int_equal(checkup.warning_count, 0);
}

CASE(a_checkup_names_the_member_and_the_cluster_and_what_it_cannot_see, 0)
{
    int closed;
    close(listen_on_free_port(&closed));
    findings checkup = findings_of(TEXT("etcd://127.0.0.1:%d,127.0.0.1:%d", closed, the_port));
    assert_contains(checkup.identity, TEXT("address=127.0.0.1:%d\n", the_port));
    assert_contains(checkup.unchecked, TEXT("whether 127.0.0.1:%d is in the same cluster", closed));
    assert_contains(checkup.unchecked, "whether history is compacted");

    FILE *output = popen(TEXT("etcdctl --endpoints=127.0.0.1:%d endpoint status -w fields", the_port), "re");
    text fields = {""};
    REQUIRE(output && fread(fields.bytes, 1, sizeof fields.bytes - 1, output) > 0 && pclose(output) == 0);
    const char *label = "\"ClusterID\" : ";
    const char *id = strstr(fields.bytes, label);
    REQUIRE(id);
    assert_contains(checkup.identity, TEXT("cluster=%llx\n", strtoull(id + strlen(label), NULL, 10)));
}

CASE(a_checkup_warns_of_versions_that_can_revoke_live_leases, 0)
{
    const char *old[] = {"3.3.27", "3.4.0", "3.4.30", "3.5.0-rc.1", "3.5.12"};
    const char *fixed[] = {"3.4.31", "3.4.100", "3.5.13", "3.6.0", "3.10.1", "4.0.0"};
    for (size_t i = 0; i < COUNT_OF(old); i++) {
        assert_true(can_revoke_live_leases(old[i]));
    }
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        assert_false(can_revoke_live_leases(fixed[i]));
    }
    findings checkup = findings_of(store_url("").bytes);
    assert_int_equal(strstr(checkup.warnings, "bug 15247") != NULL,
                     can_revoke_live_leases(checkup.server.bytes + strlen("etcd ")));
}

CASE(a_checkup_warns_of_short_leases_and_of_wrong_or_absent_members, 0)
{
    int port =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--election-timeout=1000"}})->nodes->port;
    findings checkup = findings_ignoring_version(TEXT("etcd://127.0.0.1:%d?ttl=500ms", port));
    assert_int_equal(checkup.lease_ms, 2500);
    assert_sole_warning(checkup, "shortest lease is 2 s");
    const char *both = TEXT("etcd://127.0.0.1:%d,127.0.0.1:%d", port, the_port);
    assert_sole_warning(findings_ignoring_version(both), "different clusters");
    stop_own_cluster();
    assert_sole_warning(findings_ignoring_version(both), "a member is unreachable");
}

CASE(a_full_cluster_refuses_clearly_and_the_checkup_says_why, 0)
{
    int port =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--quota-backend-bytes=1"}})->nodes->port;
    const char *url = TEXT("etcd://127.0.0.1:%d", port);
    text why = error_of_try(open_url(url, NULL), "key", ONELOCK_EXHAUSTED);
    assert_contains(why.bytes, "database space exceeded");
    assert_sole_warning(findings_ignoring_version(url), "alarm disarm");
    stop_own_cluster();
}
