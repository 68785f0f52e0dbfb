#include "stores/file/shelf.h"

#include "stores/file/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SWEEP_EVERY (200 * MILLISECOND)
#define SWEEP_FOR (10 * MILLISECOND)

shelf_path results_path_of(const results *results, uint64_t machine)
{
    shelf_path path;
    snprintf(path.text, sizeof path.text, "%s/" RESULTS_PREFIX "%016" PRIx64, results->directory, machine);
    return path;
}

shelf_path shelf_path_of(const results *results, uint64_t machine, unsigned shelf, const char *file)
{
    shelf_path path;
    snprintf(path.text, sizeof path.text, "%s/" RESULTS_PREFIX "%016" PRIx64 "/%02x%s%s", results->directory,
             machine, shelf, *file ? "/" : "", file);
    return path;
}

int64_t expiry_of(const char *file)
{
    return strtoll(strrchr(file, '.') + 1, NULL, 10);
}

static bool is_record(const char *file)
{
    return strspn(file, "0123456789abcdef") == HASH_DIGITS && file[HASH_DIGITS] == '.' &&
           strlen(file) < RECORD_NAME_SIZE;
}

/* Tickets have a fixed width, so names sort as they do. */
static void note_found(found_files *found, uint64_t machine, const char *file)
{
    size_t at = found->count < FOUND_MAX ? found->count++ : FOUND_MAX;
    for (; at > 0 && strcmp(found->files[at - 1].name, file) < 0; at--) {
        if (at < FOUND_MAX) {
            found->files[at] = found->files[at - 1];
        }
    }
    if (at < FOUND_MAX) {
        found->files[at].machine = machine;
        stpcpy(found->files[at].name, file);
    }
}

/* With no `hash` it only sweeps, and also removes the shelf if that is empty. */
static int search_directory(const results *results, uint64_t machine, unsigned shelf, const char *hash,
                            found_files *found)
{
    shelf_path path = shelf_path_of(results, machine, shelf, "");
    int fd = open(path.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        int failure = errno == ENOENT ? 0 : errno;
        if (fd >= 0) {
            close(fd);
        }
        return failure;
    }
    int64_t now_ms = clock_read(CLOCK_REALTIME) / MILLISECOND;
    bool empty = true;
    for (const struct dirent *item; (errno = 0, item = readdir(listing));) {
        if (!is_record(item->d_name)) {
            continue;
        }
        if (expiry_of(item->d_name) <= now_ms) {
            unlinkat(fd, item->d_name, 0);
            continue;
        }
        empty = false;
        if (hash && strncmp(item->d_name, hash, HASH_DIGITS) == 0) {
            note_found(found, machine, item->d_name);
        }
    }
    int failure = errno == ENOENT ? 0 : errno;
    if (empty && !hash && (shelf != DRAFTS || machine != results->machine)) {
        rmdir(path.text);
    }
    closedir(listing);
    return failure;
}

int shelf_search(const results *results, unsigned shelf, const char *hash, found_files *found)
{
    found->count = 0;
    int failure = search_directory(results, results->machine, shelf, hash, found);
    for (size_t i = 0; !failure && i < results->all.count; i++) {
        uint64_t machine = results->all.items[i];
        failure = machine == results->machine ? 0 : search_directory(results, machine, shelf, hash, found);
        /* It was made before the directory was shared with this user. */
        failure = failure == EACCES ? 0 : failure;
    }
    return failure;
}

/* Moved into place, so that nobody meets it before its permissions are set. */
static int make_shared_directory(const results *results, const char *path)
{
    if (access(path, F_OK) == 0) {
        return 0;
    }
    char draft[sizeof(shelf_path) + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkdtemp(draft) ? open(draft, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    int failure =
        fd >= 0 && directory_share(fd, results->directory, true) && rename(draft, path) == 0 ? 0 : errno;
    if (fd >= 0) {
        close(fd);
    }
    if (failure) {
        rmdir(draft);
    }
    return failure && access(path, F_OK) != 0 ? failure : 0;
}

int shelf_make(const results *results, unsigned shelf)
{
    int failure = make_shared_directory(results, results_path_of(results, results->machine).text);
    return failure ? failure
                   : make_shared_directory(results, shelf_path_of(results, results->machine, shelf, "").text);
}

void results_sweep(const results *results, const table *table)
{
    nanos now = table_now(table);
    nanos last = table->file->swept_at;
    /* A time in the future is from an earlier boot. */
    if ((last > now - SWEEP_EVERY && last < now + SWEEP_EVERY) || !table_can_write(table, table->file) ||
        !atomic_compare_exchange_strong(&table->file->swept_at, &last, now)) {
        return;
    }
    if (results->all.count == 0 && access(results_path_of(results, results->machine).text, F_OK) != 0) {
        return;
    }
    for (unsigned swept = 0; swept <= SHELVES && table_now(table) - now < SWEEP_FOR; swept++) {
        found_files none;
        shelf_search(results, table->file->next_shelf++ % (SHELVES + 1), NULL, &none);
    }
    for (size_t i = 0; i < results->all.count; i++) {
        if (results->all.items[i] != results->machine) {
            rmdir(results_path_of(results, results->all.items[i]).text);
        }
    }
}
