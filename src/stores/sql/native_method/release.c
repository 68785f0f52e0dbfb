/* Releasing the server's own locks. The locks of one connection are unlocked in one statement. */
#include "stores/sql/native_method/native.h"

/* For claims that have no hold in the list. Such a claim can still have its lock in an orphaned session. */
static void release_orphans(native_store *store, const request_group *group, nanos deadline)
{
    pthread_mutex_lock(&store->mutex);
    bool has_orphans = store->orphan_count > 0;
    pthread_mutex_unlock(&store->mutex);
    onelock_error error;
    native_connection *connection = has_orphans ? native_borrow_main(store, NULL, deadline, &error) : NULL;
    if (connection) {
        native_return(connection);
    } else if (has_orphans) {
        group_fail(group, &error, false);
        return;
    }
    for (size_t i = 0; i < group->count; i++) {
        group->requests[i]->result.status = ONELOCK_LOST;
    }
}

/* The connection has been borrowed. `list` has the hold of each of the group's requests. */
static void unlock_group(const request_group *group, hold_list *list, nanos deadline)
{
    onelock_error error;
    nanos sent = clock_now();
    bool failed = native_unlock(group->connection, list, deadline, &error) != ONELOCK_OK;
    if (group->count > 1) {
        expect_takes(group->connection->store, sent);
    }
    /* On a demoted server the holds are lost, because the new primary may have granted the keys by now. */
    if (failed && group->connection->sql->outcome != SQL_NOT_PRIMARY) {
        group_fail(group, &error, true);
        return;
    }
    for (size_t i = 0; i < group->count; i++) {
        group->requests[i]->result.status = !failed && list->results[i] == 1 ? ONELOCK_OK : ONELOCK_LOST;
    }
}

static void release_group(const request_group *group, nanos deadline)
{
    native_connection *connection = group->connection;
    native_store *store = connection->store;
    onelock_error error;
    onelock_status status = native_borrow_holder(connection, deadline, &error);
    if (status == ONELOCK_LOST) {
        release_orphans(store, group, deadline);
        return;
    }
    if (status != ONELOCK_OK) {
        group_fail(group, &error, false);
        return;
    }
    bool is_ready = connection_catch_up(connection->sql, deadline, &error) == ONELOCK_OK;
    /* If the connection breaks before the unlock is sent, the holds have certainly been lost. */
    bool has_ended = !connection->sql || connection->sql->broken;
    request_group held, gone;
    hold_list list;
    held.connection = connection;
    held.count = gone.count = list.count = 0;
    pthread_mutex_lock(&store->mutex);
    for (size_t i = 0; i < group->count; i++) {
        hold *hold = has_ended ? NULL : hold_find(store, group->requests[i]->serial);
        if (hold && hold->connection == connection) {
            hold->wanted_until = 0;
            list.holds[list.count++] = hold;
            held.requests[held.count++] = group->requests[i];
        } else {
            gone.requests[gone.count++] = group->requests[i];
        }
    }
    pthread_mutex_unlock(&store->mutex);
    if (!is_ready) {
        group_fail(&held, &error, true);
    } else if (held.count > 0) {
        unlock_group(&held, &list, deadline);
    }
    native_return(connection);
    if (gone.count > 0) {
        release_orphans(store, &gone, deadline);
    }
}

void native_send_releases(void *connection, driver_request *requests, size_t count, nanos deadline)
{
    request_group group;
    group.connection = connection;
    for (group.count = 0; group.count < count; group.count++) {
        group.requests[group.count] = &requests[group.count];
    }
    release_group(&group, deadline);
}

/* After a release that has failed, the next request on the hold's connection unlocks it. */
static void unlock_later(native_store *store, driver_request *request)
{
    pthread_mutex_lock(&store->mutex);
    hold *hold = hold_find(store, request->serial);
    if (hold) {
        hold->wanted_until = 0;
        request->maybe_applied = true;
    }
    pthread_mutex_unlock(&store->mutex);
}

void native_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    native_store *store = handle;
    request_set set;
    set.count = 0;
    for (driver_request *request = requests; request < requests + count; request++) {
        wait_withdraw(store, request->serial, deadline);
        set_add(&set, request, hold_refresh(store, request->serial, &(uint64_t){0}));
    }
    for (request_group group; set_remove_group(&set, &group);) {
        if (!group.connection) {
            release_orphans(store, &group, deadline);
        } else if (group.count == count) {
            combine_releases(group.connection, requests, count, deadline);
        } else {
            release_group(&group, deadline);
        }
    }
    for (driver_request *request = requests; request < requests + count; request++) {
        if (request->result.status != ONELOCK_OK && request->result.status != ONELOCK_LOST) {
            unlock_later(store, request);
        }
        description_end(store, request->serial);
    }
}
