/* A claim's moves from state to state. */
#include "core/claim.h"

#include "base/error.h"
#include "core/lock.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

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
    const onelock_error *failure = claim->loss == LOSS_EXPIRED ? claim->renewal_failure : NULL;
    return error_set(error, ONELOCK_LOST, "the lock on " KEY_FORMAT " was lost: %s%s%s", key_of(claim),
                     causes[claim->loss], failure ? ": " : "", failure ? failure->message : "");
}

void claim_note_renewal(claim *claim, const onelock_error *failure)
{
    free(claim->renewal_failure);
    claim->renewal_failure = failure ? malloc(sizeof *failure) : NULL;
    if (claim->renewal_failure) {
        *claim->renewal_failure = *failure;
    }
}

bool claim_admits_owner(const claim *claim, const char *owner, uint64_t thread, hold_mode mode)
{
    bool same_owner = owner ? claim->owner && strcmp(claim->owner, owner) == 0 : claim->thread == thread;
    return same_owner && (claim->mode.kind == HOLD_EXCLUSIVE || same_mode(claim->mode, mode));
}

static uint64_t token_shown(const claim *claim)
{
    return claim->mode.kind == HOLD_EXCLUSIVE ? claim->token : 0;
}

void claim_attach(claim *claim, stake *stake)
{
    stake->claim = claim;
    stake->token = token_shown(claim);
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
    if (waiter->resume) {
        waiter->resume(waiter);
    } else {
        pthread_cond_signal(&waiter->wake);
    }
}

static void advance_by_timer(claim *claim, nanos now)
{
    timers_set(&claim->shard->timers, &claim->timer, now);
    keeper_wake_by(&claim->shard->store->keeper, now);
}

/* Where the handle is the store, a line's first claim waits in line until the key's sharers admit it. */
static bool admit_in_memory(claim *first, nanos now);

/* A loop, because a long run of sharers may be admitted. Each is left to rest, or to its timer. */
static void lead_line(claim *first, nanos now)
{
    if (first && !first->shard->store->in_memory) {
        claim_lead(first, now);
        /* One that may leave at once would recurse along the whole line. */
        (now >= first->schedule.give_up ? advance_by_timer : claim_advance)(first, now);
        return;
    }
    while (first && first->schedule.state == CLAIM_IN_LINE && !first->shard->closed &&
           admit_in_memory(first, now)) {
        claim *admitted = first;
        first = line_of(admitted, false);
        claim_advance(admitted, now);
    }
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
    if (!claim->sharer) {
        lead_line(next, now);
    } else if (claim->shard->store->in_memory) {
        lead_line(line_of(claim, false), now);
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
    LIST_INSERT_HEAD(&claim->shard->lost, claim, in_lost);
    /* The holders' flag falls before anyone else is let in. */
    claim->schedule.expires = 0;
    for (stake *stake = claim->stakes; stake; stake = stake->next_on_claim) {
        watch_notice_loss(stake->lock);
    }
    claim_leave(claim, now);
}

void claim_answer_overdue(claim *first, const onelock_error *answer, nanos now)
{
    /* Those behind a sharer are holders, not waiters. */
    if (!first->overdue_behind || first->sharer) {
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
        bool by_store = !answer && first->schedule.state != CLAIM_HELD;
        if (by_store && follower->schedule.wait_ends > first->asked) {
            /* The key may have come free since that request. */
            first->overdue_behind = true;
            first->schedule.next_request = now;
        } else if (by_store && first->schedule.overdue && !same_mode(first->mode, follower->mode)) {
            /* The first is about to leave, and what kept it out may let this one in. */
            first->overdue_behind = true;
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
        if (follower->reentrant &&
            claim_admits_owner(holder, follower->owner, follower->thread, follower->mode)) {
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

/* Returns the claim that has come to the front in its place, if it has stepped aside. */
static claim *begin_hold(claim *claim, nanos now)
{
    claim->schedule.state = CLAIM_HELD;
    claim->stakes->token = token_shown(claim);
    claim_settle(claim, NULL);
    if (claim->reentrant_behind) {
        admit_same_owner(claim, now);
    }
    if (claim->mode.kind == HOLD_EXCLUSIVE) {
        claim_answer_overdue(claim, NULL, now);
        return NULL;
    }
    struct claim *next = line_leave(claim);
    claim->sharer = true;
    line_join(line_of(claim, true), claim);
    return next;
}

void claim_hold(claim *claim, nanos now)
{
    lead_line(begin_hold(claim, now), now);
}

static bool admit_in_memory(claim *first, nanos now)
{
    const claim *sharer = line_of(first, true);
    if (sharer && !mode_admits(sharer->mode, sharer->mode.permits ? line_length(sharer) : 1, first->mode)) {
        return false;
    }
    /* A line is served in the order of its serials, and they rise more slowly than the clock's nanoseconds.
     */
    first->token = first->shard->store->opened_at + first->serial / SHARD_COUNT;
    first->granted_at = clock_read(CLOCK_REALTIME_COARSE);
    atomic_store_explicit(&first->schedule.expires, NEVER, memory_order_relaxed);
    first->schedule.next_request = NEVER;
    begin_hold(first, now);
    return true;
}

bool claim_lead(claim *claim, nanos now)
{
    if (claim->shard->store->in_memory) {
        return admit_in_memory(claim, now);
    }
    claim->schedule.state = CLAIM_ASKING;
    claim->schedule.next_request = now;
    return false;
}

static void send_errand(claim *claim, request_kind kind)
{
    waiter *waiter = claim->waiter;
    claim->schedule.in_flight = true;
    if (waiter && waiter->sends) {
        waiter->errand = claim;
        pthread_cond_signal(&waiter->wake);
    } else {
        thread_pool_submit(&claim->shard->store->requests, kind, &claim->errand);
    }
}

/* A follower may say "busy" only on the word of the store, or of a holder here: the store may be away. */
static void become_overdue(claim *claim, nanos now)
{
    struct claim *first = line_of(claim, false);
    claim->schedule.overdue = true;
    if (first->schedule.state == CLAIM_HELD || claim->shard->store->in_memory) {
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
            send_errand(claim, REQUEST_TAKE);
            break;
        case STEP_RELEASE:
            send_errand(claim, REQUEST_RELEASE);
            break;
        case STEP_RENEW:
            schedule->renewing = true;
            thread_pool_submit(&shard->store->requests, REQUEST_RENEW, &claim->renewal);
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
        if (claim->renewal_failure) {
            free(claim->renewal_failure);
        }
        free(claim);
    }
}
