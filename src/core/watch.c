#include "base/thread.h"
#include "core/events.h"
#include "core/lock.h"
#include "core/store.h"

static bool is_silenced(watch *watch)
{
    pthread_mutex_lock(&watch->mutex);
    bool silenced = watch->silenced;
    pthread_mutex_unlock(&watch->mutex);
    return silenced;
}

static void tell_loss(task *task)
{
    watch *watch = CONTAINER_OF(task, struct watch, task);
    onelock_lock *lock = watch->lock;
    pthread_mutex_lock(&watch->mutex);
    if (!watch->silenced) {
        watch->telling = true;
        watch->told = true;
        watch->teller = pthread_self();
        pthread_mutex_unlock(&watch->mutex);
        onelock_error why;
        lock_explain_loss(lock, &why);
        events_report(lock, ONELOCK_EVENT_LOST, &why);
        if (watch->on_lost && !is_silenced(watch)) {
            watch->on_lost(lock, &why, watch->on_lost_data);
        }
        pthread_mutex_lock(&watch->mutex);
        watch->telling = false;
        pthread_cond_broadcast(&watch->quiet);
    }
    pthread_mutex_unlock(&watch->mutex);
    lock_drop(lock);
}

void watch_init(watch *watch, onelock_lock *lock, const onelock_options *options)
{
    *watch = (struct watch){
        .lock = lock,
        .on_lost = options->on_lost,
        .on_lost_data = options->on_lost_data,
        .task = {.run = tell_loss},
        .users = 1,
    };
    pthread_mutex_init(&watch->mutex, NULL);
    pthread_cond_init(&watch->quiet, NULL);
}

void watch_retain(onelock_lock *lock)
{
    pthread_mutex_lock(&lock->watch->mutex);
    lock->watch->users++;
    pthread_mutex_unlock(&lock->watch->mutex);
}

bool watch_release(onelock_lock *lock)
{
    pthread_mutex_lock(&lock->watch->mutex);
    bool last = --lock->watch->users == 0;
    pthread_mutex_unlock(&lock->watch->mutex);
    return last;
}

static void post_once(watch *watch)
{
    if (watch->armed && !watch->posted && !watch->silenced) {
        watch->posted = true;
        watch->users += thread_pool_submit(&watch->lock->store->callbacks, CALLBACK_LOSS, &watch->task);
    }
}

void watch_arm(onelock_lock *lock)
{
    watch *watch = lock->watch;
    pthread_mutex_lock(&watch->mutex);
    watch->armed = true;
    if (!watch->silenced && !onelock_held(lock)) {
        post_once(watch);
    }
    pthread_mutex_unlock(&watch->mutex);
}

void watch_notice_loss(onelock_lock *lock)
{
    if (lock->watch) {
        pthread_mutex_lock(&lock->watch->mutex);
        post_once(lock->watch);
        pthread_mutex_unlock(&lock->watch->mutex);
    }
}

bool watch_silence(onelock_lock *lock)
{
    watch *watch = lock->watch;
    pthread_mutex_lock(&watch->mutex);
    watch->silenced = true;
    while (watch->telling && !pthread_equal(watch->teller, pthread_self())) {
        pthread_cond_wait(&watch->quiet, &watch->mutex);
    }
    bool told = watch->told;
    pthread_mutex_unlock(&watch->mutex);
    return told;
}
