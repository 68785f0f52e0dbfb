/* One call of onelock_once.
 *
 * It reads the key's record, and if that has no answer, waits for the key's lock, reads again, and runs the
 * work. A handle's calls on one key form a group: they share their reads, queue for the lock in the handle,
 * and the first to learn the answer gives it to all.
 *
 * A call is a state machine. Each stage sets the next one, and may first ask the caller for a step: a wait, a
 * probe or the work. */
#ifndef ONELOCK_RECIPES_ONCE_CALL_H
#define ONELOCK_RECIPES_ONCE_CALL_H

#include "core/acquisition.h"
#include "core/canceller.h"
#include "core/records.h"
#include "recipes/once/result.h"

/* The record as a read found it, or as a run left it. It does not change, and its last user frees it. */
typedef struct snapshot {
    atomic_size_t users;
    onelock_error failure;
    driver_record stored;
    record record;
} snapshot;

typedef struct onelock_once_call once_call;
typedef void stage(once_call *call);

/* What the winner writes before it works, and the thread that keeps an at-most-once run's record alive. */
typedef struct marker {
    record record;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    bool stopping;
} marker;

struct onelock_once_call {
    onelock_store *store;
    struct shard *retained;
    const char *key;
    onelock_once_options options;
    bool probes;
    onelock_wake_fn on_wake; /* NULL if the caller's thread blocks on `wake` */
    void *on_wake_data;
    nanos began;
    nanos wait_ends;
    onelock_result *result;
    onelock_error error;
    onelock_canceller canceller; /* cancelled by the caller's, or by an answer */

    stage *next; /* NULL at the end */
    onelock_step step;
    bool abandoned;
    snapshot *snapshot; /* the latest */
    bool single_try;    /* this wait for the lock is a single try */
    bool found;         /* by a probe during the wait */
    nanos next_probe;
    int64_t probes_made;
    marker marker;

    /* The wait for the lock. The caller's own thread drives it, so no callback can delay it. */
    acquisition acquisition;
    onelock_lock *lock; /* if NULL after the wait, acquire_error says why */
    onelock_error acquire_error;
    pthread_mutex_t wake_mutex; /* guards `woken`; taken after a shard's */
    pthread_cond_t wake;
    bool woken;

    /* Guarded by the mutex of `groups`. */
    struct group_table *groups;
    struct call_group *group;
    LIST_ENTRY(onelock_once_call) in_group;
    bool has_read; /* it has read, and waits for the lock or holds it */
    bool running;
    snapshot *answer;
};

static inline void call_request_step(once_call *call, onelock_step_kind kind, stage *then)
{
    call->step = (onelock_step){.kind = kind, .result = call->result};
    call->next = then;
}

/* ---- once.c ---- */

void call_start(once_call *call);

/* After a wait for the lock, which has set call->lock or else call->acquire_error. */
void call_after_wait(once_call *call);

/* Releases the lock if it is held. Then the call ends with `status`, or waits for the lock again. */
void call_release_and_finish(once_call *call, onelock_status status);

/* ---- group.c ---- */

/* With no record yet. NULL when out of memory. */
snapshot *snapshot_new(void);
void snapshot_unref(snapshot *snapshot);

bool group_join(once_call *call);
void group_leave(once_call *call);

/* The record, as of some moment during this call. If another call will publish the answer, it reads nothing
 * and returns an empty snapshot. `last` is the read after a wait that ended as busy. NULL when out of
 * memory. */
snapshot *group_read(once_call *call, bool last);

/* The record, read under the lock by this call alone. */
snapshot *read_record(once_call *call, const onelock_lock *lock);

/* This read has its own timeout, because the call's wait may already be cancelled or over. */
snapshot *read_record_after_probe(once_call *call);

/* Gives a final record to the group's other calls, and ends their waits. Later calls form a new group. */
void group_publish(once_call *call, snapshot *answer);
snapshot *group_take_answer(once_call *call);
void group_mark_running(once_call *call, bool running);

/* Calls that begin from here on share nothing with those in progress. */
void group_detach(onelock_store *store, const char *key);

/* ---- wait.c ---- */

/* Asks for a probe, if the caller has one. `then` finds the answer in call->step.outcome. */
void call_probe(once_call *call, stage *then);

/* Waits for the lock, probing meanwhile. */
void call_await_lock(once_call *call);

/* Does what ONELOCK_STEP_WAIT asks, on this thread. */
void call_sleep(once_call *call);

/* ---- winner.c: these need the lock ---- */

void call_run(once_call *call);

/* Stores the call's result as the finished work, and gives it to the group. `found` is NULL if this call did
 * the work. Otherwise a probe found it, and `found` is the record that its run left, which has that run's
 * fingerprint or none. */
onelock_status call_store_result(once_call *call, const record *found);

/* Records that a dead winner's at-most-once run has an unknown outcome. That record lasts for `keep`. */
void call_mark_unknown(once_call *call, const record *unfinished);

#endif
