/* A dispatcher. The thread that runs it owns everything here and makes every request; workers only run
 * handlers. */
#ifndef ONELOCK_JOBS_DISPATCHER_H
#define ONELOCK_JOBS_DISPATCHER_H

#include "jobs/queue.h"

typedef struct job_type {
    stored_type name;
    onelock_handler_fn handler;
    void *data;
    size_t held;       /* attempts of this type in the dispatcher */
    nanos dry_until;   /* it had no more due jobs, and is not asked for until then */
    atomic_bool woken; /* a job has been added since */
    nanos retry_at;    /* when a job that failed here is due again, or NEVER */
    size_t asked;      /* in the round that is under way */
} job_type;

typedef enum attempt_phase {
    PHASE_QUEUED,
    PHASE_RUNNING, /* the workers have it */
    PHASE_ENDED    /* its ending is to be recorded */
} attempt_phase;

/* One claim of one job. */
typedef struct attempt {
    onelock_job job;
    task task;
    TAILQ_ENTRY(attempt) link;
    LIST_ENTRY(attempt) in_running; /* see handler.c */
    onelock_dispatcher *dispatcher;
    job_type *type;
    attempt_phase phase;
    int64_t claim;        /* the number that the row has for as long as this claim stands */
    int64_t lapsed_claim; /* if it is another's, which ran out and is to be ended */
    int32_t max_attempts;
    nanos time_limit;
    bool was_lapsed; /* an earlier attempt ended with its worker */
    nanos renew_at;

    /* For the handler. Whoever sees that the lease has ended sets it to 0 for good. */
    _Atomic nanos lease_ends;
    nanos began;
    /* From the handler. */
    onelock_error result;
    nanos ran_for;
    bool cut_short;
    atomic_bool returned; /* the worker sets it last */

    onelock_dispatch_kind ending;
    nanos retry_after;

    /* In the round that is under way. */
    bool starting;
    bool finishing; /* together with others */
    bool mentioned;
    int64_t progress; /* -1 unless the row has our claim */
    char texts[];
} attempt;

/* The bits of a row's `progress`. */
enum {
    PROGRESS_STARTED = 1,
    PROGRESS_LAPSED = 2
};

TAILQ_HEAD(attempts, attempt);

struct onelock_dispatcher {
    onelock_store *store;
    onelock_dispatcher_options options;
    char name[ONELOCK_LABEL_MAX + 1];
    size_t type_count;
    job_type types[ONELOCK_JOB_TYPES_MAX];
    size_t next_type; /* wins the next tie */
    bool has_run;

    queue queue;
    intervals intervals;
    thread_pool workers;
    driver_callbacks callbacks;
    struct attempts attempts; /* in the order of their claims */
    size_t attempt_count;
    int64_t last_claim;
    bool claims_start;  /* in the round that is under way, as workers are free for them */
    int64_t lost_claim; /* of such a round that failed, until its jobs have been found; or 0 */
    unsigned slowness;  /* a round claims this many halvings less than the pool and the queue hold */
    nanos tidy_at;
    size_t ended_since_tidy;

    /* From any thread. */
    int bell;                 /* an eventfd */
    _Atomic nanos grace_ends; /* NEVER until the stop, and perhaps after it */
    atomic_bool stopping;
};

/* For jitter: numbers that are close give ones that are not. */
static inline uint64_t scatter(uint64_t number)
{
    return (number * 0x9e3779b97f4a7c15u) >> 8;
}

void dispatcher_tell(const onelock_dispatcher *dispatcher, onelock_dispatch_event event);

/* ---- attempt.c ---- */

/* From a row with a payload of that size. NULL if it is of none of our types, or when out of memory. */
attempt *attempt_new(onelock_dispatcher *dispatcher, const char *const *cells, size_t payload_size);
void attempt_adopt(attempt *attempt);
void attempt_drop(attempt *attempt);
void attempts_free(struct attempts *attempts);

void attempt_start(attempt *attempt, nanos sent);
void attempt_renewed(attempt *attempt, nanos sent);
bool attempt_needs_renewal(attempt *attempt, nanos now);

/* From any thread. */
nanos attempt_lease_left(attempt *attempt, nanos now);
bool attempt_is_overdue(const attempt *attempt, nanos now);
onelock_status attempt_describe_overrun(const attempt *attempt, onelock_error *error);

/* Ends it if its handler has returned, or will not be called. */
void attempt_review(attempt *attempt);

/* Each decides the ending that is to be recorded. */
void attempt_hand_back(attempt *attempt);
void attempt_end_lapsed(attempt *attempt);

void attempt_report(const attempt *attempt, onelock_dispatch_kind kind);

/* ---- handler.c ---- */

/* An attempt's task, on a worker. */
void handler_run(task *task);

/* ---- plan.c ---- */

/* Marks the attempts to start, and sets how many jobs to ask for of each type. False if there is nothing to
 * do. */
bool choose_work(onelock_dispatcher *dispatcher, nanos now);

/* When there may be something to do, if nothing rings the bell. */
nanos next_work(onelock_dispatcher *dispatcher, nanos now);

/* After a round that asked for jobs. Payloads that came too slowly would fail each round, with its renewals.
 */
void pace_claims(onelock_dispatcher *dispatcher, size_t claimed, nanos round_took);

/* ---- round.c ---- */

/* Records endings, renews, starts and claims, all in one transaction. */
onelock_status run_round(onelock_dispatcher *dispatcher, onelock_error *error);

/* ---- tidy.c ---- */

/* Prunes, and finds lapsed claims. Unless it is NULL, *pending tells whether any job is due or running. */
onelock_status run_tidy(onelock_dispatcher *dispatcher, bool *pending, onelock_error *error);

#endif
