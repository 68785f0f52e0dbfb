/* Run-once records, as files. A holder writes a draft, checks its lock, and renames the draft into place. Its
 * successor first removes any draft, so a holder that was frozen after that check finds nothing to rename. */
#include "base/error.h"
#include "base/private_fd.h"
#include "stores/file/directory.h"
#include "stores/file/file.h"
#include "stores/file/shelf.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Another process may remove a file or an empty shelf between two steps. */
enum {
    TRIES = 8
};

/* The name and the record follow it. */
typedef struct file_header {
    uint32_t name_length;
    uint32_t size;
} file_header;

typedef struct place {
    results results;
    unsigned shelf;
    char hash[HASH_DIGITS + 1];
} place;

/* Enters the table, as enter_table does. */
static onelock_status enter_place(file_store *store, const char *name, place *place, onelock_error *error)
{
    onelock_status status = enter_table(store, error);
    if (status == ONELOCK_OK) {
        XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
        snprintf(place->hash, sizeof place->hash, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
        place->shelf = (unsigned)(hash.high64 >> 56);
        results_locate(&place->results, &store->table, store->path);
        results_sweep(&place->results, &store->table);
    }
    return status;
}

static onelock_status leave_place(file_store *store, const place *place, int failure, onelock_error *error)
{
    leave_table(store);
    return failure ? error_system(error, failure, "cannot use the results in %.300s", place->results.path)
                   : ONELOCK_OK;
}

/* The oldest first, so that none comes back into view. Returns 0 or an errno value. */
static int remove_files(const place *place, unsigned shelf, const found_files *found)
{
    for (size_t i = found->count; i-- > 0;) {
        if (unlink(shelf_path_of(&place->results, shelf, found->names[i]).text) != 0 && errno != ENOENT) {
            return errno;
        }
    }
    return 0;
}

/* A file that a power cut left short is no record. Returns 0 or an errno value. */
static int read_record(const place *place, const char *file, const char *name, driver_record *record)
{
    int fd = open(shelf_path_of(&place->results, place->shelf, file).text,
                  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        return errno;
    }
    file_header header = {0};
    char stored[NAME_LENGTH_MAX];
    size_t length = strlen(name);
    ssize_t got = readv(fd, (struct iovec[]){{&header, sizeof header}, {stored, length}}, 2);
    int failure = got < 0 ? errno : 0;
    if (got == (ssize_t)(sizeof header + length) && header.name_length == length &&
        memcmp(stored, name, length) == 0 && header.size <= RECORD_SIZE_MAX) {
        char *bytes = malloc(header.size + 1);
        got = bytes ? read(fd, bytes, header.size) : -1;
        failure = got < 0 ? errno : 0;
        if (got == (ssize_t)header.size) {
            nanos keep = from_ms(expiry_of(file)) - clock_read(CLOCK_REALTIME);
            *record = (driver_record){bytes, header.size, .keep = later(keep, 0)};
        } else {
            free(bytes);
        }
    }
    close(fd);
    return failure;
}

onelock_status file_get_record(void *store, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error)
{
    (void)deadline;
    place place;
    onelock_status status = enter_place(store, name, &place, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    found_files found = {0};
    int failure = holding ? shelf_search(&place.results, DRAFTS, place.hash, &found) : 0;
    failure = failure ? failure : remove_files(&place, DRAFTS, &found);
    for (int tries = 0; !failure && tries < TRIES; tries++) {
        failure = shelf_search(&place.results, place.shelf, place.hash, &found);
        failure = failure || !found.count ? failure : read_record(&place, found.names[0], name, record);
        if (failure != ENOENT) {
            break;
        }
        failure = 0;
    }
    return leave_place(store, &place, failure, error);
}

/* Returns 0 or an errno value. */
static int write_draft(const place *place, const char *path, const driver_request *holder,
                       const driver_record *record)
{
    int failure = shelf_make(&place->results, DRAFTS);
    int fd = failure ? -1 : fd_above_stdio(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0) {
        return failure ? failure : errno;
    }
    file_header header = {(uint32_t)holder->name_length, (uint32_t)record->size};
    const struct iovec parts[] = {
        {&header, sizeof header}, {(char *)holder->name, holder->name_length}, {record->bytes, record->size}};
    errno = ENOSPC; /* what a short write means */
    bool written = writev(fd, parts, 3) == (ssize_t)(sizeof header + holder->name_length + record->size) &&
                   directory_share(fd, place->results.directory, false) &&
                   (!record->durable || fsync(fd) == 0);
    failure = written ? 0 : errno;
    close(fd);
    return failure;
}

static void sync_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

static bool still_holds(const table *table, const driver_request *holder)
{
    subject subject = subject_of(holder->name, holder->name_length);
    entry own = queue_find_own(table, &subject, holder->serial);
    return own.slot && own.ticket == holder->token && own.slot->expires > table_now(table);
}

/* Returns 0 or an errno value; ECANCELED if the lock is lost. */
static int publish(const table *table, const place *place, const driver_request *holder,
                   const driver_record *record)
{
    char file[RECORD_NAME_SIZE];
    int64_t expires_ms = (clock_read(CLOCK_REALTIME) + record->keep) / MILLISECOND + 1;
    snprintf(file, sizeof file, "%s.%016" PRIx64 ".%" PRId64, place->hash, table_draw(table), expires_ms);
    shelf_path draft = shelf_path_of(&place->results, DRAFTS, file);
    int failure = write_draft(place, draft.text, holder, record);
    failure = failure || still_holds(table, holder) ? failure : ECANCELED;
    failure = failure ? failure : shelf_make(&place->results, place->shelf);
    if (failure || rename(draft.text, shelf_path_of(&place->results, place->shelf, file).text) != 0) {
        failure = failure ? failure : errno;
        unlink(draft.text);
    } else if (record->durable) {
        sync_directory(shelf_path_of(&place->results, place->shelf, "").text);
    }
    return failure;
}

onelock_status file_put_record(void *handle, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error)
{
    (void)deadline;
    file_store *store = handle;
    place place;
    onelock_status status = enter_place(store, holder->name, &place, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    /* Listed before the lock is checked, so none of these is a successor's. */
    found_files earlier;
    int failure = shelf_search(&place.results, place.shelf, place.hash, &earlier);
    for (int tries = 0; record->bytes && (tries ? failure == ENOENT : !failure) && tries < TRIES; tries++) {
        failure = publish(&store->table, &place, holder, record);
    }
    if (failure == ECANCELED || (!record->bytes && !still_holds(&store->table, holder))) {
        leave_table(store);
        return ONELOCK_LOST;
    }
    return leave_place(store, &place, failure ? failure : remove_files(&place, place.shelf, &earlier), error);
}

onelock_status file_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error)
{
    (void)deadline;
    place place;
    onelock_status status = enter_place(store, name, &place, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    found_files files;
    int failure = shelf_search(&place.results, place.shelf, place.hash, &files);
    *found = files.count > 0;
    return leave_place(store, &place, failure ? failure : remove_files(&place, place.shelf, &files), error);
}
