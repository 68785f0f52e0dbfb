#include "stores/file/table.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "stores/file/directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Numbers wait for the clock when they are this little ahead of it. Further ahead, it has stepped back. */
enum {
    PACING_US = 100,
    OPEN_TRIES = 8
};

static off_t size_for(uint32_t rows)
{
    return (off_t)(offsetof(table_file, slots) + sizeof(slot) * rows * COLUMNS);
}

void raise_to(_Atomic uint32_t *counter, uint32_t least)
{
    uint32_t seen = *counter;
    while (seen < least && !atomic_compare_exchange_weak(counter, &seen, least)) {
    }
}

int table_grow(const table *table, uint32_t rows)
{
    /* Reserved now, because a full disk would otherwise show as SIGBUS. Neither call can shrink the file or
     * write to a slot in use, as ftruncate and glibc's stand-in for fallocate can. */
    int failure;
    do {
        failure = fallocate(table->fd, 0, 0, size_for(rows)) == 0 ? 0 : errno;
    } while (failure == EINTR);
    if (failure == EOPNOTSUPP) {
        failure = pwrite(table->fd, "", 1, size_for(ROWS_MAX)) == 1 ? 0 : errno;
    }
    if (!failure) {
        raise_to(&table->file->rows, rows);
    }
    return failure;
}

uint64_t table_draw(const table *table)
{
    for (;;) {
        uint64_t last = table->file->last_ticket;
        uint64_t now = (uint64_t)(clock_read(CLOCK_REALTIME) / MICROSECOND);
        /* A new table starts from the clock, so the numbers must not outrun it. */
        if (last >= now && last - now < PACING_US) {
            continue;
        }
        uint64_t next = last < now ? now : last + 1;
        if (atomic_compare_exchange_weak(&table->file->last_ticket, &last, next)) {
            return next;
        }
    }
}

static struct flock byte_of(uint64_t owner)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)owner, .l_len = 1};
}

bool table_owner_lives(const table *table, uint64_t owner)
{
    struct flock byte = byte_of(owner);
    return owner == table->owner || fcntl(table->fd, F_OFD_GETLK, &byte) != 0 || byte.l_type != F_UNLCK;
}

/* Containers can shift CLOCK_BOOTTIME, and leases must be on the host's. */
static nanos read_clock_offset(void)
{
    FILE *stream = fopen("/proc/self/timens_offsets", "re");
    nanos offset = 0;
    char line[128];
    while (stream && fgets(line, sizeof line, stream)) {
        if (strncmp(line, "boottime", strlen("boottime")) == 0) {
            char *rest;
            offset = strtoll(line + strlen("boottime"), &rest, 10) * SECOND;
            offset += strtoll(rest, NULL, 10);
        }
    }
    if (stream) {
        fclose(stream);
    }
    return offset;
}

static bool same_file(const table *table, const struct stat *status)
{
    return status->st_dev == table->device && status->st_ino == table->inode;
}

bool table_is_current(const table *table, const char *path)
{
    struct stat status;
    if (!table->file || stat(path, &status) != 0 || !same_file(table, &status) ||
        status.st_size < size_for(0)) {
        return false;
    }
    off_t needed = size_for(table_rows(table));
    bool whole = status.st_size >= needed || (fstat(table->fd, &status) == 0 && status.st_size >= needed);
    return whole && table->file->magic == TABLE_MAGIC;
}

/* The mapping gets a descriptor of its own: in a forked child it would keep the owner's lock alive.
 * Returns 0 or an errno value; ENOENT if the file is missing or has just been replaced. */
static int map(table *table, const char *path)
{
    struct stat status;
    table->fd = private_open(path, O_RDWR | O_NOFOLLOW);
    if (table->fd < 0 || fstat(table->fd, &status) != 0) {
        return errno;
    }
    table->device = status.st_dev;
    table->inode = status.st_ino;
    int fd = private_open(path, O_RDWR | O_NOFOLLOW);
    if (fd < 0) {
        return errno;
    }
    int failure = fstat(fd, &status) == 0 && same_file(table, &status) ? 0 : ENOENT;
    void *file = failure ? NULL : mmap(NULL, sizeof(table_file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (file == MAP_FAILED) {
        failure = errno;
    } else if (file) {
        table->file = file;
        madvise(file, sizeof(table_file), MADV_DONTDUMP);
        madvise(file, sizeof(table_file), MADV_RANDOM);
    }
    private_close(fd);
    return failure;
}

static onelock_status join(table *table, const char *path, onelock_error *error)
{
    uint64_t magic = 0;
    if (pread(table->fd, &magic, sizeof magic, 0) < 0 || (magic && magic != TABLE_MAGIC)) {
        return error_set(
            error, ONELOCK_UNSUPPORTED,
            "%.300s is damaged, or in a newer format: upgrade, or remove it while no lock is held", path);
    }
    int failure = table_grow(table, 1);
    if (!failure && table_rows(table) > 1) {
        failure = table_grow(table, table_rows(table));
    }
    if (failure) {
        return error_system(error, failure, "cannot extend %.300s", path);
    }
    table->file->magic = TABLE_MAGIC;
    if (!table->file->machine) {
        atomic_compare_exchange_strong(&table->file->machine, &(uint64_t){0}, this_machine());
    }
    table->clock_offset = read_clock_offset();
    table->owner = table_draw(table);
    struct flock byte = byte_of(table->owner);
    if (fcntl(table->fd, F_OFD_SETLK, &byte) != 0) {
        return error_system(error, errno, "cannot lock a byte of %.300s", path);
    }
    return ONELOCK_OK;
}

onelock_status table_open(table *table, const char *path, onelock_error *error)
{
    *table = (struct table){.fd = -1};
    onelock_status status = ONELOCK_OK;
    int failure = map(table, path);
    for (int tries = 1; failure == ENOENT && tries < OPEN_TRIES && status == ONELOCK_OK; tries++) {
        table_close(table);
        status = directory_make_table(path, error);
        failure = map(table, path);
    }
    if (status == ONELOCK_OK) {
        status =
            table->file ? join(table, path, error) : error_system(error, failure, "cannot open %.300s", path);
    }
    if (status != ONELOCK_OK) {
        table_close(table);
    }
    return status;
}

void table_close(table *table)
{
    if (table->file) {
        munmap(table->file, sizeof(table_file));
    }
    private_close(table->fd);
    table->file = NULL;
    table->fd = -1;
}
