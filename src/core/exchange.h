/* Carries claims' requests to the driver, and its answers and news back to the claims. */
#ifndef ONELOCK_CORE_EXCHANGE_H
#define ONELOCK_CORE_EXCHANGE_H

#include "core/claim.h"

/* Makes the claim's take or release on this thread. Unlocks the shard meanwhile, and may free the claim. */
void exchange_here(claim *claim);

crew_work_fn exchange_takes;
crew_work_fn exchange_renewals;
crew_work_fn exchange_releases;

/* news.c */
extern const driver_host exchange_host;

#endif
