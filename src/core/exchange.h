/* Carries claims' requests to the driver, and its answers and news back to the claims. */
#ifndef ONELOCK_CORE_EXCHANGE_H
#define ONELOCK_CORE_EXCHANGE_H

#include "core/claim.h"

/* Makes the claim's take or release on this thread. Unlocks the shard meanwhile, and may free the claim. */
void exchange_here(claim *claim);

/* Renews a held claim on this thread, beside any renewal of the thread pool's. Unlocks the shard meanwhile.
 */
onelock_status exchange_renew_here(claim *claim, nanos deadline, onelock_error *error);

task_batch_fn exchange_takes;
task_batch_fn exchange_renewals;
task_batch_fn exchange_releases;

/* news.c */
extern const driver_host exchange_host;

#endif
