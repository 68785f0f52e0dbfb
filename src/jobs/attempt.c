/* One attempt of a job: its claim, its lease and its outcome. */
#include "base/error.h"
#include "jobs/dispatcher.h"

#include <stdlib.h>

#define RETRY_DELAY_MAX (3600 * SECOND)

static job_type *type_named(onelock_dispatcher *dispatcher, const char *name)
{
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        if (strcmp(dispatcher->types[i].name.text, name) == 0) {
            return &dispatcher->types[i];
        }
    }
    return NULL;
}

attempt *attempt_new(onelock_dispatcher *dispatcher, const char *const *cells, size_t payload_size)
{
    job_type *type = type_named(dispatcher, cells[JOB_TYPE]);
    bool is_new = *cells[JOB_TAG] == 'c';
    const char *worker = is_new ? dispatcher->name : cells[JOB_WORKER];
    int64_t limit_ms = cell_number(cells[JOB_TIME_LIMIT]);
    size_t key_size = limit_ms < 0 ? ONELOCK_KEY_MAX + 1 : 0;
    size_t texts = key_size + strlen(worker) + strlen(cells[JOB_ERROR]) + payload_size + 3;
    attempt *attempt = type ? malloc(sizeof *attempt + texts) : NULL;
    if (!attempt) {
        return NULL;
    }
    int64_t max_attempts = cell_number(cells[JOB_MAX_ATTEMPTS]);
    limit_ms = key_size ? limit_with_key(limit_ms) : limit_ms;
    limit_ms = limit_ms > 0 ? limit_ms : dispatcher->options.time_limit_ms;
    *attempt = (struct attempt){
        .job = job_from_row(dispatcher->store, cells),
        .dispatcher = dispatcher,
        .type = type,
        .claim = is_new ? dispatcher->last_claim : cell_number(cells[JOB_CLAIM]),
        .max_attempts = max_attempts > 0 ? (int32_t)max_attempts : dispatcher->options.max_attempts,
        .time_limit = limit_ms ? from_ms(limit_ms) : NEVER,
        .progress = cell_number(cells[JOB_PROGRESS]),
    };
    attempt->had_expired = attempt->progress & PROGRESS_EXPIRED;
    onelock_job *job = &attempt->job;
    job->state = ONELOCK_JOB_RUNNING;
    job->attempt += !(attempt->progress & PROGRESS_STARTED);
    job->type = type->name.text + dispatcher->store->prefix_length;
    attempt->texts[0] = '\0';
    attempt->key = key_size ? attempt->texts : NULL;
    job->key = key_size ? attempt->key : "";
    char *at = attempt->texts + key_size;
    job->worker = at;
    job->error = at = stpcpy(at, worker) + 1;
    job->payload = at = stpcpy(at, cells[JOB_ERROR]) + 1;
    job->payload_size = payload_size;
    *(char *)mempcpy(at, cells[JOB_PAYLOAD], payload_size) = '\0';
    return attempt;
}

void attempt_add(attempt *attempt)
{
    TAILQ_INSERT_TAIL(&attempt->dispatcher->attempts, attempt, link);
    attempt->dispatcher->attempt_count++;
    attempt->type->held++;
}

void attempt_remove(attempt *attempt)
{
    TAILQ_REMOVE(&attempt->dispatcher->attempts, attempt, link);
    attempt->dispatcher->attempt_count--;
    attempt->type->held--;
    free(attempt);
}

void attempts_free(struct attempts *attempts)
{
    for (attempt *each = TAILQ_FIRST(attempts), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    TAILQ_INIT(attempts);
}

nanos attempt_lease_left(attempt *attempt, nanos now)
{
    nanos ends = attempt->lease_ends;
    while (ends != 0 && ends <= now && !atomic_compare_exchange_weak(&attempt->lease_ends, &ends, 0)) {
    }
    return later(ends - now, 0);
}

static bool attempt_is_overdue(const attempt *attempt, nanos now)
{
    return now - attempt->began >= attempt->time_limit;
}

static onelock_status attempt_describe_overrun(const attempt *attempt, onelock_error *error)
{
    return error_set(error, ONELOCK_BUSY, "the time limit of %lld ms ran out",
                     (long long)(attempt->time_limit / MILLISECOND));
}

onelock_status attempt_check(attempt *attempt, nanos *left, onelock_error *error)
{
    nanos now = clock_now();
    *left = attempt_lease_left(attempt, now);
    if (attempt_is_overdue(attempt, now)) {
        return attempt_describe_overrun(attempt, error);
    }
    if (*left == 0) {
        return error_set(error, ONELOCK_LOST, "the claim on the job was lost");
    }
    if (now >= attempt->dispatcher->grace_ends) {
        return error_set(error, ONELOCK_CANCELLED, "the dispatcher is stopping");
    }
    return error_clear(error);
}

void attempt_set_returned(attempt *attempt)
{
    nanos now = clock_now();
    attempt->ran_for = now - attempt->began;
    attempt->interrupted = now >= attempt->dispatcher->grace_ends && !attempt_is_overdue(attempt, now);
    attempt->returned = true;
}

void attempt_start(attempt *attempt, nanos sent)
{
    attempt->phase = PHASE_RUNNING;
    attempt->lease_ends = sent + attempt->dispatcher->intervals.safe_lease;
    attempt->began = clock_now();
    if (attempt->dispatcher->pull) {
        pull_add(attempt->dispatcher->pull, attempt);
    } else {
        attempt->task.run = handler_run;
        thread_pool_add(&attempt->dispatcher->workers, 0, &attempt->task);
    }
}

void attempt_renewed(attempt *attempt, nanos sent)
{
    const intervals *intervals = &attempt->dispatcher->intervals;
    nanos ends = attempt->lease_ends;
    if (ends > clock_now()) {
        atomic_compare_exchange_strong(&attempt->lease_ends, &ends, sent + intervals->safe_lease);
    }
    attempt->renew_at = sent + intervals->renew_interval;
}

void attempt_lost(attempt *attempt)
{
    attempt->lease_ends = 0;
    if (attempt->dispatcher->pull) {
        pull_wake_watcher(attempt->dispatcher->pull);
    }
}

/* Past the time limit the claim is not renewed, so a stuck handler keeps its job for one lease at most. */
bool attempt_needs_renewal(attempt *attempt, nanos now)
{
    return attempt->phase == PHASE_QUEUED ||
           (attempt->phase == PHASE_RUNNING && attempt_lease_left(attempt, now) > 0 &&
            !attempt_is_overdue(attempt, now));
}

static nanos backoff_after(const attempt *attempt)
{
    nanos first = from_ms(attempt->dispatcher->options.retry_ms);
    nanos wait = first;
    for (int32_t i = 1; i < attempt->job.attempt && wait < RETRY_DELAY_MAX; i++) {
        wait *= 2;
    }
    wait = earlier(wait, later(first, RETRY_DELAY_MAX));
    return wait -
           (nanos)(jitter_hash((uint64_t)(attempt->claim ^ attempt->job.id)) % (uint64_t)(wait / 4 + 1));
}

static void end_as(attempt *attempt, onelock_dispatch_kind outcome)
{
    attempt->phase = PHASE_ENDED;
    attempt->outcome = outcome;
    /* The round that releases the key can also claim the job that this unblocks. */
    if (attempt->key) {
        poll_all_types(attempt->dispatcher);
    }
}

void attempt_hand_back(attempt *attempt)
{
    attempt->job.attempt--;
    attempt->result.message[0] = '\0';
    end_as(attempt, ONELOCK_DISPATCH_HANDED_BACK);
}

static void end_failed(attempt *attempt, bool permanent)
{
    bool again = !permanent && attempt->job.attempt < attempt->max_attempts;
    attempt->retry_after = again && !attempt->expired_claim ? backoff_after(attempt) : 0;
    end_as(attempt, again ? ONELOCK_DISPATCH_RETRYING : ONELOCK_DISPATCH_FAILED);
}

void attempt_end_expired(attempt *attempt)
{
    attempt->expired_claim = attempt->claim;
    attempt->claim = ++attempt->dispatcher->last_claim;
    if (attempt->progress & PROGRESS_STARTED) {
        error_format(&attempt->result, ONELOCK_LOST, 0,
                     "its worker %s died, froze, lost the store or overran the time limit",
                     attempt->job.worker);
        end_failed(attempt, false);
    } else {
        attempt_hand_back(attempt);
    }
}

static void end_by_result(attempt *attempt)
{
    onelock_error *result = &attempt->result;
    if (result->status == ONELOCK_OK) {
        result->message[0] = '\0';
        end_as(attempt, ONELOCK_DISPATCH_DONE);
    } else if (attempt->interrupted) {
        attempt_hand_back(attempt);
    } else {
        bool permanent = result->status == ONELOCK_INVALID;
        if (attempt->ran_for >= attempt->time_limit) {
            attempt_describe_overrun(attempt, result);
        } else if (!*result->message) {
            error_format(result, result->status, 0, "the handler returned %s",
                         onelock_status_name(result->status));
        }
        end_failed(attempt, permanent);
    }
}

void attempt_update(attempt *attempt)
{
    if (attempt->phase == PHASE_QUEUED && attempt->dispatcher->stopping) {
        attempt_hand_back(attempt);
    } else if (attempt->phase == PHASE_RUNNING && attempt->returned) {
        end_by_result(attempt);
    }
}

void attempt_emit(const attempt *attempt, onelock_dispatch_kind kind)
{
    dispatcher_emit(attempt->dispatcher,
                    (onelock_dispatch_event){kind, .job = &attempt->job, .message = attempt->result.message,
                                             .run_us = attempt->ran_for / MICROSECOND,
                                             .retry_ms = attempt->retry_after / MILLISECOND});
}
