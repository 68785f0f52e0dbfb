/* Completion queues, through which bindings get callbacks on their own threads. */
#include "base/error.h"
#include "base/pack_text.h"
#include "base/thread_pool.h"

#include <limits.h>
#include <onelock/binding.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

typedef struct item {
    TAILQ_ENTRY(item) in_queue;
    bool queued;
    bool is_event;
} item;

struct onelock_queue {
    atomic_size_t users; /* its owner, and each completion */
    int fd;
    thread_pool steps;
    struct queued_event *taken_event;

    pthread_mutex_t mutex; /* guards the rest, and what is posted to each completion */
    TAILQ_HEAD(, item) items;
    size_t event_count;
    bool readable;
};

struct onelock_completion {
    item item;
    onelock_queue *queue;
    uint64_t tag;
    onelock_lock *lock;
    onelock_error result;

    task step_task;
    onelock_once_call *call;
    onelock_step **step;
};

typedef struct queued_event {
    item item;
    onelock_event event;
    const char *keys[]; /* followed by the event's strings */
} queued_event;

static const thread_pool_config step_pool = {
    .name = "onelock-step",
    .idle_timeout = 60 * SECOND,
    .queues = {{64, NULL}},
};

onelock_status onelock_queue_new(onelock_queue **queue, onelock_error *error)
{
    if (!queue) {
        return error_set(error, ONELOCK_INVALID, "the `queue` argument is NULL");
    }
    *queue = NULL;
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        return error_system(error, errno, "cannot make a completion queue");
    }
    onelock_queue *made = malloc(sizeof *made);
    if (!made) {
        close(fd);
        return error_no_memory(error);
    }
    *made = (onelock_queue){.users = 1, .fd = fd, .mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&made->items);
    thread_pool_init(&made->steps, &step_pool, NULL);
    *queue = made;
    return error_clear(error);
}

static void queue_unref(onelock_queue *queue)
{
    if (atomic_fetch_sub(&queue->users, 1) > 1) {
        return;
    }
    /* Only events can be left. */
    for (item *each = TAILQ_FIRST(&queue->items), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_queue);
        free(each);
    }
    free(queue->taken_event);
    close(queue->fd);
    free(queue);
}

void onelock_queue_free(onelock_queue *queue)
{
    if (queue) {
        thread_pool_stop(&queue->steps);
        queue_unref(queue);
    }
}

int onelock_queue_fd(const onelock_queue *queue)
{
    return queue->fd;
}

/* These two need the queue's mutex. */
static void enqueue(onelock_queue *queue, item *item)
{
    if (!item->queued) {
        item->queued = true;
        queue->event_count += item->is_event;
        TAILQ_INSERT_TAIL(&queue->items, item, in_queue);
    }
    if (!queue->readable) {
        queue->readable = true;
        eventfd_write(queue->fd, 1);
    }
}

static void dequeue(onelock_queue *queue, item *item)
{
    if (item->queued) {
        item->queued = false;
        queue->event_count -= item->is_event;
        TAILQ_REMOVE(&queue->items, item, in_queue);
    }
}

static bool take_now(onelock_queue *queue, uint64_t *tag, const onelock_event **event)
{
    pthread_mutex_lock(&queue->mutex);
    item *first = TAILQ_FIRST(&queue->items);
    if (first && first->is_event) {
        queue->taken_event = CONTAINER_OF(first, queued_event, item);
        *event = &queue->taken_event->event;
    } else if (first) {
        *tag = CONTAINER_OF(first, onelock_completion, item)->tag;
    } else if (queue->readable) {
        eventfd_t count;
        eventfd_read(queue->fd, &count);
        queue->readable = false;
    }
    if (first) {
        dequeue(queue, first);
    }
    pthread_mutex_unlock(&queue->mutex);
    return first;
}

bool onelock_queue_take(onelock_queue *queue, int64_t wait_ms, uint64_t *tag, const onelock_event **event)
{
    free(queue->taken_event);
    queue->taken_event = NULL;
    *tag = 0;
    *event = NULL;
    nanos deadline = wait_ms == ONELOCK_FOREVER ? NEVER : after(clock_now(), from_ms(later(wait_ms, 0)));
    while (!take_now(queue, tag, event)) {
        nanos left = deadline - clock_now();
        if (left <= 0) {
            return false;
        }
        poll(&(struct pollfd){queue->fd, POLLIN, 0}, 1, (int)earlier(left / MILLISECOND + 1, INT_MAX));
    }
    return true;
}

onelock_status onelock_completion_new(onelock_queue *queue, uint64_t tag, onelock_completion **completion,
                                      onelock_error *error)
{
    if (!queue || !completion) {
        return error_set(error, ONELOCK_INVALID, "the `queue` or `completion` argument is NULL");
    }
    *completion = calloc(1, sizeof **completion);
    if (!*completion) {
        return error_no_memory(error);
    }
    queue->users++;
    (*completion)->queue = queue;
    (*completion)->tag = tag;
    return error_clear(error);
}

onelock_status onelock_completion_result(onelock_completion *completion, onelock_lock **lock,
                                         onelock_error *error)
{
    pthread_mutex_lock(&completion->queue->mutex);
    if (lock) {
        *lock = completion->lock;
    }
    onelock_status status = error_copy(error, &completion->result);
    pthread_mutex_unlock(&completion->queue->mutex);
    return status;
}

void onelock_completion_free(onelock_completion *completion)
{
    if (!completion) {
        return;
    }
    onelock_queue *queue = completion->queue;
    pthread_mutex_lock(&queue->mutex);
    dequeue(queue, &completion->item);
    pthread_mutex_unlock(&queue->mutex);
    free(completion);
    queue_unref(queue);
}

void onelock_post_done(onelock_lock *lock, const onelock_error *result, void *completion)
{
    onelock_completion *posted = completion;
    onelock_queue *queue = posted->queue;
    pthread_mutex_lock(&queue->mutex);
    posted->lock = lock;
    error_copy(&posted->result, result);
    enqueue(queue, &posted->item);
    pthread_mutex_unlock(&queue->mutex);
}

void onelock_post_lost(onelock_lock *lock, const onelock_error *why, void *completion)
{
    (void)lock;
    onelock_post_done(NULL, why, completion);
}

void onelock_post_wake(void *completion)
{
    static const onelock_error success;
    onelock_post_done(NULL, &success, completion);
}

static queued_event *copy_event(const onelock_event *event)
{
    size_t size = sizeof(queued_event) + strlen(event->message) + 1;
    for (size_t i = 0; i < event->key_count; i++) {
        size += sizeof(char *) + strlen(event->keys[i]) + 1;
    }
    queued_event *copy = malloc(size);
    if (!copy) {
        return NULL;
    }
    *copy = (queued_event){.item.is_event = true, .event = *event};
    char *end = (char *)(copy->keys + event->key_count);
    copy->event.message = pack_text(&end, event->message);
    for (size_t i = 0; i < event->key_count; i++) {
        copy->keys[i] = pack_text(&end, event->keys[i]);
    }
    copy->event.keys = copy->keys;
    copy->event.key = event->key_count ? copy->keys[0] : "";
    return copy;
}

void onelock_post_event(const onelock_event *event, void *queue)
{
    onelock_queue *target = queue;
    queued_event *copy = copy_event(event);
    pthread_mutex_lock(&target->mutex);
    if (copy && target->event_count < ONELOCK_QUEUE_EVENTS_MAX) {
        enqueue(target, &copy->item);
    } else {
        free(copy);
    }
    pthread_mutex_unlock(&target->mutex);
}

static void run_step(task *task)
{
    onelock_completion *completion = CONTAINER_OF(task, onelock_completion, step_task);
    *completion->step = onelock_once_step(completion->call);
    onelock_post_wake(completion);
}

onelock_status onelock_once_step_async(onelock_once_call *call, onelock_step **step,
                                       onelock_completion *completion, onelock_error *error)
{
    if (!call || !step || !completion) {
        return error_set(error, ONELOCK_INVALID, "the `call`, `step` or `completion` argument is NULL");
    }
    thread_pool *pool = &completion->queue->steps;
    int failure = thread_pool_reserve(pool, 1);
    if (failure) {
        return error_system(error, failure, "cannot start a thread");
    }
    completion->step_task.run = run_step;
    completion->call = call;
    completion->step = step;
    error_clear(error);
    return thread_pool_submit(pool, 0, &completion->step_task)
               ? ONELOCK_OK
               : error_set(error, ONELOCK_INVALID, "the completion's queue has been freed");
}
