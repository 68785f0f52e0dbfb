#include "simulation/scheduler.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

enum {
    COROUTINES_MAX = 256,
    STACK_SIZE = 256 * 1024,
    THREAD_LOCAL_MAX = 64
};

#define LONGEST_STEP (2 * MICROSECOND)
#define LONGEST_RUN DAY

/* The build turns _Thread_local into this section, of which each coroutine has a copy. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker defines them */
extern char __start_thread_locals[], __stop_thread_locals[];

struct coroutine {
    jmp_buf registers;
    process *process;
    const char *name;
    void *(*run)(void *);
    void *argument;
    const void *event;
    nanos runs_at;
    bool in_use;
    bool started;
    bool ended;
    bool detached;
    char thread_locals[THREAD_LOCAL_MAX];
};

nanos virtual_time;
coroutine *running;

static coroutine coroutines[COROUTINES_MAX];
static _Alignas(64) char stacks[COROUTINES_MAX][STACK_SIZE];
static coroutine *alive[COROUTINES_MAX];
static size_t alive_count;
static jmp_buf scheduler;
static unsigned preemption;

static void enter(void)
{
    running->run(running->argument);
    running->ended = true;
    signal_all(running);
    _longjmp(scheduler, 1);
}

coroutine *coroutine_start(process *process, const char *name, void *(*run)(void *), void *argument)
{
    size_t index = 0;
    while (coroutines[index].in_use) {
        if (++index == COROUTINES_MAX) {
            fail("there are too many threads");
        }
    }
    coroutine *made = alive[alive_count++] = &coroutines[index];
    *made = (coroutine){.process = process, .name = name, .run = run, .argument = argument, .in_use = true};
    return made;
}

void coroutine_join(coroutine *other)
{
    while (!other->ended) {
        wait_for(other, NEVER);
    }
    other->in_use = false;
}

void coroutine_detach(coroutine *other)
{
    other->detached = true;
    other->in_use = !other->ended;
}

process *own_process(void)
{
    return running ? running->process : NULL;
}

void wait_for(const void *event, nanos deadline)
{
    running->event = event;
    running->runs_at = deadline;
    if (!_setjmp(running->registers)) {
        _longjmp(scheduler, 1);
    }
}

void preempt(void)
{
    if (running && random_below(100) < preemption) {
        wait_for(NULL, 0);
    }
}

static void wake(coroutine *waiter)
{
    waiter->event = NULL;
    waiter->runs_at = 0;
}

void signal_all(const void *event)
{
    for (size_t i = 0; i < alive_count; i++) {
        if (alive[i]->event == event) {
            wake(alive[i]);
        }
    }
}

void signal_one(const void *event)
{
    coroutine *waiters[COROUTINES_MAX];
    int64_t count = 0;
    for (size_t i = 0; i < alive_count; i++) {
        if (alive[i]->event == event) {
            waiters[count++] = alive[i];
        }
    }
    if (count > 0) {
        wake(waiters[random_below(count)]);
    }
}

static _Noreturn void fail_as_stuck(void)
{
    for (size_t i = 0; i < alive_count; i++) {
        TRACE("%s of process %d is still there", alive[i]->name,
              alive[i]->process ? alive[i]->process->number : 0);
    }
    fail("%zu threads never end", alive_count);
}

/* Returns the index in `alive` of a thread that can run, moving the time on if none can. */
static size_t pick(void)
{
    for (;;) {
        size_t ready[COROUTINES_MAX];
        int64_t count = 0;
        nanos next = NEVER;
        for (size_t i = 0; i < alive_count; i++) {
            nanos at = later(alive[i]->runs_at, alive[i]->process ? alive[i]->process->paused_until : 0);
            next = earlier(next, at);
            if (at <= virtual_time) {
                ready[count++] = i;
            }
        }
        if (next > LONGEST_RUN) {
            fail_as_stuck();
        }
        if (count > 0) {
            return ready[random_below(count)];
        }
        virtual_time = next;
    }
}

/* setcontext only starts a coroutine, because it makes a system call and _longjmp does not. */
static void run_step(void)
{
    if (_setjmp(scheduler)) {
        return;
    }
    if (running->started) {
        _longjmp(running->registers, 1);
    }
    static ucontext_t start;
    running->started = true;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = stacks[running - coroutines], .ss_size = STACK_SIZE};
    makecontext(&start, enter, 0);
    setcontext(&start);
}

void scheduler_run(void *(*first)(void *), unsigned preemption_percent, void (*after_each_step)(void))
{
    size_t locals_size = (size_t)(__stop_thread_locals - __start_thread_locals);
    if (locals_size > THREAD_LOCAL_MAX) {
        fail("raise THREAD_LOCAL_MAX to %zu", locals_size);
    }
    preemption = preemption_percent;
    virtual_time = SECOND;
    coroutine_detach(coroutine_start(NULL, "main", first, NULL));
    while (alive_count > 0) {
        size_t index = pick();
        coroutine *next = running = alive[index];
        wake(next);
        memcpy(__start_thread_locals, next->thread_locals, locals_size);
        run_step();
        memcpy(next->thread_locals, __start_thread_locals, locals_size);
        running = NULL;
        if (next->ended) {
            alive[index] = alive[--alive_count];
            next->in_use = !next->detached;
        }
        virtual_time += 1 + random_below(LONGEST_STEP);
        after_each_step();
    }
}
