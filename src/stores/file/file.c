/* file://, where a lock is a lease in a table that the host's processes map. */
#include "stores/file/file.h"

#include "base/error.h"

#include "stores/file/directory.h"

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
    free(store->path);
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
    file_store *store = malloc(sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    *store = (file_store){.table.fd = -1, .lease = setup->lease, .pid = setup->pid, .host = setup->host};
    pthread_rwlock_init(&store->mapping, NULL);
    pthread_mutex_init(&store->jobs_mutex, NULL);
    snprintf(store->host_name, sizeof store->host_name, "%s", setup->host_name);
    onelock_status status = directory_table_path(url->path, &store->path, error);
    if (status == ONELOCK_OK) {
        status = table_open(&store->table, store->path, error);
    }
    if (status != ONELOCK_OK) {
        file_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

onelock_status enter_table(file_store *store, onelock_error *error)
{
    pthread_rwlock_rdlock(&store->mapping);
    if (table_is_current(&store->table, store->path)) {
        return ONELOCK_OK;
    }
    pthread_rwlock_unlock(&store->mapping);
    pthread_rwlock_wrlock(&store->mapping);
    if (table_is_current(&store->table, store->path)) {
        return ONELOCK_OK;
    }
    bell_stop(&store->listener);
    table_close(&store->table);
    onelock_status status = table_open(&store->table, store->path, error);
    if (status != ONELOCK_OK) {
        pthread_rwlock_unlock(&store->mapping);
    }
    return status;
}

onelock_status leave_table(file_store *store)
{
    pthread_rwlock_unlock(&store->mapping);
    return ONELOCK_OK;
}

/* A sharer that gets in rings in its turn, so a run of them is woken one by one. */
static void ring_next(const table *table, const subject *subject, nanos now)
{
    entry waiter = queue_first_waiter(table, subject, now);
    if (waiter.slot) {
        bell_ring(table, subject->column, waiter.owner);
    }
}

/* Whether the entries with tickets below `ticket` let the request in: OK, BUSY or INVALID. */
static onelock_status admission(const table *table, const subject *subject, driver_request *request,
                                uint64_t ticket, nanos now)
{
    if (request->mode.kind == HOLD_EXCLUSIVE) {
        entry head = queue_head(table, subject, now);
        return head.slot && head.ticket < ticket ? ONELOCK_BUSY : ONELOCK_OK;
    }
    queue_census ahead = queue_count(table, subject, ticket, now);
    if (modes_disagree(ahead.head.mode, request->mode)) {
        return describe_disagreement(&request->result, request->name, ahead.head.mode.permits,
                                     request->mode.permits);
    }
    return !ahead.mixed && mode_admits(ahead.head.mode, ahead.count, request->mode) ? ONELOCK_OK
                                                                                    : ONELOCK_BUSY;
}

static void withdraw(const table *table, const subject *subject, entry own, nanos now)
{
    entry_remove(table, subject, own);
    ring_next(table, subject, now);
}

typedef onelock_status request_fn(file_store *store, const subject *subject, driver_request *request,
                                  nanos now);

static onelock_status take_one(file_store *store, const subject *subject, driver_request *request, nanos now)
{
    const table *table = &store->table;
    entry own = request->round > 1 ? queue_find_own(table, subject, request->serial) : (entry){0};
    if (own.slot && !entry_set_expiry(own, now, now + store->lease)) {
        withdraw(table, subject, own, now);
        own.slot = NULL;
    }
    /* A try that cannot win must not stand in the queue, where it would turn away the next try. */
    onelock_status status =
        own.slot || request->queue ? ONELOCK_OK : admission(table, subject, request, UINT64_MAX, now);
    if (status == ONELOCK_OK && !own.slot) {
        entry_draft draft = {request, store->host_name, store->pid, now + store->lease};
        status = entry_add(table, subject, &draft, &own, &request->result);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    status = admission(table, subject, request, own.ticket, now);
    /* An entry that was ended meanwhile has been passed, and sees nobody ahead. */
    if (status == ONELOCK_OK && own.slot->expires) {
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
        request->ask_again = DEATH_POLL;
    } else {
        withdraw(table, subject, own, now);
    }
    return status;
}

static onelock_status renew_one(file_store *store, const subject *subject, driver_request *request, nanos now)
{
    entry own = queue_find_own(&store->table, subject, request->serial);
    bool held = own.slot && own.ticket == request->token && entry_set_expiry(own, now, now + store->lease);
    return held ? ONELOCK_OK : ONELOCK_LOST;
}

static onelock_status release_one(file_store *store, const subject *subject, driver_request *request,
                                  nanos now)
{
    entry own = queue_find_own(&store->table, subject, request->serial);
    if (!own.slot) {
        return ONELOCK_LOST;
    }
    bool held = own.slot->since_ms && own.slot->expires > now;
    withdraw(&store->table, subject, own, now);
    return held ? ONELOCK_OK : ONELOCK_LOST;
}

static void serve(file_store *store, driver_request *requests, size_t count, request_fn *serve_one)
{
    onelock_error failure;
    if (enter_table(store, &failure) != ONELOCK_OK) {
        /* The table that this handle had is gone, and its holds with it. */
        for (size_t i = 0; i < count; i++) {
            requests[i].result = failure;
            requests[i].result.status = serve_one == take_one ? failure.status : ONELOCK_LOST;
        }
        return;
    }
    for (driver_request *request = requests; request < requests + count; request++) {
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

/* False if the name is free. */
static bool report_holder(const table *table, const char *name, driver_sink *sink)
{
    subject subject = subject_of(name, strlen(name));
    for (;;) {
        nanos now = table_now(table);
        queue_census census = queue_count(table, &subject, UINT64_MAX, now);
        entry head = census.head;
        size_t holders = census.granted ? census.granted : 1;
        if (!head.slot) {
            return false;
        }
        onelock_info info = {
            .key = name,
            .held = true,
            .pid = head.slot->pid,
            .since_ms = head.slot->since_ms,
            .token = head.ticket,
            .remaining_ms = later(head.slot->expires - now, 0) / MILLISECOND,
            .waiters = census.count - holders,
            .holders = holders,
            .shared = head.mode.kind == HOLD_SHARED,
            .permits = head.mode.permits,
        };
        entry_text text;
        if (entry_read(table, subject.column, head, &text)) {
            info.label = text.label;
            info.host = text.host;
            sink->add(sink, &info);
            return true;
        }
    }
}

static onelock_status file_inspect(void *handle, const char *name, driver_sink *sink, nanos deadline,
                                   onelock_error *error)
{
    (void)deadline;
    file_store *store = handle;
    onelock_status status = enter_table(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!report_holder(&store->table, name, sink)) {
        sink->add(sink, &(onelock_info){.key = name});
    }
    return leave_table(store);
}

static onelock_status file_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                                onelock_error *error)
{
    (void)force;
    file_store *store = handle;
    onelock_status status = enter_table(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    const table *table = &store->table;
    for (uint32_t column = 0; column < COLUMNS; column++) {
        for (uint32_t row = 0; row < table_height(table, column); row++) {
            entry found = entry_at(table, &table->file->slots[row][column]);
            entry_text text;
            if (found.slot && entry_read(table, column, found, &text) &&
                strncmp(text.name, prefix, strlen(prefix)) == 0) {
                report_holder(table, text.name, sink);
            }
        }
    }
    return leave_table(store);
}

static onelock_status file_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                                 nanos deadline, onelock_error *error)
{
    (void)force;
    (void)deadline;
    file_store *store = handle;
    onelock_status status = enter_table(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    subject subject = subject_of(name, strlen(name));
    nanos now = table_now(&store->table);
    entry ended = queue_end_holds(&store->table, &subject, now);
    *broken = ended.slot;
    if (*broken) {
        *token = ended.mode.kind == HOLD_EXCLUSIVE ? ended.ticket : 0;
        ring_next(&store->table, &subject, now);
    }
    return leave_table(store);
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

static onelock_status file_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    const char *system = network_file_system(((const file_store *)handle)->path);
    if (system) {
        checkup_warn(
            checkup,
            "the directory is on %s, and other hosts that mount it are not excluded, since each has a "
            "table of its own: use a local directory for one host, and a server's URL for several",
            system);
    }
    return error_clear(error);
}

const driver file_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_HOST,
    .options = (const char *const[]){NULL},
    .open = file_open,
    .close = file_close,
    .features = has_all_features,
    .examine = file_examine,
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
