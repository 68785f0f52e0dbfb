/* Inspecting, listing and breaking locks. */
#include "stores/zookeeper/pipeline.h"

enum {
    PAGE_LOCKS = 64
};

/* One queue of a lock, as it was read. */
typedef struct queue_view {
    const char *name;
    bool is_alias;
    bool complete;
    const reply *children;
    node_queue queue;
    const reply *first; /* NULL if the queue is empty */
    const reply *root;
} queue_view;

static node_path path_of(const pipeline *pipeline, const queue_view *view)
{
    return lock_path(pipeline->store->root, view->name, view->is_alias);
}

static onelock_status read_incomplete_queues(pipeline *pipeline, queue_view *views, size_t count)
{
    for (queue_view *each = views; each < views + count; each++) {
        each->children = each->complete ? each->children : send_list(pipeline, path_of(pipeline, each).text);
    }
    onelock_status status = pipeline_wait(pipeline);
    for (queue_view *each = views; each < views + count && status == ONELOCK_OK; each++) {
        if (!each->complete) {
            each->queue = node_queue_parse(each->children->data, NULL);
            node_path first = child_path(path_of(pipeline, each), each->queue.first);
            each->first = each->queue.length ? send_get(pipeline, first.text, false) : NULL;
        }
    }
    return pipeline_wait(pipeline);
}

/* A holder may leave between the two reads. If that keeps happening, the lock shows an unknown holder. */
static onelock_status read_queues(pipeline *pipeline, queue_view *views, size_t count)
{
    send_sync(pipeline);
    const reply *root = send_stat(pipeline, pipeline->store->root);
    bool complete = false;
    for (int round = 0; round < ROUNDS_MAX && !complete; round++) {
        onelock_status status = read_incomplete_queues(pipeline, views, count);
        if (status != ONELOCK_OK) {
            return status;
        }
        complete = true;
        for (queue_view *each = views; each < views + count; each++) {
            each->root = root;
            each->complete = !each->first || each->first->code != ZNONODE;
            complete &= each->complete;
        }
    }
    return ONELOCK_OK;
}

/* Writes two views, and returns how many are needed: the second only if the name has an alias. */
static size_t add_views(queue_view *views, const char *name)
{
    views[0] = (queue_view){.name = name};
    views[1] = (queue_view){name, .is_alias = true};
    return has_alias(name) ? 2 : 1;
}

/* A lock, from its one or two queues. */
typedef struct lock_state {
    const queue_view *holding; /* the queue whose first entry holds the lock; if it is free, the name's own */
    size_t claims;
    cursor alias_entry; /* the second entry of the claim that is first in the name's own queue */
} lock_state;

static lock_state state_of(const queue_view *own)
{
    lock_state state = {own, .claims = own->queue.length};
    if (!has_alias(own->name)) {
        return state;
    }
    const queue_view *alias = own + 1;
    char prefix[ENTRY_PREFIX_LENGTH + 1];
    if (own->queue.first.at && own->queue.first.left == ENTRY_NAME_LENGTH) {
        cursor_copy((cursor){own->queue.first.at, ENTRY_PREFIX_LENGTH}, prefix, sizeof prefix);
        state.alias_entry = node_queue_parse(alias->children->data, prefix).own;
    }
    state.claims += alias->queue.length - (state.alias_entry.left > 0);
    if (alias->first && alias->queue.first.at != state.alias_entry.at) {
        state.holding = alias;
    }
    return state;
}

static onelock_info describe(lock_state state, holder *holder)
{
    const queue_view *view = state.holding;
    onelock_info info = {.key = view->name};
    if (!view->first) {
        return info;
    }
    info.held = true;
    info.remaining_ms = -1;
    info.waiters = state.claims - 1;
    info.foreign = !entry_data_parse(view->first->data, holder);
    if (!info.foreign) {
        holder_describe(holder, &info);
        info.since_ms = view->first->stat.ctime;
        info.token = view->is_alias ? 0 : token_of(view->root->stat.ctime, view->first->stat.czxid);
    }
    return info;
}

/* False for an application's data. */
static bool first_is_queue_entry(const queue_view *view)
{
    return view->first && view->first->stat.ephemeralOwner && sequence_of(view->queue.first) >= 0;
}

static onelock_status read_lock(pipeline *pipeline, const char *name, queue_view views[2])
{
    size_t count = add_views(views, name);
    onelock_status status = read_queues(pipeline, views, count);
    for (const queue_view *each = views; each < views + count && status == ONELOCK_OK; each++) {
        status = check_found_or_missing(pipeline, each->children, path_of(pipeline, each).text);
    }
    return status;
}

/* A claim with an entry in both queues joins the name's own first, so that queue has all of onelock's. */
static onelock_status add_waiters(pipeline *pipeline, const queue_view *own, bool first_holds,
                                  driver_sink *sink)
{
    onelock_status status = ONELOCK_OK;
    for (cursor children = own->children->data; children.left && status == ONELOCK_OK;) {
        const reply *entries[PAGE_LOCKS];
        size_t count = 0;
        while (children.left && count < PAGE_LOCKS) {
            cursor child = cursor_field(&children, '\0');
            if (sequence_of(child) >= 0 && !(first_holds && child.at == own->queue.first.at)) {
                entries[count++] = send_get(pipeline, child_path(path_of(pipeline, own), child).text, false);
            }
        }
        status = pipeline_wait(pipeline);
        for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
            holder holder;
            if (entries[i]->code == ZOK && entry_data_parse(entries[i]->data, &holder)) {
                sink->add_claim(sink, false,
                                &(onelock_claim){holder.host, holder.pid, holder.label,
                                                 .since_ms = entries[i]->stat.ctime});
            }
        }
    }
    return status;
}

onelock_status zookeeper_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error)
{
    pipeline *pipeline = pipeline_begin_checked(store, false, deadline, error);
    if (!pipeline) {
        return error->status;
    }
    queue_view views[2];
    onelock_status status = read_lock(pipeline, name, views);
    if (status == ONELOCK_OK) {
        holder holder;
        lock_state state = state_of(views);
        onelock_info info = describe(state, &holder);
        sink->add(sink, &info);
        status = info.waiters ? add_waiters(pipeline, views, state.holding == views, sink) : ONELOCK_OK;
    }
    pipeline_end(pipeline);
    return status;
}

/* Lists the next locks in `nodes`, and advances it. Locks that the account may not read are skipped. */
static onelock_status list_page(zookeeper_store *store, cursor *nodes, const char *prefix, bool force,
                                driver_sink *sink, onelock_error *error)
{
    char names[PAGE_LOCKS][NAME_LENGTH_MAX + 1];
    queue_view views[2 * PAGE_LOCKS];
    size_t count = 0;
    for (size_t locks = 0; nodes->left && locks < PAGE_LOCKS;) {
        if (lock_name_parse(cursor_field(nodes, '\0'), names[locks]) &&
            strncmp(names[locks], prefix, strlen(prefix)) == 0) {
            count += add_views(&views[count], names[locks++]);
        }
    }
    /* A pipeline for each page, so that its replies are freed. */
    pipeline *pipeline = pipeline_begin_existing(store, clock_now() + store->timeout, error);
    if (!pipeline) {
        error->status = error->status == ONELOCK_LOST ? ONELOCK_UNAVAILABLE : error->status;
        return error->status;
    }
    onelock_status status = read_queues(pipeline, views, count);
    for (size_t i = 0; i < count && status == ONELOCK_OK; i += has_alias(views[i].name) ? 2 : 1) {
        lock_state state = state_of(&views[i]);
        holder holder;
        onelock_info info = describe(state, &holder);
        if (first_is_queue_entry(state.holding) && (force || !info.foreign)) {
            sink->add(sink, &info);
        }
    }
    pipeline_end(pipeline);
    return status;
}

onelock_status zookeeper_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                              onelock_error *error)
{
    zookeeper_store *store = handle;
    pipeline *pipeline = pipeline_begin_checked(store, false, clock_now() + store->timeout, error);
    if (!pipeline) {
        return error->status;
    }
    send_sync(pipeline);
    const reply *children = send_list(pipeline, store->root);
    onelock_status status = pipeline_wait(pipeline);
    status = status == ONELOCK_OK ? check_found_or_missing(pipeline, children, store->root) : status;
    cursor nodes = status == ONELOCK_OK ? children->data : (cursor){0};
    while (nodes.left && status == ONELOCK_OK) {
        status = list_page(store, &nodes, prefix, force, sink, error);
    }
    pipeline_end(pipeline);
    return status;
}

/* *broken stays false if the holder releases meanwhile, because the next holder must not be removed. */
static onelock_status break_holder(pipeline *pipeline, const char *name, bool force, bool *broken,
                                   uint64_t *token)
{
    queue_view views[2];
    onelock_status status = read_lock(pipeline, name, views);
    if (status != ONELOCK_OK) {
        return status;
    }
    lock_state state = state_of(views);
    const queue_view *view = state.holding;
    if (!view->first) {
        return ONELOCK_OK;
    }
    node_path path = child_path(path_of(pipeline, view), view->queue.first);
    if (view->first->code != ZOK) {
        return check_found_or_missing(pipeline, view->first, path.text);
    }
    holder holder;
    onelock_info info = describe(state, &holder);
    if (!first_is_queue_entry(view) || (info.foreign && !force)) {
        return error_set(pipeline->error, ONELOCK_DENIED,
                         "%.300s is a node that onelock did not write, and was left alone%s", path.text,
                         first_is_queue_entry(view) ? ": force the break to end another client's lock" : "");
    }
    const reply *deleted = send_delete(pipeline, path.text);
    if (!view->is_alias && state.alias_entry.left) {
        send_delete(pipeline, child_path(path_of(pipeline, &views[1]), state.alias_entry).text);
    }
    status = pipeline_wait(pipeline);
    if (status != ONELOCK_OK) {
        return status;
    }
    *broken = deleted->code == ZOK;
    *token = *broken ? info.token : 0;
    return check_found_or_missing(pipeline, deleted, path.text);
}

onelock_status zookeeper_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error)
{
    pipeline *pipeline = pipeline_begin_checked(store, false, deadline, error);
    if (!pipeline) {
        return error->status;
    }
    onelock_status status = break_holder(pipeline, name, force, broken, token);
    pipeline_end(pipeline);
    return status;
}
