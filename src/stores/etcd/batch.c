#include "stores/etcd/batch.h"

#include "base/error.h"

#include <stdlib.h>

/* A request needs three at most, unless others change its line or the cluster changes its leader. */
enum {
    PASSES_MAX = 12
};

typedef struct batch {
    etcd_store *store;
    const procedure *procedure;
    attempt *attempts;
    size_t count;
    nanos began;
    errand errand;
    Pb__TxnReply *reply;  /* to the last pass */
    size_t refused_steps; /* in the transaction that failed, if one did */
    lease refreshed;
} batch;

void attempt_end(attempt *attempt, onelock_status status)
{
    attempt->request->result.status = status;
    attempt->done = true;
}

static size_t plan_steps(batch *batch, const lease *lease, step **steps)
{
    uint64_t news = batch->store->watcher.news;
    size_t count = 0;
    for (attempt *attempt = batch->attempts; attempt < batch->attempts + batch->count; attempt++) {
        if (!attempt->done) {
            step last = attempt->step;
            attempt->step = (step){0};
            attempt->lease = lease->id ? *lease : attempt->lease;
            attempt->news = news;
            batch->procedure->plan(attempt, batch->reply ? &last : NULL);
            steps[count++] = &attempt->step;
        }
    }
    return count;
}

static onelock_status run_pass(batch *batch, bool *finished)
{
    session *session = &batch->store->session;
    errand *errand = &batch->errand;
    lease lease = {0};
    onelock_status status =
        batch->procedure->needs_lease ? session_lease(session, batch->began, &lease, errand) : ONELOCK_OK;
    if (status != ONELOCK_OK) {
        return status;
    }
    step *steps[STEPS_MAX];
    size_t count = plan_steps(batch, &lease, steps);
    Pb__TxnReply *reply = txn_run(&batch->store->client, steps, count, errand);
    reply_free(batch->reply);
    batch->reply = reply;
    if (!reply && lease.id && errand->cause == CAUSE_NO_LEASE) {
        session_retire(session, lease.id);
        return ONELOCK_OK;
    }
    if (!reply) {
        batch->refused_steps = count;
        return errand->error->status;
    }
    bool confirmed = lease.id && session_confirm(session, &lease, reply->header->raft_term);
    *finished = true;
    for (attempt *attempt = batch->attempts; attempt < batch->attempts + batch->count; attempt++) {
        if (!attempt->done) {
            attempt->confirmed = confirmed;
            attempt->term = reply->header->raft_term;
            attempt->errand = errand;
            attempt->refreshed = &batch->refreshed;
            batch->procedure->judge(attempt);
            *finished &= attempt->done;
        }
    }
    return ONELOCK_OK;
}

static onelock_status run_passes(batch *batch)
{
    onelock_status status = ONELOCK_OK;
    bool finished = false;
    for (int pass = 0; status == ONELOCK_OK && !finished; pass++) {
        status = pass < PASSES_MAX ? run_pass(batch, &finished)
                                   : error_set(batch->errand.error, ONELOCK_UNAVAILABLE,
                                               "the key or the leader kept changing during the request");
    }
    reply_free(batch->reply);
    batch->reply = NULL;
    return status;
}

static void run_in_parts(batch whole, size_t most);

static void run_together(batch batch)
{
    onelock_error failure;
    batch.errand.error = &failure;
    batch.refused_steps = 0;
    onelock_status status = run_passes(&batch);
    if (status == ONELOCK_OK) {
        return;
    }
    batch.store->era++;
    client *client = &batch.store->client;
    bool is_full = batch.errand.cause == CAUSE_NO_SPACE;
    if (is_full && batch.procedure->when_full) {
        batch.procedure = batch.procedure->when_full;
        run_in_parts(batch, batch.count);
    } else if (txn_lower_steps_max(client, batch.refused_steps, &batch.errand)) {
        run_in_parts(batch, batch.refused_steps / 2);
    } else if (status != ONELOCK_UNAVAILABLE && !is_full && batch.refused_steps > 1) {
        /* etcd refuses a whole transaction for one key's sake. */
        run_in_parts(batch, 1);
    } else {
        for (attempt *attempt = batch.attempts; attempt < batch.attempts + batch.count; attempt++) {
            if (!attempt->done) {
                error_copy(&attempt->request->result, &failure);
                attempt->request->maybe_applied = batch.errand.maybe_applied;
            }
        }
    }
}

/* Runs the attempts that have no result yet from their start, in transactions of at most that many. */
static void run_in_parts(batch whole, size_t most)
{
    const attempt *end = whole.attempts + whole.count;
    batch part = whole;
    while (part.attempts < end) {
        size_t left = (size_t)(end - part.attempts);
        size_t allowed = txn_steps_max(&whole.store->client);
        part.count = allowed < most ? allowed : most;
        part.count = part.attempts->done ? 1 : left < part.count ? left : part.count;
        if (!part.attempts->done) {
            run_together(part);
        }
        part.attempts += part.count;
    }
}

void batch_run(etcd_store *store, const procedure *procedure, driver_request *requests, size_t count,
               nanos deadline)
{
    nanos began = clock_now();
    attempt *attempts = malloc((count < STEPS_MAX ? count : STEPS_MAX) * sizeof *attempts);
    for (size_t i = 0; !attempts && i < count; i++) {
        (void)error_no_memory(&requests[i].result);
        store->era++;
    }
    for (size_t first = 0; attempts && first < count; first += STEPS_MAX) {
        size_t part = count - first < STEPS_MAX ? count - first : STEPS_MAX;
        for (size_t i = 0; i < part; i++) {
            driver_request *request = &requests[first + i];
            attempts[i] = (attempt){store, .request = request};
            key_of_place(request->name, store->handle, request->driver_data, &attempts[i].place);
        }
        run_in_parts((batch){store, procedure, attempts, part, began,
                             .errand = {deadline, .urgent = procedure->urgent}},
                     part);
    }
    free(attempts);
}
