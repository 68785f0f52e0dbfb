/* Finding what in a Redis deployment would break a promise, one primary at a time. */
#include "stores/redis/store.h"

#include <stdarg.h>
#include <stdlib.h>

typedef struct checker {
    const redis_store *store;
    const settings *settings;
    driver_checkup *checkup;
    size_t primary_count;
    char addresses[400];
    size_t reported_count;
    const char *reported[2 * CHECKUP_LINES_MAX]; /* the format of each line that has been added */

    /* For the primary that is being checked. */
    connection connection; /* separate, because it subscribes */
    const char *info;      /* the reply to INFO, or "" */
    onelock_error failure;
} checker;

/* A cluster's primaries usually have the same settings, so each kind of line is added only once. */
__attribute__((format(printf, 3, 4))) static void report_once(checker *checker, checkup_lines *lines,
                                                              const char *format, ...)
{
    for (size_t i = 0; i < checker->reported_count; i++) {
        if (checker->reported[i] == format) {
            return;
        }
    }
    char text[sizeof checker->failure.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (lines->count < CHECKUP_LINES_MAX) {
        checker->reported[checker->reported_count++] = format;
        CHECKUP_LINE(lines, NULL, "%s", text);
    }
}

#define warn(checker, ...) report_once(checker, &(checker)->checkup->warnings, __VA_ARGS__)
#define skip(checker, ...) report_once(checker, &(checker)->checkup->unchecked, __VA_ARGS__)

/* NULL after any failure of the connection. */
static redisReply *run_command(checker *checker, const char *const *words)
{
    redisReply *reply = NULL;
    if (checker->failure.status == ONELOCK_OK) {
        connection_add(&checker->connection, words);
        connection_await(&checker->connection, &reply, clock_now() + checker->settings->timeout,
                         &checker->failure);
    }
    return reply;
}

/* ---- The server's settings. INFO and CONFIG may each be denied or disabled. ---- */

typedef struct setting {
    bool is_known;
    long long number;
    char value[160];
} setting;

/* Looks in INFO first, and then asks CONFIG GET. Either name may be NULL. */
static setting get_setting(checker *checker, const char *info_name, const char *config_name)
{
    setting found = {0};
    for (cursor lines = {checker->info, strlen(checker->info)}; info_name && lines.left && !found.is_known;) {
        cursor line = cursor_field(&lines, '\n');
        found.is_known = cursor_equals(cursor_field(&line, ':'), info_name) &&
                         cursor_copy(cursor_field(&line, '\r'), found.value, sizeof found.value);
    }
    if (!found.is_known && config_name) {
        redisReply *reply = run_command(checker, COMMAND("CONFIG", "GET", config_name));
        found.is_known = reply && reply->elements == 2;
        snprintf(found.value, sizeof found.value, "%s", reply ? reply_field(reply, config_name) : "");
        freeReplyObject(reply);
    }
    found.number = strtoll(found.value, NULL, 10);
    return found;
}

static void check_eviction(checker *checker)
{
    setting limit = get_setting(checker, "maxmemory", "maxmemory");
    setting policy = get_setting(checker, "maxmemory_policy", "maxmemory-policy");
    if (!limit.is_known || !policy.is_known) {
        skip(checker,
             "whether a full server evicts locks, which lets a second holder in, because neither INFO "
             "nor CONFIG GET gave maxmemory-policy: it must be noeviction");
    } else if (limit.number > 0 && strcmp(policy.value, "noeviction") != 0) {
        warn(checker,
             "maxmemory-policy is %s, so a full server evicts locks and lets a second holder in: set "
             "maxmemory-policy noeviction",
             policy.value);
    }
}

static void check_persistence(checker *checker)
{
    setting append_only = get_setting(checker, "aof_enabled", "appendonly");
    if (!append_only.is_known) {
        skip(checker, "whether locks and kept results survive a restart, because neither INFO nor CONFIG GET "
                      "gave appendonly");
    } else if (append_only.number != 1 && strcmp(append_only.value, "yes") != 0) {
        setting snapshots = get_setting(checker, NULL, "save");
        bool has_replicas = get_setting(checker, "connected_slaves", NULL).number > 0;
        warn(
            checker, "the server has no %s, and work that was done once runs again%s: set appendonly yes",
            snapshots.is_known && !*snapshots.value
                ? "persistence, so a restart loses all locks and kept results"
                : "append-only file for persistence, so a crash and restart loses the locks and kept results "
                  "since its last snapshot",
            has_replicas ? " (if it restarts before a failover, its replicas lose their data too)" : "");
    }
}

static void check_replicas(checker *checker)
{
    setting connected = get_setting(checker, "connected_slaves", NULL);
    long wanted = checker->settings->replicas;
    if (!connected.is_known) {
        skip(checker, "whether a failover can lose a lock, because INFO did not give the number of replicas: "
                      "replicas=N in the URL must count them all");
    } else if (connected.number < wanted) {
        warn(checker,
             "the URL has replicas=%ld but a primary has %lld, so it grants no lock: add replicas, or lower "
             "the option",
             wanted, connected.number);
    } else if (connected.number > wanted) {
        warn(checker,
             "a grant waits for %ld of a primary's %lld replicas, and a failover to a replica that lacks the "
             "lock lets a second holder in: put replicas=%lld in the URL",
             wanted, connected.number, connected.number);
    }
    if (wanted == 0 && get_setting(checker, "min_slaves_good_slaves", NULL).is_known &&
        get_setting(checker, "redis_version", NULL).number < 7) {
        warn(checker, "before Redis 7, min-replicas-to-write does not apply to scripts, so a primary that is "
                      "cut off from its replicas goes on granting locks: put replicas=N in the URL");
    }
}

static void check_connections(checker *checker)
{
    setting buffers = get_setting(checker, NULL, "client-output-buffer-limit");
    bool is_cluster = checker->settings->deployment == CLUSTER;
    if (!buffers.is_known) {
        skip(checker,
             "whether the server closes connections that are idle or read a large result%s, because CONFIG "
             "GET did not give its settings",
             is_cluster ? ", and whether a node that is cut off answers reads" : "");
        return;
    }
    const char *normal = strstr(buffers.value, "normal ");
    long long limit = normal ? strtoll(normal + strlen("normal "), NULL, 10) : 0;
    if (limit > 0 && limit < 2LL * ONELOCK_RESULT_MAX) {
        warn(checker,
             "client-output-buffer-limit is %lld bytes, so a large result cannot be read: set it to 0 for "
             "normal clients",
             limit);
    }
    long long idle_seconds = get_setting(checker, NULL, "timeout").number;
    if (idle_seconds > 0 && idle_seconds <= checker->checkup->lease / 4 / SECOND) {
        warn(checker,
             "the server closes a connection after %lld s, so a holder needs a new one for each renewal, and "
             "loses its lock if maxclients is reached: set timeout above a quarter of the lease",
             idle_seconds);
    }
    if (is_cluster && strcmp(get_setting(checker, NULL, "cluster-allow-reads-when-down").value, "yes") == 0) {
        warn(checker, "a node that is cut off from the cluster still returns old results and holders: set "
                      "cluster-allow-reads-when-down no");
    }
}

static void check_settings(checker *checker)
{
    redisReply *reply = run_command(checker, COMMAND("INFO"));
    checker->info = reply && reply->type == REDIS_REPLY_STRING ? reply->str : "";
    check_eviction(checker);
    check_replicas(checker);
    check_persistence(checker);
    check_connections(checker);
    freeReplyObject(reply);
}

/* ---- The account's rights ---- */

/* Appends `right` to `missing` if the account may not run the command. */
static void try_right(checker *checker, const char *const *words, const char *right, char *missing)
{
    redisReply *reply = run_command(checker, words);
    if (reply && is_error(reply, "NOPERM")) {
        stpcpy(stpcpy(missing + strlen(missing), " "), right);
    }
    freeReplyObject(reply);
}

/* If the account's key pattern is narrower than the prefix, the commands cannot be tested. */
static void try_script_rights(checker *checker, char *missing, size_t capacity)
{
    const char *key = checker->store->unused_key;
    redisReply *exists = run_command(checker, COMMAND("EXISTS", key));
    bool denied = exists && is_error(exists, "NOPERM");
    bool key_denied = denied && !strstr(exists->str, "to run");
    redisReply *rest =
        key_denied ? NULL : run_command(checker, COMMAND("EVAL", script_rights.source, "0", key));
    bool checked = rest && rest->elements == 3 && rest->element[0]->str && rest->element[1]->str;
    snprintf(missing, capacity, "%s%s", denied && !key_denied ? " +exists" : "",
             checked ? rest->element[0]->str : "");
    if (!checked) {
        skip(checker, "whether the account may run every command of the scripts, because %s",
             key_denied ? "it may not use every key under the prefix"
                        : "that needs EVAL, and Redis 7 or later");
    } else if (rest->element[1]->len) {
        warn(checker,
             "the server has renamed or disabled commands, so some requests for locks fail: restore%.300s",
             rest->element[1]->str);
    }
    if (checked && rest->element[2]->integer) {
        warn(checker,
             "this server's clock can step back, so a fencing token can fail to rise: grant the account "
             "+smembers +srem");
    }
    freeReplyObject(rest);
    freeReplyObject(exists);
}

/* No client listens on the channels that this uses. */
static void check_rights(checker *checker)
{
    const settings *settings = checker->settings;
    char own[96];
    char redisson[96];
    snprintf(own, sizeof own, HANDLE_CHANNEL "%s:checkup", settings->identity->id);
    snprintf(redisson, sizeof redisson, REDISSON_CHANNEL "{%s}", settings->identity->id);
    char required[320] = "";
    char optional[192] = "";
    try_script_rights(checker, required, sizeof required - sizeof " +eval +evalsha +time +wait +asking");
    try_right(checker, COMMAND("EVAL", "return 1", "0"), "+eval", required);
    try_right(checker, COMMAND("EVALSHA", script_get.sha1, "-1"), "+evalsha", required);
    try_right(checker, COMMAND("TIME"), "+time", required);
    if (settings->replicas) {
        try_right(checker, COMMAND("WAIT", "0", "1"), "+wait", required);
    }
    try_right(checker, COMMAND("PUBSUB", "NUMSUB", own), "+pubsub|numsub", optional);
    try_right(checker, COMMAND("PUBLISH", own, ""), "+publish &onelock:*", optional);
    try_right(checker, COMMAND("PUBLISH", redisson, "0"), "+publish &" REDISSON_CHANNEL "*", optional);
    if (settings->deployment == CLUSTER) {
        try_right(checker, COMMAND("SPUBLISH", redisson, "0"), "+spublish", optional);
        try_right(checker, COMMAND("ASKING"), "+asking", required);
    }
    /* Last, because a connection that has subscribed accepts no other command. */
    try_right(checker, COMMAND("SUBSCRIBE", own), "+subscribe &onelock:*", optional);
    if (*required || *optional) {
        warn(checker, "the account lacks rights, so %s: grant it%s%s",
             *required ? "requests for locks fail" : "waiters learn of a release late", required, optional);
    }
}

/* ---- The servers and their roles ---- */

static void check_product_and_role(checker *checker, const redisReply *hello)
{
    const char *dragonfly = reply_field(hello, "dragonfly_version");
    const char *version = *dragonfly ? dragonfly : reply_field(hello, "version");
    const char *product = strcmp(reply_field(hello, "server"), "valkey") == 0 ? "Valkey" : "Redis";
    snprintf(checker->checkup->server, sizeof checker->checkup->server, "%s %.40s",
             *dragonfly ? "Dragonfly" : product, *version ? version : "of an unknown version");
    const char *mode = reply_field(hello, "mode");
    const char *role = reply_field(hello, "role");
    if (checker->settings->deployment == ONE_SERVER && *mode && strcmp(mode, "standalone") != 0) {
        warn(checker, "the server runs in %.20s mode, and cannot hold every lock: use a redis+%.20s:// URL",
             mode, mode);
    } else if (is_replica_role(role)) {
        warn(checker,
             "the server is a replica, and grants no lock: name its primary, or use redis+sentinel://");
    } else if (strcmp(role, "active-replica") == 0) {
        warn(checker, "the server is one of several that accept writes, and each grants the same lock: give "
                      "all clients the same server");
    } else if (!*role) {
        skip(checker,
             "whether the server is the primary, because it does not answer HELLO: if it refuses WAIT "
             "too, a replica that accepts writes grants locks");
    }
}

static void add_address(checker *checker)
{
    size_t length = strlen(checker->addresses);
    peer_address reached = peer_address_of(checker->connection.stream.fd);
    if (length + strlen(reached.text) + sizeof ", , ..." <= sizeof checker->addresses) {
        sprintf(checker->addresses + length, "%s%s", length ? ", " : "", reached.text);
    } else if (!strstr(checker->addresses, ", ...")) {
        stpcpy(checker->addresses + length, ", ...");
    }
}

static onelock_status check_primary(node *primary, void *data, onelock_error *error)
{
    checker *checker = data;
    checker->primary_count++;
    connection_open(&checker->connection, &primary->server, clock_now() + checker->settings->timeout,
                    &checker->failure);
    add_address(checker);
    if (endpoint_has_several_addresses(primary->server.endpoint)) {
        warn(checker,
             "the host name has several addresses, and if two lead to separate primaries, each grants "
             "the same lock: make sure that only one is a primary");
    }
    redisReply *hello = run_command(checker, COMMAND("HELLO", "2"));
    if (hello && (is_final_reply(hello) || is_error(hello, "NOAUTH"))) {
        describe_error_reply(hello, &checker->failure);
    } else if (hello) {
        check_product_and_role(checker, hello);
        check_settings(checker);
        check_rights(checker);
    }
    freeReplyObject(hello);
    connection_close(&checker->connection);
    if (checker->failure.status != ONELOCK_OK && checker->settings->deployment != ONE_SERVER) {
        error_add_address(&checker->failure, &primary->server.address);
    }
    return error_copy(error, &checker->failure);
}

static void check_sentinels(checker *checker, topology *topology)
{
    pthread_mutex_lock(&topology->mutex);
    sentinel_count count = topology->sentinel_count;
    pthread_mutex_unlock(&topology->mutex);
    if (count.agreeing < count.answered) {
        warn(checker,
             "%zu of %zu sentinels name another primary, and a client that reaches only those sentinels uses "
             "that primary: repair the network between the sentinels",
             count.answered - count.agreeing, count.total);
    }
    if (2 * count.answered <= count.total) {
        warn(checker,
             "only %zu of %zu sentinels answer, so this client may miss a failover: let it reach them all",
             count.answered, count.total);
    }
    if (!count.total_is_known) {
        skip(checker,
             "whether the URL lists every sentinel, which is needed to count a majority, because the "
             "account may not run SENTINEL SENTINELS");
    }
}

onelock_status redis_checkup(void *handle, driver_checkup *checkup, onelock_error *error)
{
    redis_store *store = handle;
    const settings *settings = &store->settings;
    checker checker = {store, settings, .checkup = checkup};
    onelock_status status = topology_each_primary(&store->topology, SEARCH_ALL, check_primary, &checker,
                                                  clock_now() + settings->timeout, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    checkup_identify(checkup, "address", "%s", checker.addresses);
    checkup_identify(checkup, "database", "%s", *settings->login.database ? settings->login.database : "0");
    if (settings->deployment == SENTINEL) {
        checkup_identify(checkup, "primary", "%s", settings->primary_name);
        check_sentinels(&checker, &store->topology);
    } else if (settings->deployment == CLUSTER) {
        size_t length = strlen(checkup->server);
        snprintf(checkup->server + length, sizeof checkup->server - length, ", a cluster of %zu primar%s",
                 checker.primary_count, checker.primary_count == 1 ? "y" : "ies");
    }
    return ONELOCK_OK;
}
