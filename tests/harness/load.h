/* Handles that contend for one key, and each keep another, while servers fail under them. */
#ifndef ONELOCK_TESTS_HARNESS_LOAD_H
#define ONELOCK_TESTS_HARNESS_LOAD_H

#include "harness/runner.h"

/* Starts a thread on the handle. */
void load_add(onelock_store *store);

/* Returns once each handle has had more grants, and a renewal that was sent after now. */
void load_await_progress(void);

/* Fails the case if a hold was lost or overlapped another, a wait failed, or a token did not rise. */
void load_stop(void);

/* Only ends the threads, and tells how many there were. */
size_t load_end_threads(void);

#endif
