/* A random run-once call, and the checks of its outcome. */
#include "simulation/model.h"

#include <stdlib.h>
#include <string.h>

/* Every call on a key has the same kind. */
typedef enum once_kind {
    PLAIN,
    FINGERPRINTED,
    AT_MOST_ONCE,
    PROBED,
    KIND_COUNT
} once_kind;

typedef struct once_key {
    const call *committed; /* the last whose work succeeded */
    const call *answered;  /* the one whose result has been given to a caller */
    int generation;        /* of the handle, where that is the store */
} once_key;

static once_key once_keys[KEYS_MAX];
static const char *fingerprints[CALLS_MAX];

void forget_once_runs(void)
{
    memset(once_keys, 0, sizeof once_keys);
}

static once_kind kind_of(const call *call)
{
    return (once_kind)(call->keys[0] % KIND_COUNT);
}

/* A memory store forgets all at its close, so a call that outlives its handle has nothing to compare with. */
static once_key *state_of(const call *call)
{
    static once_key unused;
    once_key *key = &once_keys[call->keys[0]];
    if (the_settings.in_memory && is_closed(call)) {
        return memset(&unused, 0, sizeof unused);
    }
    if (the_settings.in_memory && key->generation != call->generation) {
        *key = (once_key){.generation = call->generation};
    }
    return key;
}

static void give_result(onelock_result *result, const call *winner)
{
    name text = name_of(winner->number);
    onelock_result_append(result, text.text, strlen(text.text));
}

static bool work(const onelock_lock *lock, onelock_result *result, void *data)
{
    call *call = data;
    const once_key *key = state_of(call);
    TRACE("call %d does the work", call->number);
    grant_count++;
    /* A paused winner may start late, but then it knows that it has lost its lock. */
    const struct call *earlier = kind_of(call) == AT_MOST_ONCE ? key->committed : key->answered;
    if (earlier && (kind_of(call) == AT_MOST_ONCE || onelock_held(lock))) {
        fail("run-once: call %d repeats the work of call %d", call->number, earlier->number);
    }
    sleep_for(random_below(one_in(10) ? 2 * the_settings.lease : 4 * the_settings.latency));
    give_result(result, call);
    bool succeeds = !one_in(4);
    if (succeeds) {
        state_of(call)->committed = call;
    }
    return succeeds;
}

static onelock_finding probe(onelock_result *result, void *data)
{
    const call *winner = state_of(data)->committed;
    if (winner) {
        give_result(result, winner);
    }
    return winner ? ONELOCK_DONE : ONELOCK_NOT_DONE;
}

static void check_result(const call *call, const onelock_result *result)
{
    const struct call *winner = &calls[strtol(onelock_result_bytes(result, NULL), NULL, 10)];
    once_key *key = state_of(call);
    if (winner->keys[0] != call->keys[0] || fingerprints[winner->number] != fingerprints[call->number]) {
        fail("run-once: call %d gets the result of call %d, another request", call->number, winner->number);
    }
    /* A probe may find work whose result was never stored. */
    if (kind_of(call) != PROBED) {
        if (key->answered && key->answered != winner) {
            fail("run-once: calls get the results of both %d and %d", key->answered->number, winner->number);
        }
        key->answered = winner;
    }
}

static bool has_cause(const call *call, onelock_status status, bool ran)
{
    bool disturbed = is_closed(call) || disturbed_since(call->client, call->began);
    switch (status) {
    case ONELOCK_OK:
        return true;
    case ONELOCK_BUSY:
        return call->contended && virtual_time >= call->began + call->wait;
    case ONELOCK_FAILED:
        return ran;
    case ONELOCK_LOST:
        return ran && disturbed;
    case ONELOCK_UNKNOWN:
        return kind_of(call) == AT_MOST_ONCE;
    case ONELOCK_MISMATCH:
        return kind_of(call) == FINGERPRINTED;
    case ONELOCK_CANCELLED:
        return is_closed(call);
    default:
        return status == ONELOCK_UNAVAILABLE && disturbed;
    }
}

void make_once_call(call *call)
{
    /* The keys move on as the run does, so that few calls find their work done long ago. */
    int window = KEYS_MAX - LOCK_KEYS_MAX - 2;
    call->keys[call->key_count++] = LOCK_KEYS_MAX + call->number * window / CALLS_MAX + (int)random_below(2);
    call->mode.kind = HOLD_EXCLUSIVE;
    call->wait = one_in(3) ? 0 : MILLISECOND * (1 + random_below(2 * the_settings.lease / MILLISECOND));
    call->phase = CALL_RUNNING_ONCE;
    fingerprints[call->number] = kind_of(call) != FINGERPRINTED ? NULL : one_in(4) ? "other" : "usual";
    note_call_began(call);
    name label = name_of(call->number);
    const onelock_once_options *options =
        ONELOCK_ONCE_OPTIONS(.wait_ms = call->wait ? call->wait / MILLISECOND : ONELOCK_NO_WAIT,
                             .keep_ms = 2 * DAY / MILLISECOND, .label = label.text,
                             .fingerprint = fingerprints[call->number],
                             .at_most_once = kind_of(call) == AT_MOST_ONCE,
                             .probe = kind_of(call) == PROBED ? probe : NULL,
                             .probe_interval_ms = the_settings.lease / MILLISECOND / 16);
    onelock_result *result;
    onelock_error error;
    onelock_once(call->client->store, name_of(call->keys[0]).text, options, work, call, &result, &error);
    TRACE("call %d is %s %s", call->number, onelock_status_name(error.status), error.message);
    if (!has_cause(call, error.status, onelock_result_ran(result))) {
        fail("promise 6: call %d has no reason to be %s: %s", call->number, onelock_status_name(error.status),
             error.message);
    }
    if (error.status == ONELOCK_OK) {
        check_result(call, result);
    }
    onelock_result_free(result);
    note_call_ended(call);
}
