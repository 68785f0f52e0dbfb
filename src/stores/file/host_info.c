#include "stores/file/os.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"
#define OFFSETS_FILE "/proc/self/timens_offsets"

/* The kernel gives the host's own time namespace this inode number. */
#define INITIAL_TIME_NAMESPACE 0xEFFFFFFAU

onelock_status read_boot_id(char id[BOOT_ID_LENGTH + 1], onelock_error *error)
{
    memset(id, 0, BOOT_ID_LENGTH + 1);
    int failure = read_file_start(BOOT_ID_FILE, id, BOOT_ID_LENGTH);
    if (is_out_of_resources(failure)) {
        return file_error(error, failure, "read", BOOT_ID_FILE);
    }
    if (strlen(id) != BOOT_ID_LENGTH) {
        return error_set(error, ONELOCK_UNSUPPORTED, "file:// needs to read " BOOT_ID_FILE ": mount /proc");
    }
    return ONELOCK_OK;
}

int machine_hash(uint64_t *machine)
{
    char identity[32 + HOST_NAME_MAX + 1] = "";
    int failure = read_file_start("/etc/machine-id", identity, 32);
    gethostname(identity + 32, HOST_NAME_MAX);
    *machine = XXH3_64bits(identity, sizeof identity);
    return is_out_of_resources(failure) ? failure : 0;
}

static nanos offset_of(const char *clock, const char *text)
{
    char *at = strstr(text, clock);
    if (!at) {
        return 0;
    }
    nanos seconds = strtoll(at + strlen(clock), &at, 10);
    return seconds * SECOND + strtoll(at, NULL, 10);
}

onelock_status read_clock_offsets(clock_offsets *offsets, onelock_error *error)
{
    char text[256] = "";
    int failure = read_file_start(OFFSETS_FILE, text, sizeof text - 1);
    if (is_out_of_resources(failure)) {
        return file_error(error, failure, "read", OFFSETS_FILE);
    }
    /* A kernel without time namespaces has no such file. */
    bool unknown = failure && (failure != ENOENT || access("/proc/self/ns", F_OK) != 0);
    *offsets = (clock_offsets){offset_of("boottime", text), offset_of("monotonic", text), unknown};

    /* The file describes the namespace of this process's children, which differs after unshare(2). */
    struct stat own;
    struct stat children;
    if (!offsets->boottime || stat("/proc/self/ns/time", &own) != 0 ||
        stat("/proc/self/ns/time_for_children", &children) != 0 || own.st_ino == children.st_ino) {
        return ONELOCK_OK;
    }
    *offsets = (clock_offsets){0};
    return own.st_ino == INITIAL_TIME_NAMESPACE
               ? ONELOCK_OK
               : error_set(error, ONELOCK_UNSUPPORTED,
                           "this process has made a time namespace for its children, which hides the offset "
                           "of its own clock: open the store first, or in a child");
}

uint64_t mount_hash(dev_t device, const clock_offsets *offsets)
{
    /* The coarse clocks tick together, so their difference is exact unless a tick falls between the reads. */
    nanos monotonic;
    nanos real;
    int tries = 0;
    do {
        monotonic = clock_read(CLOCK_MONOTONIC_COARSE);
        real = clock_read(CLOCK_REALTIME_COARSE);
    } while (clock_read(CLOCK_MONOTONIC_COARSE) != monotonic && ++tries < 8);
    const uint64_t parts[] = {device, (uint64_t)(real - (monotonic - offsets->monotonic))};
    return XXH3_64bits(parts, sizeof parts);
}
