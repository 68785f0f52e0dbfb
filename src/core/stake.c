/* A caller's side of one key: taking it, and giving it back. */
#include "base/error.h"
#include "base/thread.h"
#include "core/canceller.h"
#include "core/claim.h"
#include "core/exchange.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

#define CONSULT_INTERVAL (50 * MILLISECOND)

nanos terms_wait_ends(terms *terms)
{
    if (!terms->began) {
        terms->began = clock_now();
    }
    return after(terms->began, terms->wait);
}

static claim *claim_new(const stake *stake, const char *key, const terms *terms)
{
    shard *shard = stake->shard;
    const onelock_store *store = shard->store;
    size_t name_length = store->prefix_length + stake->key_length;
    size_t label_size = terms->label ? strlen(terms->label) + 1 : 0;
    size_t owner_size = terms->owner ? strlen(terms->owner) + 1 : 0;
    claim *made = malloc(sizeof *made + name_length + 1 + label_size + owner_size);
    if (!made) {
        return NULL;
    }
    static const claim blank = {.schedule = {.limit = NEVER}, .timer = {.due = NEVER}, .label = ""};
    memcpy(made, &blank, sizeof blank);
    made->shard = shard;
    made->hash = stake->hash;
    made->reentrant = terms->reentrant;
    made->mode = terms->mode;
    made->serial = ++shard->claims_made * SHARD_COUNT + stake->hash % SHARD_COUNT;
    made->name_length = (uint32_t)name_length;
    char *text = store->prefix_length ? mempcpy(made->name, store->prefix, store->prefix_length) : made->name;
    text = mempcpy(text, key, stake->key_length + 1);
    if (terms->label) {
        made->label = memcpy(text, terms->label, label_size);
    }
    if (terms->owner) {
        made->owner = memcpy(text + label_size, terms->owner, owner_size);
    } else {
        made->thread = terms->thread;
    }
    return made;
}

static nanos consult_due(const terms *terms)
{
    return terms && terms->keep_waiting ? later(terms->began, terms->consulted) + CONSULT_INTERVAL : NEVER;
}

/* A thread that is blocked in I/O can be neither cancelled nor consulted. The second is risked for speed only
 * by a thread whose last take was a moment ago, and so was answered quickly. */
static bool may_block_in_io(const waiter *waiter, const terms *terms, nanos now)
{
    static _Thread_local nanos last_take;
    if (waiter->canceller || !terms->keep_waiting) {
        return !waiter->canceller;
    }
    bool recent = now - last_take < CONSULT_INTERVAL;
    last_take = now;
    return recent;
}

/* From here on the thread pool makes the waiter's requests, so that neither it nor the caller's function can
 * hold the other up. */
static void consult(shard *shard, waiter *waiter, terms *terms)
{
    waiter->sends = false;
    if (waiter->errand) {
        thread_pool_submit(&shard->store->requests, REQUEST_TAKE, &waiter->errand->errand);
        waiter->errand = NULL;
    }
    pthread_mutex_unlock(&shard->mutex);
    bool goes_on = terms->keep_waiting(terms->keep_waiting_data);
    pthread_mutex_lock(&shard->mutex);
    terms->consulted = clock_now();
    if (!goes_on && waiter->claim) {
        waiter_cancel(waiter, terms->consulted);
    }
}

/* Unlocks the shard, after waiting for the result if the waiter blocks. A release has no terms. */
static bool attend(shard *shard, waiter *waiter, terms *terms, bool blocks)
{
    while (blocks && (waiter->claim || waiter->errand)) {
        claim *errand = waiter->errand;
        nanos due = consult_due(terms);
        if (due != NEVER && waiter->claim && clock_now() >= due) {
            consult(shard, waiter, terms);
        } else if (errand) {
            waiter->errand = NULL;
            exchange_here(errand);
        } else if (due == NEVER) {
            pthread_cond_wait(&waiter->wake, &shard->mutex);
        } else {
            wait_until(&waiter->wake, &shard->mutex, due);
        }
    }
    pthread_mutex_unlock(&shard->mutex);
    return blocks;
}

static bool wait_for(claim *claim, waiter *waiter, terms *terms, nanos now)
{
    shard *shard = claim->shard;
    bool blocks = !waiter->resume;
    if (canceller_thrown(waiter->canceller)) {
        waiter_cancel(waiter, now);
    } else {
        claim_advance(claim, now);
    }
    return attend(shard, waiter, terms, blocks);
}

static bool finish_at_once(shard *shard)
{
    pthread_mutex_unlock(&shard->mutex);
    return true;
}

/* The first claim in the key's line, with any deadline that the keeper has yet to reach applied. */
static claim *current_first(const stake *stake, const char *key)
{
    claim *first = line_first(stake->shard, stake->hash, key, stake->key_length);
    if (!first || first->timer.due == NEVER) {
        return first;
    }
    claim_advance(first, clock_now());
    return line_first(stake->shard, stake->hash, key, stake->key_length);
}

static bool is_lost_hold_of_owner(const claim *lost, const stake *stake, const char *key, const terms *terms)
{
    return lost->hash == stake->hash && strcmp(lost->name + lost->shard->store->prefix_length, key) == 0 &&
           claim_admits_owner(lost, terms->owner, terms->thread, terms->mode);
}

/* A new grant inside a lost hold would hide the loss from the code that is running in it. */
static bool refuse_if_lost(const stake *stake, const char *key, const terms *terms, onelock_error *result)
{
    const claim *lost;
    LIST_FOREACH (lost, &stake->shard->lost, in_lost) {
        if (is_lost_hold_of_owner(lost, stake, key, terms)) {
            claim_describe_loss(lost, result);
            error_format(result, ONELOCK_LOST, 0, "cannot enter the hold again: %s", result->message);
            return true;
        }
    }
    return false;
}

/* True if this handle's holders settle the matter: the owner enters its hold, or they have other permits. */
static bool meet_holders(stake *stake, const char *key, const terms *terms, claim *first,
                         onelock_error *result)
{
    claim *sharers = line_first_sharer(stake->shard, stake->hash, key, stake->key_length);
    if (sharers && sharers->schedule.state == CLAIM_HELD && modes_disagree(sharers->mode, terms->mode)) {
        (void)describe_disagreement(result, key, sharers->mode.permits, terms->mode.permits);
        return true;
    }
    claim *holder = first && first->schedule.state == CLAIM_HELD ? first : sharers;
    while (terms->reentrant && holder) {
        if (holder->schedule.state == CLAIM_HELD &&
            claim_admits_owner(holder, terms->owner, terms->thread, terms->mode)) {
            claim_attach(holder, stake);
            return true;
        }
        holder = holder->sharer && holder->behind != sharers ? holder->behind : NULL;
    }
    return terms->reentrant && refuse_if_lost(stake, key, terms, result);
}

bool stake_take(stake *stake, const char *key, terms *terms, waiter *waiter)
{
    shard *shard = stake->shard;
    const onelock_store *store = shard->store;
    error_clear(&waiter->result);
    pthread_mutex_lock(&shard->mutex);
    if (shard->closed || canceller_thrown(waiter->canceller)) {
        describe_cancellation(shard->closed, &waiter->result);
        return finish_at_once(shard);
    }
    claim *first = current_first(stake, key);
    if ((terms->reentrant || terms->mode.permits) &&
        meet_holders(stake, key, terms, first, &waiter->result)) {
        return finish_at_once(shard);
    }
    claim *claim = claim_new(stake, key, terms);
    if (!claim) {
        error_format(&waiter->result, ONELOCK_EXHAUSTED, 0, "out of memory");
        return finish_at_once(shard);
    }
    claim_attach(claim, stake);
    line_join(first, claim);
    if (!first && store->in_memory && claim_lead(claim, 0)) {
        return finish_at_once(shard);
    }
    nanos now = clock_now();
    terms->began = terms->began ? terms->began : now;
    claim->schedule.wait_ends = terms_wait_ends(terms);
    claim->schedule.give_up = after(claim->schedule.wait_ends, store->timing.timeout);
    waiter->sends =
        !waiter->resume && (store->driver->reach != REACH_NETWORK || may_block_in_io(waiter, terms, now));
    claim_await(claim, waiter);
    if (first) {
        first->reentrant_behind |= terms->reentrant;
    } else if (!store->in_memory) {
        claim_lead(claim, now);
    }
    return wait_for(claim, waiter, terms, now);
}

static void apply_limits(claim *claim)
{
    nanos limit = NEVER;
    for (const stake *stake = claim->stakes; stake; stake = stake->next_on_claim) {
        limit = earlier(limit, stake->limit);
    }
    atomic_store_explicit(&claim->schedule.limit, limit, memory_order_release);
}

static void detach(stake *stake)
{
    struct stake **link = &stake->claim->stakes;
    while (*link != stake) {
        link = &(*link)->next_on_claim;
    }
    *link = stake->next_on_claim;
    apply_limits(stake->claim);
    if (!stake->claim->stakes && stake->claim->loss != LOSS_NONE) {
        LIST_REMOVE(stake->claim, in_lost);
    }
    stake->claim = NULL;
}

bool stake_give_back(stake *stake, nanos *give_up, waiter *waiter)
{
    shard *shard = stake->shard;
    const onelock_store *store = shard->store;
    claim *claim = stake->claim;
    schedule *schedule = &claim->schedule;
    error_clear(&waiter->result);
    pthread_mutex_lock(&shard->mutex);
    bool timeless = store->in_memory && claim->timer.due == NEVER && claim->behind == claim && !claim->sharer;
    nanos now = timeless ? 0 : clock_now();
    if (!timeless) {
        claim_advance(claim, now);
    }
    bool held = schedule->state == CLAIM_HELD;
    detach(stake);
    if (held && !claim->stakes) {
        claim_leave(claim, now);
    }
    if (claim->loss != LOSS_NONE) {
        claim_describe_loss(claim, &waiter->result);
    }
    if (claim->stakes || schedule->state != CLAIM_LEAVING || (!held && schedule->failures > 0) ||
        (shard->closed && now >= store->close_by)) {
        claim_advance(claim, now);
        return finish_at_once(shard);
    }
    *give_up = *give_up ? *give_up : now + store->timing.timeout;
    schedule->give_up = held ? *give_up : earlier(*give_up, now + TIDY_PATIENCE);
    /* A request that is cut short costs its connection, so one with little time left is left to the thread
     * pool. */
    waiter->sends =
        !waiter->resume && !waiter->canceller && schedule->give_up - now > store->timing.timeout / 2;
    claim_await(claim, waiter);
    return wait_for(claim, waiter, NULL, now);
}

void stake_share(stake *stake, const struct stake *twin)
{
    pthread_mutex_lock(&stake->shard->mutex);
    claim_attach(twin->claim, stake);
    pthread_mutex_unlock(&stake->shard->mutex);
}

void stake_limit(stake *stake, nanos limit)
{
    pthread_mutex_lock(&stake->shard->mutex);
    stake->limit = limit;
    apply_limits(stake->claim);
    claim_advance(stake->claim, clock_now());
    pthread_mutex_unlock(&stake->shard->mutex);
}

void stake_explain_loss(const stake *stake, onelock_error *why)
{
    pthread_mutex_lock(&stake->shard->mutex);
    claim_advance(stake->claim, clock_now());
    if (stake->claim->loss != LOSS_NONE) {
        claim_describe_loss(stake->claim, why);
    }
    pthread_mutex_unlock(&stake->shard->mutex);
}
