/* The effects of a claim's transitions. */
#include "core/claim.h"

#include "base/error.h"
#include "core/events.h"
#include "core/handover.h"
#include "core/lock.h"
#include "core/store.h"
#include "core/waiter_sleep.h"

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

static onelock_status describe_loss(const claim *claim, loss loss, onelock_error *error)
{
    static const char *const causes[] = {
        [LOSS_DROPPED] =
            "the store no longer had it: it was broken, or the store restarted, failed over or lost its data",
        [LOSS_EXPIRED] = "its lease ran out before it could be renewed",
        [LOSS_MAX_HOLD] = "max_hold ran out",
        [LOSS_CLOSED] = "the store handle was closed",
    };
    const onelock_error *failure = loss == LOSS_EXPIRED ? claim->renewal_failure : NULL;
    return error_set(error, ONELOCK_LOST, "the lock on " KEY_FORMAT " was lost: %s%s%s", key_of(claim),
                     causes[loss], failure ? ": " : "", failure ? failure->message : "");
}

onelock_status claim_describe_loss(const claim *claim, onelock_error *error)
{
    return describe_loss(claim, claim->loss, error);
}

onelock_status claim_describe_drop(const claim *claim, onelock_error *error)
{
    return describe_loss(claim, LOSS_DROPPED, error);
}

static void describe_no_answer(const onelock_store *store, onelock_error *error)
{
    error_format(error, ONELOCK_UNAVAILABLE, 0,
                 "%s: no answer in time (the timeout is %lld ms, the lease %lld ms)", store->name,
                 (long long)(store->intervals.timeout / MILLISECOND),
                 (long long)(store->intervals.lease / MILLISECOND));
}

onelock_status describe_lost_release_reply(const onelock_store *store, onelock_error *error)
{
    return error_set(
        error, ONELOCK_UNAVAILABLE,
        "%s: the reply to the release was lost: the key is released, but it is unknown whether the "
        "hold lasted until then",
        store->name);
}

static uint64_t public_token(const claim *claim)
{
    return claim->mode.kind == HOLD_EXCLUSIVE ? claim->token + claim->handover.count : 0;
}

void claim_record_renewal(claim *claim, const onelock_error *failure)
{
    if (failure && !claim->renewal_failure) {
        events_post_failed_renewal(claim->shard->store, key_of(claim), public_token(claim), failure);
    }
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

bool claim_same_label(const claim *a, const claim *b)
{
    return strcmp(a->label, b->label) == 0;
}

void claim_clear_owner(claim *claim)
{
    claim->owner = NULL;
    claim->thread = 0;
}

void claim_attach(claim *claim, key_ref *ref)
{
    ref->claim = claim;
    ref->token = public_token(claim);
    ref->limit = NEVER;
    ref->next_on_claim = claim->refs;
    claim->refs = ref;
}

void claim_set_waiter(claim *claim, waiter *waiter, nanos give_up)
{
    claim->waiter = waiter;
    claim->timing.give_up = give_up;
    waiter->claim = claim;
    waiter->shard = claim->shard;
}

void claim_complete_wait(claim *claim, const onelock_error *result)
{
    waiter *waiter = claim->waiter;
    if (waiter) {
        claim->waiter = NULL;
        claim->timing.give_up = NEVER;
        waiter_complete(waiter, result);
    }
}

void waiter_complete(waiter *waiter, const onelock_error *result)
{
    if (result) {
        error_copy(&waiter->result, result);
    } else {
        error_clear(&waiter->result);
    }
    waiter->claim = NULL;
    atomic_store_explicit(&waiter->shard, NULL, memory_order_relaxed);
    if (waiter->resume) {
        waiter->resume(waiter);
    } else {
        waiter_wake(waiter);
    }
}

static void advance_by_timer(claim *claim, nanos now)
{
    timer_heap_set(&claim->shard->timers, &claim->timer, now);
    timer_thread_wake_by(&claim->shard->store->timer_thread, now);
}

static bool grant_in_memory(claim *first, nanos now);

/* Starts the claim that has come to the front of a queue. On memory:// it grants as many as fit. */
static void start_first(claim *first, nanos now)
{
    if (first && !first->shard->store->in_memory) {
        claim_reach_front(first, now);
        /* If it fails at once, and the next one too, a direct call would recurse along the whole queue. */
        (now >= first->timing.give_up ? advance_by_timer : claim_advance)(first, now);
        return;
    }
    while (first && first->state == CLAIM_QUEUED && !first->shard->closed && grant_in_memory(first, now)) {
        claim *granted = first;
        first = list_of(granted, false);
        claim_advance(granted, now);
    }
}

void claim_remove(claim *claim, nanos now)
{
    claim_transition(claim, EVENT_REMOVED);
    struct claim *new_first = list_remove(claim);
    if (!claim->in_shared_list) {
        start_first(new_first, now);
    } else if (claim->shard->store->in_memory) {
        start_first(list_of(claim, false), now);
    }
}

static void begin_release(claim *claim, claim_event event, nanos now)
{
    claim_transition(claim, event);
    atomic_store_explicit(&claim->timing.expires, 0, memory_order_release);
    claim->timing.next_request = now;
    claim->handover.awaits_renewal = false;
    if (claim->presence == NOT_IN_STORE && !claim->timing.request_pending) {
        claim_remove(claim, now);
    }
}

void claim_fail_wait(claim *claim, const onelock_error *why, nanos now)
{
    claim_complete_wait(claim, why);
    claim->token = 0;
    begin_release(claim, EVENT_WAIT_ENDED, now);
}

void claim_release(claim *claim, nanos now)
{
    if (claim->keep_until > now && !store_can_detach(claim->shard->store)) {
        claim_clear_owner(claim);
        claim->timing.limit = claim->keep_until;
    } else {
        begin_release(claim, EVENT_RELEASED, now);
    }
}

void claim_lose(claim *claim, loss loss, nanos now)
{
    claim->loss = loss;
    if (claim->refs) {
        LIST_INSERT_HEAD(&claim->shard->lost, claim, in_lost);
    }
    /* First, so that onelock_held is false before a callback runs or anyone else gets the key. */
    claim->timing.expires = 0;
    for (key_ref *ref = claim->refs; ref; ref = ref->next_on_claim) {
        loss_notice_post(ref->lock);
    }
    if (loss == LOSS_DROPPED) {
        onelock_error dropped;
        claim_describe_drop(claim, &dropped);
        handover_answer_all(claim, &dropped);
    }
    begin_release(claim, EVENT_LOST, now);
}

void claim_answer_expired_waits(claim *first, const onelock_error *answer, nanos now)
{
    if (first->shard->expired_waits == 0) {
        return;
    }
    onelock_error busy;
    claim_describe_busy(first, &busy);
    bool busy_in_store = !answer && first->state != CLAIM_HELD;
    for (claim *other = first->next, *next; other != first; other = next) {
        next = other->next;
        if (other->state != CLAIM_QUEUED || !other->timing.wait_expired) {
            continue;
        }
        if (busy_in_store && other->timing.wait_ends > first->take_sent) {
            /* The key may have become free since that request, so ask again. */
            first->timing.next_request = now;
        } else if (!busy_in_store || !first->timing.wait_expired || same_mode(first->mode, other->mode)) {
            /* In the remaining case `first` is about to leave, and `other` has a different mode. It then
             * makes its own take, which the store may grant. */
            claim_fail_wait(other, answer ? answer : &busy, now);
            claim_advance(other, now);
        }
    }
}

void claim_admit_waiter(claim *holder, claim *queued, nanos now)
{
    claim_attach(holder, queued->refs);
    queued->refs = NULL;
    claim_complete_wait(queued, NULL);
    begin_release(queued, EVENT_WAIT_ENDED, now);
    claim_advance(queued, now);
}

void claim_admit_same_owner(claim *holder, nanos now)
{
    if (holder->shard->reentrant_waits == 0) {
        return;
    }
    for (claim *other = holder->next, *next; other != holder; other = next) {
        next = other->next;
        if (other->reentrant && claim_admits_owner(holder, other->owner, other->thread, other->mode)) {
            claim_admit_waiter(holder, other, now);
        }
    }
}

/* Returns the claim that is now first in the queue, if this one has moved to the list of shared holds. */
static claim *begin_hold(claim *claim, nanos now)
{
    claim_transition(claim, EVENT_GRANTED);
    claim->refs->token = public_token(claim);
    claim_complete_wait(claim, NULL);
    claim_admit_same_owner(claim, now);
    if (claim->mode.kind == HOLD_EXCLUSIVE) {
        claim_answer_expired_waits(claim, NULL, now);
        return NULL;
    }
    struct claim *new_first = list_remove(claim);
    claim->in_shared_list = true;
    list_append(list_of(claim, true), claim);
    return new_first;
}

void claim_grant(claim *claim, nanos now)
{
    handover_allow(claim, now);
    start_first(begin_hold(claim, now), now);
}

/* On memory://, the first claim stays queued until the key's shared holds admit it. */
static bool grant_in_memory(claim *first, nanos now)
{
    const claim *shared = list_of(first, true);
    if (shared && !mode_admits(shared->mode, shared->mode.permits ? list_length(shared) : 1, first->mode)) {
        return false;
    }
    /* A queue is served in the order of its serials. They rise more slowly than the clock's nanoseconds, so a
     * later handle's tokens are higher. */
    first->token = first->shard->store->opened_at + first->serial / SHARD_COUNT;
    first->granted_at = clock_read(CLOCK_REALTIME_COARSE);
    atomic_store_explicit(&first->timing.expires, NEVER, memory_order_relaxed);
    first->timing.next_request = NEVER;
    begin_hold(first, now);
    return true;
}

bool claim_reach_front(claim *claim, nanos now)
{
    if (claim->shard->store->in_memory) {
        return grant_in_memory(claim, now);
    }
    claim_transition(claim, EVENT_AT_FRONT);
    claim->timing.next_request = now;
    return false;
}

static void queue_request(claim *claim, request_kind kind)
{
    waiter *waiter = claim->waiter;
    claim->timing.request_pending = true;
    if (waiter && waiter->sends_requests) {
        waiter->to_send = claim;
        waiter_wake(waiter);
    } else {
        thread_pool_submit(&claim->shard->store->requests, kind, &claim->request);
    }
}

/* A queued claim is busy only if this handle holds the key or the store says so: the store may be
 * unavailable. */
static void expire_wait(claim *claim, nanos now)
{
    struct claim *first = list_of(claim, false);
    claim->timing.wait_expired = true;
    claim->shard->expired_waits++;
    if (first->state == CLAIM_HELD || claim->shard->store->in_memory) {
        onelock_error busy;
        claim_describe_busy(claim, &busy);
        claim_fail_wait(claim, &busy, now);
    } else if (!first->timing.request_pending) {
        /* `first` advances through its timer: a direct call could free `claim`, which the caller still
         * uses. */
        first->timing.next_request = now;
        advance_by_timer(first, now);
    }
}

static void give_up(claim *claim, nanos now)
{
    const onelock_store *store = claim->shard->store;
    claim_timing *timing = &claim->timing;
    bool store_answers = claim->round > 0 && !timing->request_pending && timing->failures == 0;
    bool missed_last_take = claim->state == CLAIM_ACQUIRING && store_answers && !timing->wait_expired;
    bool was_paused = now - timing->give_up > PAUSED_IF_LATE_BY && !store->outage.ongoing;
    if (claim->state != CLAIM_RELEASING && (missed_last_take || was_paused)) {
        /* This process did not run at the end of the wait, which is no fault of the store. */
        timing->give_up = now + store->intervals.timeout;
        return;
    }
    onelock_error no_answer;
    describe_no_answer(store, &no_answer);
    if (claim->state == CLAIM_RELEASING) {
        claim_complete_wait(claim, &no_answer);
    } else {
        claim_fail_wait(claim, &no_answer, now);
    }
}

static void give_up_confirming(claim *claim, nanos due_by)
{
    onelock_error no_answer;
    describe_no_answer(claim->shard->store, &no_answer);
    handover_answer_overdue(claim, &no_answer, due_by);
}

static void perform(claim *claim, claim_action action, nanos now)
{
    switch (action) {
    case ACTION_TAKE:
        queue_request(claim, REQUEST_TAKE);
        break;
    case ACTION_RELEASE:
        queue_request(claim, REQUEST_RELEASE);
        break;
    case ACTION_RENEW:
        claim->timing.renewal_pending = true;
        thread_pool_submit(&claim->shard->store->requests, REQUEST_RENEW, &claim->renewal);
        break;
    case ACTION_EXPIRE_WAIT:
        expire_wait(claim, now);
        break;
    case ACTION_GIVE_UP:
        give_up(claim, now);
        break;
    case ACTION_GIVE_UP_CONFIRMING:
        give_up_confirming(claim, now);
        break;
    case ACTION_EXPIRE_LEASE:
        claim_lose(claim, LOSS_EXPIRED, now);
        break;
    case ACTION_END_AT_MAX_HOLD:
        claim_lose(claim, LOSS_MAX_HOLD, now);
        break;
    case ACTION_ABANDON:
        if (claim->waiter) {
            give_up(claim, now);
        }
        give_up_confirming(claim, NEVER);
        claim_remove(claim, now);
        break;
    case ACTION_NONE:
        break;
    }
}

void claim_advance(claim *claim, nanos now)
{
    shard *shard = claim->shard;
    nanos due;
    for (claim_action action;
         (action = timing_next_action(&claim->timing, claim->state, now, &due)) != ACTION_NONE;) {
        perform(claim, action, now);
    }
    if (due != claim->timer.due) {
        timer_heap_set(&shard->timers, &claim->timer, due);
        timer_thread_wake_by(&shard->store->timer_thread, due);
    }
    claim_check_invariants(claim);
    if (claim->state == CLAIM_DONE && !claim->refs && !claim->timing.renewal_pending) {
        if (claim->renewal_failure) {
            free(claim->renewal_failure);
        }
        if (claim->handover.owner) {
            free(claim->handover.owner);
        }
        free(claim);
    }
}
