/* When a claim does what. Everything here is given the time, and touches nothing but the schedule. */
#ifndef ONELOCK_CORE_SCHEDULE_H
#define ONELOCK_CORE_SCHEDULE_H

#include "base/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

/* A handle's intervals, all derived from its lease and timeout. */
typedef struct timing {
    nanos lease;
    nanos timeout;
    nanos trusted;        /* the part of a lease that the holder counts on, allowing for clock drift */
    nanos renew_every;    /* also how often a waiter renews its place */
    nanos renew_patience; /* short enough that a renewal with no reply leaves time for another */
    nanos retry_cap;
} timing;

timing timing_for(nanos lease, nanos timeout, bool cheap_requests);

typedef enum claim_state {
    CLAIM_IN_LINE, /* behind another of this handle's claims on the name */
    CLAIM_ASKING,  /* first in line, and speaking to the store */
    CLAIM_HELD,
    CLAIM_LEAVING, /* still first in line, until the store is rid of it */
    CLAIM_GONE
} claim_state;

typedef struct schedule {
    claim_state state;
    bool in_flight;    /* a take or release is queued or under way */
    bool renewing;     /* a renewal is */
    bool awaited;      /* a caller waits for the outcome */
    bool overdue;      /* the wait is over, and ends with the store's next answer */
    unsigned failures; /* of requests, in a row */
    nanos wait_ends;
    nanos give_up; /* the caller gets its outcome by then, whatever the store does */
    nanos next_request;
    nanos confirmed; /* when the last take or renewal that succeeded was sent */
    nanos forget_at; /* by then the store has dropped whatever it had of the claim */

    /* Read without a lock by onelock_held. Whoever sees that either has passed sets `expires` to 0 for good.
     */
    _Atomic nanos expires;
    _Atomic nanos limit; /* from max_hold */
} schedule;

typedef enum step {
    STEP_REST,
    STEP_TAKE,
    STEP_RENEW,
    STEP_RELEASE,
    STEP_OVERDUE,
    STEP_GIVE_UP,
    STEP_EXPIRE,
    STEP_OVERRUN,
    STEP_FORGET
} step;

/* What is to be done now. With STEP_REST, *due is when to ask again. */
step schedule_next(const schedule *schedule, nanos now, nanos *due);

/* Starts the lease from a take that was sent at `sent`. False if too little of it is left to start work on.
 */
bool schedule_grant(schedule *schedule, const timing *timing, nanos sent, nanos now);

/* Extends the lease from a renewal that was sent at `sent`, unless it has ended. */
void schedule_renewed(schedule *schedule, const timing *timing, nanos sent, nanos now);

/* The server that confirmed the hold is no longer the primary. Shortens the lease to the time within which a
 * holder is told of a dropped lock. A renewal that succeeds before then restores it. */
void schedule_demoted(schedule *schedule, const timing *timing);

/* Backs off after a failed request. */
void schedule_failed(schedule *schedule, const timing *timing, nanos now);

/* What is left of the hold. Once this has been 0 it stays 0. Needs no lock. */
nanos schedule_remaining(schedule *schedule, nanos now);

#endif
