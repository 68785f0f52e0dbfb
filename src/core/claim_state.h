/* The states of a claim, and the events that change them. docs/architecture.md has the diagram. */
#ifndef ONELOCK_CORE_CLAIM_STATE_H
#define ONELOCK_CORE_CLAIM_STATE_H

typedef enum claim_state {
    CLAIM_ILLEGAL,   /* in the table of transitions: that event cannot happen in that state */
    CLAIM_QUEUED,    /* waits behind another of this handle's claims on the key */
    CLAIM_ACQUIRING, /* is first in the queue, and asks the store for the key */
    CLAIM_HELD,
    CLAIM_RELEASING, /* stays first in the queue until the store no longer has it */
    CLAIM_DONE,
    CLAIM_STATE_COUNT
} claim_state;

typedef enum claim_event {
    EVENT_AT_FRONT, /* of the queue */
    EVENT_GRANTED,
    EVENT_WAIT_ENDED, /* without a grant: busy, cancelled, failed, or the owner entered another claim's hold
                       */
    EVENT_RELEASED,   /* by its last holder */
    EVENT_LOST,
    EVENT_REMOVED, /* the store has nothing of it, or is no longer asked */
    EVENT_COUNT
} claim_event;

#endif
