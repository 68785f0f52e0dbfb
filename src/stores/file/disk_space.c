/* Preventing SIGBUS on a full disk. The table's blocks are reserved before they are used. That is
 * not enough after a snapshot, or when btrfs has no space for metadata, so on a nearly full disk the kernel
 * tries each write first. */
#include "stores/file/table.h"

#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define CHECK_SPACE_EVERY (10 * MILLISECOND)
#define NEARLY_FULL_BYTES (UINT64_C(64) << 20)

/* Each write goes to the current end of the file, so it cannot overwrite a row that another process has
 * added. */
static int append_zeros(int fd, off_t size)
{
    static const char zeros[4096];
    struct stat status;
    if (fcntl(fd, F_SETFL, O_APPEND) != 0) {
        return errno;
    }
    while (fstat(fd, &status) == 0) {
        if (status.st_size >= size) {
            return 0;
        }
        int failure = check_size_limit(size + (off_t)sizeof zeros);
        if (failure || write(fd, zeros, sizeof zeros) < 0) {
            return failure ? failure : errno;
        }
    }
    return errno;
}

/* For a file system that may not append atomically. The byte is past the last slot. */
static int extend_sparsely(int fd)
{
    int failure = check_size_limit(table_size_for(ROWS_MAX) + 1);
    return failure || pwrite(fd, "", 1, table_size_for(ROWS_MAX)) == 1 ? failure : errno;
}

int table_reserve(const table *table, uint32_t rows)
{
    off_t size = table_size_for(rows);
    struct stat status;
    if (fstat(table->fd, &status) != 0) {
        return errno;
    }
    /* Only what is missing is reserved: a full XFS refuses even the blocks that the file has. */
    if (status.st_size >= size) {
        return 0;
    }
    /* ftruncate could shrink the file, and posix_fallocate could write to a slot in use. */
    int failure = check_size_limit(size);
    if (failure) {
        return failure;
    }
    do {
        failure = fallocate(table->fd, 0, status.st_size, size - status.st_size) == 0 ? 0 : errno;
    } while (failure == EINTR);
    if (failure != EOPNOTSUPP) {
        return failure;
    }
    return table->file_system.kind == FS_LOCAL ? append_zeros(table->fd, size) : extend_sparsely(table->fd);
}

int table_grow(const table *table, uint32_t rows)
{
    int failure = table_reserve(table, rows);
    if (!failure) {
        raise_to(&table->file->rows, rows);
    }
    return failure;
}

void table_check_space(table *table)
{
    /* On other file systems, fstatfs is a slow request, and a write to a mapping reserves no space. */
    if (table->file_system.kind != FS_LOCAL) {
        return;
    }
    nanos now = clock_read(CLOCK_MONOTONIC_COARSE);
    if (table->space_checked_at && now - table->space_checked_at < CHECK_SPACE_EVERY) {
        return;
    }
    struct statfs status;
    table->disk_nearly_full =
        fstatfs(table->fd, &status) != 0 ||
        (status.f_blocks > 0 && (uint64_t)status.f_bavail * (uint64_t)status.f_bsize < NEARLY_FULL_BYTES);
    table->space_checked_at = now;
}

bool page_accepts_write(const void *address)
{
    /* The kernel atomically adds 0 to the word, and reports EFAULT where a process would get the signal. */
    uint32_t unused = 0;
    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, address,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0 ||
           errno != EFAULT;
}

onelock_status table_disk_full(const table *table, onelock_error *error)
{
    return file_error(error, ENOSPC, "write to", table->path.text);
}
