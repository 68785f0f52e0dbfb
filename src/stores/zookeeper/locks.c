/* Renewing and releasing, and the paths of the session's queue entries. Taking is in take.c. */
#include "stores/zookeeper/pipeline.h"

enum {
    /* A claim has two entries if its name has an alias. */
    ITEMS_MAX = 2 * BATCH_MAX
};

node_path entry_parent_path(const zookeeper_store *store, const queue_entry *entry)
{
    return lock_path(store->root, entry->name, entry->is_alias);
}

node_path entry_path(const zookeeper_store *store, const queue_entry *entry)
{
    char name[ENTRY_PREFIX_LENGTH + NUMBER_SIZE];
    entry_prefix(store->uuid, entry->serial, name);
    if (entry->token) {
        sprintf(name + ENTRY_PREFIX_LENGTH, "%0*lld", SEQUENCE_DIGITS, (long long)entry->sequence);
    }
    return child_path(entry_parent_path(store, entry), (cursor){name, strlen(name)});
}

node_queue entry_queue(const zookeeper_store *store, const queue_entry *entry, cursor children)
{
    char prefix[ENTRY_PREFIX_LENGTH + 1];
    entry_prefix(store->uuid, entry->serial, prefix);
    return node_queue_parse(children, prefix);
}

typedef struct batch_item {
    driver_request *request;
    queue_entry entry;
    const reply *reply;
} batch_item;

typedef onelock_status batch_fn(pipeline *pipeline, batch_item *items, size_t count);

static void run_batch(zookeeper_store *store, batch_fn *batch, driver_request *requests, size_t count,
                      nanos deadline)
{
    onelock_error failure;
    pipeline *pipeline = pipeline_begin_existing(store, deadline, &failure);
    if (!pipeline) {
        for (size_t i = 0; i < count; i++) {
            requests[i].result = failure;
        }
        return;
    }
    batch_item items[ITEMS_MAX];
    size_t found = 0;
    /* A claim with no entry is lost, and that result needs no connection. */
    for (driver_request *request = requests; request < requests + count; request++) {
        request->result.status = ONELOCK_LOST;
        for (int is_alias = 0; is_alias <= has_alias(request->name); is_alias++) {
            items[found].request = request;
            found += entries_get(&store->entries, request, is_alias, &items[found].entry);
        }
    }
    /* If the session has ended, all of its entries are gone, so the results stay LOST. */
    if (found && batch(pipeline, items, found) != ONELOCK_OK &&
        session_wait_while_connecting(store, deadline) != SESSION_ENDED) {
        for (size_t i = 0; i < found; i++) {
            items[i].request->result = failure;
            items[i].request->maybe_applied = true;
        }
    }
    pipeline_end(pipeline);
}

/* False if the server refused the request. An entry under an alias comes after the claim's other entry. */
static bool set_result(const zookeeper_store *store, batch_item *item)
{
    driver_request *request = item->request;
    int code = item->reply ? item->reply->code : ZNONODE;
    if (code != ZOK && code != ZNONODE) {
        describe_node_error(code, entry_parent_path(store, &item->entry).text, &request->result);
        return false;
    }
    if (!item->entry.is_alias) {
        bool held = code == ZOK && request->token && request->token == item->entry.token;
        request->result.status = held ? ONELOCK_OK : ONELOCK_LOST;
    } else if (code == ZNONODE && request->result.status == ONELOCK_OK) {
        request->result.status = ONELOCK_LOST;
    }
    return true;
}

/* One transaction that changes nothing confirms the session, and that all of the nodes exist. A request for
 * each node would delay the session's other requests, because the server reads them one by one. */
static onelock_status check_all_exist(pipeline *pipeline, batch_item *items, size_t count)
{
    buffer paths = {0};
    for (size_t i = 0; i < count; i++) {
        node_path path = entry_path(pipeline->store, &items[i].entry);
        if (!buffer_append(&paths, path.text, strlen(path.text) + 1)) {
            buffer_free(&paths);
            return error_no_memory(pipeline->error);
        }
    }
    zoo_op_t checks[ITEMS_MAX] = {0};
    cursor rest = {paths.bytes, paths.size};
    for (size_t i = 0; i < count; i++) {
        zoo_check_op_init(&checks[i], cursor_field(&rest, '\0').at, -1);
    }
    const reply *reply = send_multi(pipeline, checks, (int)count);
    buffer_free(&paths);
    onelock_status status = pipeline_wait(pipeline);
    if (status != ONELOCK_OK) {
        return status;
    }
    /* A failed transaction reports only the first missing node. */
    for (batch_item *each = items; each < items + count; each++) {
        each->reply =
            reply->code == ZOK ? reply : send_stat(pipeline, entry_path(pipeline->store, &each->entry).text);
    }
    return pipeline_wait(pipeline);
}

static onelock_status renew_batch(pipeline *pipeline, batch_item *items, size_t count)
{
    nanos began = clock_now();
    onelock_status status = pipeline_wait_connected(pipeline);
    /* The core's deadline is based on the requested lease, and the session may be shorter. */
    pipeline->deadline = earlier(pipeline->deadline, clock_now() + session_server_timeout(pipeline->store));
    status = status == ONELOCK_OK ? check_all_exist(pipeline, items, count) : status;
    for (batch_item *each = items; each < items + count && status == ONELOCK_OK; each++) {
        set_result(pipeline->store, each);
        each->request->lease = session_lease_from(pipeline->store, began);
    }
    return status;
}

void zookeeper_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_batch(store, renew_batch, requests, count, deadline);
}

/* Without this, empty nodes would accumulate, because the server deletes only 10,000 a minute. */
static void delete_unused_parent(pipeline *pipeline, const queue_entry *entry)
{
    zookeeper_store *store = pipeline->store;
    if (entry->is_alias) {
        if (entry->created_parent) {
            send_delete(pipeline, entry_parent_path(store, entry).text);
        }
        return;
    }
    char *evicted = parent_keep_idle(&store->entries, entry->name, entry->created_parent);
    if (evicted) {
        send_delete(pipeline, lock_path(store->root, evicted, false).text);
        free(evicted);
    }
}

/* Lists the queues of the entries whose creation got no reply, because their sequence numbers are unknown. */
static onelock_status list_unanswered(pipeline *pipeline, batch_item *items, size_t count)
{
    bool any = false;
    for (batch_item *each = items; each < items + count; each++) {
        if (!each->entry.token && !any) {
            send_confirm(pipeline);
            any = true;
        }
        each->reply = each->entry.token
                          ? NULL
                          : send_list(pipeline, entry_parent_path(pipeline->store, &each->entry).text);
    }
    return any ? pipeline_wait(pipeline) : ONELOCK_OK;
}

static void delete_entry(pipeline *pipeline, batch_item *item)
{
    const zookeeper_store *store = pipeline->store;
    const queue_entry *entry = &item->entry;
    if (entry->token) {
        item->reply = send_delete(pipeline, entry_path(store, entry).text);
    } else if (item->reply->code == ZOK) {
        cursor own = entry_queue(store, entry, item->reply->data).own;
        item->reply =
            own.left ? send_delete(pipeline, child_path(entry_parent_path(store, entry), own).text) : NULL;
    }
    delete_unused_parent(pipeline, entry);
}

static onelock_status release_batch(pipeline *pipeline, batch_item *items, size_t count)
{
    zookeeper_store *store = pipeline->store;
    onelock_status status = pipeline_wait_connected(pipeline);
    status = status == ONELOCK_OK ? list_unanswered(pipeline, items, count) : status;
    for (batch_item *each = items; each < items + count && status == ONELOCK_OK; each++) {
        delete_entry(pipeline, each);
    }
    status = status == ONELOCK_OK ? pipeline_wait(pipeline) : status;
    for (batch_item *each = items; each < items + count; each++) {
        if (status == ONELOCK_OK && set_result(store, each)) {
            entries_remove(&store->entries, &each->entry);
        } else {
            /* The core gives up after a lease, but the node lasts as long as the session. */
            each->entry.release_failed = true;
            entries_update(&store->entries, &each->entry);
            session_schedule_releases(store);
        }
    }
    return status;
}

void zookeeper_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_batch(store, release_batch, requests, count, deadline);
}

void retry_failed_releases(zookeeper_store *store)
{
    char name[NAME_LENGTH_MAX + 1];
    /* With no token, a release that succeeds gives LOST. */
    driver_request request = {.name = name, .result.status = ONELOCK_LOST};
    /* Short, because the session thread must also ping. The remaining releases wait for the next call. */
    nanos deadline = clock_now() + 100 * MILLISECOND;
    while (entries_find_failed_release(&store->entries, &request.serial, name)) {
        if (request.result.status != ONELOCK_LOST || clock_now() > deadline) {
            session_schedule_releases(store);
            return;
        }
        zookeeper_release(store, &request, 1, deadline);
    }
}
