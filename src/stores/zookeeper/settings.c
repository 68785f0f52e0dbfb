/* The settings in a zookeeper:// URL. */
#include "stores/zookeeper/store.h"

#define DEFAULT_ROOT "/onelock"

enum {
    DEFAULT_PORT = 2181
};

static onelock_status read_servers(zookeeper_store *store, const url *url, onelock_error *error)
{
    store->server_count = url->host_count ? url->host_count : 1;
    for (size_t i = 0; i < store->server_count; i++) {
        url_host host = url->host_count ? url->hosts[i] : (url_host){"", 0};
        if (*host.name == '/') {
            return error_set(error, ONELOCK_INVALID, "ZooKeeper has no Unix sockets: write HOST:PORT");
        }
        server *server = &store->servers[i];
        server->port = host.port ? host.port : DEFAULT_PORT;
        server->host = strdup(*host.name ? host.name : "localhost");
        server->endpoint = server->host ? endpoint_new(server->host, server->port) : NULL;
        if (!server->endpoint) {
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
        return error_set(error, ONELOCK_INVALID,
                         "the URL's path is not valid in ZooKeeper: it has an empty part, a . or .., or a "
                         "character that is not allowed");
    }
    return ONELOCK_OK;
}

static onelock_status read_account(zookeeper_store *store, const driver_setup *setup, onelock_error *error)
{
    const char *user = setup->url->user && *setup->url->user ? setup->url->user : NULL;
    if (!user != !setup->password || (user && strchr(user, ':'))) {
        return error_set(error, ONELOCK_INVALID,
                         "zookeeper:// takes both a user, with no colon in it, and a password; or neither");
    }
    const char *acl = url_get(setup->url, "acl");
    bool open = acl ? strcmp(acl, "open") == 0 : !user;
    if (acl && !open && (strcmp(acl, "creator") != 0 || !user)) {
        return error_set(error, ONELOCK_INVALID, "the URL's option acl must be open, or creator with a user");
    }
    store->acl = open ? &ZOO_OPEN_ACL_UNSAFE : &ZOO_CREATOR_ALL_ACL;
    if (user && asprintf(&store->login, "%s:%s", user, setup->password) < 0) {
        store->login = NULL;
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

onelock_status zookeeper_settings_read(zookeeper_store *store, const driver_setup *setup,
                                       onelock_error *error)
{
    onelock_status status = read_servers(store, setup->url, error);
    status = status == ONELOCK_OK ? read_root(store, setup->url->path, error) : status;
    return status == ONELOCK_OK ? read_account(store, setup, error) : status;
}

void zookeeper_settings_free(zookeeper_store *store)
{
    for (size_t i = 0; i < store->server_count; i++) {
        free(store->servers[i].host);
        endpoint_free(store->servers[i].endpoint);
    }
    if (store->login) {
        explicit_bzero(store->login, strlen(store->login));
    }
    free(store->login);
}
