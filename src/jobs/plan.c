/* What the next round starts and claims. */
#include "jobs/dispatcher.h"

typedef struct load {
    size_t running;
    size_t queued;
    size_t suspects; /* running, after an attempt that ended with its worker */
    bool on_trial;   /* one of those is at its last attempt */
    bool has_endings;
    nanos renew_at;
} load;

static bool is_on_trial(const attempt *attempt)
{
    return attempt->was_lapsed && attempt->job.attempt >= attempt->max_attempts;
}

static void count_running(load *load, const attempt *attempt)
{
    load->running++;
    load->suspects += attempt->was_lapsed;
    load->on_trial |= is_on_trial(attempt);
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
        load.has_endings |= attempt->phase == PHASE_ENDED;
        if (attempt_needs_renewal(attempt, now)) {
            load.renew_at = earlier(load.renew_at, attempt->renew_at);
        }
    }
    return load;
}

/* Jobs that died together return together, and the one that killed them would do so each time. So a suspect's
 * last attempt runs beside no other suspect. */
static bool choose_starts(onelock_dispatcher *dispatcher, load load)
{
    size_t before = load.running;
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        bool held_back = is_on_trial(attempt) ? load.suspects > 0 : attempt->was_lapsed && load.on_trial;
        attempt->starting =
            attempt->phase == PHASE_QUEUED && load.running < dispatcher->options.most_workers && !held_back;
        if (attempt->starting) {
            count_running(&load, attempt);
        }
    }
    return load.running > before;
}

static size_t room_for_claims(const onelock_dispatcher *dispatcher, const load *load)
{
    const onelock_dispatcher_options *options = &dispatcher->options;
    size_t held = load->running + load->queued;
    bool is_low = held < options->most_workers + options->refill_below;
    if (!is_low || dispatcher->stopping || dispatcher->lost_claim) {
        return 0;
    }
    size_t capacity = options->most_workers + options->queue_size;
    /* While no job outlasts a round the queue saves no time, and costs each job a write. */
    size_t wanted = load->running == 0 ? options->most_workers : capacity;
    return (size_t)earlier(later((int64_t)wanted - (int64_t)held, 0),
                           (int64_t)(capacity >> dispatcher->slowness));
}

void pace_claims(onelock_dispatcher *dispatcher, size_t claimed, nanos round_took)
{
    size_t capacity = dispatcher->options.most_workers + dispatcher->options.queue_size;
    nanos allowed = earlier(dispatcher->intervals.timeout, dispatcher->intervals.lease / 2);
    if (round_took > allowed / 2) {
        dispatcher->slowness += capacity >> dispatcher->slowness > 1;
    } else if (round_took < allowed / 4 && claimed >= capacity >> dispatcher->slowness) {
        dispatcher->slowness -= dispatcher->slowness > 0;
    }
}

/* The type with the fewest jobs here, so that slow or plentiful jobs do not crowd out the others. */
static job_type *neediest_type(onelock_dispatcher *dispatcher, nanos now)
{
    job_type *neediest = NULL;
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        job_type *type = &dispatcher->types[(dispatcher->next_type + i) % dispatcher->type_count];
        if (type->dry_until <= now &&
            (!neediest || type->held + type->asked < neediest->held + neediest->asked)) {
            neediest = type;
        }
    }
    return neediest;
}

static bool choose_claims(onelock_dispatcher *dispatcher, size_t room, nanos now)
{
    for (job_type *type = dispatcher->types; type < dispatcher->types + dispatcher->type_count; type++) {
        type->asked = 0;
        type->dry_until = atomic_exchange(&type->woken, false) ? 0 : type->dry_until;
    }
    size_t asked = 0;
    for (job_type *type; asked < room && (type = neediest_type(dispatcher, now)); asked++) {
        type->asked++;
        dispatcher->next_type = (size_t)(type - dispatcher->types) + 1;
    }
    return asked > 0;
}

bool choose_work(onelock_dispatcher *dispatcher, nanos now)
{
    load load = measure(dispatcher, now);
    bool starts = choose_starts(dispatcher, load);
    bool claims = choose_claims(dispatcher, room_for_claims(dispatcher, &load), now);
    dispatcher->claims_start = load.running == 0;
    return starts || claims || dispatcher->lost_claim || load.has_endings || load.renew_at <= now;
}

nanos next_work(onelock_dispatcher *dispatcher, nanos now)
{
    load load = measure(dispatcher, now);
    nanos next = load.renew_at;
    for (size_t i = 0; i < dispatcher->type_count && room_for_claims(dispatcher, &load) > 0; i++) {
        next = earlier(next, dispatcher->types[i].dry_until);
    }
    return next;
}
