/* memcached://, where a lock is an item that was added with an expiry. */
#include "stores/memcached/memcached.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/un.h>

enum {
    DEFAULT_PORT = 11211,
    SOCKET_PATH_MAX = sizeof(struct sockaddr_un){0}.sun_path - 1
};

static onelock_status read_address(link_pool *pool, const url *url, onelock_error *error)
{
    const char *host = url->host_count && *url->hosts[0].name ? url->hosts[0].name : "localhost";
    int port = url->host_count && url->hosts[0].port ? url->hosts[0].port : DEFAULT_PORT;
    bool has_path = strlen(url->path) > 1;
    if (url->host_count > 1) {
        return error_set(
            error, ONELOCK_INVALID,
            "memcached:// takes one host: servers share nothing, so each would grant the same lock");
    }
    if (has_path && url->host_count) {
        return error_set(
            error, ONELOCK_INVALID,
            "memcached:// takes a host or a socket's path, not both: use prefix= to keep keys apart");
    }
    host = has_path ? url->path : host;
    if (*host == '/' && strlen(host) > SOCKET_PATH_MAX) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %d bytes", SOCKET_PATH_MAX);
    }
    pool->endpoint = endpoint_new(host, port);
    return pool->endpoint ? ONELOCK_OK : error_no_memory(error);
}

static onelock_status read_login(link_pool *pool, const driver_setup *setup, onelock_error *error)
{
    const char *user = setup->url->user && *setup->url->user ? setup->url->user : NULL;
    if (!user && !setup->password) {
        return ONELOCK_OK;
    }
    if (!user || !setup->password || strchr(user, ' ') || strchr(setup->password, ' ')) {
        return error_set(
            error, ONELOCK_INVALID,
            "memcached:// takes both a user and a password, with no space in either; or neither");
    }
    if (asprintf(&pool->login, "%s %s", user, setup->password) < 0) {
        pool->login = NULL;
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

static void memcached_close(void *handle)
{
    memcached_store *store = handle;
    pool_close(&store->pool);
    free(store);
}

static onelock_status memcached_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0) {
        return error_system(error, errno, "cannot get random bytes");
    }
    memcached_store *store = malloc(sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    *store = (memcached_store){.lease = setup->lease, .timeout = setup->timeout, .pid = setup->identity->pid};
    snprintf(store->handle, sizeof store->handle, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    snprintf(store->host, sizeof store->host, "%.*s", (int)strcspn(setup->identity->host_name, " "),
             setup->identity->host_name);
    pool_init(&store->pool);
    onelock_status status = read_address(&store->pool, setup->url, error);
    status = status == ONELOCK_OK ? read_login(&store->pool, setup, error) : status;
    if (status != ONELOCK_OK) {
        memcached_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

static unsigned memcached_features(const void *store)
{
    (void)store;
    return ONELOCK_DESCRIBES;
}

static onelock_status memcached_list(void *store, const char *prefix, bool force, driver_sink *sink,
                                     onelock_error *error)
{
    (void)store;
    (void)prefix;
    (void)force;
    (void)sink;
    return error_set(error, ONELOCK_UNSUPPORTED, "memcached cannot list its locks: ask about one key");
}

__attribute__((visibility("default"))) const driver onelock_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_NETWORK,
    .options = (const char *const[]){NULL},
    .open = memcached_open,
    .close = memcached_close,
    .features = memcached_features,
    .checkup = memcached_examine,
    .take = memcached_take,
    .renew = memcached_renew,
    .release = memcached_release,
    .inspect = memcached_inspect,
    .list = memcached_list,
    .break_hold = memcached_break,
    .get_record = memcached_get_record,
    .put_record = memcached_put_record,
    .forget_record = memcached_forget_record,
};
