/* The file system under the store's directory: its kind, its limits and its errors. */
#ifndef ONELOCK_STORES_FILE_FILE_SYSTEM_H
#define ONELOCK_STORES_FILE_FILE_SYSTEM_H

#include <errno.h>
#include <onelock.h>
#include <sys/types.h>

typedef enum file_system_kind {
    FS_LOCAL,
    FS_FUSE,   /* and not known as a network file system, so it is taken to be one host's */
    FS_NETWORK /* other hosts may use the directory at the same time */
} file_system_kind;

typedef struct file_system {
    file_system_kind kind;
    uint32_t type;    /* as statfs(2) gives it */
    const char *name; /* static; NULL for a type that is not known here */
} file_system;

/* Returns 0 or an errno value. */
int file_system_of(const char *path, file_system *found);

/* Reads up to `size` bytes, and leaves the rest of `bytes` as it is. Returns 0 or an errno value. */
int read_start(const char *path, void *bytes, size_t size);

/* EFBIG if this process may not write a file of that size, else 0. Trying would raise SIGXFSZ. */
int check_size_limit(off_t size);

/* Whether an errno value means that memory or descriptors have run out. */
static inline bool is_shortage(int number)
{
    return number == ENOMEM || number == EMFILE || number == ENFILE;
}

/* Sets the message "cannot ACTION PATH: CAUSE" for an errno value, and returns the status. */
onelock_status file_error(onelock_error *error, int number, const char *action, const char *path);

#endif
