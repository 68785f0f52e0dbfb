/* A table is named for a boot id, and a container can have a boot id of its own. So a process first registers
 * in a table, and then checks that no other table is in use. Of two that register in different tables at
 * once, at least one sees the other, leaves its table, and tries again. */
#include "stores/file/discovery.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_FOR SECOND

enum {
    /* These are made even if the process was stopped for longer than RETRY_FOR. */
    TRIES_MIN = 12
};

typedef struct discovery {
    table *table;
    const char *directory;
    const char *own;
    survey survey;        /* the latest */
    uint64_t last_ticket; /* the highest in any survey */
    onelock_error *error;
} discovery;

/* In this file, ONELOCK_BUSY means that another try may succeed. */

static onelock_status take_survey(discovery *discovery)
{
    survey *survey = &discovery->survey;
    free(survey->results.items);
    int failure = survey_take(survey, discovery->table, discovery->directory);
    if (failure) {
        return file_error(discovery->error, failure, "read the tables in", discovery->directory);
    }
    if (survey->last_ticket > discovery->last_ticket) {
        discovery->last_ticket = survey->last_ticket;
    }
    if (*survey->unreadable.text) {
        return error_set(discovery->error, ONELOCK_DENIED,
                         "%.150s/%s may be in use, and this user may not open it: give its users one group, "
                         "or remove it while no lock is held",
                         discovery->directory, survey->unreadable.text);
    }
    if (*survey->unknown_user.text) {
        return error_set(discovery->error, ONELOCK_BUSY,
                         "%.150s/%s is in use by another host, or by a container with its own boot id, and "
                         "FUSE does not show which: use a local directory, or a server's URL",
                         discovery->directory, survey->unknown_user.text);
    }
    if (*survey->also_in_use.text) {
        return error_set(discovery->error, ONELOCK_BUSY,
                         "%s and %s are both in use in %.150s, and do not exclude each other. Version 0.1.0 "
                         "does that when a container has its own boot id: stop it or upgrade it",
                         survey->in_use.text, survey->also_in_use.text, discovery->directory);
    }
    return ONELOCK_OK;
}

static onelock_status open_name(const discovery *discovery, const char *name)
{
    int failure = table_open(discovery->table, discovery->directory, name);
    const char *path = discovery->table->path.text;
    switch (failure) {
    case 0:
        return ONELOCK_OK;
    case ENOENT:
        return error_set(discovery->error, ONELOCK_BUSY, "%.300s is being removed by another process", path);
    case EPROTO:
        return error_set(
            discovery->error, ONELOCK_UNSUPPORTED,
            "%.300s is damaged, or in a newer format: upgrade, or remove it while no lock is held", path);
    case ENOMEM:
        return error_set(discovery->error, ONELOCK_EXHAUSTED,
                         "out of memory: mapping %.300s takes %zu MiB of address space (ulimit -v)", path,
                         (sizeof(table_file) >> 20) + 1);
    default:
        return file_error(discovery->error, failure, "open", path);
    }
}

/* Opens a table of another boot id. It gets this boot id's name too, which is where version 0.1.0 looks. */
static onelock_status open_other(const discovery *discovery, const char *name)
{
    const table *table = discovery->table;
    if (strcmp(name, discovery->own) == 0 || table->system.kind != FS_LOCAL) {
        return open_name(discovery, name);
    }
    file_path own = path_in(discovery->directory, discovery->own);
    file_path other = path_in(discovery->directory, name);
    remove_unused_name(table, discovery->directory, discovery->own);
    struct stat own_status;
    struct stat other_status;
    bool linked = link(other.text, own.text) == 0 ||
                  (lstat(own.text, &own_status) == 0 && lstat(other.text, &other_status) == 0 &&
                   own_status.st_ino == other_status.st_ino);
    return open_name(discovery, linked ? discovery->own : name);
}

static int make_table(const discovery *discovery)
{
    size_t size = (size_t)table_size_for(1);
    uint64_t *words = calloc(1, size);
    if (!words) {
        return ENOMEM;
    }
    words[offsetof(table_file, magic) / 8] = TABLE_MAGIC;
    words[offsetof(table_file, machine) / 8] = discovery->survey.machine;
    words[offsetof(table_file, last_ticket) / 8] = discovery->last_ticket;
    int failure = directory_make_file(discovery->directory, discovery->own,
                                      (file_content){words, size, .mapped = true});
    free(words);
    return failure;
}

/* Opens the table that is in use. If none is, it may be the first use since a reboot, so it makes a new one.
 */
static onelock_status open_by_survey(discovery *discovery)
{
    onelock_status status = take_survey(discovery);
    if (status != ONELOCK_OK) {
        return status;
    }
    const survey *survey = &discovery->survey;
    if (*survey->in_use.text) {
        return open_other(discovery, survey->in_use.text);
    }
    if (access(path_in(discovery->directory, discovery->own).text, F_OK) == 0) {
        return open_name(discovery, discovery->own);
    }
    int failure = make_table(discovery);
    bool no_room = failure == ENOSPC || failure == EDQUOT || failure == EFBIG;
    if (no_room && *survey->newest.text && discovery->table->system.kind == FS_LOCAL) {
        return open_other(discovery, survey->newest.text);
    }
    return failure ? file_error(discovery->error, failure, "make a file in", discovery->directory)
                   : open_name(discovery, discovery->own);
}

static onelock_status try_once(discovery *discovery, bool is_first)
{
    onelock_status status = is_first ? open_name(discovery, discovery->own) : ONELOCK_BUSY;
    if (status == ONELOCK_BUSY) {
        status = open_by_survey(discovery);
    }
    /* On a network file system the other tables are other hosts'. */
    if (status == ONELOCK_OK && discovery->table->system.kind != FS_NETWORK) {
        status = take_survey(discovery);
    }
    if (status != ONELOCK_OK) {
        table_close(discovery->table);
    }
    return status;
}

static onelock_status try_until_alone(discovery *discovery)
{
    nanos deadline = clock_now() + RETRY_FOR;
    for (int tries = 0;; tries++) {
        onelock_status status = try_once(discovery, tries == 0);
        if (status != ONELOCK_BUSY) {
            return status;
        }
        if (tries >= TRIES_MIN && clock_now() >= deadline) {
            return error_set(discovery->error, ONELOCK_UNAVAILABLE, "%s", discovery->error->message);
        }
        /* Exponential backoff with jitter, so that two processes do not meet again. */
        nanos longest = 250 * MICROSECOND << (tries < 8 ? tries : 8);
        struct timespec pause = to_timespec(clock_now() * 31 % longest);
        nanosleep(&pause, NULL);
    }
}

static onelock_status inspect_host(table *table, const char *directory, onelock_error *error)
{
    onelock_status status = directory_make(directory, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    int failure = file_system_of(directory, &table->system);
    return failure ? file_error(error, failure, "use the directory", directory)
                   : read_clock_offsets(&table->clock_offsets, error);
}

/* Tokens go on from those of the other tables, even if the clock has stepped back. */
static void raise_last_ticket(const table *table, uint64_t least)
{
    uint64_t seen = table->file->last_ticket;
    while (seen < least && !atomic_compare_exchange_weak(&table->file->last_ticket, &seen, least)) {
    }
}

onelock_status discover_table(table *table, const char *directory, const table_name *own,
                              machine_list *results, onelock_error *error)
{
    onelock_error failure = {0};
    discovery discovery = {table, directory, own->text, .error = &failure};
    onelock_status status = inspect_host(table, directory, &failure);
    if (status == ONELOCK_OK) {
        status = try_until_alone(&discovery);
    }
    free(results->items);
    *results = discovery.survey.results;
    if (status != ONELOCK_OK) {
        return error_copy(error, &failure);
    }
    if (table->system.kind == FS_NETWORK) {
        results->count = 0;
    }
    if (table_can_write(table, table->file)) {
        raise_last_ticket(table, discovery.last_ticket);
    }
    if (discovery.survey.has_other_names) {
        remove_unused_names(table, directory);
    }
    return ONELOCK_OK;
}
