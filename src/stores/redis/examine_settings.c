/* Which of a server's settings would break a promise. INFO and CONFIG may each be denied or disabled. */
#include "stores/redis/examine.h"
#include "stores/redis/texts.h"

#include <stdlib.h>
#include <string.h>

typedef struct setting {
    bool is_known;
    char value[160];
} setting;

static setting from_info(const char *info, const char *name)
{
    const char *value = info_field(info, name);
    setting found = {.is_known = *value != '\0'};
    snprintf(found.value, sizeof found.value, "%.*s", (int)strcspn(value, "\r\n"), value);
    return found;
}

static setting from_config(examination *examination, const char *name)
{
    redisReply *reply = examine_ask(examination, (const char *[]){"CONFIG", "GET", name, NULL});
    setting found = {.is_known = reply && reply->elements == 2};
    snprintf(found.value, sizeof found.value, "%s", reply ? reply_field(reply, name) : "");
    freeReplyObject(reply);
    return found;
}

static setting from_either(examination *examination, const char *info, const char *in_info,
                           const char *in_config)
{
    setting found = from_info(info, in_info);
    return found.is_known ? found : from_config(examination, in_config);
}

static long long number_in(setting setting)
{
    return strtoll(setting.value, NULL, 10);
}

static void check_eviction(examination *examination, const char *info)
{
    setting limit = from_either(examination, info, "maxmemory", "maxmemory");
    setting policy = from_either(examination, info, "maxmemory_policy", "maxmemory-policy");
    if (!limit.is_known || !policy.is_known) {
        skip_once(examination, UNCHECKED_EVICTION,
                  "whether a full server evicts locks, which lets a second holder in, because neither INFO "
                  "nor CONFIG "
                  "GET gave maxmemory-policy: it must be noeviction");
    } else if (number_in(limit) > 0 && strcmp(policy.value, "noeviction") != 0) {
        warn_once(examination, EVICTS,
                  "maxmemory-policy is %s, so a full server evicts locks and lets a second holder in: set "
                  "maxmemory-policy noeviction",
                  policy.value);
    }
}

static void check_persistence(examination *examination, const char *info)
{
    setting log = from_either(examination, info, "aof_enabled", "appendonly");
    if (!log.is_known) {
        skip_once(
            examination, UNCHECKED_PERSISTENCE,
            "whether locks and kept results survive a restart, because neither INFO nor CONFIG GET gave "
            "appendonly");
        return;
    }
    if (strcmp(log.value, "1") == 0 || strcmp(log.value, "yes") == 0) {
        return;
    }
    setting snapshots = from_config(examination, "save");
    bool has_none = snapshots.is_known && !*snapshots.value;
    warn_once(
        examination, FORGETS, "%s, and work that was done once runs again%s: set appendonly yes",
        has_none
            ? "the server has no persistence, so a restart loses all locks and kept results"
            : "the server has no append-only file for persistence, so a crash and restart loses the locks "
              "and kept results since its last snapshot",
        number_in(from_info(info, "connected_slaves")) > 0
            ? " (if it restarts before a failover, its replicas drop theirs too)"
            : "");
}

static void check_replicas(examination *examination, const char *info)
{
    setting field = from_info(info, "connected_slaves");
    long long connected = number_in(field);
    long wanted = examination->store->settings.replicas;
    if (!field.is_known) {
        skip_once(examination, UNCHECKED_REPLICAS,
                  "whether a failover can lose a lock, because INFO did not give the number of replicas: "
                  "replicas=N in the URL must count them all");
    } else if (connected < wanted) {
        warn_once(
            examination, TOO_FEW_REPLICAS,
            "the URL has replicas=%ld but a primary has %lld, so it grants no lock: add replicas, or lower "
            "the option",
            wanted, connected);
    } else if (connected > wanted) {
        warn_once(
            examination, UNCONFIRMED_REPLICAS,
            "a lock waits for %ld of a primary's %lld replicas, and a failover to one that lacks it lets a "
            "second holder in: put replicas=%lld in the URL",
            wanted, connected, connected);
    }
}

static void check_min_replicas(examination *examination, const char *info)
{
    if (from_info(info, "min_slaves_good_slaves").is_known &&
        number_in(from_info(info, "redis_version")) < 7 && examination->store->settings.replicas == 0) {
        warn_once(examination, IGNORES_MIN_REPLICAS,
                  "before Redis 7, min-replicas-to-write does not apply to scripts, so a primary that is cut "
                  "off from "
                  "its replicas goes on granting locks: put replicas=N in the URL");
    }
}

static void check_connections(examination *examination)
{
    setting buffers = from_config(examination, "client-output-buffer-limit");
    bool is_cluster = examination->store->settings.deployment == CLUSTER;
    if (!buffers.is_known) {
        skip_once(examination, UNCHECKED_CONFIG,
                  "whether the server closes connections that are idle or read a large result%s, because "
                  "CONFIG GET "
                  "did not give its settings",
                  is_cluster ? ", and whether a node that is cut off answers reads" : "");
        return;
    }
    const char *normal = strstr(buffers.value, "normal ");
    long long most = normal ? strtoll(normal + strlen("normal "), NULL, 10) : 0;
    if (most > 0 && most < 2LL * ONELOCK_RESULT_MAX) {
        warn_once(
            examination, LIMITS_REPLIES,
            "client-output-buffer-limit is %lld bytes, so a large result cannot be read: set it to 0 for "
            "normal clients",
            most);
    }
    long long idle_seconds = number_in(from_config(examination, "timeout"));
    if (idle_seconds > 0 && idle_seconds <= examination->checkup->lease / 4 / SECOND) {
        warn_once(
            examination, CLOSES_IDLE_CONNECTIONS,
            "the server closes a connection after %lld s, so a holder needs a new one for each renewal, and "
            "loses its lock if maxclients is reached: set timeout above a quarter of the lease",
            idle_seconds);
    }
    if (is_cluster && strcmp(from_config(examination, "cluster-allow-reads-when-down").value, "yes") == 0) {
        warn_once(examination, READS_WHEN_DOWN,
                  "a node that is cut off from the cluster still answers for old results and holders: set "
                  "cluster-allow-reads-when-down no");
    }
}

void examine_settings(examination *examination)
{
    redisReply *reply = examine_ask(examination, (const char *[]){"INFO", NULL});
    const char *info = reply && reply->type == REDIS_REPLY_STRING ? reply->str : "";
    check_eviction(examination, info);
    check_replicas(examination, info);
    check_min_replicas(examination, info);
    check_persistence(examination, info);
    check_connections(examination);
    freeReplyObject(reply);
}
