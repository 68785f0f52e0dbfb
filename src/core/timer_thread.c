#include "core/timer_thread.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "base/thread.h"
#include "core/claim.h"
#include "core/store.h"

#include <sys/timerfd.h>
#include <unistd.h>

void timer_thread_wake_by(timer_thread *timer_thread, nanos due)
{
    /* The timer is never moved to a later time, so a stream of short holds costs no system call. */
    if (due >= timer_thread->set_for) {
        return;
    }
    pthread_mutex_lock(&timer_thread->mutex);
    if (due < timer_thread->set_for) {
        timer_thread->set_for = due;
        /* A relative time, because tools such as libfaketime shift the clock that this process reads. */
        struct itimerspec setting = {.it_value = to_timespec(later(due - clock_now(), 1))};
        timerfd_settime(timer_thread->timer_fd, 0, &setting, NULL);
    }
    pthread_mutex_unlock(&timer_thread->mutex);
}

static nanos run_timers(shard *shard)
{
    pthread_mutex_lock(&shard->mutex);
    nanos now = clock_now();
    while (shard->timers.first && shard->timers.first->due <= now) {
        claim_advance(CONTAINER_OF(shard->timers.first, claim, timer), now);
    }
    nanos due = shard->timers.first ? shard->timers.first->due : NEVER;
    pthread_mutex_unlock(&shard->mutex);
    return due;
}

static void *run_thread(void *argument)
{
    onelock_store *store = argument;
    timer_thread *timer_thread = &store->timer_thread;
    for (;;) {
        uint64_t expirations;
        if (read(timer_thread->timer_fd, &expirations, sizeof expirations) < 0 && errno != EINTR) {
            return NULL;
        }
        pthread_mutex_lock(&timer_thread->mutex);
        bool stopping = timer_thread->stopping;
        timer_thread->set_for = stopping ? 0 : NEVER;
        pthread_mutex_unlock(&timer_thread->mutex);
        if (stopping) {
            return NULL;
        }
        for (size_t i = 0; i < SHARD_COUNT; i++) {
            timer_thread_wake_by(timer_thread, run_timers(&store->shards[i]));
        }
    }
}

onelock_status timer_thread_start(onelock_store *store, onelock_error *error)
{
    timer_thread *timer_thread = &store->timer_thread;
    pthread_mutex_init(&timer_thread->mutex, NULL);
    timer_thread->set_for = NEVER;
    timer_thread->timer_fd = fd_above_stdio(timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC));
    if (timer_thread->timer_fd < 0) {
        return error_system(error, errno, "cannot make a timer");
    }
    int failure = thread_start(&timer_thread->thread, "onelock-timer", run_thread, store);
    if (failure) {
        close(timer_thread->timer_fd);
        return error_system(error, failure, "cannot start a thread");
    }
    return ONELOCK_OK;
}

void timer_thread_stop(timer_thread *timer_thread)
{
    timer_thread->stopping = true;
    timer_thread_wake_by(timer_thread, 0);
    pthread_join(timer_thread->thread, NULL);
    close(timer_thread->timer_fd);
}
