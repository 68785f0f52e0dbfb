/* zookeeper://, where a lock is the first of a node's ephemeral, sequential children, as Curator has it. */
#include "stores/zookeeper/zookeeper.h"

#include "base/error.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_ROOT "/onelock"

enum {
    DEFAULT_PORT = 2181
};

node_path lock_path(const zookeeper_store *store, const char *name, bool alias)
{
    node_path path;
    char *end = stpcpy(stpcpy(path.text, store->root), "/");
    if (alias) {
        stpcpy(end, name);
    } else {
        stpcpy(end, node_name_of(name).text);
    }
    return path;
}

node_path child_path(const zookeeper_store *store, const char *name, bool alias, cursor child)
{
    node_path path = lock_path(store, name, alias);
    size_t length = strlen(path.text);
    snprintf(path.text + length, sizeof path.text - length, "/%.*s", (int)child.left, child.at);
    return path;
}

node_path own_path(const zookeeper_store *store, const char *name, uint64_t serial, int64_t sequence)
{
    char child[CONTENDER_PREFIX_SIZE + 24];
    contender_prefix(store->id, serial & ~ALIAS_BIT, child);
    if (sequence >= 0) {
        sprintf(child + strlen(child), "%010" PRId64, sequence);
    }
    return child_path(store, name, is_alias(serial), (cursor){child, strlen(child)});
}

lineup own_lineup(const zookeeper_store *store, uint64_t serial, const answer *children)
{
    char prefix[CONTENDER_PREFIX_SIZE];
    contender_prefix(store->id, serial & ~ALIAS_BIT, prefix);
    return lineup_parse(children->bytes, children->size, prefix);
}

const answer *ask_create_all(round_trip *trip, const char *path)
{
    node_path above;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        cursor_copy((cursor){path, (size_t)(slash - path)}, above.text, sizeof above.text);
        ask_create(trip, above.text, "", ZOO_PERSISTENT);
    }
    return ask_create(trip, path, "", ZOO_PERSISTENT);
}

static onelock_status read_hosts(ensemble *ensemble, const url *url, onelock_error *error)
{
    ensemble->count = url->host_count ? url->host_count : 1;
    for (size_t i = 0; i < ensemble->count; i++) {
        url_host host = url->host_count ? url->hosts[i] : (url_host){"", 0};
        ensemble->hosts[i] = strdup(*host.name ? host.name : "localhost");
        ensemble->ports[i] = host.port ? host.port : DEFAULT_PORT;
        if (!ensemble->hosts[i]) {
            return error_no_memory(error);
        }
    }
    return ONELOCK_OK;
}

static onelock_status read_root(zookeeper_store *store, const char *path, onelock_error *error)
{
    size_t length = strlen(path);
    length -= length > 0 && path[length - 1] == '/';
    cursor root = length ? (cursor){path, length} : (cursor){DEFAULT_ROOT, strlen(DEFAULT_ROOT)};
    if (!cursor_copy(root, store->root, sizeof store->root)) {
        return error_set(error, ONELOCK_INVALID, "the URL's path is longer than %d bytes", ROOT_MAX);
    }
    if (!is_valid_path(root.at, root.left)) {
        return error_set(
            error, ONELOCK_INVALID,
            "the URL's path is not one that ZooKeeper takes: it has an empty part, a . or .., or a "
            "character that is not allowed");
    }
    return ONELOCK_OK;
}

static onelock_status read_access(zookeeper_store *store, const driver_setup *setup, onelock_error *error)
{
    const char *user = setup->url->user && *setup->url->user ? setup->url->user : NULL;
    if (!user != !setup->password || (user && strchr(user, ':'))) {
        return error_set(error, ONELOCK_INVALID,
                         "zookeeper:// takes both a user, with no colon in it, and a password; or neither");
    }
    const char *acl = url_get(setup->url, "acl");
    bool open = acl ? strcmp(acl, "open") == 0 : !user;
    if (acl && !open && (strcmp(acl, "creator") != 0 || !user)) {
        return error_set(error, ONELOCK_INVALID,
                         "the URL's option acl must be open, or with a user, creator");
    }
    store->acl = open ? &ZOO_OPEN_ACL_UNSAFE : &ZOO_CREATOR_ALL_ACL;
    if (user && asprintf(&store->ensemble.login, "%s:%s", user, setup->password) < 0) {
        store->ensemble.login = NULL;
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

static void store_free(zookeeper_store *store)
{
    ensemble *ensemble = &store->ensemble;
    for (size_t i = 0; i < ensemble->count; i++) {
        free(ensemble->hosts[i]);
    }
    if (ensemble->login) {
        explicit_bzero(ensemble->login, strlen(ensemble->login));
    }
    free(ensemble->login);
    free(store);
}

static onelock_status open_store(const driver_setup *setup, void **handle, onelock_error *error)
{
    zookeeper_store *store = calloc(1, sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    store->lease = setup->lease;
    store->timeout = setup->timeout;
    store->host = setup->callbacks;
    snprintf(store->process, sizeof store->process, NODE_MARK "%" PRId64 " %.*s ", setup->identity->pid,
             (int)strcspn(setup->identity->host_name, " "), setup->identity->host_name);
    onelock_status status = read_hosts(&store->ensemble, setup->url, error);
    status = status == ONELOCK_OK ? read_root(store, setup->url->path, error) : status;
    status = status == ONELOCK_OK ? read_access(store, setup, error) : status;
    status = status == ONELOCK_OK ? session_start_steward(store, error) : status;
    if (status != ONELOCK_OK) {
        store_free(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

static void close_store(void *store)
{
    session_stop_steward(store);
    store_free(store);
}

static unsigned features(const void *store)
{
    (void)store;
    return ALL_FEATURES & ~(unsigned)ONELOCK_SHARES;
}

__attribute__((visibility("default"))) const driver onelock_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_NETWORK,
    .options = (const char *const[]){"acl", NULL},
    .open = open_store,
    .close = close_store,
    .features = features,
    .checkup = zookeeper_examine,
    .take = zookeeper_take,
    .renew = zookeeper_renew,
    .release = zookeeper_release,
    .inspect = zookeeper_inspect,
    .list = zookeeper_list,
    .break_hold = zookeeper_break,
    .get_record = zookeeper_get_record,
    .put_record = zookeeper_put_record,
    .forget_record = zookeeper_forget_record,
};
