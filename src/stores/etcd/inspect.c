/* Inspecting, listing and breaking locks. */
#include "stores/etcd/store.h"

#include <stdlib.h>

enum {
    PAGE_KEYS = 2000,
    LEASE_CACHE_SIZE = 64
};

typedef enum selection {
    SELECT_ANY, /* for an inspect: also a name that is free */
    SELECT_ONELOCK,
    SELECT_ALL_LOCKS /* also another client's key that has a lease */
} selection;

typedef struct queue_read {
    char name[NAME_LENGTH_MAX + 1];
    key_range range;
    step step;
} queue_read;

/* The names to describe, whose queues are read several at a time. */
typedef struct listing {
    etcd_store *store;
    selection selection;
    driver_sink *sink;
    rpc_context context;
    size_t count;
    queue_read reads[STEPS_MAX];
    /* Many holds share a lease. */
    struct {
        int64_t id;
        lease_time time;
    } lease_cache[LEASE_CACHE_SIZE];
} listing;

static onelock_status find_remaining_ms(listing *listing, int64_t lease, int64_t *remaining_ms)
{
    *remaining_ms = -1;
    if (!lease) {
        return ONELOCK_OK;
    }
    size_t slot = (uint64_t)lease % LEASE_CACHE_SIZE;
    if (listing->lease_cache[slot].id != lease) {
        if (listing->selection != SELECT_ANY) {
            listing->context.deadline = clock_now() + listing->store->timeout;
        }
        onelock_status status = lease_read_time(&listing->store->client, lease,
                                                &listing->lease_cache[slot].time, &listing->context);
        if (status != ONELOCK_OK) {
            /* Newer versions require permission to read every key of the lease. */
            return listing->context.cause == CAUSE_NO_PERMISSION ? ONELOCK_OK : status;
        }
        listing->lease_cache[slot].id = lease;
    }
    *remaining_ms = later(listing->lease_cache[slot].time.left_s, 0) * 1000;
    return ONELOCK_OK;
}

static void add_waiters(driver_sink *sink, const queue_read *read, const Pb__Pair *first)
{
    const Pb__RangeReply *found = read->step.found;
    for (size_t i = 0; sink->add_claim && i < found->n_pairs; i++) {
        const Pb__Pair *pair = found->pairs[i];
        holder holder;
        int64_t since_ms;
        if (pair != first && queue_name_length(pair->key) == strlen(read->name) &&
            entry_value_parse(pair->value, &since_ms, &holder)) {
            sink->add_claim(sink, false,
                            &(onelock_claim){holder.host, holder.pid, holder.label, .since_ms = since_ms});
        }
    }
}

static onelock_status describe(listing *listing, const queue_read *read)
{
    lock_queue queue = queue_in(read->step.found, strlen(read->name), NULL);
    const Pb__Pair *first = queue.first;
    bool by_onelock = first && creator_of(first->key) == CREATOR_ONELOCK;
    if (listing->selection != SELECT_ANY && !by_onelock &&
        !(listing->selection == SELECT_ALL_LOCKS && first && first->lease)) {
        return ONELOCK_OK;
    }
    onelock_info info = {
        .key = read->name,
        .held = first,
        .foreign = first && !by_onelock,
        .token = by_onelock ? (uint64_t)first->create_revision : 0,
        .waiters = first ? queue.length - 1 : 0,
        .holders = first ? 1 : 0,
    };
    holder holder;
    int64_t since_ms;
    if (by_onelock && entry_value_parse(first->value, &since_ms, &holder)) {
        holder_describe(&holder, &info);
        info.since_ms = since_ms;
    }
    onelock_status status = first ? find_remaining_ms(listing, first->lease, &info.remaining_ms) : ONELOCK_OK;
    if (status == ONELOCK_OK) {
        listing->sink->add(listing->sink, &info);
        add_waiters(listing->sink, read, first);
    }
    return status;
}

static void add_name(listing *listing, const void *name, size_t length)
{
    queue_read *read = &listing->reads[listing->count++];
    *(char *)mempcpy(read->name, name, length) = '\0';
    range_of_queue(read->name, &read->range);
    read->step = (step){0};
    step_read_range(&read->step, &read->range);
}

/* Describes as many names as fit in one transaction, starting at *next, and advances *next. */
static onelock_status describe_some(listing *listing, size_t *next)
{
    client *client = &listing->store->client;
    queue_read *reads = &listing->reads[*next];
    size_t count = txn_limit_steps(client, listing->count - *next);
    step *steps[STEPS_MAX];
    for (size_t i = 0; i < count; i++) {
        steps[i] = &reads[i].step;
    }
    Pb__TxnReply *reply = txn_run(client, steps, count, &listing->context);
    if (!reply) {
        return txn_lower_steps_max(client, count, &listing->context) ? ONELOCK_OK
                                                                     : listing->context.error->status;
    }
    onelock_status status = ONELOCK_OK;
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        status = describe(listing, &reads[i]);
    }
    *next += count;
    reply_free(reply);
    return status;
}

static onelock_status describe_names(listing *listing, nanos timeout)
{
    onelock_status status = ONELOCK_OK;
    for (size_t next = 0; next < listing->count && status == ONELOCK_OK;) {
        listing->context.deadline = clock_now() + timeout;
        status = describe_some(listing, &next);
    }
    listing->count = 0;
    return status;
}

static listing *listing_new(etcd_store *store, selection selection, driver_sink *sink, onelock_error *error)
{
    listing *listing = calloc(1, sizeof *listing);
    if (listing) {
        listing->store = store;
        listing->selection = selection;
        listing->sink = sink;
        listing->context.error = error;
    }
    return listing;
}

onelock_status etcd_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                            onelock_error *error)
{
    listing *listing = listing_new(store, SELECT_ANY, sink, error);
    if (!listing) {
        return error_no_memory(error);
    }
    add_name(listing, name, strlen(name));
    onelock_status status = describe_names(listing, deadline - clock_now());
    free(listing);
    return status;
}

static onelock_status describe_page(listing *listing, const Pb__RangeReply *page, size_t prefix_length)
{
    onelock_status status = ONELOCK_OK;
    slice last_name = {0};
    for (size_t i = 0; i < page->n_pairs && status == ONELOCK_OK; i++) {
        slice key = page->pairs[i]->key;
        slice name = {queue_name_length(key), key.data};
        key_creator creator = creator_of(key);
        bool wanted = creator == CREATOR_ONELOCK ||
                      (creator == CREATOR_ETCD_CLIENT && listing->selection == SELECT_ALL_LOCKS);
        if (wanted && name.len >= prefix_length && !same_slice(name, last_name)) {
            add_name(listing, name.data, name.len);
            last_name = name;
        }
        if (listing->count == STEPS_MAX || (listing->count > 0 && i + 1 == page->n_pairs)) {
            status = describe_names(listing, listing->store->timeout);
        }
    }
    return status;
}

/* Sets `start` to the first key after the page. */
static onelock_status start_next_page(const Pb__RangeReply *page, buffer *start, onelock_error *error)
{
    slice last = page->pairs[page->n_pairs - 1]->key;
    start->size = 0;
    return last.len && buffer_append(start, last.data, last.len) && buffer_append(start, "", 1)
               ? ONELOCK_OK
               : error_no_memory(error);
}

onelock_status etcd_list(void *store, const char *prefix, bool force, driver_sink *sink, onelock_error *error)
{
    listing *listing = listing_new(store, force ? SELECT_ALL_LOCKS : SELECT_ONELOCK, sink, error);
    if (!listing) {
        return error_no_memory(error);
    }
    key_range range;
    range_of_prefix(prefix, &range);
    buffer start = {0};
    onelock_status status = ONELOCK_OK;
    for (bool more = true; more && status == ONELOCK_OK;) {
        step scan = {0};
        step_read_range(&scan, &range);
        scan.range.key = start.size ? (slice){start.size, (uint8_t *)start.bytes} : scan.range.key;
        scan.range.limit = PAGE_KEYS;
        scan.range.keys_only = true;
        listing->context.deadline = clock_now() + listing->store->timeout;
        Pb__TxnReply *reply = txn_run(&listing->store->client, &(step *){&scan}, 1, &listing->context);
        status = reply ? describe_page(listing, scan.found, strlen(prefix)) : error->status;
        more = reply && scan.found->more && scan.found->n_pairs > 0;
        if (more && status == ONELOCK_OK) {
            status = start_next_page(scan.found, &start, error);
        }
        reply_free(reply);
    }
    buffer_free(&start);
    free(listing);
    return status;
}

static onelock_status remove_holder(etcd_store *store, const Pb__Pair *first, bool *removed,
                                    rpc_context *context)
{
    step removal = {0};
    step_if_created_at(&removal, first->key, first->create_revision);
    step_delete(&removal, first->key);
    Pb__TxnReply *reply = txn_run(&store->client, &(step *){&removal}, 1, context);
    onelock_status status = reply ? ONELOCK_OK : context->error->status;
    *removed = reply && removal.succeeded;
    reply_free(reply);
    return status;
}

onelock_status etcd_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                          nanos deadline, onelock_error *error)
{
    etcd_store *store = handle;
    rpc_context context = {deadline, .error = error};
    key_range range;
    range_of_queue(name, &range);
    step read = {0};
    step_read_range(&read, &range);
    Pb__TxnReply *reply = txn_run(&store->client, &(step *){&read}, 1, &context);
    if (!reply) {
        return error->status;
    }
    const Pb__Pair *first = queue_in(read.found, strlen(name), NULL).first;
    bool by_onelock = first && creator_of(first->key) == CREATOR_ONELOCK;
    onelock_status status = ONELOCK_OK;
    if (by_onelock || (first && first->lease && force)) {
        status = remove_holder(store, first, broken, &context);
        *token = by_onelock && *broken ? (uint64_t)first->create_revision : 0;
    } else if (first) {
        status =
            error_set(error, ONELOCK_DENIED,
                      KEY_FORMAT " is held by a key that onelock did not write, and was left alone: %s", name,
                      first->lease ? "force the break if it is another client's lock"
                                   : "it has no lease, so it is data and not a lock");
    }
    reply_free(reply);
    return status;
}
