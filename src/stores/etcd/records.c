/* Run-once records. Each has a lease of its own, which is also the only clock that etcd shows. */
#include "base/error.h"
#include "stores/etcd/etcd.h"

#include <stdlib.h>
#include <string.h>

/* Clearing a lease away must not hold the caller up. */
#define REVOKE_PATIENCE (250 * MILLISECOND)

/* The record's age is rounded down, so that it never ends early. */
static onelock_status find_time_left(etcd_store *store, const Pb__Pair *pair, int64_t keep_ms, nanos *left,
                                     bool *vanished, errand *errand)
{
    lease_age age = {0};
    onelock_status status =
        pair->lease ? lease_ask_age(&store->client, pair->lease, &age, errand) : ONELOCK_OK;
    *vanished = pair->lease && !age.granted_s;
    *left = age.left_s < 0 ? 0 : from_ms(keep_ms) - later(age.granted_s - age.left_s - 1, 0) * SECOND;
    return status;
}

static onelock_status read_record(etcd_store *store, const Pb__Pair *pair, driver_record *record,
                                  bool *vanished, errand *errand)
{
    int64_t keep_ms;
    size_t header = record_header_parse(pair->value.data, pair->value.len, &keep_ms);
    if (!header) {
        return error_set(
            errand->error, ONELOCK_UNSUPPORTED,
            "what is kept for the key is damaged, or in a newer format: upgrade, or forget the key");
    }
    nanos left;
    onelock_status status = find_time_left(store, pair, keep_ms, &left, vanished, errand);
    if (status != ONELOCK_OK || *vanished || left <= 0) {
        return status;
    }
    size_t size = pair->value.len - header;
    *record = (driver_record){malloc(size + 1), size, .keep = left};
    if (!record->bytes) {
        return error_no_memory(errand->error);
    }
    memcpy(record->bytes, pair->value.data + header, size);
    return ONELOCK_OK;
}

onelock_status etcd_get_record(void *handle, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error)
{
    (void)holding;
    etcd_store *store = handle;
    errand errand = {deadline, .error = error};
    etcd_key key;
    key_of_record(name, &key);
    onelock_status status = ONELOCK_OK;
    /* If the leader does not know the lease, the record has run out or been replaced since the read, or the
     * leader has yet to apply the grant. Only another read tells which. */
    for (bool vanished = true; vanished && status == ONELOCK_OK;) {
        step look = {0};
        step_read(&look, key_slice(&key));
        Pb__TxnReply *reply = txn_run(&store->client, &(step *){&look}, 1, &errand);
        if (!reply) {
            return error->status;
        }
        const Pb__Pair *pair = look.found->n_pairs ? look.found->pairs[0] : NULL;
        vanished = false;
        if (pair) {
            status = read_record(store, pair, record, &vanished, &errand);
        }
        reply_free(reply);
    }
    return status;
}

/* Runs a step that replaces or removes the record, and clears away the lease that this leaves unused. */
static onelock_status change_record(etcd_store *store, const etcd_key *key, step *change, bool *existed,
                                    errand *errand)
{
    step before = {0};
    step_read(&before, key_slice(key));
    Pb__TxnReply *reply = txn_run(&store->client, (step *[]){&before, change}, 2, errand);
    onelock_status status = !reply ? errand->error->status : change->succeeded ? ONELOCK_OK : ONELOCK_LOST;
    *existed = reply && before.found->n_pairs > 0;
    int64_t unused = reply || !errand->maybe_applied ? change->put.lease : 0;
    if (reply && change->succeeded) {
        unused = *existed ? before.found->pairs[0]->lease : 0;
    }
    reply_free(reply);
    if (unused) {
        lease_revoke(&store->client, unused, earlier(errand->deadline, clock_now() + REVOKE_PATIENCE));
    }
    return status;
}

static onelock_status plan_put(etcd_store *store, const etcd_key *key, const driver_record *record,
                               buffer *value, step *change, errand *errand)
{
    char header[RECORD_HEADER_SIZE];
    size_t size = record_header_format(later(record->keep / MILLISECOND, 1), header);
    if (!buffer_append(value, header, size) || !buffer_append(value, record->bytes, record->size)) {
        return error_no_memory(errand->error);
    }
    lease lease = {0};
    onelock_status status = lease_grant(&store->client, record->keep, &lease, errand);
    step_put(change, key_slice(key), (slice){value->size, value->bytes}, lease.id);
    return status;
}

onelock_status etcd_put_record(void *handle, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error)
{
    etcd_store *store = handle;
    errand errand = {deadline, .error = error};
    etcd_key place;
    etcd_key key;
    key_of_place(holder->name, store->handle, holder->driver_data, &place);
    key_of_record(holder->name, &key);
    step change = {0};
    step_if_created_at(&change, key_slice(&place), (int64_t)holder->token);
    buffer value = {0};
    onelock_status status = ONELOCK_OK;
    if (record->bytes) {
        status = plan_put(store, &key, record, &value, &change, &errand);
    } else {
        step_delete(&change, key_slice(&key));
    }
    if (status == ONELOCK_OK) {
        status = change_record(store, &key, &change, &(bool){false}, &errand);
    }
    frames_free(&value);
    return status;
}

onelock_status etcd_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error)
{
    etcd_key key;
    key_of_record(name, &key);
    step change = {0};
    step_delete(&change, key_slice(&key));
    return change_record(store, &key, &change, found, &(errand){deadline, .error = error});
}
