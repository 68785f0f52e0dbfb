#include "base/private_fd.h"
#include "stores/file/table_choice.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The longest lease. A table that was not written for longer has no holder on any host. */
#define ABANDONED_AFTER (30 * DAY)

/* A boot time is computed from the Unix time, which may be adjusted. */
#define SAME_BOOT_WITHIN (60 * SECOND)

typedef enum table_user {
    USER_NONE,
    USER_THIS_KERNEL,
    USER_OTHER_HOST,
    USER_UNKNOWN
} table_user;

/* What is read of a table's file without mapping it. */
typedef struct table_header {
    struct stat status;
    uint64_t magic;
    uint64_t machine;
    uint64_t mount;
    uint64_t last_ticket;
    nanos detached_until;
    nanos booted_at;
} table_header;

static bool is_table_name(const char *name)
{
    return strncmp(name, TABLE_PREFIX, strlen(TABLE_PREFIX)) == 0 && strlen(name) == sizeof(table_name) - 1;
}

static bool is_open_name(const table *table, const char *name)
{
    return table->file && strcmp(strrchr(table->path.text, '/') + 1, name) == 0;
}

static bool list_has(const machine_list *list, uint64_t machine)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == machine) {
            return true;
        }
    }
    return false;
}

static int list_add(machine_list *list, uint64_t machine)
{
    uint64_t *grown = realloc(list->items, (list->count + 1) * sizeof *grown);
    if (!grown) {
        return ENOMEM;
    }
    list->items = grown;
    list->items[list->count++] = machine;
    return 0;
}

/* Fails with EISDIR for anything but a regular file. */
static int read_header(int fd, table_header *header)
{
    uint64_t words[offsetof(table_file, last_ticket) / 8 + 1] = {0};
    if (fstat(fd, &header->status) != 0) {
        return errno;
    }
    if (!S_ISREG(header->status.st_mode)) {
        return EISDIR;
    }
    if (pread(fd, words, sizeof words, 0) < 0) {
        return errno;
    }
    header->magic = words[offsetof(table_file, magic) / 8];
    header->machine = words[offsetof(table_file, machine) / 8];
    header->mount = words[offsetof(table_file, mount) / 8];
    header->last_ticket = words[offsetof(table_file, last_ticket) / 8];
    header->detached_until = (nanos)words[offsetof(table_file, detached_until) / 8];
    header->booted_at = (nanos)words[offsetof(table_file, booted_at) / 8];
    return 0;
}

static bool is_from_this_machine(const table_header *header)
{
    uint64_t machine;
    return machine_hash(&machine) == 0 && header->machine == machine;
}

static bool is_from_this_mount(const table *table, const table_header *header)
{
    return table->file_system.kind == FS_FUSE
               ? header->mount == mount_hash(header->status.st_dev, &table->clock_offsets)
               : table->file_system.kind == FS_LOCAL && header->mount == 0;
}

static bool may_have_detached_holds(const table *table, const table_header *header)
{
    nanos boot_time = table_boot_time(table);
    return header->detached_until > table_now(table) && header->booted_at > boot_time - SAME_BOOT_WITHIN &&
           header->booted_at < boot_time + SAME_BOOT_WITHIN && is_from_this_mount(table, header);
}

static table_user user_of(const table *table, int fd, const table_header *header)
{
    if (table->file_system.kind == FS_NETWORK) {
        return is_from_this_machine(header) ? USER_NONE : USER_OTHER_HOST;
    }
    if (header->mount == NETWORK_MOUNT) {
        return USER_OTHER_HOST;
    }
    struct flock owners = {.l_type = F_WRLCK, .l_len = FILE_NAME_LOCKS};
    if (fcntl(fd, F_GETLK, &owners) != 0) {
        return USER_UNKNOWN;
    }
    if (owners.l_type == F_UNLCK) {
        return may_have_detached_holds(table, header) ? USER_THIS_KERNEL : USER_NONE;
    }
    /* A handle's own lock has no pid. A lock that a file server or FUSE program holds has a pid. */
    if (owners.l_pid == -1) {
        return USER_THIS_KERNEL;
    }
    if (table->file_system.kind == FS_LOCAL) {
        return USER_OTHER_HOST;
    }
    return is_from_this_mount(table, header) ? USER_THIS_KERNEL : USER_UNKNOWN;
}

static void add_table_in_use(directory_scan *scan, const char *name, ino_t inode)
{
    if (!*scan->in_use.text) {
        stpcpy(scan->in_use.text, name);
        scan->inode_in_use = inode;
    } else if (inode != scan->inode_in_use || scan->table->file_system.kind != FS_LOCAL) {
        /* FUSE may keep the pages and locks of one file separately for each of its names. */
        stpcpy(scan->also_in_use.text, name);
    }
}

static int add_table(directory_scan *scan, const char *name, const table_header *header, table_user user)
{
    if (user == USER_OTHER_HOST) {
        return list_add(&scan->other_hosts, header->machine);
    }
    if (user == USER_UNKNOWN) {
        stpcpy(scan->unknown_user.text, name);
    } else if (user == USER_THIS_KERNEL) {
        add_table_in_use(scan, name, header->status.st_ino);
    }
    /* A ticket above this limit means damage, and the next table must not continue from it. */
    if (header->magic == TABLE_MAGIC && header->last_ticket >= scan->last_ticket &&
        header->last_ticket < FILE_NAME_LOCKS / 2) {
        stpcpy(scan->newest.text, name);
        scan->last_ticket = header->last_ticket;
        /* A table from another FUSE mount may be another host's. Hosts must not share a `machine`, because
         * each recognises its own tables by it. */
        scan->machine = is_from_this_mount(scan->table, header) ? header->machine : scan->machine;
    }
    return 0;
}

static int scan_table(directory_scan *scan, const char *name)
{
    const table *table = scan->table;
    file_path path = path_in(scan->directory, name);
    table_header header = {0};
    int fd = open(path.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int failure = fd < 0 ? errno : read_header(fd, &header);
    if (!failure) {
        failure = add_table(scan, name, &header, user_of(table, fd, &header));
    }
    if (fd >= 0) {
        close(fd);
    }
    if (failure == EACCES && table->file_system.kind != FS_NETWORK && lstat(path.text, &header.status) == 0 &&
        header.status.st_mtime >= table_boot_time(table) / SECOND) {
        stpcpy(scan->unreadable.text, name);
    }
    bool is_no_table = failure == ENOENT || failure == ESTALE || failure == ELOOP || failure == EISDIR;
    return is_no_table || failure == EACCES ? 0 : failure;
}

static int scan_name(const char *name, void *data)
{
    directory_scan *scan = data;
    if (fnmatch(RESULTS_PREFIX HEX_16, name, 0) == 0) {
        return list_add(&scan->machines, strtoull(name + strlen(RESULTS_PREFIX), NULL, 16));
    }
    if (!is_table_name(name) || is_open_name(scan->table, name)) {
        return 0;
    }
    scan->has_other_tables = true;
    return scan_table(scan, name);
}

/* A host that keeps its name keeps its results directory, which version 0.1.0 uses too. */
static int choose_machine(directory_scan *scan)
{
    uint64_t own;
    int failure = machine_hash(&own);
    if (scan->table->file_system.kind == FS_NETWORK || list_has(&scan->machines, own) ||
        !list_has(&scan->machines, scan->machine)) {
        scan->machine = own;
    }
    return failure;
}

int scan_directory(directory_scan *scan, const table *table, const char *directory)
{
    *scan = (directory_scan){table, .directory = directory};
    if (table->file) {
        add_table_in_use(scan, strrchr(table->path.text, '/') + 1, table->inode);
    }
    int failure = list_directory(directory, scan_name, scan);
    scan->listing_denied = failure == EACCES;
    failure = scan->listing_denied ? 0 : failure;

    size_t kept = 0;
    for (size_t i = 0; i < scan->machines.count; i++) {
        if (!list_has(&scan->other_hosts, scan->machines.items[i])) {
            scan->machines.items[kept++] = scan->machines.items[i];
        }
    }
    scan->machines.count = kept;
    free(scan->other_hosts.items);
    return failure || table->file ? failure : choose_machine(scan);
}

/* Another host's locks may not be visible here, so its table stays until all of its leases have ended. */
static bool may_remove(const table *table, const table_header *header)
{
    bool abandoned = header->status.st_mtime < (clock_read(CLOCK_REALTIME) - ABANDONED_AFTER) / SECOND;
    bool may_be_own = (table->file_system.kind == FS_NETWORK) || header->mount != NETWORK_MOUNT;
    return (header->magic == TABLE_MAGIC || header->magic == 0) &&
           (abandoned || is_from_this_mount(table, header) || (may_be_own && is_from_this_machine(header)));
}

/* Keeps others from opening the table by that name. False if a process may be using it by that name. */
static bool lock_file_name(const table *table, int fd, const char *name, const table_header *header)
{
    if (!table->file || table->file_system.kind != FS_LOCAL || header->status.st_ino != table->inode) {
        /* The header is read again, because a handle may have detached a hold and closed meanwhile. */
        table_header latest;
        return lock_bytes(fd, F_WRLCK, 0, FILE_NAME_LOCKS) == 0 && read_header(fd, &latest) == 0 &&
               !may_have_detached_holds(table, &latest);
    }
    /* Version 0.1.0 locks no name. A read lock on all owners conflicts only with its handles. */
    return lock_bytes(fd, F_WRLCK, file_name_lock(name), 1) == 0 &&
           lock_bytes(fd, F_RDLCK, 0, FILE_NAME_LOCKS) == 0;
}

void unlink_unused_table(const table *table, const char *directory, const char *name)
{
    file_path path = path_in(directory, name);
    int fd = private_open(path.text, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
    table_header header = {0};
    struct stat now;
    if (fd >= 0 && read_header(fd, &header) == 0 && may_remove(table, &header) &&
        lock_file_name(table, fd, name, &header) && lstat(path.text, &now) == 0 &&
        now.st_ino == header.status.st_ino) {
        unlink(path.text);
    }
    private_close(fd);
}

static int unlink_if_unused(const char *name, void *data)
{
    const directory_scan *scan = data;
    if (is_table_name(name) && !is_open_name(scan->table, name)) {
        unlink_unused_table(scan->table, scan->directory, name);
    }
    return 0;
}

void unlink_unused_tables(const table *table, const char *directory)
{
    list_directory(directory, unlink_if_unused, &(directory_scan){table, .directory = directory});
}
