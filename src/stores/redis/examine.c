/* What in a Redis deployment would break a promise. */
#include "base/error.h"
#include "stores/redis/redis.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum finding {
    EVICTS,
    WRONG_ROLE,
    WRONG_SCHEME,
    TOO_FEW_REPLICAS,
    UNCONFIRMED_REPLICAS,
    FORGETS,
    LACKS_RIGHTS,
    FINDING_COUNT
} finding;

typedef struct examination {
    const redis_store *store;
    driver_checkup *checkup;
    size_t primaries;
    bool found[FINDING_COUNT];
    connection connection; /* of its own, because it subscribes */
    onelock_error failure;
} examination;

/* A cluster's primaries are usually set up alike, so each finding is told once. */
#define warn_once(examination, finding, ...)                                                                 \
    ((examination)->found[finding]                                                                           \
         ? (void)0                                                                                           \
         : ((examination)->found[finding] = true, checkup_warn((examination)->checkup, __VA_ARGS__)))

/* NULL after any failure of the connection. */
static redisReply *ask(examination *examination, const char *const *words)
{
    redisReply *reply = NULL;
    if (examination->failure.status == ONELOCK_OK) {
        commands_add(&examination->connection.unsent, words);
        connection_await(&examination->connection, &reply, clock_now() + examination->store->timeout,
                         &examination->failure);
    }
    return reply;
}

static void read_greeting(examination *examination, const redisReply *hello)
{
    if (hello->type != REDIS_REPLY_ARRAY) {
        server_refusal(hello, &examination->failure);
        return;
    }
    snprintf(examination->checkup->server, sizeof examination->checkup->server, "%s %.40s",
             strcmp(greeting_field(hello, "server"), "valkey") == 0 ? "Valkey" : "Redis",
             greeting_field(hello, "version"));
    const char *mode = greeting_field(hello, "mode");
    if (examination->store->settings.deployment == ONE_SERVER && *mode && strcmp(mode, "standalone") != 0) {
        warn_once(examination, WRONG_SCHEME,
                  "the server runs in %.20s mode, and cannot hold every lock: use a redis+%.20s:// URL", mode,
                  mode);
    } else if (strcmp(greeting_field(hello, "role"), "replica") == 0) {
        warn_once(examination, WRONG_ROLE,
                  "the server is a replica, and grants no lock: name its primary, or use redis+sentinel://");
    }
}

static void judge_memory(examination *examination, const char *info)
{
    const char *policy = info_field(info, "maxmemory_policy");
    int length = (int)strcspn(policy, "\r\n");
    if (strtoll(info_field(info, "maxmemory"), NULL, 10) > 0 && length > 0 &&
        strncmp(policy, "noeviction", strlen("noeviction")) != 0) {
        warn_once(examination, EVICTS,
                  "maxmemory-policy is %.*s, so a full server evicts locks and lets a second holder in: set "
                  "maxmemory-policy noeviction",
                  length, policy);
    }
}

static void judge_replication(examination *examination, const char *info)
{
    const char *field = info_field(info, "connected_slaves");
    long connected = strtol(field, NULL, 10);
    long wanted = examination->store->settings.replicas;
    if (*field && connected < wanted) {
        warn_once(
            examination, TOO_FEW_REPLICAS,
            "the URL has replicas=%ld but a primary has %ld, so it grants no lock: add replicas, or lower "
            "the option",
            wanted, connected);
    } else if (connected > wanted) {
        warn_once(
            examination, UNCONFIRMED_REPLICAS,
            "a failover to a replica that lacks a lock lets a second holder in: put replicas=%ld in the URL",
            connected);
    }
    if (connected > 0 && *info_field(info, "aof_enabled") == '0') {
        warn_once(
            examination, FORGETS,
            "a primary that restarts before a failover has lost its locks and results, and its replicas "
            "then drop theirs: set appendonly yes");
    }
}

/* Adds `right` to the list if the command is refused for the lack of it. */
static void try_right(examination *examination, const char *const *words, const char *right, char *lacking)
{
    redisReply *reply = ask(examination, words);
    if (reply && is_error(reply, "NOPERM")) {
        stpcpy(stpcpy(lacking + strlen(lacking), " "), right);
    }
    freeReplyObject(reply);
}

/* The key's pattern may be narrower than the prefix, and then nothing can be told of the commands. */
static void try_script_rights(examination *examination, char *lacking, size_t room)
{
    const char *key = examination->store->unused_key;
    redisReply *trial = ask(examination, (const char *[]){"EXISTS", key, NULL});
    bool refused = trial && is_error(trial, "NOPERM");
    if (!refused || strstr(trial->str, "to run")) {
        redisReply *rest = ask(examination, (const char *[]){"EVAL", script_rights.source, "0", key, NULL});
        snprintf(lacking, room, "%s%s", refused ? " +exists" : "",
                 rest && rest->type == REDIS_REPLY_STRING ? rest->str : "");
        freeReplyObject(rest);
    }
    freeReplyObject(trial);
}

/* Nobody listens on the channels that it tries. */
static void judge_rights(examination *examination)
{
    const redis_store *store = examination->store;
    char news[96];
    char redisson[96];
    snprintf(news, sizeof news, "%s:checkup", store->audience.channel);
    snprintf(redisson, sizeof redisson, "redisson_lock__channel:{%s}", store->handle);
    char needed[320] = "";
    char wanted[192] = "";
    try_script_rights(examination, needed, sizeof needed - sizeof " +eval +evalsha +time +wait +asking");
    try_right(examination, (const char *[]){"EVAL", "return 1", "0", NULL}, "+eval", needed);
    try_right(examination, (const char *[]){"EVALSHA", script_get.sha1, "-1", NULL}, "+evalsha", needed);
    try_right(examination, (const char *[]){"TIME", NULL}, "+time", needed);
    if (store->settings.replicas) {
        try_right(examination, (const char *[]){"WAIT", "0", "1", NULL}, "+wait", needed);
    }
    if (store->settings.deployment == CLUSTER) {
        try_right(examination, (const char *[]){"ASKING", NULL}, "+asking", needed);
    }
    try_right(examination, (const char *[]){"PUBSUB", "NUMSUB", news, NULL}, "+pubsub|numsub", wanted);
    try_right(examination, (const char *[]){"PUBLISH", news, "", NULL}, "+publish &onelock:*", wanted);
    try_right(examination, (const char *[]){"PUBLISH", redisson, "0", NULL},
              "+publish &redisson_lock__channel:*", wanted);
    if (store->settings.deployment == CLUSTER) {
        try_right(examination, (const char *[]){"SPUBLISH", redisson, "0", NULL}, "+spublish", wanted);
    }
    /* Last, because a connection that has subscribed takes no other command. */
    try_right(examination, (const char *[]){"SUBSCRIBE", news, NULL}, "+subscribe &onelock:*", wanted);
    if (*needed || *wanted) {
        warn_once(examination, LACKS_RIGHTS, "the account lacks rights, so %s: grant it%s%s",
                  *needed ? "requests for locks fail" : "waiters hear of a release late", needed, wanted);
    }
}

static onelock_status examine_primary(node *primary, void *data, onelock_error *error)
{
    examination *examination = data;
    examination->primaries++;
    connection_open(&examination->connection, &primary->server, clock_now() + examination->store->timeout,
                    &examination->failure);
    redisReply *hello = ask(examination, (const char *[]){"HELLO", "2", NULL});
    if (hello) {
        read_greeting(examination, hello);
    }
    redisReply *info = ask(examination, (const char *[]){"INFO", NULL});
    if (info && info->type == REDIS_REPLY_STRING) {
        judge_memory(examination, info->str);
        judge_replication(examination, info->str);
    }
    judge_rights(examination);
    freeReplyObject(hello);
    freeReplyObject(info);
    connection_close(&examination->connection);
    if (examination->failure.status != ONELOCK_OK && examination->store->settings.deployment != ONE_SERVER) {
        node_blame(primary, &examination->failure);
    }
    return error_copy(error, &examination->failure);
}

onelock_status redis_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    redis_store *store = handle;
    examination examination = {store, checkup, .primaries = 0};
    onelock_status status = topology_each_primary(&store->topology, examine_primary, &examination,
                                                  clock_now() + store->timeout, error);
    size_t length = strlen(checkup->server);
    if (status == ONELOCK_OK && store->settings.deployment == CLUSTER) {
        snprintf(checkup->server + length, sizeof checkup->server - length, ", a cluster of %zu primar%s",
                 examination.primaries, examination.primaries == 1 ? "y" : "ies");
    }
    return status;
}
