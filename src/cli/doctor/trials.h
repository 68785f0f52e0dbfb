/* The operations that doctor tries. Each uses a random key or job type, and removes what it made. */
#ifndef ONELOCK_CLI_DOCTOR_TRIALS_H
#define ONELOCK_CLI_DOCTOR_TRIALS_H

#include "options.h"

typedef struct trial {
    bool tried;
    onelock_error result;
} trial;

typedef struct trials {
    onelock_checkup *checkup; /* NULL if the checkup failed, and then checkup_error says why */
    onelock_error checkup_error;
    trial locking;
    trial renewal;
    trial results;
    trial jobs;
    int64_t round_trip_us;
} trials;

static inline bool trial_passed(const trial *trial)
{
    return trial->tried && trial->result.status == ONELOCK_OK;
}

static inline bool trial_failed(const trial *trial)
{
    return trial->tried && trial->result.status != ONELOCK_OK;
}

/* The caller frees trials->checkup. */
void run_trials(const options *options, onelock_store *store, trials *trials);

#endif
