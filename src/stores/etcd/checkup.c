/* Checking a cluster, for `onelock doctor`. */
#include "stores/etcd/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How often the leader checks for expired leases. */
#define EXPIRY_INTERVAL (500 * MILLISECOND)
#define DEFAULT_QUOTA (INT64_C(2048) << 20)

/* What the members have reported so far. */
typedef struct summary {
    const char *first; /* the address of the first that replied */
    uint64_t cluster_id;
    bool has_other_cluster;
    bool warned_of_version;
    bool lacks_quota;
} summary;

static void check_status(const Pb__StatusReply *status, const char *address, summary *summary,
                         driver_checkup *checkup)
{
    for (size_t i = 0; i < status->n_errors; i++) {
        checkup_warn(checkup, "%s reports \"%.100s\", so it may grant no locks: %s", address,
                     status->errors[i],
                     strstr(status->errors[i], "NOSPACE")
                         ? "compact and defragment it, then run `etcdctl alarm disarm`"
                         : "see `etcdctl endpoint status` and the member's log");
    }
    summary->lacks_quota |= !status->db_size_quota;
    int64_t quota = status->db_size_quota ? status->db_size_quota : DEFAULT_QUOTA;
    if (quota > 0 && status->db_size > quota / 4 * 3 && status->n_errors == 0) {
        checkup_warn(checkup,
                     "%s has a database of %lld MiB, and grants no locks past its quota, %lld MiB%s: set "
                     "--auto-compaction-retention, and defragment it",
                     address, (long long)(status->db_size >> 20), (long long)(quota >> 20),
                     status->db_size_quota ? "" : " by default");
    }
    if (status->is_learner) {
        checkup_warn(
            checkup,
            "%s is a learner, which serves no requests for locks: promote it, or take it out of the URL",
            address);
    }
    if (can_revoke_live_leases(status->version) && !summary->warned_of_version) {
        summary->warned_of_version = true;
        checkup_warn(
            checkup,
            "%s runs etcd %.20s, where a leader whose disk stalls can revoke live leases, so that a "
            "key has two holders (etcd's bug 15247): upgrade a cluster of several members to 3.4.31, "
            "3.5.13 or later",
            address, status->version);
    }
}

static void check_member(etcd_store *store, size_t member, summary *summary, driver_checkup *checkup)
{
    const char *address = store->client.settings.members[member].address;
    onelock_error why;
    Pb__StatusReply *status =
        member_status(&store->client, member, &(rpc_context){clock_now() + store->timeout, .error = &why});
    if (!status) {
        if (why.status == ONELOCK_UNAVAILABLE) {
            checkup_warn(checkup,
                         "a member is unreachable (%.300s), so the cluster tolerates one failure fewer: "
                         "start it, or take it out of the URL",
                         why.message);
        }
        checkup_skip(
            checkup,
            "whether %.100s is in the same cluster, has an alarm, or is a version that can revoke live "
            "leases, because it gave no status (%.250s)",
            address, why.message);
        return;
    }
    uint64_t cluster_id = status->header ? status->header->cluster_id : 0;
    if (!summary->first) {
        summary->first = address;
        summary->cluster_id = cluster_id;
        snprintf(checkup->server, sizeof checkup->server, "etcd %s", status->version);
    } else if (cluster_id != summary->cluster_id) {
        summary->has_other_cluster = true;
        checkup_warn(checkup, DIFFERENT_CLUSTERS, summary->first, address);
    }
    check_status(status, address, summary, checkup);
    reply_free(status);
}

static summary check_members(etcd_store *store, driver_checkup *checkup)
{
    summary summary = {0};
    snprintf(checkup->server, sizeof checkup->server, "etcd");
    for (size_t i = 0; i < store->client.settings.member_count; i++) {
        check_member(store, i, &summary, checkup);
    }
    checkup_skip(
        checkup,
        "whether history is compacted%s, because etcd does not report that: a full database grants no locks",
        summary.lacks_quota ? ", and whether the quota is the default" : "");
    return summary;
}

/* Reads the queue of a name that nobody uses, and deletes a queue entry that does not exist. */
static void check_permissions(etcd_store *store, const char *name, driver_checkup *checkup)
{
    key_range range;
    etcd_key entry;
    range_of_queue(name, &range);
    key_of_entry(name, store->identity->id, 0, &entry);
    step read = {0};
    step removal = {0};
    step_read_range(&read, &range);
    step_delete(&removal, key_slice(&entry));
    onelock_error why;
    rpc_context context = {clock_now() + store->timeout, .error = &why};
    Pb__TxnReply *reply = txn_run(&store->client, (step *[]){&read, &removal}, 2, &context);
    if (!reply && context.cause == CAUSE_NO_PERMISSION) {
        checkup_warn(checkup,
                     "the account lacks rights under the URL's prefix, so requests for locks may fail: run "
                     "`etcdctl role grant-permission ROLE --prefix readwrite " KEY_FORMAT
                     "`, or set prefix= to what its role covers",
                     store->prefix);
    } else if (!reply) {
        checkup_skip(
            checkup,
            "whether the account may write under the prefix, because the test request failed (%.300s)",
            why.message);
    }
    reply_free(reply);
}

/* Deletes a missing key, in a request of the largest result's size. A put could exceed the quota. */
static void check_request_size(etcd_store *store, const char *name, driver_checkup *checkup)
{
    /* The transaction has the key twice. */
    size_t size = (RECORD_SIZE_MAX + 4 * KEY_SIZE) / 2;
    char *key = calloc(1, size);
    onelock_error why;
    rpc_context context = {clock_now() + store->timeout, .error = &why};
    Pb__TxnReply *reply = NULL;
    if (key) {
        stpcpy(key, name);
        step removal = {0};
        step_delete(&removal, (slice){size, (uint8_t *)key});
        reply = txn_run(&store->client, &(step *){&removal}, 1, &context);
    } else {
        (void)error_no_memory(&why);
    }
    if (!reply && context.cause == CAUSE_TOO_LARGE) {
        checkup_warn(checkup, "a run-once result of %d KiB cannot be stored: %.300s",
                     ONELOCK_RESULT_MAX >> 10, why.message);
    } else if (!reply) {
        checkup_skip(
            checkup,
            "whether the largest run-once result can be stored, because the test request failed (%.300s)",
            why.message);
    }
    reply_free(reply);
    free(key);
}

/* With a user, the lease is replaced instead: see lease.c. */
static bool keeps_alive_through_proxy(const etcd_store *store)
{
    return store->client.behind_proxy && !store->client.settings.user;
}

static void check_proxy(const etcd_store *store, driver_checkup *checkup)
{
    checkup_skip(checkup,
                 "whether etcd's gRPC proxy adds a --namespace, or has endpoints in several clusters, "
                 "because it does not report that: the same key could then mean different locks");
    /* The time that a renewal gives one member. */
    nanos time =
        earlier(store->timeout, store->lease.ttl / 3) / (store->client.settings.member_count > 1 ? 2 : 1);
    if (keeps_alive_through_proxy(store) && time < PROXY_INTERVAL * 3 / 2) {
        checkup_warn(checkup,
                     "etcd's gRPC proxy delays each renewal by up to 0.6 s, so a live holder may lose its "
                     "lock: set ttl to 5 s or more, and timeout to 2 s or more");
    }
}

/* Does not use the handle's shared lease, which sends no keep-alive while it is new. */
static void check_renewal(etcd_store *store, int64_t id, driver_checkup *checkup)
{
    shared_lease trial;
    shared_lease_init(&trial, &store->client, store->lease.ttl);
    trial.current.id = id;
    lease renewed;
    onelock_error why;
    rpc_context context = {clock_now() + store->timeout, .error = &why};
    if (shared_lease_get(&trial, clock_now(), &renewed, &context) != ONELOCK_OK) {
        checkup_warn(
            checkup,
            "a lease could not be renewed (%.300s), so a live holder may lose its lock: see the server's log",
            why.message);
    } else if (renewed.id != id) {
        lease_revoke(&store->client, renewed.id, clock_now() + store->timeout);
    }
}

/* Grants a lease, renews it and revokes it. */
static onelock_status check_lease(etcd_store *store, driver_checkup *checkup, onelock_error *error)
{
    client *client = &store->client;
    nanos requested = store->lease.ttl + LEASE_MARGIN;
    lease trial = {0};
    rpc_context context = {clock_now() + store->timeout, .error = error};
    onelock_status status = lease_grant(client, requested, &trial, &context);
    if (status != ONELOCK_OK && context.cause == CAUSE_NO_SPACE) {
        checkup_skip(checkup, "whether leases are renewed, because a full cluster grants none");
        return ONELOCK_OK;
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    check_renewal(store, trial.id, checkup);
    lease_revoke(client, trial.id, clock_now() + store->timeout);
    /* If a client goes silent during a keep-alive, the proxy keeps renewing for one more lease. */
    checkup->lease = trial.granted * (keeps_alive_through_proxy(store) ? 2 : 1) + EXPIRY_INTERVAL;
    if (trial.granted >= requested + SECOND) {
        checkup_warn(
            checkup,
            "the cluster's shortest lease is %lld s, so a dead holder keeps its lock for longer than "
            "the ttl, and an election may end a live hold: raise the ttl above that",
            (long long)(trial.granted / SECOND));
    }
    if (client->behind_proxy) {
        check_proxy(store, checkup);
    }
    return ONELOCK_OK;
}

static void identify(client *client, driver_checkup *checkup)
{
    pthread_mutex_lock(&client->mutex);
    uint64_t cluster_id = client->cluster_id;
    pthread_mutex_unlock(&client->mutex);
    checkup_identify(checkup, "address", "%s%s", client->settings.members[client->member].address,
                     client->behind_proxy ? " (a gRPC proxy)" : "");
    checkup_identify(checkup, "cluster", "%" PRIx64, cluster_id);
}

onelock_status etcd_checkup(void *handle, driver_checkup *checkup, onelock_error *error)
{
    etcd_store *store = handle;
    onelock_status status = check_lease(store, checkup, error);
    /* INVALID means that the members are in different clusters, which check_members reports as a warning. */
    if (status != ONELOCK_OK && status != ONELOCK_INVALID) {
        return status;
    }
    identify(&store->client, checkup);
    char name[sizeof store->prefix + HANDLE_ID_LENGTH];
    snprintf(name, sizeof name, "%s%s", store->prefix, store->identity->id);
    if (status == ONELOCK_OK) {
        check_permissions(store, name, checkup);
        check_request_size(store, name, checkup);
    } else {
        checkup_skip(checkup, "leases, rights and the size of requests, because the URL is refused");
    }
    return check_members(store, checkup).has_other_cluster ? ONELOCK_OK : status;
}
