/* What the next round starts and claims. */
#include "jobs/dispatcher.h"

typedef struct load {
    size_t running;
    size_t queued;
    size_t recovered;       /* running attempts with had_expired */
    bool has_last_recovery; /* one of those is its job's last attempt */
    bool has_outcomes;
    nanos renew_at;
} load;

static bool is_last_recovery(const attempt *attempt)
{
    return attempt->had_expired && attempt->job.attempt >= attempt->max_attempts;
}

static void count_running(load *load, const attempt *attempt)
{
    load->running++;
    load->recovered += attempt->had_expired;
    load->has_last_recovery |= is_last_recovery(attempt);
}

static load measure(onelock_dispatcher *dispatcher, nanos now)
{
    load load = {.renew_at = NEVER};
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        if (attempt->phase == PHASE_RUNNING) {
            count_running(&load, attempt);
        }
        load.queued += attempt->phase == PHASE_QUEUED;
        load.has_outcomes |= attempt->phase == PHASE_ENDED;
        if (attempt_needs_renewal(attempt, now)) {
            load.renew_at = earlier(load.renew_at, attempt->renew_at);
        }
    }
    return load;
}

/* If a job crashes its worker, the other jobs of that worker expire with it, and would be retried and crash
 * with it each time. So the last attempt of a recovered job never runs together with another recovered
 * job. */
static bool choose_starts(onelock_dispatcher *dispatcher, load load)
{
    size_t before = load.running;
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        bool held_back =
            is_last_recovery(attempt) ? load.recovered > 0 : attempt->had_expired && load.has_last_recovery;
        attempt->starting =
            attempt->phase == PHASE_QUEUED && load.running < dispatcher->options.most_workers && !held_back;
        if (attempt->starting) {
            count_running(&load, attempt);
        }
    }
    return load.running > before;
}

static size_t count_to_claim(const onelock_dispatcher *dispatcher, const load *load)
{
    const onelock_dispatcher_options *options = &dispatcher->options;
    size_t held = load->running + load->queued;
    bool is_low = held < options->most_workers + options->refill_below;
    if (!is_low || dispatcher->stopping || dispatcher->unanswered_claim) {
        return 0;
    }
    size_t capacity = options->most_workers + options->queue_size;
    /* While every job is shorter than a round, the local queue saves no time, and costs a write per job. */
    size_t wanted = load->running == 0 ? options->most_workers : capacity;
    return (size_t)earlier(later((int64_t)wanted - (int64_t)held, 0),
                           (int64_t)(capacity >> dispatcher->claim_shift));
}

void adjust_claim_size(onelock_dispatcher *dispatcher, size_t claimed, nanos round_took)
{
    size_t capacity = dispatcher->options.most_workers + dispatcher->options.queue_size;
    nanos allowed = earlier(dispatcher->intervals.timeout, dispatcher->intervals.lease / 2);
    if (round_took > allowed / 2) {
        dispatcher->claim_shift += capacity >> dispatcher->claim_shift > 1;
    } else if (round_took < allowed / 4 && claimed >= capacity >> dispatcher->claim_shift) {
        dispatcher->claim_shift -= dispatcher->claim_shift > 0;
    }
}

/* The type with the fewest jobs here, so that slow or plentiful jobs do not starve the others. */
static job_type *least_served_type(onelock_dispatcher *dispatcher, nanos now)
{
    job_type *best = NULL;
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        job_type *type = &dispatcher->types[(dispatcher->next_type + i) % dispatcher->type_count];
        if (type->poll_at <= now && (!best || type->held + type->to_claim < best->held + best->to_claim)) {
            best = type;
        }
    }
    return best;
}

static bool choose_claims(onelock_dispatcher *dispatcher, size_t capacity, nanos now)
{
    for (job_type *type = dispatcher->types; type < dispatcher->types + dispatcher->type_count; type++) {
        type->to_claim = 0;
        type->poll_at = atomic_exchange(&type->notified, false) ? 0 : type->poll_at;
    }
    size_t to_claim = 0;
    for (job_type *type; to_claim < capacity && (type = least_served_type(dispatcher, now)); to_claim++) {
        type->to_claim++;
        dispatcher->next_type = (size_t)(type - dispatcher->types) + 1;
    }
    return to_claim > 0;
}

bool choose_work(onelock_dispatcher *dispatcher, nanos now)
{
    load load = measure(dispatcher, now);
    bool starts = choose_starts(dispatcher, load);
    bool claims = choose_claims(dispatcher, count_to_claim(dispatcher, &load), now);
    dispatcher->start_on_claim = load.running == 0 || dispatcher->options.queue_size == 0;
    return starts || claims || dispatcher->unanswered_claim || load.has_outcomes || load.renew_at <= now;
}

void poll_all_types(onelock_dispatcher *dispatcher)
{
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        dispatcher->types[i].poll_at = 0;
    }
}

nanos next_work(onelock_dispatcher *dispatcher, nanos now)
{
    load load = measure(dispatcher, now);
    nanos next = load.renew_at;
    for (size_t i = 0; i < dispatcher->type_count && count_to_claim(dispatcher, &load) > 0; i++) {
        next = earlier(next, dispatcher->types[i].poll_at);
    }
    return next;
}
