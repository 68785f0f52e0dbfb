/* What a Redis deployment is, and whether its servers have the right roles. */
#include "stores/redis/examine.h"

#include "base/error.h"
#include "net/peer_address.h"

#include <stdio.h>
#include <string.h>

redisReply *examine_ask(examination *examination, const char *const *words)
{
    redisReply *reply = NULL;
    if (examination->failure.status == ONELOCK_OK) {
        commands_add(&examination->connection.unsent, words);
        connection_await(&examination->connection, &reply, clock_now() + examination->store->timeout,
                         &examination->failure);
    }
    return reply;
}

static void name_product(driver_checkup *checkup, const redisReply *hello)
{
    const char *dragonfly = reply_field(hello, "dragonfly_version");
    const char *version = reply_field(hello, "version");
    const char *product = strcmp(reply_field(hello, "server"), "valkey") == 0 ? "Valkey" : "Redis";
    snprintf(checkup->server, sizeof checkup->server, "%s %.40s", *dragonfly ? "Dragonfly" : product,
             *dragonfly ? dragonfly
             : *version ? version
                        : "of an unknown version");
}

static void check_role(examination *examination, const redisReply *hello)
{
    const char *mode = reply_field(hello, "mode");
    const char *role = reply_field(hello, "role");
    if (examination->store->settings.deployment == ONE_SERVER && *mode && strcmp(mode, "standalone") != 0) {
        warn_once(examination, WRONG_SCHEME,
                  "the server runs in %.20s mode, and cannot hold every lock: use a redis+%.20s:// URL", mode,
                  mode);
    } else if (is_replica_role(role)) {
        warn_once(examination, WRONG_ROLE,
                  "the server is a replica, and grants no lock: name its primary, or use redis+sentinel://");
    } else if (strcmp(role, "active-replica") == 0) {
        warn_once(examination, WRONG_ROLE,
                  "the server is one of several that accept writes, and each grants the same lock: give all "
                  "clients "
                  "the same server");
    } else if (!*role) {
        skip_once(
            examination, UNCHECKED_ROLE,
            "whether the server is the primary, because it does not answer HELLO: if it refuses WAIT too, a "
            "replica that accepts writes grants locks");
    }
}

static void add_address(examination *examination)
{
    size_t length = strlen(examination->addresses);
    peer_address reached = peer_address_of(examination->connection.stream.fd);
    if (length + strlen(reached.text) + sizeof ", , ..." <= sizeof examination->addresses) {
        sprintf(examination->addresses + length, "%s%s", length ? ", " : "", reached.text);
    } else if (!strstr(examination->addresses, ", ...")) {
        stpcpy(examination->addresses + length, ", ...");
    }
}

static onelock_status examine_primary(node *primary, void *data, onelock_error *error)
{
    examination *examination = data;
    examination->primaries++;
    connection_open(&examination->connection, &primary->server, clock_now() + examination->store->timeout,
                    &examination->failure);
    add_address(examination);
    if (endpoint_has_several_addresses(primary->server.endpoint)) {
        warn_once(examination, SEVERAL_ADDRESSES,
                  "the host name has several addresses, and if two lead to separate primaries, each grants "
                  "the same lock: make sure that only one is a primary");
    }
    redisReply *hello = examine_ask(examination, (const char *[]){"HELLO", "2", NULL});
    if (hello && (is_final_reply(hello) || is_error(hello, "NOAUTH"))) {
        server_refusal(hello, &examination->failure);
    } else if (hello) {
        name_product(examination->checkup, hello);
        check_role(examination, hello);
        examine_settings(examination);
        examine_rights(examination);
    }
    freeReplyObject(hello);
    connection_close(&examination->connection);
    if (examination->failure.status != ONELOCK_OK && examination->store->settings.deployment != ONE_SERVER) {
        node_blame(primary, &examination->failure);
    }
    return error_copy(error, &examination->failure);
}

static void check_sentinels(driver_checkup *checkup, sentinel_count count)
{
    if (count.agreeing < count.answered) {
        checkup_warn(
            checkup,
            "%zu of %zu sentinels name another primary, and a client that reaches only those uses it: "
            "repair the network between the sentinels",
            count.answered - count.agreeing, count.total);
    }
    if (2 * count.answered <= count.total) {
        checkup_warn(
            checkup,
            "only %zu of %zu sentinels answer, so this client may miss a failover: let it reach them all",
            count.answered, count.total);
    }
    if (!count.total_is_known) {
        checkup_skip(checkup,
                     "whether the URL lists every sentinel, which it must for a majority to count, because "
                     "the account may not run SENTINEL SENTINELS");
    }
}

onelock_status redis_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    redis_store *store = handle;
    const settings *settings = &store->settings;
    examination examination = {store, checkup, .primaries = 0};
    onelock_status status = topology_each_primary(&store->topology, SEARCH_ALL, examine_primary, &examination,
                                                  clock_now() + store->timeout, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    checkup_identify(checkup, "address", "%s", examination.addresses);
    checkup_identify(checkup, "database", "%s", *settings->login.database ? settings->login.database : "0");
    if (settings->deployment == SENTINEL) {
        checkup_identify(checkup, "primary", "%s", settings->primary_name);
        check_sentinels(checkup, topology_count_sentinels(&store->topology));
    } else if (settings->deployment == CLUSTER) {
        size_t length = strlen(checkup->server);
        snprintf(checkup->server + length, sizeof checkup->server - length, ", a cluster of %zu primar%s",
                 examination.primaries, examination.primaries == 1 ? "y" : "ies");
    }
    return ONELOCK_OK;
}
