/* What the core gets in place of the C library's threads, clock and allocator. simulation.cmake reads the
 * names from this file, and has the linker wrap each. */
#include "simulation/scheduler.h"

#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */

/* ---- Threads ---- */

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    (void)attributes;
    *thread = (pthread_t)coroutine_start(own_process(), "a library thread", run, argument);
    return 0;
}

int __wrap_pthread_join(coroutine *thread, void **result)
{
    (void)result;
    coroutine_join(thread);
    return 0;
}

int __wrap_pthread_detach(coroutine *thread)
{
    coroutine_detach(thread);
    return 0;
}

pthread_t __wrap_pthread_self(void)
{
    return (pthread_t)running;
}

int __wrap_pthread_sigmask(void)
{
    return 0;
}

int __wrap_prctl(void)
{
    return 0;
}

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

/* Every initializer leaves the first word of a mutex at 0. */
static int *state_of(pthread_mutex_t *mutex)
{
    int *state = (int *)mutex;
    if (*state < UNLOCKED || *state > CONTENDED) {
        fail("a mutex is used after it was freed");
    }
    return state;
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    preempt();
    while (*state_of(mutex) != UNLOCKED) {
        *state_of(mutex) = CONTENDED;
        wait_for(mutex, NEVER);
    }
    *state_of(mutex) = LOCKED;
    return 0;
}

static void unlock(pthread_mutex_t *mutex)
{
    if (*state_of(mutex) == CONTENDED) {
        signal_all(mutex);
    }
    *state_of(mutex) = UNLOCKED;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    unlock(mutex);
    preempt();
    return 0;
}

static nanos from_timespec(const struct timespec *time)
{
    return time->tv_sec * SECOND + time->tv_nsec;
}

int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                  const struct timespec *deadline)
{
    (void)clock;
    unlock(mutex);
    bool spurious = one_in(100);
    wait_for(condition, spurious ? 0 : deadline ? from_timespec(deadline) : NEVER);
    return __wrap_pthread_mutex_lock(mutex);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return __wrap_pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, NULL);
}

int __wrap_pthread_cond_signal(pthread_cond_t *condition)
{
    signal_one(condition);
    return 0;
}

int __wrap_pthread_cond_broadcast(pthread_cond_t *condition)
{
    signal_all(condition);
    return 0;
}

/* ---- Time ---- */

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = to_timespec(virtual_time);
    preempt();
    return 0;
}

int __wrap_nanosleep(const struct timespec *span, struct timespec *left)
{
    (void)left;
    sleep_for(from_timespec(span));
    return 0;
}

enum {
    FIRST_TIMER = 1000,
    TIMERS_MAX = 64
};

/* When each timerfd expires; 0 if it is not open. */
static nanos timers[TIMERS_MAX];
long open_resources;

int __wrap_timerfd_create(void)
{
    int index = 0;
    while (timers[index]) {
        index++;
    }
    timers[index] = NEVER;
    open_resources++;
    return FIRST_TIMER + index;
}

int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *before)
{
    (void)flags, (void)before;
    nanos *timer = &timers[fd - FIRST_TIMER];
    if (!*timer) {
        fail("a timer is set after it was closed");
    }
    *timer = virtual_time + from_timespec(&setting->it_value);
    signal_all(timer);
    return 0;
}

long __wrap_read(int fd, void *expirations, size_t size)
{
    nanos *timer = &timers[fd - FIRST_TIMER];
    while (*timer > virtual_time) {
        wait_for(timer, *timer);
    }
    *timer = NEVER;
    memset(expirations, 1, size);
    return (long)size;
}

int __wrap_close(int fd)
{
    timers[fd - FIRST_TIMER] = 0;
    open_resources--;
    return 0;
}

int __wrap_getentropy(unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (unsigned char)random_below(256);
    }
    return 0;
}

/* ---- Memory ---- */

void *__real_malloc(size_t size);
void *__real_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *block);

void *__wrap_malloc(size_t size)
{
    open_resources++;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return memset(__wrap_malloc(count * size), 0, count * size);
}

void *__wrap_realloc(void *block, size_t size)
{
    open_resources += !block;
    return __real_realloc(block, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    open_resources++;
    return __real_aligned_alloc(alignment, size);
}

char *__wrap_strdup(const char *text)
{
    return memcpy(__wrap_malloc(strlen(text) + 1), text, strlen(text) + 1);
}

char *__wrap_strndup(const char *text, size_t length)
{
    return memcpy(__wrap_calloc(length + 1, 1), text, strnlen(text, length));
}

int __wrap_asprintf(char **text, const char *format, ...)
{
    open_resources++;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

/* Overwritten, so that a use after it goes wrong at once. */
void __wrap_free(void *block)
{
    if (block) {
        open_resources--;
        memset(block, 0xdd, malloc_usable_size(block));
        __asm__ volatile("" ::: "memory");
        __real_free(block);
    }
}

/* NOLINTEND(bugprone-reserved-identifier) */
