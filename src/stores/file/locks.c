/* file://, where a lock is a lease in a table that the host's processes map. */
#include "stores/file/file.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "stores/file/discovery.h"
#include "stores/file/queue.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A release rings a bell, but a death does not. */
#define DEATH_POLL (50 * MILLISECOND)

static void file_close(void *handle)
{
    file_store *store = handle;
    file_close_jobs(store);
    bell_stop(&store->listener);
    table_close(&store->table);
    pthread_rwlock_destroy(&store->mapping);
    private_close(store->spare_fd);
    free(store->results.items);
    free(store);
}

static onelock_status file_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    const url *url = setup->url;
    bool local =
        url->host_count == 0 || (url->host_count == 1 && strcmp(url->hosts[0].name, "localhost") == 0);
    if (!local || url->user || url->path[0] != '/') {
        return error_set(
            error, ONELOCK_INVALID,
            "file:// needs a directory's absolute path, and so three slashes: file:///var/lib/locks");
    }
    if (strlen(url->path) > DIRECTORY_LENGTH_MAX) {
        return error_set(error, ONELOCK_INVALID, "the store's path is longer than %d bytes",
                         DIRECTORY_LENGTH_MAX);
    }
    file_store *store = malloc(sizeof *store + strlen(url->path) + 1);
    if (!store) {
        return error_no_memory(error);
    }
    *store = (file_store){.table.fd = -1,
                          .lease = setup->lease,
                          .pid = setup->identity->pid,
                          .host = setup->callbacks,
                          .spare_fd = -1};
    stpcpy(store->directory, url->path);
    pthread_rwlock_init(&store->mapping, NULL);
    pthread_mutex_init(&store->spare_mutex, NULL);
    pthread_mutex_init(&store->jobs_mutex, NULL);
    snprintf(store->host_name, sizeof store->host_name, "%s", setup->identity->host_name);
    onelock_status status = read_boot_id(stpcpy(store->own_table.text, TABLE_PREFIX), error);
    if (status == ONELOCK_OK) {
        status = discover_table(&store->table, store->directory, &store->own_table, &store->results, error);
    }
    if (status != ONELOCK_OK) {
        file_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

/* As enter_table. A failure also sets *is_gone: whether this handle's holds have ended with their table. */
static onelock_status enter_or_explain(file_store *store, bool *is_gone, onelock_error *error)
{
    pthread_rwlock_rdlock(&store->mapping);
    int failure = table_check(&store->table);
    if (failure == ESTALE) {
        pthread_rwlock_unlock(&store->mapping);
        pthread_rwlock_wrlock(&store->mapping);
        failure = table_check(&store->table);
    }
    onelock_status status = ONELOCK_OK;
    *is_gone = failure == ESTALE;
    if (*is_gone) {
        bell_stop(&store->listener);
        table_close(&store->table);
        status = discover_table(&store->table, store->directory, &store->own_table, &store->results, error);
    } else if (failure) {
        status = file_error(error, failure, "check", store->table.path.text);
    }
    if (status != ONELOCK_OK) {
        pthread_rwlock_unlock(&store->mapping);
    }
    return status;
}

onelock_status enter_table(file_store *store, onelock_error *error)
{
    return enter_or_explain(store, &(bool){false}, error);
}

onelock_status leave_table(file_store *store)
{
    pthread_rwlock_unlock(&store->mapping);
    return ONELOCK_OK;
}

/* Whether the entries with tickets below `ticket` let the request in: OK, BUSY or INVALID. */
static onelock_status admission(const table *table, const subject *subject, driver_request *request,
                                uint64_t ticket, nanos now)
{
    if (request->mode.kind == HOLD_EXCLUSIVE) {
        return queue_has_entry_below(table, subject, ticket, now) ? ONELOCK_BUSY : ONELOCK_OK;
    }
    if (queue_surely_admits(table, subject, ticket, request->mode)) {
        return ONELOCK_OK;
    }
    /* Far back in a queue, counting the live entries is slow, and the turn comes with a wakeup. */
    bool is_far_back = request->queue && queue_is_long(table, subject, ticket, now);
    queue_census ahead = is_far_back ? (queue_census){.head = queue_head(table, subject, now), .mixed = true}
                                     : queue_count(table, subject, ticket, now);
    if (modes_disagree(ahead.head.mode, request->mode)) {
        return describe_disagreement(&request->result, request->name, ahead.head.mode.permits,
                                     request->mode.permits);
    }
    return !ahead.mixed && mode_admits(ahead.head.mode, ahead.count, request->mode) ? ONELOCK_OK
                                                                                    : ONELOCK_BUSY;
}

/* False if the disk is too full for it. The entry then ends with its lease. */
static bool withdraw(const table *table, const subject *subject, entry own, nanos now)
{
    if (!table_can_write(table, own.slot)) {
        return false;
    }
    entry_remove(table, subject, own);
    queue_end_unused_proxies(table, subject, now);
    ring_next(table, subject, now);
    return true;
}

/* Renews the claim's entry, or adds one. */
static onelock_status join_queue(file_store *store, const subject *subject, driver_request *request,
                                 nanos now, entry *own)
{
    table *table = &store->table;
    if (!table_can_write(table, table->file)) {
        return table_disk_full(table, &request->result);
    }
    *own = entry_of_request(table, request);
    if (own->slot) {
        onelock_status status = queue_renew(table, *own, now, now + store->lease, &request->result);
        if (status != ONELOCK_LOST) {
            return status;
        }
        withdraw(table, subject, *own, now);
    }
    /* A try that cannot win must not stand in the queue, where it would turn away the next try. */
    onelock_status status = request->queue ? ONELOCK_OK : admission(table, subject, request, UINT64_MAX, now);
    if (status == ONELOCK_OK) {
        entry_draft draft = {request, store->host_name, store->pid, now, now + store->lease};
        status = queue_add(table, subject, &draft, own, &request->result);
    }
    request->driver_data = status == ONELOCK_OK ? entry_note(table, *own) : 0;
    return status;
}

typedef onelock_status request_fn(file_store *store, const subject *subject, driver_request *request,
                                  nanos now);

static onelock_status take_one(file_store *store, const subject *subject, driver_request *request, nanos now)
{
    const table *table = &store->table;
    entry own = {0};
    onelock_status status = join_queue(store, subject, request, now, &own);
    if (status != ONELOCK_OK || !own.slot) {
        return status;
    }
    /* An entry with no ticket yet may be ahead, so it must not be passed. */
    status = table->disk_nearly_full && !queue_draw_tickets(table, subject)
                 ? table_disk_full(table, &request->result)
                 : admission(table, subject, request, own.ticket, now);
    if (status == ONELOCK_OK && !table_can_write(table, own.slot)) {
        status = table_disk_full(table, &request->result);
    }
    /* An entry that was ended meanwhile has been passed, and sees nobody ahead. */
    if (status == ONELOCK_OK && entry_is_unexpired(table, own, 0)) {
        own.slot->since_ms = clock_read(CLOCK_REALTIME) / MILLISECOND;
        request->token = own.ticket;
        if (request->mode.kind != HOLD_EXCLUSIVE) {
            ring_next(table, subject, now);
        }
        return ONELOCK_OK;
    }
    status = status == ONELOCK_OK ? ONELOCK_BUSY : status;
    if (status == ONELOCK_BUSY && request->queue) {
        bell_listen(&store->listener, table, store->host);
        /* The waiters in front notice a death. One further back only renews its place. */
        if (!queue_is_long(table, subject, own.ticket, now)) {
            queue_end_unused_proxies(table, subject, now);
            request->poll_after = DEATH_POLL;
        }
    } else {
        withdraw(table, subject, own, now);
    }
    return status;
}

static onelock_status renew_one(file_store *store, const subject *subject, driver_request *request, nanos now)
{
    (void)subject;
    entry own = entry_of_request(&store->table, request);
    return own.slot && own.ticket == request->token
               ? queue_renew(&store->table, own, now, now + store->lease, &request->result)
               : ONELOCK_LOST;
}

static onelock_status release_one(file_store *store, const subject *subject, driver_request *request,
                                  nanos now)
{
    const table *table = &store->table;
    entry own = entry_of_request(table, request);
    if (!own.slot) {
        return ONELOCK_LOST;
    }
    bool held = own.slot->since_ms && entry_is_unexpired(table, own, now);
    if (!withdraw(table, subject, own, now)) {
        return table_disk_full(table, &request->result);
    }
    return held ? ONELOCK_OK : ONELOCK_LOST;
}

static void serve(file_store *store, driver_request *requests, size_t count, request_fn *serve_one)
{
    onelock_error failure;
    bool is_gone;
    if (enter_or_explain(store, &is_gone, &failure) != ONELOCK_OK) {
        for (size_t i = 0; i < count; i++) {
            requests[i].result = failure;
            requests[i].result.status = is_gone && serve_one != take_one ? ONELOCK_LOST : failure.status;
        }
        return;
    }
    for (driver_request *request = requests; request < requests + count; request++) {
        /* A batch on a crowded key can take longer than the answer about free space stays true. */
        if (request > requests) {
            table_check_space(&store->table);
        }
        subject subject = subject_of(request->name, request->name_length);
        request->result.status = serve_one(store, &subject, request, table_now(&store->table));
    }
    leave_table(store);
}

static void file_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    (void)deadline;
    serve(store, requests, count, take_one);
}

static void file_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    (void)deadline;
    serve(store, requests, count, renew_one);
}

static void file_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    (void)deadline;
    serve(store, requests, count, release_one);
}

static int file_anchor(void *handle, uint64_t serial)
{
    (void)serial;
    file_store *store = handle;
    pthread_rwlock_rdlock(&store->mapping);
    int fd = fcntl(store->table.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    leave_table(store);
    return fd;
}

const driver file_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_HOST,
    .options = (const char *const[]){NULL},
    .open = file_open,
    .close = file_close,
    .features = has_all_features,
    .checkup = file_examine,
    .take = file_take,
    .renew = file_renew,
    .release = file_release,
    .inspect = file_inspect,
    .list = file_list,
    .break_hold = file_break,
    .get_record = file_get_record,
    .put_record = file_put_record,
    .forget_record = file_forget_record,
    .anchor = file_anchor,
    .job_table = file_job_table,
};
