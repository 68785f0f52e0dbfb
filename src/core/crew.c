#include "core/crew.h"

#include "base/thread.h"
#include "core/store.h"

void crew_init(crew *crew, onelock_store *store, const crew_plan *plan)
{
    *crew = (struct crew){.store = store, .plan = plan};
    pthread_mutex_init(&crew->mutex, NULL);
    pthread_cond_init(&crew->work_waits, NULL);
}

static void work_one_batch(crew *crew)
{
    task *batch[BATCH_MAX];
    size_t count = 0;
    for (; crew->first && count < crew->plan->batch; crew->first = crew->first->next) {
        batch[count++] = crew->first;
    }
    crew->queued -= count;
    pthread_mutex_unlock(&crew->mutex);
    crew->plan->work(crew->store, batch, count);
    pthread_mutex_lock(&crew->mutex);
}

static void *crew_thread(void *argument)
{
    crew *crew = argument;
    pthread_mutex_lock(&crew->mutex);
    while (crew->first || !crew->finishing) {
        if (crew->first) {
            crew->idle--;
            work_one_batch(crew);
            crew->idle++;
        } else {
            pthread_cond_wait(&crew->work_waits, &crew->mutex);
        }
    }
    pthread_mutex_unlock(&crew->mutex);
    shard_unpin(&crew->store->shards[0]);
    return NULL;
}

static void staff(crew *crew)
{
    if (crew->finishing || crew->started == crew->plan->size ||
        crew->queued <= crew->idle * crew->plan->batch) {
        return;
    }
    if (thread_start(&crew->threads[crew->started], crew->plan->name, crew_thread, crew) != 0) {
        keeper_wake_by(&crew->store->keeper, clock_now() + 10 * MILLISECOND);
        return;
    }
    /* A callback may close the store under its own thread. */
    shard_pin(&crew->store->shards[0]);
    crew->started++;
    crew->idle++;
}

void crew_staff(crew *crew)
{
    pthread_mutex_lock(&crew->mutex);
    staff(crew);
    pthread_mutex_unlock(&crew->mutex);
}

bool crew_submit(crew *crew, task *task)
{
    pthread_mutex_lock(&crew->mutex);
    bool accepted = !crew->finished;
    if (accepted) {
        task->next = NULL;
        *(crew->first ? &crew->last->next : &crew->first) = task;
        crew->last = task;
        crew->queued++;
        staff(crew);
        pthread_cond_signal(&crew->work_waits);
    }
    pthread_mutex_unlock(&crew->mutex);
    return accepted;
}

void crew_finish(crew *crew)
{
    pthread_mutex_lock(&crew->mutex);
    crew->finishing = true;
    pthread_cond_broadcast(&crew->work_waits);
    pthread_mutex_unlock(&crew->mutex);
    for (size_t i = 0; i < crew->started; i++) {
        if (pthread_equal(crew->threads[i], pthread_self())) {
            pthread_detach(crew->threads[i]);
        } else {
            pthread_join(crew->threads[i], NULL);
        }
    }
    pthread_mutex_lock(&crew->mutex);
    while (crew->first) {
        work_one_batch(crew);
    }
    crew->finished = true;
    pthread_mutex_unlock(&crew->mutex);
}
