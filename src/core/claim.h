/* Claims, and the callers' side of them.
 *
 * A claim is one attempt to hold one key, from its place in the handle's line to its removal from the store.
 * A stake is a lock handle's share in a claim; re-entry gives a claim several. A waiter is a call that waits
 * for a claim to be granted or to be gone. The mutex of the key's shard guards all three.
 *
 * A claim that is granted a shared hold or a permit steps aside, so that the next in line can ask. Those form
 * a second line for the key, of sharers, in which order means nothing. */
#ifndef ONELOCK_CORE_CLAIM_H
#define ONELOCK_CORE_CLAIM_H

#include "base/thread_pool.h"
#include "core/schedule.h"
#include "core/shard.h"
#include "stores/driver.h"

#include <sys/queue.h>

/* How long a caller that has its result already stays for the clean-up, so that it leaves a free key behind.
 */
#define TIDY_PATIENCE (100 * MILLISECOND)

/* A deadline that is missed by this much means that the process was not running. */
#define STOPPED_IF_LATE_BY (250 * MILLISECOND)

typedef enum loss {
    LOSS_NONE,
    LOSS_EXPIRED,
    LOSS_OVERRUN,
    LOSS_DROPPED,
    LOSS_CLOSED
} loss;

typedef struct stake {
    onelock_lock *lock;
    shard *shard;
    claim *claim; /* NULL until it is taken, and once it is given back; fixed in between, from the grant on */
    struct stake *next_on_claim;
    nanos limit;
    uint64_t token;
    uint64_t hash;
    size_t key_length;
} stake;

typedef struct waiter waiter;

/* Tells a call that does not block that its waiter's result is in. It runs with the shard locked, so it only
 * wakes a thread or queues a task. */
typedef void resume_fn(waiter *waiter);

struct waiter {
    claim *claim;           /* NULL once the result is in */
    _Atomic(shard *) shard; /* that claim's, for a canceller to find the mutex */
    onelock_canceller *canceller;
    LIST_ENTRY(waiter) on_canceller;

    resume_fn *resume; /* NULL if the caller's thread blocks on `wake` */
    pthread_cond_t wake;
    bool sends;    /* the blocked thread makes its own requests, which saves two thread switches */
    claim *errand; /* whose request it is to make */

    onelock_error result;
};

struct claim {
    shard *shard;
    uint64_t hash;
    claim *next_in_bucket;
    claim *behind; /* the line is a ring */
    claim *ahead;
    bool first;
    bool sharer;
    bool overdue_behind;   /* on the first claim: the line may have overdue claims, */
    bool reentrant_behind; /* or some that would enter their owner's hold */
    bool reentrant;
    bool placed; /* the store may have a hold or a place of this claim's */
    bool unsure; /* a release may have been carried out without our hearing of it */
    bool strays; /* a take got no reply, and may still be on its way */
    loss loss;
    hold_mode mode;
    LIST_ENTRY(claim) in_lost;      /* from its loss until its last stake is given back */
    onelock_error *renewal_failure; /* NULL unless the last renewal failed */

    schedule schedule;
    timer timer;
    task errand; /* for a take or a release */
    task renewal;
    stake *stakes;
    waiter *waiter;

    uint64_t serial;
    uint64_t token; /* while asking: one that the store has offered for this round */
    uint64_t note;  /* kept for the driver */
    uint32_t round; /* counts takes */
    uint32_t name_length;
    nanos asked;      /* when that round's take was sent */
    nanos granted_at; /* Unix time; only where the handle is the store */
    uint64_t thread;  /* the owner, unless it has a name */
    const char *owner;
    const char *label;
    char name[]; /* the URL's prefix and the key */
};

/* What a caller asks of each of its keys. */
typedef struct terms {
    const char *label;
    const char *owner;
    uint64_t thread;
    bool reentrant;
    hold_mode mode;
    nanos wait;
    nanos began; /* 0 until something has needed the clock */
    onelock_waiting_fn keep_waiting;
    void *keep_waiting_data;
    nanos consulted; /* when keep_waiting last ran; 0 before that */
} terms;

nanos terms_wait_ends(terms *terms);

/* ---- stake.c: these lock the shard themselves ---- */

/* Each returns true when the waiter's result is in. False, which only a waiter that does not block gets,
 * means that it will be resumed when it is, and may have been already. */
bool stake_take(stake *stake, const char *key, terms *terms, waiter *waiter);
/* *give_up is the deadline for all of a lock's stakes: 0 until the first of them needs one. */
bool stake_give_back(stake *stake, nanos *give_up, waiter *waiter);

/* For a key that one call names twice. */
void stake_share(stake *stake, const struct stake *twin);
void stake_limit(stake *stake, nanos limit);

/* Sets `why` if the stake's hold has ended. */
void stake_explain_loss(const stake *stake, onelock_error *why);

/* ---- claim.c: these need the shard locked ---- */

/* Does whatever is due, and sets the claim's timer. It frees a claim that is done with, and so must follow,
 * as the last use of the claim, any change to it. */
void claim_advance(claim *claim, nanos now);

void claim_attach(claim *claim, stake *stake);
void claim_await(claim *claim, waiter *waiter);
/* Whether that owner, asking for that mode, may enter this claim's hold while it lasts. */
bool claim_admits_owner(const claim *claim, const char *owner, uint64_t thread, hold_mode mode);

/* `failure` is NULL after a renewal that succeeded. */
void claim_note_renewal(claim *claim, const onelock_error *failure);

/* Gives the waiter, if there is one, its result; NULL is success. */
void claim_settle(claim *claim, const onelock_error *result);

/* The claim has come to the front of its line. True if that has made it a holder, as it can in memory. */
bool claim_lead(claim *claim, nanos now);
void claim_hold(claim *claim, nanos now);

/* Ends the wait of a claim that is in line or asking. A hold ends only by its release or by claim_lose. */
void claim_refuse(claim *claim, const onelock_error *why, nanos now);
void claim_lose(claim *claim, loss loss, nanos now);

/* Ends the wait or the hold, and starts to rid the store of the claim. */
void claim_leave(claim *claim, nanos now);

/* Ends the overdue waits behind the first claim with `answer`; NULL is busy. */
void claim_answer_overdue(claim *first, const onelock_error *answer, nanos now);

onelock_status claim_describe_busy(const claim *claim, onelock_error *error);
onelock_status claim_describe_loss(const claim *claim, onelock_error *error);

#endif
