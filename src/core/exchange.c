#include "core/exchange.h"

#include "base/error.h"
#include "base/thread.h"
#include "core/events.h"
#include "core/store.h"

/* A last try whose connection broke is made this often, so that one stale connection is no outage. */
enum {
    LAST_TRIES = 3
};

_Static_assert((size_t)POOL_BATCH_MAX <= BATCH_MAX, "a batch of tasks is one call of the driver");

static driver_batch_fn *method_for(const onelock_store *store, request_kind kind)
{
    if (kind == REQUEST_RENEW) {
        return store->driver->renew;
    }
    return kind == REQUEST_TAKE ? store->driver->take : store->driver->release;
}

static void end_flight(claim *claim, request_kind kind)
{
    *(kind == REQUEST_RENEW ? &claim->schedule.renewing : &claim->schedule.in_flight) = false;
}

static void fill_request(const claim *claim, driver_request *request)
{
    request->name = claim->name;
    request->name_length = claim->name_length;
    request->label = claim->label;
    request->serial = claim->serial;
    request->mode = claim->mode;
    request->round = claim->round;
    request->queue = !claim->schedule.overdue;
    request->token = claim->token;
    request->strays = claim->strays;
    request->note = claim->note;
    request->ask_again = NEVER;
    request->lease = claim->shard->store->timing.lease;
    request->unsure = false;
    request->not_primary = false;
}

/* Fills in the request. False if the claim has moved on since it was queued, and then it may be freed. */
static bool prepare(claim *claim, request_kind kind, driver_request *request, nanos now)
{
    static const claim_state needed[] = {
        [REQUEST_TAKE] = CLAIM_ASKING, [REQUEST_RENEW] = CLAIM_HELD, [REQUEST_RELEASE] = CLAIM_LEAVING};
    schedule *schedule = &claim->schedule;
    bool past_close = claim->shard->closed && now >= claim->shard->store->close_by;
    if (schedule->state != needed[kind] || past_close) {
        end_flight(claim, kind);
        if (schedule->state == CLAIM_LEAVING && (past_close || !claim->placed)) {
            schedule->forget_at = 0;
        }
        claim_advance(claim, now);
        return false;
    }
    if (kind == REQUEST_TAKE) {
        claim->round++;
        claim->asked = now;
        claim->token = 0;
        schedule->overdue = now >= schedule->wait_ends;
        schedule->next_request = NEVER;
    }
    fill_request(claim, request);
    return true;
}

/* The handle's intervals, for the lease that the store has granted with this answer. */
static timing timing_granted(const onelock_store *store, const driver_request *request)
{
    if (request->lease >= store->timing.lease) {
        return store->timing;
    }
    return timing_for(later(request->lease, MILLISECOND), store->timing.timeout, false);
}

static void take_failed(claim *claim, const driver_request *request, nanos now)
{
    schedule *schedule = &claim->schedule;
    const timing *timing = &claim->shard->store->timing;
    bool outage = request->result.status == ONELOCK_UNAVAILABLE;
    if (outage && now - claim->asked > timing->timeout + STOPPED_IF_LATE_BY) {
        /* This process was stopped in the middle of the request, which says nothing of the store. */
        schedule->next_request = now;
        return;
    }
    schedule_failed(schedule, timing, now);
    if (outage && request->unsure && schedule->failures < LAST_TRIES && now < schedule->give_up) {
        return;
    }
    if (request->result.status != ONELOCK_INVALID && request->result.status != ONELOCK_UNSUPPORTED) {
        claim_answer_overdue(claim, &request->result,
                             now); /* those two may be about this claim's mode alone */
    }
    if (!outage || now >= schedule->wait_ends) {
        claim_refuse(claim, &request->result, now);
    }
}

static void apply_take(claim *claim, const driver_request *request, nanos now)
{
    const timing granted = timing_granted(claim->shard->store, request);
    const timing *timing = &granted;
    schedule *schedule = &claim->schedule;
    onelock_status status = request->result.status;
    if (status == ONELOCK_OK || status == ONELOCK_BUSY) {
        claim->placed = status == ONELOCK_OK || request->queue;
        schedule->failures = 0;
    }
    claim->note = request->note;
    claim->strays |= request->unsure;
    claim->placed |= claim->strays;
    if (schedule->state == CLAIM_LEAVING) {
        schedule->forget_at = claim->placed ? schedule->forget_at : 0;
        return;
    }
    if (status == ONELOCK_OK) {
        claim->token = request->token;
    }
    /* A token with any other answer is an offer that overtook the reply. */
    if (claim->token && (status == ONELOCK_OK || request->queue)) {
        if (schedule_grant(schedule, timing, claim->asked, now)) {
            claim_hold(claim, now);
        } else {
            schedule->next_request = now;
        }
    } else if (status != ONELOCK_BUSY) {
        take_failed(claim, request, now);
    } else if (request->queue) {
        claim_answer_overdue(claim, NULL, now);
        nanos poll = earlier(after(now, request->ask_again), claim->asked + timing->renew_every);
        schedule->next_request = earlier(schedule->next_request, poll);
    } else {
        onelock_error busy;
        claim_describe_busy(claim, &busy);
        claim_answer_overdue(claim, NULL, now);
        claim_refuse(claim, &busy, now);
    }
}

static void apply_renewal(claim *claim, const driver_request *request, nanos sent, nanos now)
{
    const timing granted = timing_granted(claim->shard->store, request);
    const timing *timing = &granted;
    if (claim->schedule.state != CLAIM_HELD) {
        return;
    }
    if (request->result.status == ONELOCK_OK) {
        claim_note_renewal(claim, NULL);
        schedule_renewed(&claim->schedule, timing, sent, now);
    } else if (request->result.status == ONELOCK_LOST) {
        claim_lose(claim, now < claim->schedule.expires ? LOSS_DROPPED : LOSS_EXPIRED, now);
    } else {
        claim_note_renewal(claim, &request->result);
        schedule_failed(&claim->schedule, timing, now);
        if (request->not_primary) {
            schedule_demoted(&claim->schedule, timing);
        }
    }
}

static void apply_release(claim *claim, const driver_request *request, nanos now)
{
    const onelock_store *store = claim->shard->store;
    schedule *schedule = &claim->schedule;
    onelock_status status = request->result.status;
    if (status != ONELOCK_OK && status != ONELOCK_LOST) {
        claim->unsure |= request->unsure;
        schedule_failed(schedule, &store->timing, now);
        if (!request->unsure || schedule->failures >= LAST_TRIES || now >= schedule->give_up) {
            claim_answer_overdue(claim, &request->result, now);
            claim_settle(claim, &request->result);
            schedule->forget_at = claim->shard->closed ? 0 : schedule->forget_at;
        }
        return;
    }
    onelock_error result;
    error_clear(&result);
    if (claim->loss != LOSS_NONE) {
        claim_describe_loss(claim, &result); /* the news may have come just after the release began */
    } else if (status == ONELOCK_LOST && claim->unsure) {
        error_format(
            &result, ONELOCK_UNAVAILABLE, 0,
            "%s: the reply to the release was lost; the key is given up, but whether the hold lasted until "
            "then is unknown",
            store->name);
    } else if (status == ONELOCK_LOST && claim->waiter) {
        claim->loss = LOSS_DROPPED;
        claim_describe_loss(claim, &result);
    }
    claim_settle(claim, &result);
    claim->placed = false;
    claim_leave(claim, now);
}

/* A place, like a hold, lasts a lease from when the store got the request. */
static void extend_cleanup(claim *claim, nanos now)
{
    if (claim->schedule.state != CLAIM_GONE && !claim->shard->closed) {
        claim->schedule.forget_at = now + claim->shard->store->timing.lease;
    }
}

static void apply(claim *claim, request_kind kind, const driver_request *request, nanos sent, nanos now)
{
    end_flight(claim, kind);
    if (kind == REQUEST_RELEASE) {
        apply_release(claim, request, now);
    } else {
        extend_cleanup(claim, now);
        if (kind == REQUEST_TAKE) {
            apply_take(claim, request, now);
        } else {
            apply_renewal(claim, request, sent, now);
        }
    }
    claim_advance(claim, now);
}

static void call_driver(onelock_store *store, request_kind kind, driver_request *requests, size_t count,
                        nanos deadline)
{
    method_for(store, kind)(store->driver_store, requests, count, earlier(deadline, store->close_by));
    bool was_stopped = store->driver->reach == REACH_NETWORK && clock_now() - deadline > STOPPED_IF_LATE_BY;
    for (size_t i = 0; i < count; i++) {
        onelock_error *result = &requests[i].result;
        bool answered =
            result->status == ONELOCK_OK || result->status == ONELOCK_BUSY || result->status == ONELOCK_LOST;
        if (!answered) {
            store_blame(store, result, result);
        }
        if (answered || !was_stopped) {
            events_store_answered(store, result);
        }
    }
}

void exchange_here(claim *claim)
{
    shard *shard = claim->shard;
    /* A take that was overtaken by the claim's refusal is dropped, as in the thread pool. */
    request_kind kind =
        claim->schedule.state == CLAIM_LEAVING && claim->waiter ? REQUEST_RELEASE : REQUEST_TAKE;
    driver_request request;
    nanos sent = clock_now();
    if (!prepare(claim, kind, &request, sent)) {
        return;
    }
    /* If this process was stopped with the errand in hand, the keeper may have yet to put off giving up. */
    nanos give_up = sent - claim->schedule.give_up > STOPPED_IF_LATE_BY ? NEVER : claim->schedule.give_up;
    nanos deadline = earlier(sent + shard->store->timing.timeout, give_up);
    pthread_mutex_unlock(&shard->mutex);
    call_driver(shard->store, kind, &request, 1, deadline);
    pthread_mutex_lock(&shard->mutex);
    apply(claim, kind, &request, sent, clock_now());
}

onelock_status exchange_renew_here(claim *claim, nanos deadline, onelock_error *error)
{
    shard *shard = claim->shard;
    driver_request request;
    nanos sent = clock_now();
    fill_request(claim, &request);
    pthread_mutex_unlock(&shard->mutex);
    call_driver(shard->store, REQUEST_RENEW, &request, 1, deadline);
    pthread_mutex_lock(&shard->mutex);
    nanos now = clock_now();
    extend_cleanup(claim, now);
    apply_renewal(claim, &request, sent, now);
    claim_advance(claim, now);
    return error_copy(error, &request.result);
}

static void exchange_batch(onelock_store *store, request_kind kind, task **tasks, size_t queued)
{
    driver_request requests[BATCH_MAX];
    claim *claims[BATCH_MAX];
    size_t count = 0;
    nanos sent = clock_now();
    for (size_t i = 0; i < queued; i++) {
        claim *next = kind == REQUEST_RENEW ? CONTAINER_OF(tasks[i], claim, renewal)
                                            : CONTAINER_OF(tasks[i], claim, errand);
        shard *shard = next->shard;
        pthread_mutex_lock(&shard->mutex);
        if (prepare(next, kind, &requests[count], sent)) {
            claims[count++] = next;
        }
        pthread_mutex_unlock(&shard->mutex);
    }
    if (count == 0) {
        return;
    }
    call_driver(store, kind, requests, count,
                sent + (kind == REQUEST_RENEW ? store->timing.renew_patience : store->timing.timeout));
    for (size_t i = 0; i < count; i++) {
        shard *shard = claims[i]->shard;
        pthread_mutex_lock(&shard->mutex);
        apply(claims[i], kind, &requests[i], sent, clock_now());
        pthread_mutex_unlock(&shard->mutex);
    }
}

void exchange_takes(void *store, task **tasks, size_t count)
{
    exchange_batch(store, REQUEST_TAKE, tasks, count);
}

void exchange_renewals(void *store, task **tasks, size_t count)
{
    exchange_batch(store, REQUEST_RENEW, tasks, count);
}

void exchange_releases(void *store, task **tasks, size_t count)
{
    exchange_batch(store, REQUEST_RELEASE, tasks, count);
}
