/* What the native methods for jobs share. */
#ifndef ONELOCK_JAVA_JOBS_H
#define ONELOCK_JAVA_JOBS_H

#include "support.h"

#include <onelock/jobs.h>

/* An onelock_job_fn whose data is a writer. */
void write_job(const onelock_job *job, void *out);

#endif
