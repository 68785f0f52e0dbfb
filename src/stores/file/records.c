/* Run-once records, as files. A holder writes a draft, checks its lock, and renames the draft into place. Its
 * successor first removes any draft, so a holder that was frozen after that check finds nothing to rename. */
#include "base/error.h"
#include "base/private_fd.h"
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

/* One call about one name's record. */
typedef struct record_call {
    const table *table;
    const char *name;
    results results;
    unsigned shelf;
    char hash[HASH_DIGITS + 1];
    bool holding;                 /* get */
    driver_record *got;           /* get */
    const driver_request *holder; /* put */
    const driver_record *given;   /* put */
    bool *found;                  /* forget */
} record_call;

/* Has one descriptor open at a time, and is harmless to repeat. Returns 0 or an errno value; ECANCELED if the
 * lock is lost. */
typedef int record_fn(const record_call *call);

/* The oldest first, so that none comes back into view. Returns 0 or an errno value. */
static int remove_files(const record_call *call, unsigned shelf, const found_files *found)
{
    for (size_t i = found->count; i-- > 0;) {
        const found_file *file = &found->files[i];
        if (unlink(shelf_path_of(&call->results, file->machine, shelf, file->name).text) != 0 &&
            errno != ENOENT) {
            return errno;
        }
    }
    return 0;
}

/* A file that a power cut left short is no record. Returns 0 or an errno value. */
static int read_record(const record_call *call, const found_file *file)
{
    const char *name = call->name;
    int fd = open(shelf_path_of(&call->results, file->machine, call->shelf, file->name).text,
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
            nanos keep = from_ms(expiry_of(file->name)) - clock_read(CLOCK_REALTIME);
            *call->got = (driver_record){bytes, header.size, .keep = later(keep, 0)};
        } else {
            free(bytes);
        }
    }
    close(fd);
    return failure;
}

static int get(const record_call *call)
{
    found_files found = {0};
    int failure = call->holding ? shelf_search(&call->results, DRAFTS, call->hash, &found) : 0;
    failure = failure ? failure : remove_files(call, DRAFTS, &found);
    for (int tries = 0; !failure && tries < TRIES; tries++) {
        failure = shelf_search(&call->results, call->shelf, call->hash, &found);
        failure = failure || !found.count ? failure : read_record(call, &found.files[0]);
        if (failure != ENOENT) {
            break;
        }
        failure = 0;
    }
    return failure;
}

/* Returns 0 or an errno value. */
static int write_draft(const record_call *call, const char *path)
{
    const driver_request *holder = call->holder;
    const driver_record *record = call->given;
    file_header header = {(uint32_t)holder->name_length, (uint32_t)record->size};
    ssize_t size = (ssize_t)(sizeof header + holder->name_length + record->size);
    int failure = check_size_limit(size);
    failure = failure ? failure : shelf_make(&call->results, DRAFTS);
    int fd = failure ? -1 : fd_above_stdio(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0) {
        return failure ? failure : errno;
    }
    const struct iovec parts[] = {
        {&header, sizeof header}, {(char *)holder->name, holder->name_length}, {record->bytes, record->size}};
    errno = ENOSPC; /* what a short write means */
    bool written = writev(fd, parts, 3) == size && directory_share(fd, call->results.directory, false) &&
                   (!record->durable || fsync(fd) == 0);
    failure = written ? 0 : errno;
    /* A network file system reports a full disk only now. */
    return close(fd) == 0 || failure ? failure : errno;
}

/* The shelf and the results directory may be new too. Not every file system can sync a directory. */
static int sync_directories(const record_call *call)
{
    const results *results = &call->results;
    shelf_path shelf = shelf_path_of(results, results->machine, call->shelf, "");
    shelf_path shelves = results_path_of(results, results->machine);
    const char *const paths[] = {shelf.text, shelves.text, results->directory};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        int fd = open(paths[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0) {
            fsync(fd);
            close(fd);
        } else if (is_shortage(errno)) {
            return errno;
        }
    }
    return 0;
}

static bool still_holds(const record_call *call)
{
    entry own = entry_of_request(call->table, call->holder);
    return own.slot && own.ticket == call->holder->token &&
           entry_is_unexpired(call->table, own, table_now(call->table));
}

static int publish(const record_call *call)
{
    const results *results = &call->results;
    if (!table_can_write(call->table, call->table->file)) {
        return ENOSPC;
    }
    char file[RECORD_NAME_SIZE];
    int64_t expires_ms = (clock_read(CLOCK_REALTIME) + call->given->keep) / MILLISECOND + 1;
    snprintf(file, sizeof file, "%s.%016" PRIx64 ".%" PRId64, call->hash, table_draw(call->table),
             expires_ms);
    shelf_path draft = shelf_path_of(results, results->machine, DRAFTS, file);
    int failure = write_draft(call, draft.text);
    failure = failure || still_holds(call) ? failure : ECANCELED;
    failure = failure ? failure : shelf_make(results, call->shelf);
    if (failure ||
        rename(draft.text, shelf_path_of(results, results->machine, call->shelf, file).text) != 0) {
        failure = failure ? failure : errno;
        unlink(draft.text);
    }
    return failure || !call->given->durable ? failure : sync_directories(call);
}

static int put(const record_call *call)
{
    /* Listed before the lock is checked, so none of these is a successor's. */
    found_files earlier;
    int failure = shelf_search(&call->results, call->shelf, call->hash, &earlier);
    if (!call->given->bytes && !still_holds(call)) {
        return ECANCELED;
    }
    for (int tries = 0; call->given->bytes && (tries ? failure == ENOENT : !failure) && tries < TRIES;
         tries++) {
        failure = publish(call);
    }
    return failure ? failure : remove_files(call, call->shelf, &earlier);
}

static int forget(const record_call *call)
{
    found_files files;
    int failure = shelf_search(&call->results, call->shelf, call->hash, &files);
    *call->found = files.count > 0;
    return failure ? failure : remove_files(call, call->shelf, &files);
}

/* A handle keeps one descriptor spare, so that work which used up all others can still store its result. */
static int run_with_spare(file_store *store, const record_call *call, record_fn *run)
{
    int failure = run(call);
    bool needs_spare = failure == EMFILE || failure == ENFILE;
    if (needs_spare || store->spare_fd < 0) {
        pthread_mutex_lock(&store->spare_mutex);
        if (needs_spare) {
            private_close(atomic_exchange(&store->spare_fd, -1));
            failure = run(call);
        }
        if (store->spare_fd < 0) {
            store->spare_fd = private_open("/", O_PATH);
        }
        pthread_mutex_unlock(&store->spare_mutex);
    }
    return failure;
}

static onelock_status serve(file_store *store, record_call call, record_fn *run, onelock_error *error)
{
    onelock_status status = enter_table(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    XXH128_hash_t hash = XXH3_128bits(call.name, strlen(call.name));
    snprintf(call.hash, sizeof call.hash, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    call.shelf = (unsigned)(hash.high64 >> 56);
    call.table = &store->table;
    call.results = (results){store->directory, store->table.file->machine, store->results};
    results_sweep(&call.results, call.table);
    int failure = run_with_spare(store, &call, run);
    leave_table(store);
    if (failure == ECANCELED) {
        return ONELOCK_LOST;
    }
    return failure ? file_error(error, failure, run == put ? "store a result in" : "use the results in",
                                store->directory)
                   : ONELOCK_OK;
}

onelock_status file_get_record(void *store, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error)
{
    (void)deadline;
    return serve(store, (record_call){.name = name, .holding = holding, .got = record}, get, error);
}

onelock_status file_put_record(void *store, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error)
{
    (void)deadline;
    return serve(store, (record_call){.name = holder->name, .holder = holder, .given = record}, put, error);
}

onelock_status file_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error)
{
    (void)deadline;
    return serve(store, (record_call){.name = name, .found = found}, forget, error);
}
