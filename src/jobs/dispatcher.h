/* A dispatcher. The thread that runs it owns everything here and makes every request; workers only run
 * handlers.
 *
 * The dispatcher works in rounds. A round is one transaction that records outcomes, renews claims, starts
 * queued jobs and claims new ones. */
#ifndef ONELOCK_JOBS_DISPATCHER_H
#define ONELOCK_JOBS_DISPATCHER_H

#include "jobs/queue.h"

#include <onelock/binding_jobs.h>

typedef struct job_type {
    stored_type name;
    onelock_handler_fn handler; /* NULL if a binding pulls its jobs */
    void *data;
    size_t held;          /* attempts of this type in the dispatcher */
    nanos poll_at;        /* it had no more due jobs, so no round claims any until then */
    atomic_bool notified; /* a job has been added, so poll_at no longer applies */
    nanos retry_at;       /* when a job that failed here is due again, or NEVER */
    size_t to_claim;      /* how many jobs the current round asks for */
} job_type;

typedef enum attempt_phase {
    PHASE_QUEUED,
    PHASE_RUNNING, /* given to the thread pool, or to the binding */
    PHASE_ENDED    /* its outcome is not recorded yet */
} attempt_phase;

/* A notice for a binding. */
typedef struct pending_notice {
    TAILQ_ENTRY(pending_notice) link;
    onelock_notice_kind kind;
    bool is_queued;
} pending_notice;

/* One claim of one job. */
typedef struct attempt {
    onelock_job job;
    task task;
    TAILQ_ENTRY(attempt) link;
    LIST_ENTRY(attempt) in_running; /* see handler.c and pull.c */
    struct {
        uint64_t handle;
        pending_notice notice; /* to run the job, and later perhaps to stop it */
    } pulled;
    onelock_dispatcher *dispatcher;
    job_type *type;
    attempt_phase phase;
    int64_t claim;         /* the claim's number, which the job's row has while the claim is valid */
    int64_t expired_claim; /* if not 0, this attempt only ends that expired claim */
    int32_t max_attempts;
    nanos time_limit;
    char *key;        /* NULL unless the job has one. The text arrives with the round that starts the job */
    bool had_expired; /* an earlier attempt's claim expired, so the job may have killed its worker */
    nanos renew_at;

    /* For the handler. The first thread to see that the lease has ended sets it to 0, and it stays 0. */
    _Atomic nanos lease_ends;
    nanos began;
    /* From the handler. */
    onelock_error result;
    nanos ran_for;
    bool interrupted;
    atomic_bool returned; /* the worker sets it last */

    onelock_dispatch_kind outcome;
    nanos retry_after;

    /* For the current round. */
    bool starting;
    bool finishing; /* it is recorded as done by the statement for a set of jobs */
    bool in_round;
    int64_t progress; /* -1 unless the row has our claim */
    char texts[];
} attempt;

/* The bits of a row's `progress`. */
enum {
    PROGRESS_STARTED = 1,
    PROGRESS_EXPIRED = 2
};

TAILQ_HEAD(attempts, attempt);

struct onelock_dispatcher {
    onelock_store *store;
    onelock_dispatcher_options options;
    char name[ONELOCK_LABEL_MAX + 1];
    size_t type_count;
    job_type types[ONELOCK_JOB_TYPES_MAX];
    size_t next_type; /* for round-robin between types that are served equally */
    bool has_run;

    queue queue;
    intervals intervals;
    thread_pool workers; /* unused if there is `pull` */
    struct pull *pull;   /* NULL unless a binding pulls the jobs */
    driver_callbacks callbacks;
    struct attempts attempts; /* in the order of their claims */
    size_t attempt_count;
    int64_t last_claim;
    bool start_on_claim;      /* the current round's claims also start their jobs: each has an idle worker */
    int64_t unanswered_claim; /* the claim of such a round that failed, until its jobs are found; or 0 */
    unsigned claim_shift;     /* a round claims at most (workers + queue size) >> claim_shift jobs */
    nanos maintenance_at;
    size_t ended_since_maintenance;
    struct {
        bool have_been_used; /* since the table of keys was last checked to its end */
        int64_t checked_to_id;
        nanos sweep_at;
    } keys;

    /* From any thread. */
    int wakeup_fd;            /* an eventfd */
    _Atomic nanos grace_ends; /* NEVER until the stop, and perhaps after it */
    atomic_bool stopping;
};

/* Maps similar numbers to very different ones. */
static inline uint64_t jitter_hash(uint64_t number)
{
    return (number * 0x9e3779b97f4a7c15u) >> 8;
}

/* ---- loop.c ---- */

void dispatcher_emit(const onelock_dispatcher *dispatcher, onelock_dispatch_event event);

/* Runs the dispatcher to its end. The caller has entered its queue. */
onelock_status run_loop(onelock_dispatcher *dispatcher, onelock_error *error);

/* ---- attempt.c ---- */

/* Makes an attempt from a job's row. NULL if the job's type has no handler here, or when out of memory. */
attempt *attempt_new(onelock_dispatcher *dispatcher, const char *const *cells, size_t payload_size);
void attempt_add(attempt *attempt);
void attempt_remove(attempt *attempt);
void attempts_free(struct attempts *attempts);

void attempt_start(attempt *attempt, nanos sent);
void attempt_renewed(attempt *attempt, nanos sent);
void attempt_lost(attempt *attempt);
bool attempt_needs_renewal(attempt *attempt, nanos now);

/* From any thread. */
nanos attempt_lease_left(attempt *attempt, nanos now);

/* Why a running attempt should stop, as onelock_job_check gives it. *left is what remains of the lease. */
onelock_status attempt_check(attempt *attempt, nanos *left, onelock_error *error);

/* Call it when `result` has been set. The dispatcher's thread may then free the attempt at once. */
void attempt_set_returned(attempt *attempt);

/* Ends the attempt if its handler has returned, or will not be called. */
void attempt_update(attempt *attempt);

/* Each sets the outcome that the next round records. */
void attempt_hand_back(attempt *attempt);
void attempt_end_expired(attempt *attempt);

void attempt_emit(const attempt *attempt, onelock_dispatch_kind kind);

/* ---- handler.c ---- */

/* An attempt's task, on a worker. */
void handler_run(task *task);

/* ---- pull.c and pull_threads.c ---- */

onelock_status pull_new(onelock_dispatcher *dispatcher, onelock_error *error);
void pull_free(onelock_dispatcher *dispatcher);

/* As thread_pool_add and thread_pool_wait: add a round's attempts, and then wait for them. Every round must
 * wait, also with no attempts, because that wakes the binding for the round's events. */
void pull_add(struct pull *pull, attempt *attempt);
void pull_wait(struct pull *pull, nanos deadline);

void pull_add_event(struct pull *pull, const onelock_dispatch_event *event);

/* Call it when a running attempt may have to stop earlier than before. It is safe in a signal handler. */
void pull_wake_watcher(struct pull *pull);

/* ---- plan.c ---- */

/* Marks the attempts to start, and sets how many jobs to ask for of each type. False if there is nothing to
 * do. */
bool choose_work(onelock_dispatcher *dispatcher, nanos now);

/* Makes the next round ask for jobs of every type. */
void poll_all_types(onelock_dispatcher *dispatcher);

/* When there may be something to do, unless wakeup_fd becomes readable earlier. */
nanos next_work(onelock_dispatcher *dispatcher, nanos now);

/* Call it after a round that claimed jobs. It makes claims smaller if the round was slow, because too many
 * payloads on a slow network would make every round time out, and the renewals in it too. */
void adjust_claim_size(onelock_dispatcher *dispatcher, size_t claimed, nanos round_took);

/* ---- round.c ---- */

/* Records outcomes, renews, starts and claims, all in one transaction. */
onelock_status run_round(onelock_dispatcher *dispatcher, onelock_error *error);

/* ---- keys.c ---- */

/* Needs each attempt's `in_round`. Writes at most one query more than there are attempts, and returns their
 * number. */
size_t write_key_queries(onelock_dispatcher *dispatcher, sql_query *queries);
void read_key_row(onelock_dispatcher *dispatcher, const char *const *cells);

/* Unblocks the jobs whose keys are free, and deletes unused keys. */
onelock_status sweep_keys(onelock_dispatcher *dispatcher, bool has_blocked_jobs, onelock_error *error);

/* ---- maintenance.c ---- */

/* Deletes old finished jobs, and finds expired claims. Unless it is NULL, *pending tells whether any job is
 * due or running. */
onelock_status run_maintenance(onelock_dispatcher *dispatcher, bool *pending, onelock_error *error);

#endif
