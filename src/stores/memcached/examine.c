/* What in a memcached deployment would break a promise. */
#include "base/error.h"
#include "net/peer_address.h"
#include "stores/memcached/memcached.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TRIAL_CONNECTIONS = 4
};

static cursor statistic(const reply *stats, const char *name)
{
    return reply_statistic(stats->body.at, stats->body.left, name);
}

static void check_statistics(const reply *stats, driver_checkup *checkup)
{
    cursor version = statistic(stats, "version");
    snprintf(checkup->server, sizeof checkup->server, "memcached %.*s", (int)version.left, version.at);
    if (statistic(stats, "proxy_conn_requests").left ||
        memmem(version.at, version.left, "mcrouter", strlen("mcrouter"))) {
        checkup_warn(checkup,
                     "the server is a proxy, and if it sends a key to another server, that one grants the "
                     "same lock: name one memcached itself");
    }
    cursor evictions = statistic(stats, "evictions");
    int64_t count;
    if (cursor_number(&evictions, &count) && count > 0) {
        checkup_warn(checkup,
                     "memcached has evicted %" PRId64
                     " items, and any may have been a lock or a result: give "
                     "locks a server of their own",
                     count);
    }
}

static void check_settings(const reply *settings, driver_checkup *checkup)
{
    if (!statistic(settings, "evictions").left) {
        checkup_skip(checkup,
                     "whether a full server evicts locks, which lets a second holder in, and whether an item "
                     "can hold a large result, because the server does not answer stats settings");
    } else if (cursor_equals(statistic(settings, "evictions"), "on")) {
        checkup_warn(checkup,
                     "memcached evicts items when it is full, and an evicted lock lets a second holder "
                     "in: start it with -M");
    }
    if (cursor_equals(statistic(settings, "cas_enabled"), "no")) {
        checkup_warn(checkup, "memcached has CAS turned off, so no lock can be taken: start it without -C");
    }
    cursor idle_timeout = statistic(settings, "idle_timeout");
    int64_t idle_seconds;
    if (cursor_number(&idle_timeout, &idle_seconds) && idle_seconds > 0 &&
        idle_seconds <= checkup->lease / 4 / SECOND) {
        checkup_warn(checkup,
                     "memcached closes a connection after %" PRId64
                     " s, so a holder needs a new one for each renewal, "
                     "and loses its lock if -c is reached: set idle_timeout above a quarter of the lease",
                     idle_seconds);
    }
    cursor item_size = statistic(settings, "item_size_max");
    int64_t size;
    if (cursor_number(&item_size, &size) && size < RECORD_SIZE_MAX + 1024) {
        checkup_warn(checkup,
                     "memcached stores at most %" PRId64
                     " bytes in an item, so a large result cannot be kept: "
                     "start it with -I 1m",
                     size);
    }
}

/* A load balancer sends new connections to its servers in turn. */
static void check_for_other_servers(const memcached_store *store, server_id first, driver_checkup *checkup)
{
    for (int i = 0; i < TRIAL_CONNECTIONS; i++) {
        memcached_link *link;
        onelock_error why;
        if (link_open(store->pool.endpoint, store->pool.login, clock_now() + store->timeout, &link, &why) !=
            ONELOCK_OK) {
            checkup_skip(checkup,
                         "whether the URL leads to one server, because a further connection failed: %s",
                         why.message);
            return;
        }
        bool is_other = !same_server(link->server, first);
        link_close(link);
        if (is_other) {
            checkup_warn(checkup,
                         "the URL leads to more than one server, and each grants the same lock: name one");
            return;
        }
    }
}

onelock_status memcached_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    memcached_store *store = handle;
    nanos deadline = clock_now() + store->timeout;
    memcached_link *link;
    onelock_status status = pool_borrow(&store->pool, false, deadline, &link, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    checkup->lease = seconds_for(store->lease) * SECOND;
    checkup_identify(checkup, "address", "%s", peer_address_of(link->fd).text);
    if (endpoint_has_several_addresses(store->pool.endpoint)) {
        checkup_warn(checkup, "the host name has several addresses, and if they are separate servers, each "
                              "grants the same lock: name one address");
    }
    server_id server = link->server;
    link_text(link, "stats\r\nstats settings\r\n");
    status = link_flush(link, deadline, error);
    void (*const checks[])(const reply *, driver_checkup *) = {check_statistics, check_settings};
    for (size_t i = 0; i < 2 && status == ONELOCK_OK; i++) {
        reply reply;
        status = link_read(link, &reply, deadline, error);
        if (status == ONELOCK_OK) {
            checks[i](&reply, checkup);
        }
    }
    pool_return(&store->pool, link, status == ONELOCK_OK);
    if (status == ONELOCK_OK) {
        check_for_other_servers(store, server, checkup);
    }
    return status;
}
