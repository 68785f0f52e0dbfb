/* What a member's error means. */
#ifndef ONELOCK_STORES_ETCD_ERRORS_H
#define ONELOCK_STORES_ETCD_ERRORS_H

#include "stores/etcd/channel.h"

typedef enum error_cause {
    CAUSE_UNKNOWN, /* or there was no answer: a write may have been applied */
    CAUSE_MEMBER,  /* this member did nothing, and another may serve the request */
    CAUSE_NEEDS_LOGIN,
    CAUSE_LOGINS_DISABLED,
    CAUSE_NO_PERMISSION,
    CAUSE_NO_LEASE,
    CAUSE_NO_SPACE, /* the write that passes the quota is applied, and gets this too */
    CAUSE_TOO_LARGE,
    CAUSE_OTHER /* every member would refuse it */
} error_cause;

typedef struct error_meaning {
    error_cause cause;
    onelock_status status;
    const char *advice; /* to follow the member's message */
} error_meaning;

error_meaning meaning_of(grpc_code code, const char *message);

#endif
