#include "core/schedule.h"

timing timing_for(nanos lease, nanos timeout, bool cheap_requests)
{
    /* A quarter, so that a holder cut off for a third of its lease is renewed before the last third begins.
     */
    nanos renew_every = lease / 4;
    return (timing){
        .lease = lease,
        .timeout = timeout,
        .trusted = lease - lease / 100 - 2 * MILLISECOND,
        /* A renewal is also how a holder learns that its lock is gone. */
        .renew_every = cheap_requests ? earlier(renew_every, 500 * MILLISECOND) : renew_every,
        .renew_patience = earlier(timeout, lease / 3),
        .retry_cap = earlier(lease / 32, 500 * MILLISECOND),
    };
}

/* Steps are considered from the most pressing down: the first that is due wins. */
typedef struct choice {
    nanos now;
    nanos due;
    step step;
} choice;

static void consider(choice *choice, bool applies, nanos at, step step)
{
    if (applies && choice->step == STEP_REST) {
        choice->due = earlier(choice->due, at);
        choice->step = at <= choice->now ? step : STEP_REST;
    }
}

step schedule_next(const schedule *schedule, nanos now, nanos *due)
{
    choice next = {now, NEVER, STEP_REST};
    bool idle = !schedule->in_flight;
    switch (schedule->state) {
    case CLAIM_IN_LINE:
        consider(&next, !schedule->overdue, schedule->wait_ends, STEP_OVERDUE);
        consider(&next, true, schedule->give_up, STEP_GIVE_UP);
        break;
    case CLAIM_ASKING:
        consider(&next, true, schedule->give_up, STEP_GIVE_UP);
        consider(&next, idle, schedule->next_request, STEP_TAKE);
        consider(&next, idle && !schedule->overdue, schedule->wait_ends, STEP_TAKE);
        break;
    case CLAIM_HELD:
        consider(&next, true, schedule->limit, STEP_OVERRUN);
        consider(&next, true, schedule->expires, STEP_EXPIRE);
        consider(&next, !schedule->renewing, schedule->next_request, STEP_RENEW);
        break;
    case CLAIM_LEAVING:
        consider(&next, schedule->awaited, schedule->give_up, STEP_GIVE_UP);
        /* One release is always tried: a store may keep room for a claim whose lease has ended. */
        consider(&next, idle && (schedule->failures > 0 || !schedule->forget_at), schedule->forget_at,
                 STEP_FORGET);
        consider(&next, idle, schedule->next_request, STEP_RELEASE);
        break;
    case CLAIM_GONE:
        break;
    }
    *due = next.due;
    return next.step;
}

static void plan_renewal(schedule *schedule, const timing *timing, nanos sent)
{
    /* Rounded down to a grid, so that holds renew in batches. */
    nanos at = sent + timing->renew_every;
    schedule->next_request = at - at % (timing->renew_every / 8);
    schedule->failures = 0;
    schedule->confirmed = sent;
}

bool schedule_grant(schedule *schedule, const timing *timing, nanos sent, nanos now)
{
    if (now - sent > timing->lease / 2) {
        return false;
    }
    schedule->expires = sent + timing->trusted;
    plan_renewal(schedule, timing, sent);
    return true;
}

void schedule_renewed(schedule *schedule, const timing *timing, nanos sent, nanos now)
{
    nanos expires = schedule->expires;
    if (now < expires) {
        atomic_compare_exchange_strong(&schedule->expires, &expires, sent + timing->trusted);
    }
    plan_renewal(schedule, timing, sent);
}

void schedule_demoted(schedule *schedule, const timing *timing)
{
    nanos expires = schedule->expires;
    nanos told_by =
        schedule->confirmed + timing->lease / 3 + timing->timeout - (timing->lease - timing->trusted);
    if (told_by < expires) {
        atomic_compare_exchange_strong(&schedule->expires, &expires, told_by);
    }
}

void schedule_failed(schedule *schedule, const timing *timing, nanos now)
{
    /* The first retry is at once: the usual cause is a connection that had gone stale. */
    unsigned failures = schedule->failures++;
    nanos pause = failures == 0 ? 0 : MILLISECOND << (failures < 16 ? failures : 16);
    schedule->next_request = now + earlier(pause, timing->retry_cap);
}

nanos schedule_remaining(schedule *schedule, nanos now)
{
    nanos expires = schedule->expires;
    for (;;) {
        nanos left = earlier(expires, schedule->limit) - now;
        if (left > 0) {
            return left;
        }
        if (atomic_compare_exchange_strong(&schedule->expires, &expires, 0)) {
            return 0;
        }
    }
}
