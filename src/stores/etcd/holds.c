/* Renewing and releasing. A hold is its place with its token as the create revision: what was first in a line
 * stays first. */
#include "base/error.h"
#include "stores/etcd/batch.h"

static const Pb__Pair *hold_in(const attempt *attempt, const step *step)
{
    const Pb__Pair *pair = step->found->n_pairs ? step->found->pairs[0] : NULL;
    return pair && (uint64_t)pair->create_revision == attempt->request->token ? pair : NULL;
}

static void plan_renewal(attempt *attempt, const step *last)
{
    const Pb__Pair *hold = last ? hold_in(attempt, last) : NULL;
    if (hold && hold->lease != attempt->lease.id) {
        /* The condition keeps a late copy of this from moving the hold back to a lease that is running out.
         */
        step_if_unchanged(&attempt->step, hold);
        step_put(&attempt->step, key_slice(&attempt->place), hold->value, attempt->lease.id);
    }
    step_read(&attempt->step, key_slice(&attempt->place));
}

static void judge_renewal(attempt *attempt)
{
    const Pb__Pair *hold = hold_in(attempt, &attempt->step);
    if (!hold) {
        attempt_end(attempt, ONELOCK_LOST);
    } else if (hold->lease == attempt->lease.id && attempt->confirmed) {
        attempt_end(attempt, ONELOCK_OK);
    }
}

static void plan_read(attempt *attempt, const step *last)
{
    if (!last) {
        attempt->lease = (lease){0};
    }
    step_read(&attempt->step, key_slice(&attempt->place));
}

/* A full cluster grants no lease and moves no key, so the hold's old lease is refreshed until there is room.
 */
static void judge_renewal_when_full(attempt *attempt)
{
    const Pb__Pair *hold = hold_in(attempt, &attempt->step);
    lease *refreshed = attempt->refreshed;
    if (!hold) {
        attempt_end(attempt, ONELOCK_LOST);
        return;
    }
    if (hold->lease == attempt->lease.id && attempt->term <= attempt->lease.term) {
        attempt_end(attempt, ONELOCK_OK);
        return;
    }
    if (hold->lease != refreshed->id || attempt->term > refreshed->term) {
        *refreshed = (lease){.id = hold->lease};
        if (session_refresh_other(&attempt->store->session, refreshed, attempt->errand) != ONELOCK_OK) {
            *refreshed = (lease){0};
            attempt_end(attempt, error_copy(&attempt->request->result, attempt->errand->error));
        }
    }
    attempt->lease = *refreshed;
}

void etcd_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    static const procedure when_full = {.urgent = true, .plan = plan_read, .judge = judge_renewal_when_full};
    static const procedure renewal = {.needs_lease = true,
                                      .urgent = true,
                                      .plan = plan_renewal,
                                      .judge = judge_renewal,
                                      .when_full = &when_full};
    batch_run(store, &renewal, requests, count, deadline);
}

static void plan_delete(attempt *attempt, const step *last)
{
    const driver_request *request = attempt->request;
    step *step = &attempt->step;
    /* The place goes in any case. The first pass asks for the token only to learn whether it was the hold. */
    if (!last && request->token) {
        step_if_created_at(step, key_slice(&attempt->place), (int64_t)request->token);
    }
    step_delete(step, key_slice(&attempt->place));
}

static void plan_tombstone(attempt *attempt, const step *last)
{
    const driver_request *request = attempt->request;
    plan_delete(attempt, last);
    /* A stray take needs this lease or an older one, so the tombstone lasts as long as it could land. */
    key_of_tombstone(request->name, attempt->store->handle, request->driver_data, &attempt->tombstone);
    step_put(&attempt->step, key_slice(&attempt->tombstone), (slice){0}, attempt->lease.id);
}

static void judge_release(attempt *attempt)
{
    if (attempt->step.succeeded) {
        attempt_end(attempt, attempt->step.compare_count ? ONELOCK_OK : ONELOCK_LOST);
    }
}

void etcd_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    static const procedure plain = {.plan = plan_delete, .judge = judge_release};
    /* A full cluster takes no tombstone. It refuses a stray take too. */
    static const procedure with_tombstone = {
        .needs_lease = true, .plan = plan_tombstone, .judge = judge_release, .when_full = &plain};
    etcd_store *store = handle;
    /* The two kinds go apart, so that a plain release never depends on a lease or on free space. */
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1;
             end < count && requests[end].unanswered_take == requests[first].unanswered_take;) {
            end++;
        }
        batch_run(store, requests[first].unanswered_take ? &with_tombstone : &plain, &requests[first],
                  end - first, deadline);
    }
    bool leaves_keys = false;
    for (size_t i = 0; i < count; i++) {
        onelock_status status = requests[i].result.status;
        leaves_keys |= requests[i].unanswered_take || (status != ONELOCK_OK && status != ONELOCK_LOST);
    }
    /* Or the handle's other holds would keep them alive. */
    if (leaves_keys) {
        session_retire_any(&store->session);
    }
}
