/* Completions and cancellers. */
#include "support.h"

METHOD(jlong, Completions, newQueue)
{
    onelock_queue *queue;
    onelock_error error;
    onelock_queue_new(&queue, &error);
    return check(env, &error) ? address(queue) : 0;
}

METHOD(void, Completions, freeQueue, jlong queue)
{
    onelock_queue_free(pointer(queue));
}

METHOD(jlong, Completions, take, jlong queue, jlong wait_ms)
{
    uint64_t tag;
    const onelock_event *event;
    onelock_queue_take(pointer(queue), wait_ms, &tag, &event);
    return (jlong)tag;
}

METHOD(jlong, Completion, create, jlong queue, jlong tag)
{
    onelock_completion *completion;
    onelock_error error;
    onelock_completion_new(pointer(queue), (uint64_t)tag, &completion, &error);
    return check(env, &error) ? address(completion) : 0;
}

METHOD(jlong, Completion, result, jlong completion)
{
    onelock_lock *lock;
    onelock_error error;
    onelock_completion_result(pointer(completion), &lock, &error);
    return check(env, &error) ? address(lock) : 0;
}

METHOD(void, Completion, free, jlong completion)
{
    onelock_completion_free(pointer(completion));
}

METHOD(jlong, Canceller, create)
{
    onelock_canceller *canceller;
    onelock_error error;
    onelock_canceller_new(&canceller, &error);
    return check(env, &error) ? address(canceller) : 0;
}

METHOD(void, Canceller, cancel, jlong canceller)
{
    onelock_cancel(pointer(canceller));
}

METHOD(void, Canceller, free, jlong canceller)
{
    onelock_canceller_free(pointer(canceller));
}
