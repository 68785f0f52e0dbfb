/* A caller's side of one key: acquiring and releasing it. */
#include "base/error.h"
#include "base/thread.h"
#include "core/canceller.h"
#include "core/claim.h"
#include "core/handover.h"
#include "core/requests.h"
#include "core/store.h"
#include "core/waiter_sleep.h"

#include <stdlib.h>
#include <string.h>

/* How often the caller's keep_waiting function runs. */
#define POLL_INTERVAL (50 * MILLISECOND)

nanos wait_deadline(acquire_params *params)
{
    if (!params->began) {
        params->began = clock_now();
    }
    return after(params->began, params->wait);
}

static claim *claim_new(const key_ref *ref, const char *key, const acquire_params *params)
{
    shard *shard = ref->shard;
    const onelock_store *store = shard->store;
    size_t name_length = store->prefix_length + ref->key_length;
    size_t label_size = params->label ? strlen(params->label) + 1 : 0;
    size_t owner_size = params->owner ? strlen(params->owner) + 1 : 0;
    claim *made = malloc(sizeof *made + name_length + 1 + label_size + owner_size);
    if (!made) {
        return NULL;
    }
    static const claim blank = {.state = CLAIM_QUEUED,
                                .timing = {.give_up = NEVER, .confirm_by = NEVER, .limit = NEVER},
                                .timer = {.due = NEVER},
                                .label = ""};
    memcpy(made, &blank, sizeof blank);
    made->shard = shard;
    made->hash = ref->hash;
    made->reentrant = params->reentrant;
    made->mode = params->mode;
    made->serial = ++shard->claims_made * SHARD_COUNT + ref->hash % SHARD_COUNT;
    made->name_length = (uint32_t)name_length;
    char *text = store->prefix_length ? mempcpy(made->name, store->prefix, store->prefix_length) : made->name;
    text = mempcpy(text, key, ref->key_length + 1);
    if (params->label) {
        made->label = memcpy(text, params->label, label_size);
    }
    if (params->owner) {
        made->owner = memcpy(text + label_size, params->owner, owner_size);
    } else {
        made->thread = params->thread;
    }
    return made;
}

nanos next_keep_waiting(const acquire_params *params)
{
    bool polls = params && params->keep_waiting && !params->cancelled;
    return polls ? later(params->began, params->last_polled) + POLL_INTERVAL : NEVER;
}

bool run_keep_waiting(acquire_params *params)
{
    /* The answer is kept for the call's other keys, because this key's wait may have ended meanwhile. */
    params->cancelled = !params->keep_waiting(params->keep_waiting_data);
    params->last_polled = clock_now();
    return !params->cancelled;
}

/* A thread that is blocked in I/O cannot be cancelled, and cannot run keep_waiting. For speed, a thread with
 * keep_waiting still makes its own request if its last take was very recent, because the store is then known
 * to answer quickly. */
static bool may_block_in_io(const waiter *waiter, const acquire_params *params, nanos now)
{
    static _Thread_local nanos last_take;
    if (waiter->canceller || !params->keep_waiting) {
        return !waiter->canceller;
    }
    bool recent = now - last_take < POLL_INTERVAL;
    last_take = now;
    return recent;
}

/* From here on the thread pool makes the waiter's requests, so that a slow request does not delay the
 * caller's function, or the other way round. */
static void poll_caller(shard *shard, waiter *waiter, acquire_params *params)
{
    waiter->sends_requests = false;
    if (waiter->to_send) {
        thread_pool_submit(&shard->store->requests, REQUEST_TAKE, &waiter->to_send->request);
        waiter->to_send = NULL;
    }
    pthread_mutex_unlock(&shard->mutex);
    bool keeps_waiting = run_keep_waiting(params);
    pthread_mutex_lock(&shard->mutex);
    if (!keeps_waiting && waiter->claim) {
        waiter_cancel(waiter, clock_now());
    }
}

/* Unlocks the shard, after waiting for the result if the waiter blocks. `params` is NULL for a release. */
static bool wait_and_unlock(shard *shard, waiter *waiter, acquire_params *params, bool blocks)
{
    while (blocks && (waiter->claim || waiter->to_send)) {
        claim *to_send = waiter->to_send;
        nanos due = next_keep_waiting(params);
        if (due != NEVER && waiter->claim && clock_now() >= due) {
            poll_caller(shard, waiter, params);
        } else if (to_send) {
            waiter->to_send = NULL;
            request_on_this_thread(to_send);
        } else {
            waiter_sleep(shard, waiter, due);
        }
    }
    pthread_mutex_unlock(&shard->mutex);
    return blocks;
}

static bool wait_for(claim *claim, waiter *waiter, acquire_params *params, nanos now)
{
    shard *shard = claim->shard;
    bool blocks = !waiter->resume;
    if (canceller_is_cancelled(waiter->canceller)) {
        waiter_cancel(waiter, now);
    } else {
        claim_advance(claim, now);
    }
    return wait_and_unlock(shard, waiter, params, blocks);
}

static bool finish_at_once(shard *shard)
{
    pthread_mutex_unlock(&shard->mutex);
    return true;
}

/* Returns the first claim in the key's queue, after acting on any of its deadlines that the timer thread has
 * not handled yet. */
static claim *current_first(const key_ref *ref, const char *key)
{
    claim *first = queue_first(ref->shard, ref->hash, key, ref->key_length);
    if (!first || first->timer.due == NEVER) {
        return first;
    }
    claim_advance(first, clock_now());
    return queue_first(ref->shard, ref->hash, key, ref->key_length);
}

static bool is_lost_hold_of_owner(const claim *lost, const key_ref *ref, const char *key,
                                  const acquire_params *params)
{
    return lost->hash == ref->hash && strcmp(lost->name + lost->shard->store->prefix_length, key) == 0 &&
           claim_admits_owner(lost, params->owner, params->thread, params->mode);
}

/* A new grant inside a lost hold would hide the loss from the code that is running in it. */
static bool refuse_if_lost(const key_ref *ref, const char *key, const acquire_params *params,
                           onelock_error *result)
{
    const claim *lost;
    LIST_FOREACH (lost, &ref->shard->lost, in_lost) {
        if (is_lost_hold_of_owner(lost, ref, key, params)) {
            claim_describe_loss(lost, result);
            error_format(result, ONELOCK_LOST, 0, "cannot enter the hold again: %s", result->message);
            return true;
        }
    }
    return false;
}

/* True if this handle's own holds decide the result: the owner enters its hold again, or that hold is lost
 * or of another mode, or the holders named another number of permits. */
static bool decide_by_local_holds(key_ref *ref, const char *key, const acquire_params *params, claim *first,
                                  onelock_error *result)
{
    claim *shared = shared_holds_first(ref->shard, ref->hash, key, ref->key_length);
    if (shared && shared->state == CLAIM_HELD && modes_disagree(shared->mode, params->mode)) {
        (void)describe_disagreement(result, key, shared->mode.permits, params->mode.permits);
        return true;
    }
    claim *holder = first && first->state == CLAIM_HELD ? first : shared;
    while (params->reentrant && holder) {
        if (holder->state == CLAIM_HELD &&
            claim_admits_owner(holder, params->owner, params->thread, params->mode)) {
            claim_attach(holder, ref);
            return true;
        }
        if (holder->state == CLAIM_HELD &&
            claim_admits_owner(holder, params->owner, params->thread, holder->mode)) {
            error_format(result, ONELOCK_BUSY, 0,
                         KEY_FORMAT " is busy: this owner holds it shared or with a permit, and would wait "
                                    "for itself: release that hold first",
                         key);
            return true;
        }
        holder = holder->in_shared_list && holder->next != shared ? holder->next : NULL;
    }
    return params->reentrant && refuse_if_lost(ref, key, params, result);
}

bool key_ref_acquire(key_ref *ref, const char *key, acquire_params *params, waiter *waiter)
{
    shard *shard = ref->shard;
    const onelock_store *store = shard->store;
    error_clear(&waiter->result);
    pthread_mutex_lock(&shard->mutex);
    if (shard->closed || params->cancelled || canceller_is_cancelled(waiter->canceller)) {
        describe_cancellation(shard->closed, &waiter->result);
        return finish_at_once(shard);
    }
    claim *first = current_first(ref, key);
    if ((params->reentrant || params->mode.permits) &&
        decide_by_local_holds(ref, key, params, first, &waiter->result)) {
        return finish_at_once(shard);
    }
    claim *claim = claim_new(ref, key, params);
    if (!claim) {
        error_format(&waiter->result, ONELOCK_EXHAUSTED, 0, "out of memory");
        return finish_at_once(shard);
    }
    claim_attach(claim, ref);
    list_append(first, claim);
    shard->reentrant_waits += claim->reentrant;
    if (!first && store->in_memory && claim_reach_front(claim, 0)) {
        return finish_at_once(shard);
    }
    nanos now = clock_now();
    params->began = params->began ? params->began : now;
    claim->began = now;
    claim->timing.wait_ends = params->only_tries ? now : later(wait_deadline(params), params->wait_until);
    waiter->sends_requests =
        waiter->in_batch ||
        (!waiter->resume && (store->driver->reach != REACH_NETWORK || may_block_in_io(waiter, params, now)));
    claim_set_waiter(claim, waiter, after(wait_deadline(params), store->intervals.timeout));
    if (!first && !store->in_memory) {
        claim_reach_front(claim, now);
    }
    return wait_for(claim, waiter, params, now);
}

static void apply_limits(claim *claim)
{
    nanos limit = NEVER;
    for (const key_ref *ref = claim->refs; ref; ref = ref->next_on_claim) {
        limit = earlier(limit, ref->limit);
    }
    atomic_store_explicit(&claim->timing.limit, limit, memory_order_release);
}

static void remove_ref(key_ref *ref)
{
    key_ref **link = &ref->claim->refs;
    while (*link != ref) {
        link = &(*link)->next_on_claim;
    }
    *link = ref->next_on_claim;
    apply_limits(ref->claim);
    if (!ref->claim->refs && ref->claim->loss != LOSS_NONE) {
        LIST_REMOVE(ref->claim, in_lost);
    }
    ref->claim = NULL;
}

bool key_ref_release(key_ref *ref, nanos *give_up, waiter *waiter)
{
    shard *shard = ref->shard;
    const onelock_store *store = shard->store;
    claim *claim = ref->claim;
    error_clear(&waiter->result);
    pthread_mutex_lock(&shard->mutex);
    bool needs_no_clock = store->in_memory && claim->timer.due == NEVER && claim->next == claim &&
                          !claim->in_shared_list && !claim->keep_until;
    nanos now = needs_no_clock ? 0 : clock_now();
    if (!needs_no_clock) {
        claim_advance(claim, now);
    }
    bool held = claim->state == CLAIM_HELD;
    remove_ref(ref);
    *give_up = *give_up || needs_no_clock ? *give_up : now + store->intervals.timeout;
    if (held && !claim->refs) {
        if (handover_begin(claim, waiter, *give_up, now)) {
            return wait_for(claim, waiter, NULL, now);
        }
        claim_release(claim, now);
    }
    if (claim->loss != LOSS_NONE) {
        claim_describe_loss(claim, &waiter->result);
    }
    if (claim->refs || claim->state != CLAIM_RELEASING || (!held && claim->timing.failures > 0) ||
        (shard->closed && now >= store->close_deadline)) {
        claim_advance(claim, now);
        return finish_at_once(shard);
    }
    nanos deadline = held ? *give_up : earlier(*give_up, now + CLEANUP_TIMEOUT);
    /* A request that times out closes its connection, so with little time left the thread pool makes it. */
    waiter->sends_requests = waiter->in_batch || (!waiter->resume && !waiter->canceller &&
                                                  deadline - now > store->intervals.timeout / 2);
    claim_set_waiter(claim, waiter, deadline);
    return wait_for(claim, waiter, NULL, now);
}

void key_ref_copy(key_ref *ref, const key_ref *original)
{
    pthread_mutex_lock(&ref->shard->mutex);
    claim_attach(original->claim, ref);
    pthread_mutex_unlock(&ref->shard->mutex);
}

void key_ref_set_limit(key_ref *ref, nanos limit)
{
    pthread_mutex_lock(&ref->shard->mutex);
    ref->limit = limit;
    apply_limits(ref->claim);
    claim_advance(ref->claim, clock_now());
    pthread_mutex_unlock(&ref->shard->mutex);
}

void key_ref_keep_until(key_ref *ref, nanos time)
{
    pthread_mutex_lock(&ref->shard->mutex);
    ref->claim->keep_until = later(ref->claim->keep_until, time);
    pthread_mutex_unlock(&ref->shard->mutex);
}

void key_ref_forbid_handover(const key_ref *ref)
{
    pthread_mutex_lock(&ref->shard->mutex);
    ref->claim->handover.until = 0;
    pthread_mutex_unlock(&ref->shard->mutex);
}

void key_ref_describe_loss(const key_ref *ref, onelock_error *why)
{
    pthread_mutex_lock(&ref->shard->mutex);
    claim_advance(ref->claim, clock_now());
    if (ref->claim->loss != LOSS_NONE) {
        claim_describe_loss(ref->claim, why);
    }
    pthread_mutex_unlock(&ref->shard->mutex);
}
