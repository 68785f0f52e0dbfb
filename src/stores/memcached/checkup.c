/* Finding what in a memcached deployment would break a promise. */
#include "base/error.h"
#include "net/peer_address.h"
#include "stores/memcached/store.h"

enum {
    TRIAL_CONNECTIONS = 4
};

/* -1 if the statistic is missing or is not a number. */
static long long number_of(const reply *stats, const char *name)
{
    cursor text = reply_statistic(stats, name);
    int64_t number;
    return cursor_number(&text, &number) ? number : -1;
}

static void check_statistics(const reply *stats, driver_checkup *checkup)
{
    cursor version = reply_statistic(stats, "version");
    snprintf(checkup->server, sizeof checkup->server, "memcached %.*s", (int)version.left, version.at);
    if (reply_statistic(stats, "proxy_conn_requests").left || strstr(checkup->server, "mcrouter")) {
        checkup_warn(checkup, "the server is a proxy, and if it sends a key to another server, that server "
                              "grants the same lock: connect to one memcached directly");
    }
    long long evictions = number_of(stats, "evictions");
    if (evictions > 0) {
        checkup_warn(checkup,
                     "memcached has evicted %lld items, and any may have been a lock or a result: give locks "
                     "a server of their own",
                     evictions);
    }
}

static void check_settings(const reply *settings, driver_checkup *checkup)
{
    cursor evictions = reply_statistic(settings, "evictions");
    if (!evictions.left) {
        checkup_skip(checkup,
                     "whether a full server evicts locks, which lets a second holder in, and whether an item "
                     "can hold a large result, because the server does not answer stats settings");
    } else if (cursor_equals(evictions, "on")) {
        checkup_warn(checkup, "memcached evicts items when it is full, and an evicted lock lets a second "
                              "holder in: start it with -M");
    }
    if (cursor_equals(reply_statistic(settings, "cas_enabled"), "no")) {
        checkup_warn(checkup, "memcached has CAS turned off, so no lock can be taken: start it without -C");
    }
    long long idle_seconds = number_of(settings, "idle_timeout");
    if (idle_seconds > 0 && idle_seconds <= checkup->lease / 4 / SECOND) {
        checkup_warn(
            checkup,
            "memcached closes a connection after %lld s, so a holder needs a new one for each "
            "renewal, and loses its lock if -c is reached: set idle_timeout above a quarter of the lease",
            idle_seconds);
    }
    long long item_size = number_of(settings, "item_size_max");
    if (item_size >= 0 && item_size < RECORD_SIZE_MAX + 1024) {
        checkup_warn(checkup,
                     "memcached stores at most %lld bytes in an item, so a large result cannot be kept: "
                     "start it with -I 1m",
                     item_size);
    }
}

/* A load balancer sends new connections to its servers in turn. */
static void check_for_other_servers(const memcached_store *store, server_id first, driver_checkup *checkup)
{
    for (int i = 0; i < TRIAL_CONNECTIONS; i++) {
        connection *trial;
        onelock_error why;
        if (connection_open(&store->settings, clock_now() + store->timeout, &trial, &why) != ONELOCK_OK) {
            checkup_skip(checkup,
                         "whether the URL leads to one server, because another connection failed: %s",
                         why.message);
            return;
        }
        bool is_other = !same_server(trial->server, first);
        connection_close(trial);
        if (is_other) {
            checkup_warn(checkup,
                         "the URL leads to more than one server, and each grants the same lock: name one");
            return;
        }
    }
}

onelock_status memcached_checkup(void *handle, driver_checkup *checkup, onelock_error *error)
{
    memcached_store *store = handle;
    pool_request borrowed = {.deadline = clock_now() + store->timeout};
    onelock_status status = pool_borrow(&store->pool, &borrowed, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    connection *connection = borrowed.connection;
    checkup->lease = ttl_seconds(store->lease) * SECOND;
    checkup_identify(checkup, "address", "%s", peer_address_of(connection->stream.fd).text);
    if (endpoint_has_several_addresses(store->settings.endpoint)) {
        checkup_warn(checkup, "the host name has several addresses, and if they are separate servers, each "
                              "grants the same lock: name one address");
    }
    server_id server = connection->server;
    buffer_append_text(&connection->out, "stats\r\nstats settings\r\n");
    status = connection_flush(connection, borrowed.deadline, error);
    void (*const checks[])(const reply *, driver_checkup *) = {check_statistics, check_settings};
    for (size_t i = 0; i < 2 && status == ONELOCK_OK; i++) {
        reply reply;
        status = connection_read(connection, &reply, borrowed.deadline, error);
        if (status == ONELOCK_OK) {
            checks[i](&reply, checkup);
        }
    }
    return_connection(store, &borrowed, status == ONELOCK_OK);
    if (status == ONELOCK_OK) {
        check_for_other_servers(store, server, checkup);
    }
    return status;
}
