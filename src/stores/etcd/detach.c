/* Detached holds. The entry keeps its key, because a new key would be last in the queue. It gets a lease of
 * its own, and the pid 0. */
#include "stores/etcd/store.h"

enum {
    TRIES_MAX = 8
};

bool is_detached(const Pb__Pair *entry)
{
    holder holder;
    return entry_value_parse(entry->value, &(int64_t){0}, &holder) && holder.pid == 0;
}

static onelock_status build_put(etcd_store *store, const Pb__Pair *entry, nanos keep, step *change,
                                char value[ENTRY_VALUE_SIZE], rpc_context *context)
{
    int64_t since_ms = 0;
    holder holder = {0};
    entry_value_parse(entry->value, &since_ms, &holder);
    handle_identity no_process = {.pid = 0};
    stpcpy(no_process.host_name, holder.host);
    lease lease = {0};
    onelock_status status = lease_grant(&store->client, keep, &lease, context);
    step_put(change, entry->key, entry_value_write(value, since_ms, &no_process, holder.label), lease.id);
    return status;
}

/* BUSY if the entry has changed since it was read. */
static onelock_status change_entry(etcd_store *store, const Pb__Pair *entry, nanos keep, rpc_context *context)
{
    step change = {0};
    char value[ENTRY_VALUE_SIZE];
    step_if_unchanged(&change, entry);
    if (!keep) {
        step_delete(&change, entry->key);
    } else if (build_put(store, entry, keep, &change, value, context) != ONELOCK_OK) {
        return context->error->status;
    }
    Pb__TxnReply *reply = txn_run(&store->client, &(step *){&change}, 1, context);
    onelock_status status = !reply ? context->error->status : change.succeeded ? ONELOCK_OK : ONELOCK_BUSY;
    int64_t unused = reply || !context->maybe_applied ? change.put.lease : 0;
    if (status == ONELOCK_OK) {
        unused = is_detached(entry) ? entry->lease : 0;
    }
    reply_free(reply);
    if (unused) {
        lease_revoke(&store->client, unused, earlier(context->deadline, clock_now() + REVOKE_TIMEOUT));
    }
    return status;
}

static onelock_status try_once(etcd_store *store, const driver_request *request, rpc_context *context)
{
    etcd_key key;
    key_of_entry(request->name, handle_id_of(store->identity, request), request->driver_data, &key);
    step read = {0};
    step_read(&read, key_slice(&key));
    Pb__TxnReply *reply = txn_run(&store->client, &(step *){&read}, 1, context);
    if (!reply) {
        return context->error->status;
    }
    const Pb__Pair *entry = step_found_pair(&read);
    bool by_ticket = request->ticket_handle_id;
    onelock_status status = ONELOCK_LOST;
    if (entry && (uint64_t)entry->create_revision == request->token) {
        status = is_detached(entry) == by_ticket ? change_entry(store, entry, request->keep, context)
                 : by_ticket                     ? ONELOCK_LOST
                                                 : ONELOCK_OK;
    }
    reply_free(reply);
    return status;
}

void etcd_detach(void *handle, driver_request *request, nanos deadline)
{
    etcd_store *store = handle;
    /* The handle's next claim on this name must not take the detached entry for its own. */
    store->generation++;
    rpc_context context = {deadline, .error = &request->result};
    onelock_status status = ONELOCK_BUSY;
    for (int tries = 0; tries < TRIES_MAX && status == ONELOCK_BUSY; tries++) {
        status = try_once(store, request, &context);
    }
    if (status == ONELOCK_BUSY) {
        status = error_set(&request->result, ONELOCK_UNAVAILABLE, "the key kept changing during the request");
    }
    request->result.status = status;
    /* The core retries only what may have been applied, and a read on a stale connection needs a retry too.
     */
    request->maybe_applied =
        status == ONELOCK_UNAVAILABLE && (context.maybe_applied || !request->ticket_handle_id);
    /* As after a release: a key that is left behind must expire. */
    if (!request->ticket_handle_id && (request->unanswered_take || status != ONELOCK_OK)) {
        shared_lease_retire(&store->lease, 0);
    }
}
