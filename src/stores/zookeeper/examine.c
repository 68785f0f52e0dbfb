/* Checking the deployment. */
#include "base/error.h"
#include "stores/zookeeper/status.h"
#include "stores/zookeeper/zookeeper.h"

static void check_servers(const zookeeper_store *store, driver_checkup *checkup)
{
    const ensemble *ensemble = &store->ensemble;
    snprintf(checkup->server, sizeof checkup->server, "ZooKeeper");
    size_t standalone = 0;
    for (size_t i = 0; i < ensemble->count; i++) {
        server_status status;
        if (!status_ask(ensemble->hosts[i], ensemble->ports[i], &status, clock_now() + store->timeout)) {
            checkup_warn(checkup,
                         "%.200s:%d cannot be reached, so fewer servers can fail: start it, or take it "
                         "out of the URL",
                         ensemble->hosts[i], ensemble->ports[i]);
        }
        if (*status.version) {
            snprintf(checkup->server, sizeof checkup->server, "ZooKeeper %s", status.version);
        }
        standalone += status.standalone;
    }
    if (standalone > 1) {
        checkup_warn(checkup, "the URL names several standalone servers, and each would grant the same lock: "
                              "name one, or make them an ensemble");
    }
}

static void check_session(zookeeper_store *store, driver_checkup *checkup)
{
    pthread_mutex_lock(&store->mutex);
    checkup->lease = store->granted;
    pthread_mutex_unlock(&store->mutex);
    long long granted_ms = checkup->lease / MILLISECOND;
    long long asked_ms = store->lease / MILLISECOND;
    if (granted_ms < asked_ms) {
        checkup_warn(
            checkup,
            "the server grants sessions of %lld ms, not %lld, so a shorter outage ends a hold: lower ttl, "
            "or raise the servers' maxSessionTimeout",
            granted_ms, asked_ms);
    } else if (granted_ms > asked_ms) {
        checkup_warn(
            checkup,
            "the server grants sessions of %lld ms, not %lld, so a dead holder's lock lasts that long: "
            "raise ttl, or lower the servers' minSessionTimeout",
            granted_ms, asked_ms);
    }
}

static void check_root(const zookeeper_store *store, const answer *root, driver_checkup *checkup)
{
    if (root->code == ZNOAUTH) {
        checkup_warn(
            checkup,
            "the ACL of %.200s keeps this account out, so no lock can be taken: check the URL's user "
            "and password",
            store->root);
    }
}

onelock_status zookeeper_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    zookeeper_store *store = handle;
    nanos deadline = clock_now() + store->timeout;
    round_trip *trip;
    onelock_status status = trip_begin(store, deadline, &trip, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    ask_catch_up(trip);
    const answer *root = ask_data(trip, store->root, NULL);
    status = trip_await(trip, deadline, error);
    if (status == ONELOCK_OK) {
        check_session(store, checkup);
        check_root(store, root, checkup);
    }
    trip_end(trip);
    if (status == ONELOCK_OK) {
        check_servers(store, checkup);
    }
    return status;
}
