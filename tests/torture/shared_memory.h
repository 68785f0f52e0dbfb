/* The memory that the runner and its clients share. Nothing in it takes a mutex, because a client may be
 * killed or frozen at any instruction. */
#ifndef ONELOCK_TESTS_TORTURE_SHARED_MEMORY_H
#define ONELOCK_TESTS_TORTURE_SHARED_MEMORY_H

#include "base/clock.h"
#include "harness/check.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    LEASE_MS = 2000,
    TIMEOUT_MS = 500,
    SLOTS_MAX = 5,
    THREADS_IN_ALL = 15,
    /* Keys are numbered. All are held exclusively, and some also in one other way. */
    FIRST_SHARED_KEY = 10,
    FIRST_PERMIT_KEY = 12,
    LOCK_KEYS = 14, /* those from here on are run-once's */
    PERMITS = 2,
    CALLS_FOR_EACH_ONCE_KEY = 4,
    ENTRIES_MAX = 1 << 24
};

typedef enum entry_kind {
    ENTRY_UNFINISHED,
    ENTRY_EXCLUSIVE,
    ENTRY_SHARED,
    ENTRY_PERMIT,
    ENTRY_RUN,              /* of run-once's work */
    ENTRY_AT_MOST_ONCE_RUN, /* of at-most-once work */
    ENTRY_ANSWER            /* run-once has returned a result */
} entry_kind;

typedef struct entry {
    _Atomic entry_kind kind; /* set after the members up to `token` */
    uint32_t slot;
    uint32_t key;
    nanos asked;
    nanos granted;
    uint64_t token;         /* of an answer: that of the run whose result it is */
    _Atomic nanos sure;     /* onelock_held was true after this; 0 if it never was */
    _Atomic uint32_t wrote; /* what the key's counter accepted from this holder, or 0 */
    _Atomic nanos finished; /* with its work; 0 if it was killed first */
} entry;

/* The state of one client process. When that is killed, its replacement uses the same slot. */
typedef struct slot {
    atomic_bool
        keeps_holds; /* its threads keep what they hold until it is lost, so that a fault meets holders */
    atomic_int holding_threads;
    atomic_int paused_threads;
    _Atomic nanos last_served; /* when its latest granted call began */
    atomic_bool prints_errors; /* its threads print why they are refused */
} slot;

typedef struct shared_memory {
    atomic_bool over; /* the threads pause, and the handles stay open */
    atomic_uint once_calls;
    atomic_uint grants;
    slot slots[SLOTS_MAX];
    /* Each is the entry with the highest token that it has seen, in the upper half, and its value. */
    _Atomic uint64_t counters[LOCK_KEYS];
    atomic_uint entry_count;
    entry entries[ENTRIES_MAX]; /* the first stays empty */
} shared_memory;

static inline shared_memory *shared_memory_map(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, sizeof(shared_memory)) == 0);
    shared_memory *mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(mapped != MAP_FAILED && close(fd) == 0);
    return mapped;
}

#define KEY_NAME(key) TEXT("%s:%u", (key) < LOCK_KEYS ? "lock" : "once", (unsigned)(key))

#endif
