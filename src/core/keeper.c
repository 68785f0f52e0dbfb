#include "core/keeper.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "base/thread.h"
#include "core/claim.h"
#include "core/store.h"

#include <sys/timerfd.h>
#include <unistd.h>

void keeper_wake_by(keeper *keeper, nanos due)
{
    /* The alarm is never put back, so a stream of short holds costs no system call. */
    if (due >= keeper->set_for) {
        return;
    }
    pthread_mutex_lock(&keeper->mutex);
    if (due < keeper->set_for) {
        keeper->set_for = due;
        struct itimerspec setting = {.it_value = to_timespec(later(due, 1))};
        timerfd_settime(keeper->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
    }
    pthread_mutex_unlock(&keeper->mutex);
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

static void *keep(void *argument)
{
    onelock_store *store = argument;
    keeper *keeper = &store->keeper;
    for (;;) {
        uint64_t rings;
        if (read(keeper->alarm, &rings, sizeof rings) < 0 && errno != EINTR) {
            return NULL;
        }
        pthread_mutex_lock(&keeper->mutex);
        bool stopping = keeper->stopping;
        keeper->set_for = stopping ? 0 : NEVER;
        pthread_mutex_unlock(&keeper->mutex);
        if (stopping) {
            return NULL;
        }
        for (size_t i = 0; i < SHARD_COUNT; i++) {
            keeper_wake_by(keeper, run_timers(&store->shards[i]));
        }
    }
}

onelock_status keeper_start(onelock_store *store, onelock_error *error)
{
    keeper *keeper = &store->keeper;
    pthread_mutex_init(&keeper->mutex, NULL);
    keeper->set_for = NEVER;
    keeper->alarm = fd_above_stdio(timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC));
    if (keeper->alarm < 0) {
        return error_system(error, errno, "cannot make a timer");
    }
    int failure = thread_start(&keeper->thread, "onelock-keeper", keep, store);
    if (failure) {
        close(keeper->alarm);
        return error_system(error, failure, "cannot start a thread");
    }
    return ONELOCK_OK;
}

void keeper_stop(keeper *keeper)
{
    keeper->stopping = true;
    keeper_wake_by(keeper, 0);
    pthread_join(keeper->thread, NULL);
    close(keeper->alarm);
}
