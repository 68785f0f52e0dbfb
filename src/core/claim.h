/* Claims, and what callers have of them.
 *
 * A claim is one attempt to hold one key, from when it joins the handle's queue for that key until it is
 * removed from the store. A key_ref is a lock's reference to a claim; with re-entry, a claim has several. A
 * waiter is a call that waits for a claim to be granted or released. The mutex of the key's shard guards all
 * three.
 *
 * A claim that is granted a shared hold or a permit moves from the queue to the key's list of shared holds,
 * so that the next claim in the queue can ask the store.
 *
 * A hold may have to last past its release, for a minimum hold or a ticket. The release then detaches it in
 * the store. Where the store cannot do that, the claim stays held with no key_ref.
 *
 * An exclusive hold may also be handed over from one caller to the next: see handover.h. */
#ifndef ONELOCK_CORE_CLAIM_H
#define ONELOCK_CORE_CLAIM_H

#include "base/thread_pool.h"
#include "core/claim_timing.h"
#include "core/shard.h"
#include "driver/driver.h"

#include <sys/queue.h>

/* How long a caller that already has its result waits for the cleanup, so that the key is free when it
 * returns. */
#define CLEANUP_TIMEOUT (100 * MILLISECOND)

/* A deadline that is missed by this much means that the process was paused. */
#define PAUSED_IF_LATE_BY (250 * MILLISECOND)

/* When the wait is over, a request whose connection broke is still made this many times, so that one stale
 * connection is not reported as an outage. */
enum {
    LAST_TRIES = 3
};

typedef enum loss {
    LOSS_NONE,
    LOSS_EXPIRED,
    LOSS_MAX_HOLD,
    LOSS_DROPPED,
    LOSS_CLOSED
} loss;

/* Whether the store has a hold or a queue entry of a claim. */
typedef enum presence {
    NOT_IN_STORE,
    IN_STORE,
    TAKE_UNANSWERED /* it may have, now or later; only a release ends this */
} presence;

typedef struct key_ref {
    onelock_lock *lock;
    shard *shard;
    claim *claim; /* NULL before the acquire and after the release; constant in between */
    struct key_ref *next_on_claim;
    nanos limit; /* from max_hold */
    uint64_t token;
    uint64_t hash;
    size_t key_length;
} key_ref;

typedef struct waiter waiter;

/* Tells a call that does not block that its waiter has its result. It runs with the shard locked, so it only
 * wakes a thread or queues a task. */
typedef void resume_fn(waiter *waiter);

struct waiter {
    claim *claim;           /* NULL once it has its result */
    _Atomic(shard *) shard; /* that claim's, so that a canceller can find the mutex */
    onelock_canceller *canceller;
    LIST_ENTRY(waiter) on_canceller;

    resume_fn *resume; /* NULL if the caller's thread blocks on `wake` */
    pthread_cond_t wake;
    atomic_bool woken;               /* since its last sleep began */
    const onelock_store *reads_from; /* set while its thread reads that store's notifications */
    pthread_t thread;                /* valid with reads_from */
    bool sends_requests;             /* the blocked thread makes its own, which saves two thread switches */
    bool in_batch;                   /* its key_batch collects its first request from to_send */
    claim *to_send;                  /* whose request it is to make next */

    /* For a release that has handed its hold over. It is then not its claim's `waiter`. */
    LIST_ENTRY(waiter) in_unconfirmed;
    nanos released; /* when the release began */
    nanos give_up;

    onelock_error result;
};

typedef struct handover_state {
    nanos granted;        /* when the store granted the hold */
    nanos until;          /* no handover begins after this; 0 if none may */
    uint64_t token_limit; /* from the last renewal; 0 if that failed */
    uint32_t count;       /* of handovers. The holder's token is the store's plus this */
    bool awaits_renewal;  /* the first holder has released the hold, and no other has it yet */
    char *owner;          /* room for the name of any later owner; NULL until one has a name */
    /* The releases that have handed the hold over, and wait for a renewal or release to confirm it. */
    LIST_HEAD(, waiter) unconfirmed;
} handover_state;

struct claim {
    shard *shard;
    uint64_t hash;
    claim *next_in_bucket;
    claim *next; /* in its queue or list of shared holds, which is circular */
    claim *previous;

    claim_state state; /* only claim_transition changes it */
    presence presence;
    loss loss;
    hold_mode mode;
    bool reentrant;
    bool in_shared_list;
    bool release_unanswered;
    bool for_ticket;                /* so the hold is detached only while a caller waits for the ticket */
    nanos keep_until;               /* the hold lasts until then, even after its release; or 0 */
    LIST_ENTRY(claim) in_lost;      /* from its loss until its last key_ref is released */
    onelock_error *renewal_failure; /* NULL unless the last renewal failed */

    claim_timing timing;
    timer timer;
    task request; /* a take or a release */
    task renewal;
    key_ref *refs;
    waiter *waiter;
    handover_state handover;

    uint64_t serial;
    uint64_t token;       /* while acquiring: one that the store has offered for this round */
    uint64_t driver_data; /* kept for the driver */
    uint32_t round;       /* counts takes */
    uint32_t name_length;
    nanos began;      /* its wait; 0 if memory:// granted it at once */
    nanos take_sent;  /* of the latest take */
    nanos granted_at; /* Unix time; only on memory:// */
    uint64_t thread;  /* the owner, unless the owner has a name */
    const char *owner;
    const char *label;
    char name[]; /* the URL's prefix and the key */
};

/* What a caller asks for, on each of its keys. */
typedef struct acquire_params {
    const char *label;
    const char *owner;
    uint64_t thread;
    bool reentrant;
    hold_mode mode;
    nanos wait;
    nanos began;      /* 0 until something has needed the clock */
    bool only_tries;  /* the key is not waited for, whatever `wait` is */
    nanos wait_until; /* the key is waited for until then, even if `wait` ends earlier */
    onelock_waiting_fn keep_waiting;
    void *keep_waiting_data;
    nanos last_polled; /* when keep_waiting last ran; 0 before that */
    bool cancelled;    /* keep_waiting has returned false */
} acquire_params;

nanos wait_deadline(acquire_params *params);

/* When keep_waiting is next due. NEVER if there is none, if it has returned false, or if `params` is NULL. */
nanos next_keep_waiting(const acquire_params *params);

/* Runs it, and returns its answer. No mutex may be held. */
bool run_keep_waiting(acquire_params *params);

/* ---- key_ref.c: these lock the shard themselves ---- */

/* Each returns true when the waiter has its result. Only a waiter that does not block gets false. It is then
 * resumed when it has its result, which may be before the function returns. */
bool key_ref_acquire(key_ref *ref, const char *key, acquire_params *params, waiter *waiter);
/* *give_up is the deadline for all of a lock's keys: 0 until the first of them needs one. */
bool key_ref_release(key_ref *ref, nanos *give_up, waiter *waiter);

/* For a key that one call names twice. */
void key_ref_copy(key_ref *ref, const key_ref *original);
void key_ref_set_limit(key_ref *ref, nanos limit);
void key_ref_keep_until(key_ref *ref, nanos time);
void key_ref_forbid_handover(const key_ref *ref);

/* Sets `why` if the hold has ended. */
void key_ref_describe_loss(const key_ref *ref, onelock_error *why);

/* ---- claim_state.c ---- */

void claim_transition(claim *claim, claim_event event);

/* Asserts what must be true whenever the shard is unlocked. */
void claim_check_invariants(const claim *claim);

/* ---- claim.c: these need the shard locked ---- */

/* Does whatever is due, and sets the claim's timer. Call it after any change to a claim, as the last use of
 * that claim, because it frees one that is done. */
void claim_advance(claim *claim, nanos now);

void claim_attach(claim *claim, key_ref *ref);
void claim_set_waiter(claim *claim, waiter *waiter, nanos give_up);

/* Whether that owner, asking for that mode, may enter this claim's hold while it lasts. */
bool claim_admits_owner(const claim *claim, const char *owner, uint64_t thread, hold_mode mode);

bool claim_same_label(const claim *a, const claim *b);

/* The call that waits on `queued` gets the hold, and its own claim ends. */
void claim_admit_waiter(claim *holder, claim *queued, nanos now);

/* Admits each waiting reentrant call of the holder's owner. */
void claim_admit_same_owner(claim *holder, nanos now);

/* No call can enter the hold again after this. */
void claim_clear_owner(claim *claim);

/* `failure` is NULL after a renewal that succeeded. */
void claim_record_renewal(claim *claim, const onelock_error *failure);

/* Gives the waiter, if there is one, its result. NULL is success. */
void claim_complete_wait(claim *claim, const onelock_error *result);
void waiter_complete(waiter *waiter, const onelock_error *result);

/* One function for each claim_event. The first returns true if the claim now holds, as it can on
 * memory://. */
bool claim_reach_front(claim *claim, nanos now);
void claim_grant(claim *claim, nanos now);
void claim_fail_wait(claim *claim, const onelock_error *why, nanos now);
void claim_release(claim *claim, nanos now);
void claim_lose(claim *claim, loss loss, nanos now);
void claim_remove(claim *claim, nanos now);

/* Ends the expired waits behind the first claim with `answer`. NULL is busy. */
void claim_answer_expired_waits(claim *first, const onelock_error *answer, nanos now);

onelock_status claim_describe_busy(const claim *claim, onelock_error *error);
onelock_status claim_describe_loss(const claim *claim, onelock_error *error);
onelock_status claim_describe_drop(const claim *claim, onelock_error *error);

/* For a repeated release that finds no hold, which the first try may have removed. */
onelock_status describe_lost_release_reply(const onelock_store *store, onelock_error *error);

#endif
