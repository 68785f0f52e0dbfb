/* Counts the threads that are using an object, so that a close can wait for them. */
#ifndef ONELOCK_BASE_USE_COUNT_H
#define ONELOCK_BASE_USE_COUNT_H

#include "base/thread.h"

typedef struct use_count {
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t use_ended;
    size_t users;
    bool closed;
    bool closed_in_use; /* use_count_close has returned false */
} use_count;

/* One use, on the stack of its thread. */
typedef struct use_mark {
    use_count *count;
    struct use_mark *outer;
} use_mark;

void use_count_init(use_count *count);

/* False once it is closed. */
bool use_begin(use_count *count, use_mark *use);

/* True for the last use to end after use_count_close has returned false. */
bool use_end(use_mark *use);

/* For a worker thread that the thread of `owner` waits for. If the worker calls use_count_close, that does
 * not wait for `owner`, which would be a deadlock. */
void use_share(const use_mark *owner, use_mark *use);
void use_unshare(const use_mark *use);

/* Waits, until the deadline at most, for the uses of other threads to end. True if no use is left. */
bool use_count_close(use_count *count, nanos deadline);

#endif
