#include "stores/sqlite/disk.h"

#include <linux/magic.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/vfs.h>

enum {
    /* A full btrfs may still report more than 1 MiB as free. */
    BTRFS_RESERVE = 4 << 20,
    RESERVE = 128 << 10
};

static bool has_less_than(const struct statfs *status, uint64_t bytes)
{
    return status->f_blocks > 0 && (uint64_t)status->f_bavail * (uint64_t)status->f_bsize < bytes;
}

bool is_too_full_to_map(const char *path)
{
    struct statfs status;
    if (statfs(path, &status) != 0) {
        return false;
    }
    /* SQLite reserves one block in each 4 KiB of the index. That is not enough with smaller blocks, and btrfs
     * needs new blocks for each change. */
    return (uint32_t)status.f_type == BTRFS_SUPER_MAGIC
               ? has_less_than(&status, BTRFS_RESERVE)
               : status.f_bsize < 4096 && has_less_than(&status, RESERVE);
}

bool is_full(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 &&
           (has_less_than(&status, RESERVE) || (status.f_files && !status.f_ffree));
}

static sigset_t size_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGXFSZ);
    return set;
}

signal_guard block_size_signal(void)
{
    signal_guard guard = {0};
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        sigset_t set = size_signal();
        pthread_sigmask(SIG_BLOCK, &set, &guard.before);
        guard.blocked = !sigismember(&guard.before, SIGXFSZ);
    }
    return guard;
}

void unblock_size_signal(const signal_guard *guard)
{
    if (guard->blocked) {
        sigset_t set = size_signal();
        sigtimedwait(&set, NULL, &(struct timespec){0});
        pthread_sigmask(SIG_SETMASK, &guard->before, NULL);
    }
}

bool size_signal_is_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGXFSZ);
}
