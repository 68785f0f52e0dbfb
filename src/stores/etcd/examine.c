/* What `onelock doctor` learns of a cluster. */
#include "base/error.h"
#include "stores/etcd/etcd.h"

#include <stdio.h>
#include <string.h>

/* How often the leader looks for leases that have run out. */
#define SWEEP (500 * MILLISECOND)
/* Three quarters of the default quota. The real one is not told. */
#define LARGE_DATABASE (INT64_C(1536) << 20)

static void examine_status(const Pb__StatusReply *status, const char *address, driver_checkup *checkup)
{
    for (size_t i = 0; i < status->n_errors; i++) {
        checkup_warn(checkup, "%s reports \"%.100s\", so it may grant no locks: %s", address,
                     status->errors[i],
                     strstr(status->errors[i], "NOSPACE")
                         ? "compact and defragment it, then run `etcdctl alarm disarm`"
                         : "see `etcdctl endpoint status` and the member's log");
    }
    if (status->db_size > LARGE_DATABASE) {
        checkup_warn(
            checkup,
            "%s has a database of %lld MiB, and grants no locks past its quota, 2048 MiB by default: "
            "set --auto-compaction-retention, and defragment it",
            address, (long long)(status->db_size >> 20));
    }
}

static void examine_members(etcd_store *store, driver_checkup *checkup)
{
    const settings *settings = &store->client.settings;
    const char *first = NULL;
    uint64_t first_cluster = 0;
    snprintf(checkup->server, sizeof checkup->server, "etcd");
    for (size_t i = 0; i < settings->member_count; i++) {
        const char *address = settings->members[i].address;
        Pb__Empty request = PB__EMPTY__INIT;
        onelock_error why;
        Pb__StatusReply *status = client_call(
            &store->client,
            (rpc){"Maintenance/Status", &request.base, &pb__status_reply__descriptor, .member = &i},
            &(errand){clock_now() + store->timeout, .error = &why});
        if (!status && why.status == ONELOCK_UNAVAILABLE) {
            checkup_warn(
                checkup,
                "a member is away (%.300s), so the cluster bears one failure fewer: start it, or take "
                "it out of the URL",
                why.message);
        }
        if (!status) {
            continue;
        }
        uint64_t cluster = status->header ? status->header->cluster_id : 0;
        if (!first) {
            first = address;
            first_cluster = cluster;
            snprintf(checkup->server, sizeof checkup->server, "etcd %s", status->version);
        } else if (cluster != first_cluster) {
            checkup_warn(checkup,
                         "%s and %s are in different clusters, and each would grant the same lock: name the "
                         "members of one cluster only",
                         first, address);
        }
        examine_status(status, address, checkup);
        reply_free(status);
    }
}

/* Reads the line of a name that nobody uses, and removes a place that is not in it. */
static void examine_rights(etcd_store *store, driver_checkup *checkup)
{
    char name[sizeof store->prefix + HANDLE_LENGTH];
    snprintf(name, sizeof name, "%s%s", store->prefix, store->handle);
    key_span span;
    etcd_key place;
    span_of_line(name, &span);
    key_of_place(name, store->handle, 0, &place);
    step look = {0};
    step removal = {0};
    step_read_span(&look, &span);
    step_delete(&removal, key_slice(&place));
    onelock_error why;
    errand errand = {clock_now() + store->timeout, .error = &why};
    reply_free(txn_run(&store->client, (step *[]){&look, &removal}, 2, &errand));
    if (errand.code == GRPC_PERMISSION_DENIED) {
        checkup_warn(checkup,
                     "the account lacks rights under the URL's prefix, so requests for locks may fail: run "
                     "`etcdctl role grant-permission ROLE --prefix readwrite " KEY_FORMAT
                     "`, or set prefix= to what its role covers",
                     store->prefix);
    }
}

onelock_status etcd_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    etcd_store *store = handle;
    nanos asked = session_request(&store->session);
    lease trial = {0};
    onelock_status status =
        lease_grant(&store->client, asked, &trial, &(errand){clock_now() + store->timeout, .error = error});
    /* A cluster that is full grants no lease, and its members say why. */
    if (status != ONELOCK_OK && status != ONELOCK_EXHAUSTED) {
        return status;
    }
    if (status == ONELOCK_OK) {
        lease_revoke(&store->client, trial.id, clock_now() + store->timeout);
        checkup->lease = trial.granted + SWEEP;
    }
    if (trial.granted >= asked + SECOND) {
        checkup_warn(
            checkup,
            "the cluster's shortest lease is %lld s, so a dead holder keeps its lock for longer than "
            "the ttl, and an election may end a live one's: raise the ttl above that",
            (long long)(trial.granted / SECOND));
    }
    examine_rights(store, checkup);
    examine_members(store, checkup);
    return ONELOCK_OK;
}
