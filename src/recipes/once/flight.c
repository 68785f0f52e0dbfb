#include "base/error.h"
#include "base/thread.h"
#include "core/store.h"
#include "recipes/once/call.h"

#include <stdlib.h>
#include <string.h>

typedef struct flight {
    LIST_ENTRY(flight) in_store;
    bool listed;
    LIST_HEAD(, onelock_once_call) calls; /* the latest first */
    pthread_cond_t read_ended;
    uint64_t reads_begun;
    uint64_t reads_ended;
    reading *latest;
    char key[];
} flight;

reading *reading_new(void)
{
    reading *made = calloc(1, sizeof *made);
    if (made) {
        made->users = 1;
    }
    return made;
}

static reading *share(reading *reading)
{
    if (reading) {
        reading->users++;
    }
    return reading;
}

void reading_drop(reading *reading)
{
    if (reading && --reading->users == 0) {
        free(reading->stored.bytes);
        free(reading);
    }
}

static flight *find_flight(onelock_store *store, const char *key)
{
    flight *found = LIST_FIRST(&store->flights);
    while (found && strcmp(found->key, key) != 0) {
        found = LIST_NEXT(found, in_store);
    }
    return found;
}

static void unlist(flight *flight)
{
    if (flight && flight->listed) {
        LIST_REMOVE(flight, in_store);
        flight->listed = false;
    }
}

bool flight_join(once_call *call)
{
    onelock_store *store = call->store;
    pthread_mutex_lock(&store->flights_mutex);
    flight *flight = find_flight(store, call->key);
    if (!flight && (flight = malloc(sizeof *flight + strlen(call->key) + 1))) {
        *flight = (struct flight){.listed = true, .read_ended = PTHREAD_COND_INITIALIZER};
        stpcpy(flight->key, call->key);
        LIST_INSERT_HEAD(&store->flights, flight, in_store);
    }
    if (flight) {
        LIST_INSERT_HEAD(&flight->calls, call, in_flight);
    }
    call->flight = flight;
    pthread_mutex_unlock(&store->flights_mutex);
    return flight;
}

void flight_leave(once_call *call)
{
    flight *flight = call->flight;
    pthread_mutex_lock(&call->store->flights_mutex);
    LIST_REMOVE(call, in_flight);
    if (LIST_EMPTY(&flight->calls)) {
        unlist(flight);
        reading_drop(flight->latest);
        free(flight);
    }
    pthread_mutex_unlock(&call->store->flights_mutex);
    reading_drop(call->answer);
}

void flight_disband(onelock_store *store, const char *key)
{
    pthread_mutex_lock(&store->flights_mutex);
    unlist(find_flight(store, key));
    pthread_mutex_unlock(&store->flights_mutex);
}

reading *read_record(once_call *call, const onelock_lock *lock)
{
    reading *made = reading_new();
    /* Without the lock there is the wait for it, to ride out an outage in. */
    patience patience = {lock ? call->wait_ends : 0, after(call->wait_ends, call->store->timing.timeout),
                         .canceller = &call->canceller};
    patience.deadline =
        lock ? patience.deadline : earlier(patience.deadline, clock_now() + call->store->timing.timeout);
    if (made &&
        record_get(call->store, call->key, lock, &made->stored, patience, &made->failure) == ONELOCK_OK) {
        error_clear(&made->failure);
        record_decode(&made->stored, &made->record, &made->failure);
    }
    return made;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Whether a call like this one is past its read, and so will bring any answer that there is. */
static bool has_scout(const once_call *call, bool must_be_running)
{
    const once_call *other;
    LIST_FOREACH (other, &call->flight->calls, in_flight) {
        if (other != call && (must_be_running ? other->running : other->engaged) &&
            same_text(other->options.fingerprint, call->options.fingerprint)) {
            return true;
        }
    }
    return false;
}

reading *flight_read(once_call *call, bool last)
{
    flight *flight = call->flight;
    pthread_mutex_t *mutex = &call->store->flights_mutex;
    nanos deadline = after(call->wait_ends, call->store->timing.timeout);
    pthread_mutex_lock(mutex);
    /* A read that is under way may have been answered before this call began. */
    uint64_t needed = flight->reads_begun + 1;
    bool unread = false;
    while (!call->answer && !(unread = has_scout(call, last)) && flight->reads_ended < needed) {
        if (flight->reads_begun == flight->reads_ended) {
            flight->reads_begun++;
            pthread_mutex_unlock(mutex);
            reading *made = read_record(call, NULL);
            pthread_mutex_lock(mutex);
            reading_drop(flight->latest);
            flight->latest = made;
            flight->reads_ended++;
            pthread_cond_broadcast(&flight->read_ended);
            break;
        }
        if ((unread = !wait_until(&flight->read_ended, mutex, deadline))) {
            break;
        }
    }
    reading *found = call->answer ? share(call->answer) : unread ? reading_new() : share(flight->latest);
    call->engaged = !last && found && !found->failure.status && found->record.state != RECORD_UNKNOWN &&
                    !record_is_done(&found->record);
    pthread_mutex_unlock(mutex);
    return found;
}

void flight_answer(once_call *call, reading *answer)
{
    flight *flight = call->flight;
    pthread_mutex_lock(&call->store->flights_mutex);
    unlist(flight);
    once_call *other;
    LIST_FOREACH (other, &flight->calls, in_flight) {
        if (other != call && !other->answer && !other->options.every_ms) {
            other->answer = share(answer);
            onelock_cancel(&other->canceller);
        }
    }
    pthread_cond_broadcast(&flight->read_ended);
    pthread_mutex_unlock(&call->store->flights_mutex);
}

reading *flight_take_answer(once_call *call)
{
    pthread_mutex_lock(&call->store->flights_mutex);
    reading *answer = share(call->answer);
    pthread_mutex_unlock(&call->store->flights_mutex);
    return answer;
}

void flight_mark_running(once_call *call, bool running)
{
    pthread_mutex_lock(&call->store->flights_mutex);
    call->running = call->engaged = running;
    pthread_mutex_unlock(&call->store->flights_mutex);
}
