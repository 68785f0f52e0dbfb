/* Built without sanitizers, which call these functions while they start. */
#include "faults/allocation_failure.h"

#include "base/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

#define CALLER __builtin_return_address(0)

/* The allocator's own function, or the sanitizer's. */
#define REAL(name)                                                                                           \
    __extension__({                                                                                          \
        static void *_Atomic found;                                                                          \
        if (!found) {                                                                                        \
            found = dlsym(RTLD_NEXT, #name);                                                                 \
        }                                                                                                    \
        (__typeof__(name) *)found;                                                                           \
    })

enum {
    BLOCKS_MAX = 4096,
    SEGMENTS_MAX = 16
};

typedef struct segment {
    uintptr_t start;
    size_t size;
} segment;

static segment segments[SEGMENTS_MAX]; /* only added to */
static atomic_size_t segment_count;
static atomic_bool watching;
static atomic_size_t block_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static void *blocks[BLOCKS_MAX];
static size_t countdown;
static nanos lasts;
static nanos fault_at;

static bool is_library_code(uintptr_t address)
{
    for (size_t i = 0; i < segment_count; i++) {
        if (address - segments[i].start < segments[i].size) {
            return true;
        }
    }
    return false;
}

static int note_segments(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    bool ours = strncmp(object->dlpi_name, LIBRARY_DIRECTORY, strlen(LIBRARY_DIRECTORY)) == 0;
    for (size_t i = 0; ours && i < object->dlpi_phnum && segment_count < SEGMENTS_MAX; i++) {
        segment found = {object->dlpi_addr + object->dlpi_phdr[i].p_vaddr, object->dlpi_phdr[i].p_memsz};
        if (object->dlpi_phdr[i].p_type == PT_LOAD && object->dlpi_phdr[i].p_flags & PF_X &&
            !is_library_code(found.start)) {
            segments[segment_count] = found;
            segment_count++;
        }
    }
    return 0;
}

static bool is_watched(const void *caller)
{
    return watching && is_library_code((uintptr_t)caller);
}

void allocations_track(bool watches)
{
    dl_iterate_phdr(note_segments, NULL);
    watching = watches;
    block_count = 0;
}

size_t allocations_unfreed(void)
{
    return block_count;
}

void allocation_failures_begin(size_t nth, int lasts_ms)
{
    pthread_mutex_lock(&mutex);
    countdown = nth;
    lasts = from_ms(lasts_ms);
    fault_at = 0;
    pthread_mutex_unlock(&mutex);
}

bool allocation_has_failed(void)
{
    pthread_mutex_lock(&mutex);
    bool has_failed = fault_at;
    pthread_mutex_unlock(&mutex);
    return has_failed;
}

bool allocation_failures_end(void)
{
    pthread_mutex_lock(&mutex);
    countdown = 0;
    lasts = 0;
    pthread_mutex_unlock(&mutex);
    return allocation_has_failed();
}

static bool fails(const void *caller)
{
    if (!is_watched(caller)) {
        return false;
    }
    pthread_mutex_lock(&mutex);
    nanos now = clock_now();
    bool should_fail = countdown && --countdown == 0;
    fault_at = should_fail ? now : fault_at;
    should_fail |= now < fault_at + lasts;
    pthread_mutex_unlock(&mutex);
    errno = should_fail ? ENOMEM : errno;
    return should_fail;
}

static void *remember(void *block, const void *caller)
{
    if (block && is_watched(caller)) {
        pthread_mutex_lock(&mutex);
        if (block_count == BLOCKS_MAX) {
            abort();
        }
        blocks[block_count++] = block;
        pthread_mutex_unlock(&mutex);
    }
    return block;
}

static void forget(const void *block)
{
    if (!block || block_count == 0) {
        return;
    }
    pthread_mutex_lock(&mutex);
    for (size_t i = block_count; i-- > 0;) {
        if (blocks[i] == block) {
            blocks[i] = blocks[--block_count];
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
}

#define ALLOCATE(call) (fails(CALLER) ? NULL : remember((call), CALLER))

static __typeof__(free) *real_free(void)
{
    return REAL(free);
}

void *malloc(size_t size)
{
    real_free(); /* looked up now, because dlsym frees the message of an earlier failure */
    return ALLOCATE(REAL(malloc)(size));
}

void *calloc(size_t count, size_t size)
{
    return ALLOCATE(REAL(calloc)(count, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(REAL(aligned_alloc)(alignment, size));
}

void *realloc(void *block, size_t size)
{
    return ALLOCATE((forget(block), REAL(realloc)(block, size)));
}

void *reallocarray(void *block, size_t count, size_t size)
{
    return ALLOCATE((forget(block), REAL(reallocarray)(block, count, size)));
}

char *strdup(const char *text)
{
    return ALLOCATE(REAL(strdup)(text));
}

char *strndup(const char *text, size_t most)
{
    return ALLOCATE(REAL(strndup)(text, most));
}

int asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = fails(CALLER) ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    remember(length < 0 ? NULL : *text, CALLER);
    return length;
}

void free(void *block)
{
    forget(block);
    real_free()(block);
}
