/* Taking a lock: joining the name's line, and finding oneself first in it.
 *
 * Any of these writes may get no reply and arrive much later, so each has a condition that is false by the
 * time that it could do harm. */
#include "stores/etcd/batch.h"

#include <stdio.h>

static line line_after(const attempt *attempt, const step *step)
{
    return line_in(step->found, attempt->request->name_length, &attempt->place);
}

static void put_place(attempt *attempt)
{
    holder holder = attempt->store->process;
    holder.since_ms = later(clock_read(CLOCK_REALTIME) / MILLISECOND, 0);
    snprintf(holder.label, sizeof holder.label, "%s", attempt->request->label);
    step_put(&attempt->step, key_slice(&attempt->place), holder_format(&holder, attempt->value),
             attempt->lease.id);
}

static void join(attempt *attempt)
{
    const driver_request *request = attempt->request;
    key_of_tombstone(request->name, attempt->store->handle, request->driver_data, &attempt->tombstone);
    step_if_created_at(&attempt->step, key_slice(&attempt->place), 0);
    step_if_created_at(&attempt->step, key_slice(&attempt->tombstone), 0);
    put_place(attempt);
}

static void plan(attempt *attempt, const step *last)
{
    const driver_request *request = attempt->request;
    step *step = &attempt->step;
    span_of_line(request->name, &attempt->span);
    step_read_span(step, &attempt->span);
    if (!last) {
        /* A later take only reads at first, since it is most often a waiter's poll. */
        if (request->round == 1) {
            join(attempt);
        }
        if (request->round == 1 && !request->queue) {
            step_if_empty(step, &attempt->span);
        }
        return;
    }
    line line = line_after(attempt, last);
    if (!line.own) {
        join(attempt);
    } else if (line.ahead && !request->queue) {
        /* While that one is there, this place is no hold. */
        step_if_created_at(step, line.ahead->key, line.ahead->create_revision);
        step_delete(step, key_slice(&attempt->place));
    } else {
        /* Records the time of the grant, or moves the place to the session's present lease. */
        step_if_unchanged(step, line.own);
        put_place(attempt);
    }
}

static void judge(attempt *attempt)
{
    driver_request *request = attempt->request;
    line line = line_after(attempt, &attempt->step);
    if (!line.own) {
        if (line.length > 0 && !request->queue) {
            attempt_end(attempt, ONELOCK_BUSY);
        }
    } else if (!line.ahead) {
        if (attempt->step.succeeded && attempt->confirmed) {
            request->token = (uint64_t)line.own->create_revision;
            attempt_end(attempt, ONELOCK_OK);
        }
    } else if (request->queue && line.own->lease == attempt->lease.id) {
        request->poll_after =
            watcher_await(&attempt->store->watcher, request->name, line.ahead->key, attempt->news);
        attempt_end(attempt, ONELOCK_BUSY);
    }
}

void etcd_take(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    etcd_store *store = handle;
    for (size_t i = 0; i < count; i++) {
        requests[i].driver_data = requests[i].driver_data ? requests[i].driver_data : store->era;
    }
    batch_run(store, &(procedure){.needs_lease = true, .plan = plan, .judge = judge}, requests, count,
              deadline);
}
