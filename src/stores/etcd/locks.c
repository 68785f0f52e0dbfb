/* Taking, renewing and releasing.
 *
 * A take adds an entry to the name's queue, and is granted when that entry is the first. The token is the
 * entry's create revision. An entry that is first stays first, so a hold is an entry that still has that
 * revision.
 *
 * Any write here may get no reply and arrive much later. So each has a condition that is false by the time
 * that the write could do harm. */
#include "stores/etcd/batch.h"

/* Returns true, for an operation's read_reply to return. */
static bool finish(batch_item *item, onelock_status status)
{
    item->request->result.status = status;
    return true;
}

static slice tombstone_of(const batch *batch, batch_item *item)
{
    const driver_request *request = item->request;
    key_of_tombstone(request->name, batch->store->identity->id, request->driver_data, &item->tombstone);
    return key_slice(&item->tombstone);
}

/* ---- Taking ---- */

/* `waited` is 0 for a grant. */
static void put_entry(const batch *batch, batch_item *item, nanos waited)
{
    int64_t since_ms = later((clock_read(CLOCK_REALTIME) - waited) / MILLISECOND, 0);
    slice value = entry_value_write(item->value, since_ms, batch->store->identity, item->request->label);
    step_put(&item->step, key_slice(&item->entry), value, batch->lease.id);
}

static void join_queue(const batch *batch, batch_item *item)
{
    step_if_created_at(&item->step, key_slice(&item->entry), 0);
    step_if_created_at(&item->step, tombstone_of(batch, item), 0);
    put_entry(batch, item, 0);
}

static void build_take(const batch *batch, batch_item *item, const step *previous)
{
    const driver_request *request = item->request;
    step *step = &item->step;
    range_of_queue(request->name, &item->range);
    step_read_range(step, &item->range);
    if (!previous) {
        /* A claim's later takes start with only a read, because most of them are a waiter's polls. */
        if (request->round == 1) {
            join_queue(batch, item);
        }
        if (request->round == 1 && !request->queue) {
            step_if_empty(step, &item->range);
        }
        return;
    }
    lock_queue queue = queue_in(previous->found, request->name_length, &item->entry);
    if (!queue.own) {
        join_queue(batch, item);
    } else if (queue.ahead && !request->queue) {
        /* While the entry ahead exists, the claim's entry is not a hold, so it is safe to delete. */
        step_if_created_at(step, queue.ahead->key, queue.ahead->create_revision);
        step_delete(step, key_slice(&item->entry));
    } else {
        /* Stores the time of the grant, or moves the entry to the current lease. */
        step_if_unchanged(step, queue.own);
        put_entry(batch, item, queue.ahead ? request->waited : 0);
    }
}

static bool read_take(batch *batch, batch_item *item)
{
    driver_request *request = item->request;
    lock_queue queue = queue_in(item->step.found, request->name_length, &item->entry);
    if (!queue.own && queue.length > 0 && !request->queue) {
        return finish(item, ONELOCK_BUSY);
    }
    if (queue.own && !queue.ahead && item->step.succeeded && batch->lease_confirmed) {
        request->token = (uint64_t)queue.own->create_revision;
        return finish(item, ONELOCK_OK);
    }
    if (queue.own && queue.ahead && request->queue && queue.own->lease == batch->lease.id) {
        request->poll_after = watches_wait_for(&batch->store->watches, request->name, queue.ahead->key,
                                               batch->notification_count);
        return finish(item, ONELOCK_BUSY);
    }
    return false;
}

void etcd_take(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    static const operation take = {.needs_lease = true, .build_step = build_take, .read_reply = read_take};
    etcd_store *store = handle;
    for (size_t i = 0; i < count; i++) {
        requests[i].driver_data = requests[i].driver_data ? requests[i].driver_data : store->generation;
    }
    batch_run(store, &take, requests, count, deadline);
}

/* ---- Renewing ---- */

/* NULL if the step did not find the claim's entry with its token. A renewal may overlap the request that
 * detaches the hold, and must not move that to the shared lease again. */
static const Pb__Pair *find_hold(const batch_item *item, const step *step)
{
    const Pb__Pair *pair = step_found_pair(step);
    return pair && (uint64_t)pair->create_revision == item->request->token && !is_detached(pair) ? pair
                                                                                                 : NULL;
}

static void build_renewal(const batch *batch, batch_item *item, const step *previous)
{
    const Pb__Pair *hold = previous ? find_hold(item, previous) : NULL;
    if (hold && hold->lease != batch->lease.id) {
        /* Without the condition, a late copy of this request could move the hold back to a retired lease. */
        step_if_unchanged(&item->step, hold);
        step_put(&item->step, key_slice(&item->entry), hold->value, batch->lease.id);
    }
    step_read(&item->step, key_slice(&item->entry));
}

static bool read_renewal(batch *batch, batch_item *item)
{
    const Pb__Pair *hold = find_hold(item, &item->step);
    if (!hold) {
        return finish(item, ONELOCK_LOST);
    }
    return hold->lease == batch->lease.id && batch->lease_confirmed && finish(item, ONELOCK_OK);
}

static void build_renewal_when_full(const batch *batch, batch_item *item, const step *previous)
{
    (void)batch, (void)previous;
    step_read(&item->step, key_slice(&item->entry));
}

/* A full cluster grants no lease and moves no key, so the hold's own lease is kept alive. The next pass
 * confirms that the hold still has that lease, and that the leader has not changed. */
static bool read_renewal_when_full(batch *batch, batch_item *item)
{
    const Pb__Pair *hold = find_hold(item, &item->step);
    uint64_t term = batch->reply->header->raft_term;
    lease *retired = &batch->retired_lease;
    if (!hold) {
        return finish(item, ONELOCK_LOST);
    }
    if (hold->lease == item->retired_lease.id && term <= item->retired_lease.term) {
        return finish(item, ONELOCK_OK);
    }
    if (hold->lease != retired->id || term > retired->term) {
        *retired = (lease){.id = hold->lease};
        if (shared_lease_keep_retired(&batch->store->lease, retired, &batch->context) != ONELOCK_OK) {
            *retired = (lease){0};
            return finish(item, error_copy(&item->request->result, batch->context.error));
        }
    }
    item->retired_lease = *retired;
    return false;
}

void etcd_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    static const operation when_full = {
        .urgent = true, .build_step = build_renewal_when_full, .read_reply = read_renewal_when_full};
    static const operation renewal = {.needs_lease = true,
                                      .urgent = true,
                                      .build_step = build_renewal,
                                      .read_reply = read_renewal,
                                      .when_full = &when_full};
    batch_run(store, &renewal, requests, count, deadline);
}

/* ---- Releasing ---- */

static void build_release(const batch *batch, batch_item *item, const step *previous)
{
    /* The entry is deleted in any case. The first pass checks the token only to learn whether it was the
     * hold. */
    if (!previous && item->request->token) {
        step_if_created_at(&item->step, key_slice(&item->entry), (int64_t)item->request->token);
    }
    step_delete(&item->step, key_slice(&item->entry));
    if (item->request->unanswered_take && batch->lease.id) {
        /* The unanswered take has this lease or an older lease, so it cannot succeed after the tombstone
         * expires. */
        step_put(&item->step, tombstone_of(batch, item), (slice){0}, batch->lease.id);
    }
}

static bool read_release(batch *batch, batch_item *item)
{
    (void)batch;
    return item->step.succeeded && finish(item, item->step.compare_count ? ONELOCK_OK : ONELOCK_LOST);
}

void etcd_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    static const operation plain = {.build_step = build_release, .read_reply = read_release};
    /* A full cluster refuses the tombstone, but it refuses the unanswered take too. */
    static const operation with_tombstone = {
        .needs_lease = true, .build_step = build_release, .read_reply = read_release, .when_full = &plain};
    etcd_store *store = handle;
    /* The two kinds are sent separately, so that a plain release needs no lease and no free space. */
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool unanswered_take = requests[first].unanswered_take;
        while (end < count && requests[end].unanswered_take == unanswered_take) {
            end++;
        }
        batch_run(store, unanswered_take ? &with_tombstone : &plain, &requests[first], end - first, deadline);
    }
    bool leaves_keys = false;
    for (size_t i = 0; i < count; i++) {
        onelock_status status = requests[i].result.status;
        leaves_keys |= requests[i].unanswered_take || (status != ONELOCK_OK && status != ONELOCK_LOST);
    }
    /* Keys that are left behind must expire, but the renewals of other holds would keep their lease alive. */
    if (leaves_keys) {
        shared_lease_retire(&store->lease, 0);
    }
}
