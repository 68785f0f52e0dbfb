/* Detecting a full disk, and SQLite's errors as statuses and messages. */
#include "stores/sqlite/store.h"

#include <linux/magic.h>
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

static bool is_full(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 &&
           (has_less_than(&status, RESERVE) || (status.f_files && !status.f_ffree));
}

signal_guard block_size_signal(void)
{
    signal_guard guard = {0};
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        signal_guard_begin(&guard, SIGXFSZ);
    }
    return guard;
}

static onelock_status status_of(int code)
{
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
    case SQLITE_SCHEMA:
    case SQLITE_INTERRUPT:
    case SQLITE_IOERR:
        return ONELOCK_UNAVAILABLE;
    case SQLITE_NOMEM:
    case SQLITE_FULL:
        return ONELOCK_EXHAUSTED;
    case SQLITE_PERM:
    case SQLITE_AUTH:
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
        return ONELOCK_DENIED;
    default:
        return ONELOCK_INVALID;
    }
}

static bool is_clear_cause(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EFBIG || number == EMFILE || number == ENFILE ||
           number == ENOMEM || number == EACCES || number == EROFS;
}

/* The errno value behind a result code, or 0. SQLite loses it when a commit fails, so this also looks at
 * errno, the pending signal and the disk. */
static int cause_of(sqlite3 *connection, int code, int last_errno)
{
    int kind = code & 0xff;
    if (kind != SQLITE_IOERR && kind != SQLITE_CANTOPEN && kind != SQLITE_FULL) {
        return 0;
    }
    if (signal_is_pending(SIGXFSZ)) {
        return EFBIG;
    }
    if (is_clear_cause(last_errno)) {
        return last_errno;
    }
    int number = kind == SQLITE_FULL ? 0 : sqlite3_system_errno(connection);
    const char *path = sqlite3_db_filename(connection, "main");
    return !is_clear_cause(number) && path && is_full(path) ? ENOSPC : number;
}

sql_outcome describe_errno(int number, const char *message, onelock_error *error)
{
    if (number == ENOSPC) {
        message = "the disk is full";
    } else if (number == EFBIG) {
        message = "it has reached the file size limit (ulimit -f)";
    }
    bool lacks_feature = number == ENODEV || number == ENOLCK || number == ENOSYS || number == EOPNOTSUPP;
    onelock_status status = lacks_feature ? ONELOCK_UNSUPPORTED : error_status_of(number);
    error_format(error, number == EFBIG ? ONELOCK_EXHAUSTED : status, number, "the jobs' SQLite database: %s",
                 message);
    return SQL_REFUSED;
}

sql_outcome describe_code(sqlite3 *connection, int code, onelock_error *error)
{
    int number = cause_of(connection, code, errno);
    const char *message = code == SQLITE_NOMEM ? sqlite3_errstr(code) : sqlite3_errmsg(connection);
    if (number) {
        return describe_errno(number, message, error);
    }
    bool is_damaged = (code & 0xff) == SQLITE_CORRUPT || (code & 0xff) == SQLITE_NOTADB;
    error_format(error, status_of(code), 0, "the jobs' SQLite database: %s%s", message,
                 is_damaged ? ": restore the file, or remove it to start with no jobs" : "");
    if ((code & 0xff) == SQLITE_BUSY) {
        return SQL_CONFLICT;
    }
    return strstr(message, "no such table") ? SQL_NO_TABLE : SQL_REFUSED;
}
