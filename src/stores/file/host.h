/* What the kernel says about this host, or about the container that this process is in. */
#ifndef ONELOCK_STORES_FILE_HOST_H
#define ONELOCK_STORES_FILE_HOST_H

#include "base/clock.h"

#include <onelock.h>
#include <sys/types.h>

enum {
    BOOT_ID_LENGTH = 36
};

/* How far this process's time namespace shifts each clock. */
typedef struct clock_offsets {
    nanos boottime;
    nanos monotonic;
    bool unknown; /* /proc does not show this process, so the offsets are taken as 0 */
} clock_offsets;

onelock_status read_boot_id(char id[BOOT_ID_LENGTH + 1], onelock_error *error);

/* A hash of the machine's id and name. Returns 0 or an errno value. */
int this_machine(uint64_t *machine);

onelock_status read_clock_offsets(clock_offsets *offsets, onelock_error *error);

/* The Unix time at which the kernel started. */
nanos boot_time(const clock_offsets *offsets);

/* The same for all containers that use one mount, and different on any other host. It also changes when the
 * clock is set or the host is suspended, so a different value proves nothing. */
uint64_t mount_hash(dev_t device, const clock_offsets *offsets);

#endif
