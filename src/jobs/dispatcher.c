/* Making a dispatcher: its options and its handlers. */
#include "jobs/dispatcher.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "core/arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    DEFAULT_WORKERS = 5,
    DEFAULT_REFILL = 2,
    DEFAULT_ATTEMPTS = 5
};

static onelock_status resolve_durations(onelock_dispatcher_options *options, onelock_error *error)
{
    const struct {
        int64_t *ms;
        nanos fallback;
        const char *name;
    } durations[] = {
        {&options->idle_ms, 60 * SECOND, "idle time"},
        {&options->rest_ms, SECOND, "poll interval"},
        {&options->max_backoff_ms, 10 * SECOND, "longest backoff"},
        {&options->retry_ms, SECOND, "first retry's delay"},
        {&options->time_limit_ms, 0, "time limit"},
        {&options->keep_ms, DAY, "time to keep jobs"},
        {&options->keep_failed_ms, 30 * DAY, "time to keep failed jobs"},
    };
    for (size_t i = 0; i < sizeof durations / sizeof *durations; i++) {
        if (check_duration(*durations[i].ms, durations[i].name, error) != ONELOCK_OK) {
            return ONELOCK_INVALID;
        }
        *durations[i].ms = *durations[i].ms ? *durations[i].ms : durations[i].fallback / MILLISECOND;
    }
    return ONELOCK_OK;
}

static size_t or_else(size_t given, int64_t fallback)
{
    return given ? given : (size_t)fallback;
}

static onelock_status resolve_sizes(onelock_dispatcher_options *options, onelock_error *error)
{
    options->most_workers =
        or_else(options->most_workers, later((int64_t)options->least_workers, DEFAULT_WORKERS));
    options->least_workers =
        or_else(options->least_workers, earlier((int64_t)options->most_workers, DEFAULT_WORKERS));
    options->queue_size =
        or_else(options->queue_size, options->refill_below ? (int64_t)options->most_workers : 0);
    options->refill_below =
        or_else(options->refill_below, earlier((int64_t)options->queue_size, DEFAULT_REFILL));
    options->max_attempts = options->max_attempts ? options->max_attempts : DEFAULT_ATTEMPTS;
    if (options->most_workers > ONELOCK_WORKERS_MAX || options->queue_size > ONELOCK_WORKERS_MAX) {
        return error_set(error, ONELOCK_INVALID,
                         "a dispatcher has at most %d workers, and as many queued jobs", ONELOCK_WORKERS_MAX);
    }
    if (options->least_workers > options->most_workers) {
        return error_set(error, ONELOCK_INVALID,
                         "the minimum number of workers, %zu, is above the maximum, %zu",
                         options->least_workers, options->most_workers);
    }
    if (options->refill_below > options->queue_size) {
        return error_set(error, ONELOCK_INVALID, "refill_below, %zu, is above the queue's size, %zu",
                         options->refill_below, options->queue_size);
    }
    if (options->max_attempts < 0) {
        return error_set(error, ONELOCK_INVALID, "max_attempts is negative");
    }
    if (options->name && strlen(options->name) > ONELOCK_LABEL_MAX) {
        return error_set(error, ONELOCK_INVALID, "the dispatcher's name is longer than %d bytes",
                         ONELOCK_LABEL_MAX);
    }
    return resolve_durations(options, error);
}

static onelock_status set_up(onelock_dispatcher *dispatcher, onelock_error *error)
{
    const onelock_store *store = dispatcher->store;
    if (dispatcher->options.name) {
        snprintf(dispatcher->name, sizeof dispatcher->name, "%s", dispatcher->options.name);
    } else {
        snprintf(dispatcher->name, sizeof dispatcher->name, "%s:%d", store->identity.host_name,
                 (int)getpid());
    }
    dispatcher->options.name = dispatcher->name;
    dispatcher->intervals = store->intervals;
    dispatcher->grace_ends = NEVER;
    TAILQ_INIT(&dispatcher->attempts);
    uint64_t random;
    dispatcher->wakeup_fd = fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (dispatcher->wakeup_fd < 0 || getentropy(&random, sizeof random) != 0) {
        return error_system(error, errno, "cannot make a dispatcher");
    }
    dispatcher->last_claim = (int64_t)(random >> 2);
    return ONELOCK_OK;
}

onelock_status onelock_dispatcher_new(onelock_store *store, const onelock_dispatcher_options *given,
                                      onelock_dispatcher **dispatcher, onelock_error *error)
{
    if (!dispatcher) {
        return error_set(error, ONELOCK_INVALID, "the `dispatcher` argument is NULL");
    }
    *dispatcher = NULL;
    onelock_dispatcher_options options = {0};
    onelock_status status =
        given ? read_sized_struct(given, &options, sizeof options, "ONELOCK_DISPATCHER_OPTIONS", error)
              : ONELOCK_OK;
    queue queue;
    if (status != ONELOCK_OK || (status = resolve_sizes(&options, error)) != ONELOCK_OK ||
        (status = queue_enter(&queue, store, error)) != ONELOCK_OK) {
        return status;
    }
    onelock_dispatcher *made = calloc(1, sizeof *made);
    if (!made) {
        return queue_leave(&queue, error_no_memory(error), error);
    }
    made->store = store;
    shard_retain(&store->shards[0]); /* so that a run after the close is cancelled, and does not crash */
    made->options = options;
    status = set_up(made, error);
    if (status == ONELOCK_OK) {
        *dispatcher = made;
    } else {
        onelock_dispatcher_free(made);
    }
    return queue_leave(&queue, status, error);
}

const onelock_dispatcher_options *onelock_dispatcher_get_options(const onelock_dispatcher *dispatcher)
{
    return dispatcher ? &dispatcher->options : NULL;
}

/* With no handler, a binding pulls the type's jobs. */
static onelock_status add_type(onelock_dispatcher *dispatcher, const char *type, onelock_handler_fn handler,
                               void *data, onelock_error *error)
{
    if (dispatcher->type_count > 0 && !handler != !dispatcher->types[0].handler) {
        return error_set(error, ONELOCK_INVALID, "a dispatcher has pulled types or handlers, never both");
    }
    if (check_type(type, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    stored_type name = store_type(dispatcher->store, type);
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        if (strcmp(dispatcher->types[i].name.text, name.text) == 0) {
            return error_set(error, ONELOCK_INVALID, "the type " KEY_FORMAT " is named twice", type);
        }
    }
    if (dispatcher->type_count == ONELOCK_JOB_TYPES_MAX) {
        return error_set(error, ONELOCK_INVALID, "a dispatcher has at most %d types", ONELOCK_JOB_TYPES_MAX);
    }
    onelock_status status = handler || dispatcher->pull ? ONELOCK_OK : pull_new(dispatcher, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    dispatcher->types[dispatcher->type_count++] = (job_type){name, handler, data, .retry_at = NEVER};
    return error_clear(error);
}

onelock_status onelock_dispatcher_handle(onelock_dispatcher *dispatcher, const char *type,
                                         onelock_handler_fn handler, void *data, onelock_error *error)
{
    if (!dispatcher || !handler || dispatcher->has_run) {
        return error_set(error, ONELOCK_INVALID,
                         "a handler needs a function, and a dispatcher that has not yet run");
    }
    return add_type(dispatcher, type, handler, data, error);
}

onelock_status onelock_dispatcher_pull(onelock_dispatcher *dispatcher, const char *type, onelock_error *error)
{
    if (!dispatcher || dispatcher->has_run) {
        return error_set(error, ONELOCK_INVALID, "a pulled type needs a dispatcher that has not yet started");
    }
    return add_type(dispatcher, type, NULL, NULL, error);
}

void onelock_dispatcher_free(onelock_dispatcher *dispatcher)
{
    if (!dispatcher) {
        return;
    }
    if (dispatcher->pull) {
        pull_free(dispatcher);
    }
    if (dispatcher->wakeup_fd >= 0) {
        close(dispatcher->wakeup_fd);
    }
    shard_release(&dispatcher->store->shards[0]);
    free(dispatcher);
}
