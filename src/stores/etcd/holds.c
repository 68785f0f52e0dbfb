/* Renewing and releasing. A hold is its place with its token as the create revision: what was first in a line
 * stays first. */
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

void etcd_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    batch_run(store,
              &(procedure){.needs_lease = true, .urgent = true, .plan = plan_renewal, .judge = judge_renewal},
              requests, count, deadline);
}

static void plan_release(attempt *attempt, const step *last)
{
    const driver_request *request = attempt->request;
    step *step = &attempt->step;
    /* The place goes in any case. The first pass asks for the token only to learn whether it was the hold. */
    if (!last && request->token) {
        step_if_created_at(step, key_slice(&attempt->place), (int64_t)request->token);
    }
    step_delete(step, key_slice(&attempt->place));
    if (request->strays) {
        /* A stray take needs this lease or an older one, so the tombstone lasts as long as it could land. */
        key_of_tombstone(request->name, attempt->store->handle, request->note, &attempt->tombstone);
        step_put(step, key_slice(&attempt->tombstone), (slice){0}, attempt->lease.id);
    }
}

static void judge_release(attempt *attempt)
{
    if (attempt->step.succeeded) {
        attempt_end(attempt, attempt->step.compare_count ? ONELOCK_OK : ONELOCK_LOST);
    }
}

void etcd_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    etcd_store *store = handle;
    bool strays = false;
    for (size_t i = 0; i < count; i++) {
        strays |= requests[i].strays;
    }
    batch_run(store, &(procedure){.needs_lease = strays, .plan = plan_release, .judge = judge_release},
              requests, count, deadline);
    bool leaves_keys = strays;
    for (size_t i = 0; i < count; i++) {
        leaves_keys |= requests[i].result.status != ONELOCK_OK && requests[i].result.status != ONELOCK_LOST;
    }
    /* Or the handle's other holds would keep them alive. */
    if (leaves_keys) {
        session_retire_any(&store->session);
    }
}
