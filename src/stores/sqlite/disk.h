/* Keeping a full disk and the file size limit from reaching the process as signals. */
#ifndef ONELOCK_STORES_SQLITE_DISK_H
#define ONELOCK_STORES_SQLITE_DISK_H

#include <signal.h>
#include <stdbool.h>

/* Whether a write to the mapped index of the database's log could find no room, and raise SIGBUS. */
bool is_too_full_to_map(const char *path);

/* Whether the file system has next to no room left. */
bool is_full(const char *path);

typedef struct signal_guard {
    bool blocked;
    sigset_t before;
} signal_guard;

/* Between these two, a write past the file size limit fails with EFBIG, and SIGXFSZ is not delivered. */
signal_guard block_size_signal(void);
void unblock_size_signal(const signal_guard *guard);

/* Between them: whether there has been such a write. */
bool size_signal_is_pending(void);

#endif
