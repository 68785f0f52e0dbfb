/* Running a job's handler, and the calls that a handler makes about its job. */
#include "base/error.h"
#include "jobs/dispatcher.h"

/* A stop may come from a signal handler, which cannot signal a condition variable. So a check polls. */
#define CHECK_INTERVAL (20 * MILLISECOND)

/* A handler may pass a copy of its job, on any thread. So the job's address says nothing, and its attempt is
 * found in this list by the address of the payload. */
static pthread_mutex_t running_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, attempt) running;
static _Thread_local attempt *running_here;

static void lock_running(void)
{
    pthread_mutex_lock(&running_mutex);
}

static void unlock_running(void)
{
    pthread_mutex_unlock(&running_mutex);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_running, unlock_running, unlock_running);
}

static bool is_attempt_of(const attempt *attempt, const onelock_job *job)
{
    return attempt->job.payload == job->payload && attempt->job.id == job->id;
}

/* *left is what remains of the lease. */
static onelock_status check_job(const onelock_job *job, nanos *left, onelock_error *error)
{
    *left = 0;
    if (!job) {
        return error_set(error, ONELOCK_INVALID, "the `job` argument is NULL");
    }
    if (running_here && is_attempt_of(running_here, job)) {
        return attempt_check(running_here, left, error);
    }
    lock_running();
    attempt *found = LIST_FIRST(&running);
    while (found && !is_attempt_of(found, job)) {
        found = LIST_NEXT(found, in_running);
    }
    onelock_status status =
        found ? attempt_check(found, left, error)
              : error_set(error, ONELOCK_INVALID,
                          "no handler in this process is running that job: pass the job that the handler was "
                          "given, or an unchanged copy, before the handler returns");
    unlock_running();
    return status;
}

int64_t onelock_job_remaining_ms(const onelock_job *job)
{
    nanos left;
    check_job(job, &left, NULL);
    return left / MILLISECOND;
}

onelock_status onelock_job_check(const onelock_job *job, int64_t ms, onelock_error *error)
{
    nanos deadline = ms < 0 ? NEVER : after(clock_now(), from_ms(ms));
    for (;;) {
        nanos left;
        onelock_status status = check_job(job, &left, error);
        nanos now = clock_now();
        if (status != ONELOCK_OK || now >= deadline) {
            return status;
        }
        struct timespec pause = to_timespec(earlier(earlier(deadline - now, left), CHECK_INTERVAL));
        nanosleep(&pause, NULL);
    }
}

static void call_handler(attempt *attempt)
{
    lock_running();
    LIST_INSERT_HEAD(&running, attempt, in_running);
    unlock_running();
    running_here = attempt;
    /* So that a close from the handler does not wait for the dispatcher, which waits for the handler. */
    use_mark use;
    use_share(&attempt->dispatcher->queue.use, &use);
    attempt->result.status = attempt->type->handler(&attempt->job, attempt->type->data, &attempt->result);
    use_unshare(&use);
    running_here = NULL;
    lock_running();
    LIST_REMOVE(attempt, in_running);
    unlock_running();
}

void handler_run(task *task)
{
    attempt *attempt = CONTAINER_OF(task, struct attempt, task);
    onelock_error *result = &attempt->result;
    if (attempt_check(attempt, &(nanos){0}, result) == ONELOCK_OK) {
        call_handler(attempt);
    }
    result->message[sizeof result->message - 1] = '\0';
    attempt_set_returned(attempt);
}
