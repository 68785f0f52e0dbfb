#include "stores/file/survey.h"

#include "base/private_fd.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The longest lease. A table that was not written for longer has no holder on any host. */
#define ABANDONED_AFTER (30 * DAY)

typedef enum table_user {
    USER_NONE,
    USER_THIS_KERNEL,
    USER_OTHER_HOST,
    USER_UNKNOWN
} table_user;

/* What is read of a table without mapping it. */
typedef struct table_facts {
    struct stat status;
    uint64_t magic;
    uint64_t machine;
    uint64_t mount;
    uint64_t last_ticket;
} table_facts;

typedef struct scan {
    const table *table;
    const char *directory;
    survey *survey;
    ino_t inode_in_use;
    machine_list other_hosts;
} scan;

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

/* Returns 0 or an errno value; EISDIR for anything but a regular file. */
static int read_facts(int fd, table_facts *facts)
{
    uint64_t words[offsetof(table_file, last_ticket) / 8 + 1] = {0};
    if (fstat(fd, &facts->status) != 0) {
        return errno;
    }
    if (!S_ISREG(facts->status.st_mode)) {
        return EISDIR;
    }
    if (pread(fd, words, sizeof words, 0) < 0) {
        return errno;
    }
    facts->magic = words[offsetof(table_file, magic) / 8];
    facts->machine = words[offsetof(table_file, machine) / 8];
    facts->mount = words[offsetof(table_file, mount) / 8];
    facts->last_ticket = words[offsetof(table_file, last_ticket) / 8];
    return 0;
}

static bool is_this_machines(const table_facts *facts)
{
    uint64_t machine;
    return this_machine(&machine) == 0 && facts->machine == machine;
}

static bool is_this_mounts(const table *table, const table_facts *facts)
{
    return table->system.kind == FS_FUSE
               ? facts->mount == mount_hash(facts->status.st_dev, &table->clock_offsets)
               : table->system.kind == FS_LOCAL && facts->mount == 0;
}

static table_user user_of(const table *table, int fd, const table_facts *facts)
{
    if (table->system.kind == FS_NETWORK) {
        return is_this_machines(facts) ? USER_NONE : USER_OTHER_HOST;
    }
    if (facts->mount == NETWORK_MOUNT) {
        return USER_OTHER_HOST;
    }
    struct flock owners = {.l_type = F_WRLCK, .l_len = NAME_LOCKS};
    if (fcntl(fd, F_GETLK, &owners) != 0) {
        return USER_UNKNOWN;
    }
    if (owners.l_type == F_UNLCK) {
        return USER_NONE;
    }
    /* A handle's lock has no pid. One that a file server or a FUSE program holds for a handle has. */
    if (owners.l_pid == -1) {
        return USER_THIS_KERNEL;
    }
    if (table->system.kind == FS_LOCAL) {
        return USER_OTHER_HOST;
    }
    return is_this_mounts(table, facts) ? USER_THIS_KERNEL : USER_UNKNOWN;
}

static void note_in_use(scan *scan, const char *name, ino_t inode)
{
    survey *survey = scan->survey;
    if (!*survey->in_use.text) {
        stpcpy(survey->in_use.text, name);
        scan->inode_in_use = inode;
    } else if (inode != scan->inode_in_use || scan->table->system.kind != FS_LOCAL) {
        /* FUSE may keep the pages and locks of one file separately for each of its names. */
        stpcpy(survey->also_in_use.text, name);
    }
}

static int note_table(scan *scan, const char *name, const table_facts *facts, table_user user)
{
    survey *survey = scan->survey;
    if (user == USER_OTHER_HOST) {
        return list_add(&scan->other_hosts, facts->machine);
    }
    if (user == USER_UNKNOWN) {
        stpcpy(survey->unknown_user.text, name);
    } else if (user == USER_THIS_KERNEL) {
        note_in_use(scan, name, facts->status.st_ino);
    }
    /* A higher ticket is damage, and must not pass to the next table. */
    if (facts->magic == TABLE_MAGIC && facts->last_ticket >= survey->last_ticket &&
        facts->last_ticket < NAME_LOCKS / 2) {
        stpcpy(survey->newest.text, name);
        survey->last_ticket = facts->last_ticket;
        /* Through another FUSE mount it may be another host's, and each must know its own tables. */
        survey->machine = is_this_mounts(scan->table, facts) ? facts->machine : survey->machine;
    }
    return 0;
}

static int survey_table(scan *scan, const char *name)
{
    const table *table = scan->table;
    file_path path = path_in(scan->directory, name);
    table_facts facts = {0};
    int fd = open(path.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int failure = fd < 0 ? errno : read_facts(fd, &facts);
    if (!failure) {
        failure = note_table(scan, name, &facts, user_of(table, fd, &facts));
    }
    if (fd >= 0) {
        close(fd);
    }
    if (failure == EACCES && table->system.kind != FS_NETWORK && lstat(path.text, &facts.status) == 0 &&
        facts.status.st_mtime >= boot_time(&table->clock_offsets) / SECOND) {
        stpcpy(scan->survey->unreadable.text, name);
    }
    bool is_no_table = failure == ENOENT || failure == ESTALE || failure == ELOOP || failure == EISDIR;
    return is_no_table || failure == EACCES ? 0 : failure;
}

static int survey_name(const char *name, void *data)
{
    scan *scan = data;
    if (fnmatch(RESULTS_PREFIX HEX_16, name, 0) == 0) {
        return list_add(&scan->survey->results, strtoull(name + strlen(RESULTS_PREFIX), NULL, 16));
    }
    if (!is_table_name(name) || is_open_name(scan->table, name)) {
        return 0;
    }
    scan->survey->has_other_names = true;
    return survey_table(scan, name);
}

/* A host that keeps its name keeps its results directory, where version 0.1.0 looks too. */
static int choose_machine(const table *table, survey *survey)
{
    uint64_t own;
    int failure = this_machine(&own);
    if (table->system.kind == FS_NETWORK || list_has(&survey->results, own) ||
        !list_has(&survey->results, survey->machine)) {
        survey->machine = own;
    }
    return failure;
}

int survey_take(survey *survey, const table *table, const char *directory)
{
    *survey = (struct survey){0};
    scan scan = {table, directory, .survey = survey};
    if (table->file) {
        note_in_use(&scan, strrchr(table->path.text, '/') + 1, table->inode);
    }
    int failure = directory_list(directory, survey_name, &scan);
    survey->unlisted = failure == EACCES;
    failure = survey->unlisted ? 0 : failure;

    size_t kept = 0;
    for (size_t i = 0; i < survey->results.count; i++) {
        if (!list_has(&scan.other_hosts, survey->results.items[i])) {
            survey->results.items[kept++] = survey->results.items[i];
        }
    }
    survey->results.count = kept;
    free(scan.other_hosts.items);
    return failure || table->file ? failure : choose_machine(table, survey);
}

/* Another host's locks may not be visible here, so its table stays until no lease in it can be left. */
static bool may_remove(const table *table, const table_facts *facts)
{
    bool abandoned = facts->status.st_mtime < (clock_read(CLOCK_REALTIME) - ABANDONED_AFTER) / SECOND;
    bool same_side = (table->system.kind == FS_NETWORK) || facts->mount != NETWORK_MOUNT;
    return (facts->magic == TABLE_MAGIC || facts->magic == 0) &&
           (abandoned || is_this_mounts(table, facts) || (same_side && is_this_machines(facts)));
}

/* Locks out whoever would open the table by that name. False if a process uses it by that name, or may. */
static bool lock_name(const table *table, int fd, const char *name, const table_facts *facts)
{
    if (!table->file || table->system.kind != FS_LOCAL || facts->status.st_ino != table->inode) {
        return lock_bytes(fd, F_WRLCK, 0, NAME_LOCKS) == 0;
    }
    /* Version 0.1.0 locks no name. A read lock on all owners conflicts with its handles, and with no others.
     */
    return lock_bytes(fd, F_WRLCK, name_lock_of(name), 1) == 0 && lock_bytes(fd, F_RDLCK, 0, NAME_LOCKS) == 0;
}

void remove_unused_name(const table *table, const char *directory, const char *name)
{
    file_path path = path_in(directory, name);
    int fd = private_open(path.text, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
    table_facts facts = {0};
    struct stat now;
    if (fd >= 0 && read_facts(fd, &facts) == 0 && may_remove(table, &facts) &&
        lock_name(table, fd, name, &facts) && lstat(path.text, &now) == 0 &&
        now.st_ino == facts.status.st_ino) {
        unlink(path.text);
    }
    private_close(fd);
}

static int remove_if_unused(const char *name, void *data)
{
    const scan *scan = data;
    if (is_table_name(name) && !is_open_name(scan->table, name)) {
        remove_unused_name(scan->table, scan->directory, name);
    }
    return 0;
}

void remove_unused_names(const table *table, const char *directory)
{
    directory_list(directory, remove_if_unused, &(scan){table, .directory = directory});
}
