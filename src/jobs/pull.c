/* Giving jobs and notices to a binding, and getting the jobs' results back. */
#include "jobs/pull.h"

#include "base/error.h"
#include "base/pack_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

typedef struct pending_event {
    pending_notice notice; /* first, so that freeing it frees the event */
    onelock_dispatch_event event;
    onelock_job job;
    char texts[];
} pending_event;

/* ---- With the mutex ---- */

static void wake_binding(pull *pull)
{
    if (!pull->woken && !TAILQ_EMPTY(&pull->notices)) {
        pull->woken = true;
        pull->wake(pull->wake_data);
    }
}

static void enqueue(pull *pull, pending_notice *notice, onelock_notice_kind kind)
{
    notice->kind = kind;
    notice->is_queued = true;
    if (kind == ONELOCK_NOTICE_STOP) {
        TAILQ_INSERT_HEAD(&pull->notices, notice, link);
    } else {
        TAILQ_INSERT_TAIL(&pull->notices, notice, link);
    }
}

static void dequeue(pull *pull, pending_notice *notice)
{
    if (notice->is_queued) {
        notice->is_queued = false;
        TAILQ_REMOVE(&pull->notices, notice, link);
    }
}

void pull_post(pull *pull, pending_notice *notice, onelock_notice_kind kind)
{
    enqueue(pull, notice, kind);
    wake_binding(pull);
}

/* Its result has been set. The dispatcher's thread may free the attempt as soon as this has marked it. */
static void finish(pull *pull, attempt *attempt)
{
    int wakeup_fd = attempt->dispatcher->wakeup_fd;
    dequeue(pull, &attempt->pulled.notice);
    LIST_REMOVE(attempt, in_running);
    bool is_in_round = attempt->pulled.handle > pull->last_earlier_handle;
    bool round_is_waiting = pull->unfinished_in_round > 0;
    attempt_set_returned(attempt);
    if (is_in_round && --pull->unfinished_in_round == 0) {
        pthread_cond_signal(&pull->round_finished);
    }
    if (!round_is_waiting) {
        eventfd_write(wakeup_fd, 1);
    }
}

static bool is_taken(const attempt *attempt)
{
    return attempt->pulled.notice.kind != ONELOCK_NOTICE_RUN || !attempt->pulled.notice.is_queued;
}

/* The reason becomes the attempt's result, until the binding gives one. */
static bool should_stop(attempt *attempt)
{
    return attempt_check(attempt, &(nanos){0}, &attempt->result) != ONELOCK_OK;
}

static nanos stop_deadline(const attempt *attempt)
{
    return earlier(earlier(attempt->lease_ends, attempt->dispatcher->grace_ends),
                   after(attempt->began, attempt->time_limit));
}

nanos pull_check_running(pull *pull)
{
    nanos next = NEVER;
    for (attempt *each = LIST_FIRST(&pull->running), *following; each; each = following) {
        following = LIST_NEXT(each, in_running);
        if (each->pulled.notice.kind == ONELOCK_NOTICE_STOP) {
            continue;
        }
        if (!should_stop(each)) {
            next = earlier(next, stop_deadline(each));
        } else if (is_taken(each)) {
            pull_post(pull, &each->pulled.notice, ONELOCK_NOTICE_STOP);
        } else {
            finish(pull, each);
        }
    }
    return next;
}

/* False if the notice's job should stop before it has begun. That job is finished here. */
static bool take_notice(pull *pull, pending_notice *notice)
{
    dequeue(pull, notice);
    onelock_notice *taken = &pull->taken;
    *taken = (onelock_notice){.kind = notice->kind};
    if (notice->kind == ONELOCK_NOTICE_EVENT) {
        pull->taken_event = notice;
        taken->event = &CONTAINER_OF(notice, pending_event, notice)->event;
        return true;
    }
    if (notice->kind == ONELOCK_NOTICE_ENDED) {
        error_copy(&taken->reason, &pull->result);
        return true;
    }
    attempt *attempt = CONTAINER_OF(notice, struct attempt, pulled.notice);
    if (notice->kind == ONELOCK_NOTICE_RUN && should_stop(attempt)) {
        finish(pull, attempt);
        return false;
    }
    taken->handle = attempt->pulled.handle;
    taken->job = notice->kind == ONELOCK_NOTICE_RUN ? &attempt->job : NULL;
    error_copy(&taken->reason, &attempt->result);
    return true;
}

/* ---- For the dispatcher's thread ---- */

void pull_add(pull *pull, attempt *attempt)
{
    pthread_mutex_lock(&pull->mutex);
    attempt->pulled.handle = ++pull->last_handle;
    pull->unfinished_in_round++;
    LIST_INSERT_HEAD(&pull->running, attempt, in_running);
    enqueue(pull, &attempt->pulled.notice, ONELOCK_NOTICE_RUN);
    nanos deadline = stop_deadline(attempt);
    if (deadline < pull->watch_at) {
        pull->watch_at = deadline;
        pull_wake_watcher(pull);
    }
    pthread_mutex_unlock(&pull->mutex);
}

void pull_wait(pull *pull, nanos deadline)
{
    pthread_mutex_lock(&pull->mutex);
    wake_binding(pull);
    while (pull->unfinished_in_round > 0 && wait_until(&pull->round_finished, &pull->mutex, deadline)) {
    }
    pull->unfinished_in_round = 0;
    pull->last_earlier_handle = pull->last_handle;
    pthread_mutex_unlock(&pull->mutex);
}

static pending_event *copy_event(const onelock_dispatch_event *event)
{
    const onelock_job *job = event->job;
    size_t job_texts = job ? strlen(job->worker) + strlen(job->error) + strlen(job->key) + 3 : 0;
    pending_event *copy = malloc(sizeof *copy + strlen(event->message) + 1 + job_texts);
    if (!copy) {
        return NULL;
    }
    char *end = copy->texts;
    copy->event = *event;
    copy->event.message = pack_text(&end, event->message);
    if (job) {
        copy->event.job = &copy->job;
        copy->job = *job;
        copy->job.payload = NULL;
        copy->job.worker = pack_text(&end, job->worker);
        copy->job.error = pack_text(&end, job->error);
        copy->job.key = pack_text(&end, job->key);
    }
    return copy;
}

/* Events do not pile up: a binding that is slow to take them is as slow to get the jobs behind them. */
void pull_add_event(pull *pull, const onelock_dispatch_event *event)
{
    pending_event *copy = pull->with_events ? copy_event(event) : NULL;
    if (copy) {
        pthread_mutex_lock(&pull->mutex);
        enqueue(pull, &copy->notice, ONELOCK_NOTICE_EVENT);
        /* An event about a job comes from a round, and pull_wait wakes the binding once for all of those. */
        if (!event->job) {
            wake_binding(pull);
        }
        pthread_mutex_unlock(&pull->mutex);
    }
}

/* ---- For the binding ---- */

static pull *pull_of(const onelock_dispatcher *dispatcher)
{
    return dispatcher && !store_inherited(dispatcher->store) ? dispatcher->pull : NULL;
}

const onelock_notice *onelock_dispatcher_take(onelock_dispatcher *dispatcher)
{
    pull *pull = pull_of(dispatcher);
    if (!pull) {
        return NULL;
    }
    free(pull->taken_event);
    pull->taken_event = NULL;
    pthread_mutex_lock(&pull->mutex);
    bool found = false;
    while (!found && !TAILQ_EMPTY(&pull->notices)) {
        found = take_notice(pull, TAILQ_FIRST(&pull->notices));
    }
    pull->woken &= found;
    pthread_mutex_unlock(&pull->mutex);
    return found ? &pull->taken : NULL;
}

/* Unless it returns NULL, it leaves the mutex locked. */
static attempt *lock_attempt(pull *pull, uint64_t handle)
{
    if (!pull) {
        return NULL;
    }
    pthread_mutex_lock(&pull->mutex);
    attempt *attempt;
    LIST_FOREACH (attempt, &pull->running, in_running) {
        if (attempt->pulled.handle == handle && is_taken(attempt)) {
            return attempt;
        }
    }
    pthread_mutex_unlock(&pull->mutex);
    return NULL;
}

static onelock_status describe_unknown_handle(uint64_t handle, onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID,
                     "the job handle %llu has been finished, or this dispatcher did not give it out",
                     (unsigned long long)handle);
}

onelock_status onelock_dispatcher_finish(onelock_dispatcher *dispatcher, uint64_t handle,
                                         onelock_status result, const char *message, onelock_error *error)
{
    pull *pull = pull_of(dispatcher);
    attempt *attempt = lock_attempt(pull, handle);
    if (!attempt) {
        return describe_unknown_handle(handle, error);
    }
    attempt->result.status = result;
    snprintf(attempt->result.message, sizeof attempt->result.message, "%s", message ? message : "");
    finish(pull, attempt);
    pthread_mutex_unlock(&pull->mutex);
    return error_clear(error);
}

onelock_status onelock_dispatcher_check(onelock_dispatcher *dispatcher, uint64_t handle,
                                        int64_t *remaining_ms, onelock_error *error)
{
    pull *pull = pull_of(dispatcher);
    attempt *attempt = lock_attempt(pull, handle);
    nanos left = 0;
    onelock_status status =
        attempt ? attempt_check(attempt, &left, error) : describe_unknown_handle(handle, error);
    if (attempt) {
        pthread_mutex_unlock(&pull->mutex);
    }
    if (remaining_ms) {
        *remaining_ms = left / MILLISECOND;
    }
    return status;
}
