/* What the driver's check-up finds. */
#include "etcd_cases.h"
#include "stores/driver.h"

#include <dlfcn.h>

static driver_checkup examine(const char *address, nanos lease)
{
    void *module = dlopen(MODULE_PATH, RTLD_NOW);
    REQUIRE(module);
    const driver *etcd = dlsym(module, DRIVER_SYMBOL);
    url url;
    EXPECT(ONELOCK_OK, url_parse(address, &url, &error));
    void *store;
    EXPECT(ONELOCK_OK,
           etcd->open(&(driver_setup){&url, NULL, lease, from_ms(PATIENCE_MS), .host_name = "host"}, &store,
                      &error));
    driver_checkup checkup = {.lease = lease};
    EXPECT(ONELOCK_OK, etcd->examine(store, &checkup, &error));
    etcd->close(store);
    url_free(&url);
    return checkup;
}

static void assert_warning(driver_checkup checkup, const char *words)
{
    assert_int_equal(checkup.warning_count, 1);
    assert_contains(checkup.warnings[0].message, words);
}

CASE(a_checkup_gives_the_version_and_the_real_lease, 0)
{
    driver_checkup checkup = examine(store_url("").bytes, 30 * SECOND);
    assert_contains(checkup.server, "etcd 3.");
    assert_int_equal(checkup.lease, 31500 * MILLISECOND);
    assert_int_equal(checkup.warning_count, 0);
}

CASE(a_checkup_warns_of_short_leases_and_of_wrong_or_absent_members, 0)
{
    int port =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--election-timeout=1000"}})->nodes->port;
    driver_checkup checkup = examine(TEXT("etcd://127.0.0.1:%d", port), 500 * MILLISECOND);
    assert_int_equal(checkup.lease, 2500 * MILLISECOND);
    assert_warning(checkup, "shortest lease is 2 s");
    const char *both = TEXT("etcd://127.0.0.1:%d,127.0.0.1:%d", port, the_port);
    assert_warning(examine(both, 30 * SECOND), "different clusters");
    stop_own_cluster();
    assert_warning(examine(both, 30 * SECOND), "a member is away");
}

CASE(a_full_cluster_refuses_clearly_and_the_checkup_says_why, 0)
{
    int port =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--quota-backend-bytes=1"}})->nodes->port;
    const char *url = TEXT("etcd://127.0.0.1:%d", port);
    text why = refusal_of(open_url(url, NULL), "key", ONELOCK_EXHAUSTED);
    assert_contains(why.bytes, "database space exceeded");
    assert_warning(examine(url, 30 * SECOND), "alarm disarm");
    stop_own_cluster();
}
