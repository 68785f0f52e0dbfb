/* What `jobs work` prints about its jobs, and what it counts of them. Only the dispatcher's thread uses it.
 */
#ifndef ONELOCK_CLI_JOBS_PROGRESS_H
#define ONELOCK_CLI_JOBS_PROGRESS_H

#include "options.h"

#include <onelock/jobs.h>

typedef struct progress {
    bool quiet;
    bool shows_counts; /* on one line of the terminal, in place of a line for each job that is done */
    int64_t shown_at_ms;
    int64_t expected; /* the jobs that were due at the start */
    int64_t done;
    int64_t failed;
    int64_t retrying;   /* the jobs whose last attempt here failed, and that have attempts left */
    void *retrying_ids; /* a tsearch tree */
} progress;

void progress_begin(progress *progress, const options *options, onelock_store *store);
void progress_end(progress *progress);

/* The dispatcher's hook. Its data is the `progress`. */
void progress_on_event(const onelock_dispatch_event *event, void *data);

#endif
