/* The calls of one handle on one key, which share their reads and their answer. */
#include "base/error.h"
#include "base/thread.h"
#include "core/store.h"
#include "recipes/once/call.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A handle's groups. */
typedef struct group_table {
    pthread_mutex_t mutex; /* guards the groups, and the members of their calls that say so */
    void *keys;            /* a tsearch(3) tree of the listed groups' keys */
} group_table;

typedef struct call_group {
    bool listed;
    LIST_HEAD(, onelock_once_call) calls; /* the latest first */
    pthread_cond_t read_ended;
    uint64_t reads_begun;
    uint64_t reads_ended;
    snapshot *latest;
    char key[];
} call_group;

snapshot *snapshot_new(void)
{
    snapshot *made = calloc(1, sizeof *made);
    if (made) {
        made->users = 1;
    }
    return made;
}

static snapshot *share(snapshot *snapshot)
{
    if (snapshot) {
        snapshot->users++;
    }
    return snapshot;
}

void snapshot_unref(snapshot *snapshot)
{
    if (snapshot && --snapshot->users == 0) {
        free(snapshot->stored.bytes);
        free(snapshot);
    }
}

static group_table *table_of(onelock_store *store)
{
    static const char id;
    return store_extension(store, &id, sizeof(group_table));
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static call_group *find_group(group_table *table, const char *key)
{
    char **found = tfind(key, &table->keys, compare_keys);
    return found ? CONTAINER_OF(*found, call_group, key) : NULL;
}

/* NULL when out of memory. */
static call_group *add_group(group_table *table, const char *key)
{
    call_group *group = malloc(sizeof *group + strlen(key) + 1);
    if (!group) {
        return NULL;
    }
    *group = (call_group){.listed = true, .read_ended = new_condition()};
    stpcpy(group->key, key);
    if (!tsearch(group->key, &table->keys, compare_keys)) {
        free(group);
        return NULL;
    }
    return group;
}

static void unlist(group_table *table, call_group *group)
{
    if (group && group->listed) {
        tdelete(group->key, &table->keys, compare_keys);
        group->listed = false;
    }
}

bool group_join(once_call *call)
{
    group_table *table = call->groups = table_of(call->store);
    if (!table) {
        return false;
    }
    pthread_mutex_lock(&table->mutex);
    call_group *group = find_group(table, call->key);
    group = group ? group : add_group(table, call->key);
    if (group) {
        LIST_INSERT_HEAD(&group->calls, call, in_group);
    }
    call->group = group;
    pthread_mutex_unlock(&table->mutex);
    return group;
}

void group_leave(once_call *call)
{
    call_group *group = call->group;
    pthread_mutex_lock(&call->groups->mutex);
    LIST_REMOVE(call, in_group);
    if (LIST_EMPTY(&group->calls)) {
        unlist(call->groups, group);
        snapshot_unref(group->latest);
        free(group);
    }
    pthread_mutex_unlock(&call->groups->mutex);
    snapshot_unref(call->answer);
}

void group_detach(onelock_store *store, const char *key)
{
    group_table *table = table_of(store);
    if (table) {
        pthread_mutex_lock(&table->mutex);
        unlist(table, find_group(table, key));
        pthread_mutex_unlock(&table->mutex);
    }
}

static snapshot *read_within(once_call *call, const onelock_lock *lock, retry_limits limits)
{
    snapshot *made = snapshot_new();
    if (made &&
        record_get(call->store, call->key, lock, &made->stored, limits, &made->failure) == ONELOCK_OK) {
        error_clear(&made->failure);
        record_decode(&made->stored, &made->record, &made->failure);
    }
    return made;
}

snapshot *read_record(once_call *call, const onelock_lock *lock)
{
    /* Without the lock an outage is not waited out here, because the wait for the lock does that. */
    retry_limits limits = {lock ? call->wait_ends : 0, after(call->wait_ends, call->store->intervals.timeout),
                           .canceller = &call->canceller};
    limits.deadline =
        lock ? limits.deadline : earlier(limits.deadline, clock_now() + call->store->intervals.timeout);
    return read_within(call, lock, limits);
}

snapshot *read_record_after_probe(once_call *call)
{
    return read_within(call, NULL, one_retry(call->store));
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Whether a call with the same fingerprint has already read, and so will pass on any answer that it finds. */
static bool has_reader_ahead(const once_call *call, bool must_be_running)
{
    const once_call *other;
    LIST_FOREACH (other, &call->group->calls, in_group) {
        if (other != call && (must_be_running ? other->running : other->has_read) &&
            same_text(other->options.fingerprint, call->options.fingerprint)) {
            return true;
        }
    }
    return false;
}

snapshot *group_read(once_call *call, bool last)
{
    call_group *group = call->group;
    pthread_mutex_t *mutex = &call->groups->mutex;
    nanos deadline = after(call->wait_ends, call->store->intervals.timeout);
    pthread_mutex_lock(mutex);
    /* A read that is in progress may have been answered before this call began. */
    uint64_t needed = group->reads_begun + 1;
    bool unread = false;
    while (!call->answer && !(unread = has_reader_ahead(call, last)) && group->reads_ended < needed) {
        if (group->reads_begun == group->reads_ended) {
            group->reads_begun++;
            pthread_mutex_unlock(mutex);
            snapshot *made = read_record(call, NULL);
            pthread_mutex_lock(mutex);
            snapshot_unref(group->latest);
            group->latest = made;
            group->reads_ended++;
            pthread_cond_broadcast(&group->read_ended);
            break;
        }
        if ((unread = !wait_until(&group->read_ended, mutex, deadline))) {
            break;
        }
    }
    snapshot *found = call->answer ? share(call->answer) : unread ? snapshot_new() : share(group->latest);
    call->has_read = !last && found && !found->failure.status && found->record.state != RECORD_UNKNOWN &&
                     !record_is_done(&found->record);
    pthread_mutex_unlock(mutex);
    return found;
}

void group_publish(once_call *call, snapshot *answer)
{
    call_group *group = call->group;
    pthread_mutex_lock(&call->groups->mutex);
    unlist(call->groups, group);
    once_call *other;
    LIST_FOREACH (other, &group->calls, in_group) {
        if (other != call && !other->answer && !other->options.every_ms) {
            other->answer = share(answer);
            onelock_cancel(&other->canceller);
        }
    }
    pthread_cond_broadcast(&group->read_ended);
    pthread_mutex_unlock(&call->groups->mutex);
}

snapshot *group_take_answer(once_call *call)
{
    pthread_mutex_lock(&call->groups->mutex);
    snapshot *answer = share(call->answer);
    pthread_mutex_unlock(&call->groups->mutex);
    return answer;
}

void group_mark_running(once_call *call, bool running)
{
    pthread_mutex_lock(&call->groups->mutex);
    call->running = call->has_read = running;
    pthread_mutex_unlock(&call->groups->mutex);
}
