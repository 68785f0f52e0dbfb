/* How a blocked caller sleeps and is woken. The shard of the waiter's claim is locked in both calls. */
#ifndef ONELOCK_CORE_WAITER_SLEEP_H
#define ONELOCK_CORE_WAITER_SLEEP_H

#include "core/claim.h"

/* Unlocks the shard meanwhile. It may return early. */
void waiter_sleep(shard *shard, waiter *waiter, nanos deadline);
void waiter_wake(waiter *waiter);

#endif
