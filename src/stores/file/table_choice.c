/* A table is named for a boot id, and a container can have a boot id of its own. So a process first registers
 * in a table, and then checks that no other table is in use. Of two processes that register in different
 * tables at once, at least one sees the other, closes its table, and tries again. */
#include "stores/file/table_choice.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_FOR SECOND

enum {
    /* This many tries are made even if the process was stopped for longer than RETRY_FOR. */
    TRIES_MIN = 12
};

typedef struct table_choice {
    table *table;
    const char *directory;
    const char *own;
    directory_scan scan;  /* the latest */
    uint64_t last_ticket; /* the highest in any scan */
    onelock_error *error;
} table_choice;

/* In this file, ONELOCK_BUSY means that another try may succeed. */

static onelock_status scan_for_conflicts(table_choice *choice)
{
    directory_scan *scan = &choice->scan;
    free(scan->machines.items);
    int failure = scan_directory(scan, choice->table, choice->directory);
    if (failure) {
        return file_error(choice->error, failure, "read the tables in", choice->directory);
    }
    if (scan->last_ticket > choice->last_ticket) {
        choice->last_ticket = scan->last_ticket;
    }
    if (*scan->unreadable.text) {
        return error_set(choice->error, ONELOCK_DENIED,
                         "%.150s/%s may be in use, and this user may not open it: give its users one group, "
                         "or remove it while no lock is held",
                         choice->directory, scan->unreadable.text);
    }
    if (*scan->unknown_user.text) {
        return error_set(choice->error, ONELOCK_BUSY,
                         "%.150s/%s is in use by another host, or by a container with its own boot id, and "
                         "FUSE does not show which: use a local directory, or a server's URL",
                         choice->directory, scan->unknown_user.text);
    }
    if (*scan->also_in_use.text) {
        return error_set(choice->error, ONELOCK_BUSY,
                         "%s and %s are both in use in %.150s, and do not exclude each other. Version 0.1.0 "
                         "does that when a container has its own boot id: stop it or upgrade it",
                         scan->in_use.text, scan->also_in_use.text, choice->directory);
    }
    return ONELOCK_OK;
}

static onelock_status open_name(const table_choice *choice, const char *name)
{
    int failure = table_open(choice->table, choice->directory, name);
    const char *path = choice->table->path.text;
    switch (failure) {
    case 0:
        return ONELOCK_OK;
    case ENOENT:
        return error_set(choice->error, ONELOCK_BUSY, "%.300s is being removed by another process", path);
    case EPROTO:
        return error_set(
            choice->error, ONELOCK_UNSUPPORTED,
            "%.300s is damaged, or in a newer format: upgrade, or remove it while no lock is held", path);
    case ENOMEM:
        return error_set(choice->error, ONELOCK_EXHAUSTED,
                         "out of memory: mapping %.300s takes %zu MiB of address space (ulimit -v)", path,
                         (sizeof(table_file) >> 20) + 1);
    default:
        return file_error(choice->error, failure, "open", path);
    }
}

/* Opens a table of another boot id. It also gets a hard link named for this boot id, because version 0.1.0
 * opens only that name. */
static onelock_status open_other(const table_choice *choice, const char *name)
{
    const table *table = choice->table;
    if (strcmp(name, choice->own) == 0 || table->file_system.kind != FS_LOCAL) {
        return open_name(choice, name);
    }
    file_path own = path_in(choice->directory, choice->own);
    file_path other = path_in(choice->directory, name);
    unlink_unused_table(table, choice->directory, choice->own);
    struct stat own_status;
    struct stat other_status;
    bool linked = link(other.text, own.text) == 0 ||
                  (lstat(own.text, &own_status) == 0 && lstat(other.text, &other_status) == 0 &&
                   own_status.st_ino == other_status.st_ino);
    return open_name(choice, linked ? choice->own : name);
}

static int make_table(const table_choice *choice)
{
    size_t size = (size_t)table_size_for(1);
    uint64_t *words = calloc(1, size);
    if (!words) {
        return ENOMEM;
    }
    words[offsetof(table_file, magic) / 8] = TABLE_MAGIC;
    words[offsetof(table_file, machine) / 8] = choice->scan.machine;
    words[offsetof(table_file, last_ticket) / 8] = choice->last_ticket;
    int failure =
        make_shared_file(choice->directory, choice->own, (file_content){words, size, .mapped = true});
    free(words);
    return failure;
}

/* Opens the table that is in use. If none is, as after a reboot, makes a new table. */
static onelock_status scan_and_open(table_choice *choice)
{
    onelock_status status = scan_for_conflicts(choice);
    if (status != ONELOCK_OK) {
        return status;
    }
    const directory_scan *scan = &choice->scan;
    if (*scan->in_use.text) {
        return open_other(choice, scan->in_use.text);
    }
    if (access(path_in(choice->directory, choice->own).text, F_OK) == 0) {
        return open_name(choice, choice->own);
    }
    int failure = make_table(choice);
    bool no_space = failure == ENOSPC || failure == EDQUOT || failure == EFBIG;
    if (no_space && *scan->newest.text && choice->table->file_system.kind == FS_LOCAL) {
        return open_other(choice, scan->newest.text);
    }
    return failure ? file_error(choice->error, failure, "make a file in", choice->directory)
                   : open_name(choice, choice->own);
}

static onelock_status try_once(table_choice *choice, bool is_first)
{
    onelock_status status = is_first ? open_name(choice, choice->own) : ONELOCK_BUSY;
    if (status == ONELOCK_BUSY) {
        status = scan_and_open(choice);
    }
    /* On a network file system the other tables are other hosts'. */
    if (status == ONELOCK_OK && choice->table->file_system.kind != FS_NETWORK) {
        status = scan_for_conflicts(choice);
    }
    if (status != ONELOCK_OK) {
        table_close(choice->table);
    }
    return status;
}

static onelock_status try_with_backoff(table_choice *choice)
{
    nanos deadline = clock_now() + RETRY_FOR;
    for (int tries = 0;; tries++) {
        onelock_status status = try_once(choice, tries == 0);
        if (status != ONELOCK_BUSY) {
            return status;
        }
        if (tries >= TRIES_MIN && clock_now() >= deadline) {
            return error_set(choice->error, ONELOCK_UNAVAILABLE, "%s", choice->error->message);
        }
        /* Exponential backoff with jitter, so that two processes do not collide again. */
        nanos longest = 250 * MICROSECOND << (tries < 8 ? tries : 8);
        struct timespec pause = to_timespec(clock_now() * 31 % longest);
        nanosleep(&pause, NULL);
    }
}

static onelock_status prepare_directory(table *table, const char *directory, onelock_error *error)
{
    onelock_status status = make_directories(directory, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    int failure = file_system_of(directory, &table->file_system);
    return failure ? file_error(error, failure, "use the directory", directory)
                   : read_clock_offsets(&table->clock_offsets, error);
}

/* Tokens continue from those of the other tables, even if the clock has stepped back. */
static void raise_last_ticket(const table *table, uint64_t least)
{
    uint64_t seen = table->file->last_ticket;
    while (seen < least && !atomic_compare_exchange_weak(&table->file->last_ticket, &seen, least)) {
    }
}

onelock_status choose_table(table *table, const char *directory, const table_name *own,
                            machine_list *machines, onelock_error *error)
{
    onelock_error failure = {0};
    table_choice choice = {table, directory, own->text, .error = &failure};
    onelock_status status = prepare_directory(table, directory, &failure);
    if (status == ONELOCK_OK) {
        status = try_with_backoff(&choice);
    }
    free(machines->items);
    *machines = choice.scan.machines;
    if (status != ONELOCK_OK) {
        return error_copy(error, &failure);
    }
    if (table->file_system.kind == FS_NETWORK) {
        machines->count = 0;
    }
    if (table_can_write(table, table->file)) {
        raise_last_ticket(table, choice.last_ticket);
    }
    if (choice.scan.has_other_tables) {
        unlink_unused_tables(table, directory);
    }
    return ONELOCK_OK;
}
