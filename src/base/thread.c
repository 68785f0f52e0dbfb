#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

typedef struct launch {
    const char *name;
    void *(*run)(void *);
    void *argument;
} launch;

static void *launch_thread(void *argument)
{
    launch plan = *(launch *)argument;
    free(argument);
    prctl(PR_SET_NAME, plan.name);
    return plan.run(plan.argument);
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    launch *plan = malloc(sizeof *plan);
    if (!plan) {
        return ENOMEM;
    }
    *plan = (launch){name, run, argument};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, launch_thread, plan);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        free(plan);
    }
    return failure;
}

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, nanos deadline)
{
    nanos left = deadline - clock_now();
    if (left <= 0) {
        return false;
    }
    /* A condition cannot wait on the clock that counts suspend. */
    struct timespec until = to_timespec(clock_read(CLOCK_MONOTONIC) + earlier(left, DAY));
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
    return true;
}
