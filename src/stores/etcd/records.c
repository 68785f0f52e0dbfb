/* Run-once records. Each has a lease of its own, whose time to live is the only way to read etcd's clock. */
#include "stores/etcd/store.h"

#include <stdlib.h>

static onelock_status read_record(etcd_store *store, const Pb__Pair *pair, driver_record *record,
                                  bool *lease_unknown, rpc_context *context)
{
    int64_t keep_ms;
    size_t header = record_header_parse(pair->value, &keep_ms);
    if (!header) {
        return error_set(
            context->error, ONELOCK_UNSUPPORTED,
            "the key's stored result is damaged, or in a newer format: upgrade, or forget the key");
    }
    lease_time time = {0};
    onelock_status status =
        pair->lease ? lease_read_time(&store->client, pair->lease, &time, context) : ONELOCK_OK;
    *lease_unknown = pair->lease && !time.granted_s;
    /* The record's age is rounded down, so that it never expires early. */
    nanos left = from_ms(keep_ms) - later(time.granted_s - time.left_s - 1, 0) * SECOND;
    if (status != ONELOCK_OK || *lease_unknown || time.left_s < 0 || left <= 0) {
        return status;
    }
    size_t size = pair->value.len - header;
    *record = (driver_record){malloc(size + 1), size, .keep = left};
    if (!record->bytes) {
        return error_no_memory(context->error);
    }
    memcpy(record->bytes, pair->value.data + header, size);
    return ONELOCK_OK;
}

onelock_status etcd_get_record(void *handle, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error)
{
    (void)holding;
    etcd_store *store = handle;
    rpc_context context = {deadline, .error = error};
    etcd_key key;
    key_of_record(name, &key);
    onelock_status status = ONELOCK_OK;
    /* If the leader does not know the lease, the record has expired or been replaced since the read, or the
     * leader has not applied the grant yet. Only another read tells which. */
    for (bool lease_unknown = true; lease_unknown && status == ONELOCK_OK;) {
        step read = {0};
        step_read(&read, key_slice(&key));
        Pb__TxnReply *reply = txn_run(&store->client, &(step *){&read}, 1, &context);
        if (!reply) {
            return error->status;
        }
        const Pb__Pair *pair = step_found_pair(&read);
        lease_unknown = false;
        if (pair) {
            status = read_record(store, pair, record, &lease_unknown, &context);
        }
        reply_free(reply);
    }
    return status;
}

/* Runs a step that replaces or removes the record, and revokes the lease that this leaves unused. */
static onelock_status change_record(etcd_store *store, const etcd_key *key, step *change, bool *existed,
                                    rpc_context *context)
{
    step before = {0};
    step_read(&before, key_slice(key));
    Pb__TxnReply *reply = txn_run(&store->client, (step *[]){&before, change}, 2, context);
    onelock_status status = !reply ? context->error->status : change->succeeded ? ONELOCK_OK : ONELOCK_LOST;
    *existed = reply && before.found->n_pairs > 0;
    int64_t unused = reply || !context->maybe_applied ? change->put.lease : 0;
    if (reply && change->succeeded) {
        unused = *existed ? before.found->pairs[0]->lease : 0;
    }
    reply_free(reply);
    if (unused) {
        lease_revoke(&store->client, unused, earlier(context->deadline, clock_now() + REVOKE_TIMEOUT));
    }
    return status;
}

static onelock_status build_put(etcd_store *store, const etcd_key *key, const driver_record *record,
                                buffer *value, step *change, rpc_context *context)
{
    char header[RECORD_HEADER_SIZE];
    size_t size = record_header_write(header, later(record->keep / MILLISECOND, 1));
    if (!buffer_append(value, header, size) || !buffer_append(value, record->bytes, record->size)) {
        return error_no_memory(context->error);
    }
    lease lease = {0};
    onelock_status status = lease_grant(&store->client, record->keep, &lease, context);
    step_put(change, key_slice(key), (slice){value->size, (uint8_t *)value->bytes}, lease.id);
    return status;
}

onelock_status etcd_put_record(void *handle, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error)
{
    etcd_store *store = handle;
    rpc_context context = {deadline, .error = error};
    etcd_key entry;
    etcd_key key;
    key_of_entry(holder->name, store->identity->id, holder->driver_data, &entry);
    key_of_record(holder->name, &key);
    step change = {0};
    step_if_created_at(&change, key_slice(&entry), (int64_t)holder->token);
    buffer value = {0};
    onelock_status status = ONELOCK_OK;
    if (record->bytes) {
        status = build_put(store, &key, record, &value, &change, &context);
    } else {
        step_delete(&change, key_slice(&key));
    }
    if (status == ONELOCK_OK) {
        status = change_record(store, &key, &change, &(bool){false}, &context);
    }
    buffer_free(&value);
    return status;
}

onelock_status etcd_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error)
{
    etcd_key key;
    key_of_record(name, &key);
    step change = {0};
    step_delete(&change, key_slice(&key));
    return change_record(store, &key, &change, found, &(rpc_context){deadline, .error = error});
}
