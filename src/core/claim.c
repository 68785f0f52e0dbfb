/* A claim's moves from state to state. */
#include "core/claim.h"

#include "base/error.h"
#include "core/lock.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

#define STOPPED_IF_LATE_BY (250 * MILLISECOND)

static const char *key_of(const claim *claim)
{
    return claim->name + claim->shard->store->prefix_length;
}

onelock_status claim_describe_busy(const claim *claim, onelock_error *error)
{
    return error_set(error, ONELOCK_BUSY, KEY_FORMAT " is busy: someone else holds it", key_of(claim));
}

onelock_status claim_describe_loss(const claim *claim, onelock_error *error)
{
    static const char *const causes[] = {
        [LOSS_DROPPED] = "the store no longer had it: it was broken, or the store restarted or lost its data",
        [LOSS_EXPIRED] = "its lease ran out before it could be renewed",
        [LOSS_OVERRUN] = "max_hold ran out",
        [LOSS_CLOSED] = "the store handle was closed",
    };
    return error_set(error, ONELOCK_LOST, "the lock on " KEY_FORMAT " was lost: %s", key_of(claim),
                     causes[claim->loss]);
}

bool claim_same_owner(const claim *claim, const char *owner, uint64_t thread)
{
    return owner ? claim->owner && strcmp(claim->owner, owner) == 0 : claim->thread == thread;
}

void claim_attach(claim *claim, stake *stake)
{
    stake->claim = claim;
    stake->token = claim->token;
    stake->limit = NEVER;
    stake->next_on_claim = claim->stakes;
    claim->stakes = stake;
}

void claim_await(claim *claim, waiter *waiter)
{
    claim->waiter = waiter;
    claim->schedule.awaited = true;
    waiter->claim = claim;
    waiter->shard = claim->shard;
}

void claim_settle(claim *claim, const onelock_error *result)
{
    waiter *waiter = claim->waiter;
    if (!waiter) {
        return;
    }
    if (result) {
        error_copy(&waiter->result, result);
    } else {
        error_clear(&waiter->result);
    }
    claim->waiter = NULL;
    claim->schedule.awaited = false;
    waiter->claim = NULL;
    atomic_store_explicit(&waiter->shard, NULL, memory_order_relaxed);
    if (waiter->task) {
        crew_submit(&claim->shard->store->crews[CREW_CALLBACK], waiter->task);
    } else {
        pthread_cond_signal(&waiter->wake);
    }
}

static void advance_by_timer(claim *claim, nanos now)
{
    timers_set(&claim->shard->timers, &claim->timer, now);
    keeper_wake_by(&claim->shard->store->keeper, now);
}

void claim_leave(claim *claim, nanos now)
{
    schedule *schedule = &claim->schedule;
    if (schedule->state != CLAIM_HELD && schedule->state != CLAIM_LEAVING) {
        claim->token = 0;
    }
    atomic_store_explicit(&schedule->expires, 0, memory_order_release);
    if (claim->placed || schedule->in_flight) {
        schedule->state = CLAIM_LEAVING;
        schedule->next_request = now;
        return;
    }
    schedule->state = CLAIM_GONE;
    struct claim *next = line_leave(claim);
    if (!next) {
        return;
    }
    claim_lead(next, now);
    /* One that may leave at once would recurse along the whole line. */
    if (now >= next->schedule.give_up) {
        advance_by_timer(next, now);
    } else {
        claim_advance(next, now);
    }
}

void claim_refuse(claim *claim, const onelock_error *why, nanos now)
{
    claim_settle(claim, why);
    claim_leave(claim, now);
}

void claim_lose(claim *claim, loss loss, nanos now)
{
    claim->loss = loss;
    /* The holders' flag falls before anyone else is let in. */
    claim->schedule.expires = 0;
    for (stake *stake = claim->stakes; stake; stake = stake->next_on_claim) {
        watch_notice_loss(stake->lock);
    }
    claim_leave(claim, now);
}

void claim_answer_overdue(claim *first, const onelock_error *answer, nanos now)
{
    if (!first->overdue_behind) {
        return;
    }
    first->overdue_behind = false;
    onelock_error busy;
    claim_describe_busy(first, &busy);
    for (claim *follower = first->behind, *next; follower != first; follower = next) {
        next = follower->behind;
        if (!follower->schedule.overdue) {
            continue;
        }
        if (!answer && first->schedule.state != CLAIM_HELD && follower->schedule.wait_ends > first->asked) {
            /* The key may have come free since that request. */
            first->overdue_behind = true;
            first->schedule.next_request = now;
        } else {
            claim_refuse(follower, answer ? answer : &busy, now);
            claim_advance(follower, now);
        }
    }
}

static void admit_same_owner(claim *holder, nanos now)
{
    holder->reentrant_behind = false;
    for (claim *follower = holder->behind, *next; follower != holder; follower = next) {
        next = follower->behind;
        if (follower->reentrant && claim_same_owner(holder, follower->owner, follower->thread)) {
            claim_attach(holder, follower->stakes);
            follower->stakes = NULL;
            claim_settle(follower, NULL);
            claim_leave(follower, now);
            claim_advance(follower, now);
        } else if (follower->reentrant) {
            holder->reentrant_behind = true;
        }
    }
}

void claim_hold(claim *claim, nanos now)
{
    claim->schedule.state = CLAIM_HELD;
    claim->stakes->token = claim->token;
    claim_settle(claim, NULL);
    if (claim->reentrant_behind) {
        admit_same_owner(claim, now);
    }
    claim_answer_overdue(claim, NULL, now);
}

void claim_lead(claim *claim, nanos now)
{
    const onelock_store *store = claim->shard->store;
    schedule *schedule = &claim->schedule;
    if (!store->in_memory) {
        schedule->state = CLAIM_ASKING;
        schedule->next_request = now;
        return;
    }
    /* A line is served in the order of its serials, and they rise more slowly than the clock's nanoseconds.
     */
    claim->token = store->opened_at + claim->serial / SHARD_COUNT;
    claim->granted_at = clock_read(CLOCK_REALTIME_COARSE);
    atomic_store_explicit(&schedule->expires, NEVER, memory_order_relaxed);
    schedule->next_request = NEVER;
    claim_hold(claim, now);
}

static void send_errand(claim *claim, crew_kind kind)
{
    waiter *waiter = claim->waiter;
    claim->schedule.in_flight = true;
    if (waiter && waiter->sends) {
        waiter->errand = claim;
        pthread_cond_signal(&waiter->wake);
    } else {
        crew_submit(&claim->shard->store->crews[kind], &claim->errand);
    }
}

/* A follower may say "busy" only on the word of the store, or of a holder here: the store may be away. */
static void become_overdue(claim *claim, nanos now)
{
    const char *key = key_of(claim);
    struct claim *first =
        line_first(claim->shard, claim->hash, key, claim->name_length - (size_t)(key - claim->name));
    claim->schedule.overdue = true;
    if (first->schedule.state == CLAIM_HELD) {
        onelock_error busy;
        claim_describe_busy(claim, &busy);
        claim_refuse(claim, &busy, now);
        return;
    }
    first->overdue_behind = true;
    if (!first->schedule.in_flight) {
        /* Through its timer, so that nothing changes this claim under the caller. */
        first->schedule.next_request = now;
        advance_by_timer(first, now);
    }
}

static void give_up(claim *claim, nanos now)
{
    const onelock_store *store = claim->shard->store;
    schedule *schedule = &claim->schedule;
    bool store_answers = claim->round > 0 && !schedule->in_flight && schedule->failures == 0;
    bool was_stopped = now - schedule->give_up > STOPPED_IF_LATE_BY && !store->outage.away;
    bool unasked = schedule->state == CLAIM_ASKING && store_answers && !schedule->overdue;
    if (schedule->state != CLAIM_LEAVING && (unasked || was_stopped)) {
        /* This process did not run at the end of the wait, which says nothing of the store. */
        schedule->give_up = now + store->timing.timeout;
        return;
    }
    onelock_error silence;
    error_format(&silence, ONELOCK_UNAVAILABLE, 0,
                 "%s: no answer in time (the timeout is %lld ms, the lease %lld ms)", store->name,
                 (long long)(store->timing.timeout / MILLISECOND),
                 (long long)(store->timing.lease / MILLISECOND));
    if (schedule->state == CLAIM_LEAVING) {
        claim_settle(claim, &silence);
    } else {
        claim_refuse(claim, &silence, now);
    }
}

static void forget(claim *claim, nanos now)
{
    if (claim->waiter) {
        give_up(claim, now);
    }
    claim->placed = false;
    claim_leave(claim, now);
}

void claim_advance(claim *claim, nanos now)
{
    shard *shard = claim->shard;
    schedule *schedule = &claim->schedule;
    nanos due;
    for (step step; (step = schedule_next(schedule, now, &due)) != STEP_REST;) {
        switch (step) {
        case STEP_TAKE:
            send_errand(claim, CREW_TAKE);
            break;
        case STEP_RELEASE:
            send_errand(claim, CREW_RELEASE);
            break;
        case STEP_RENEW:
            schedule->renewing = true;
            crew_submit(&shard->store->crews[CREW_RENEW], &claim->renewal);
            break;
        case STEP_OVERDUE:
            become_overdue(claim, now);
            break;
        case STEP_GIVE_UP:
            give_up(claim, now);
            break;
        case STEP_EXPIRE:
        case STEP_OVERRUN:
            claim_lose(claim, step == STEP_EXPIRE ? LOSS_EXPIRED : LOSS_OVERRUN, now);
            break;
        case STEP_FORGET:
            forget(claim, now);
            break;
        case STEP_REST:
            break;
        }
    }
    if (due != claim->timer.due) {
        timers_set(&shard->timers, &claim->timer, due);
        keeper_wake_by(&shard->store->keeper, due);
    }
    if (schedule->state == CLAIM_GONE && !claim->stakes && !schedule->renewing) {
        free(claim);
    }
}
