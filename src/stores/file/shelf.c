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

void results_locate(results *results, const table *table, const char *table_path)
{
    snprintf(results->directory, sizeof results->directory, "%.*s/",
             (int)(strrchr(table_path, '/') - table_path), table_path);
    snprintf(results->path, sizeof results->path, "%sresults-%016" PRIx64, results->directory,
             (uint64_t)table->file->machine);
}

shelf_path shelf_path_of(const results *results, unsigned shelf, const char *file)
{
    shelf_path path;
    snprintf(path.text, sizeof path.text, "%s/%02x%s%s", results->path, shelf, *file ? "/" : "", file);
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
static void note_found(found_files *found, const char *file)
{
    size_t at = found->count < FOUND_MAX ? found->count++ : FOUND_MAX;
    for (; at > 0 && strcmp(found->names[at - 1], file) < 0; at--) {
        if (at < FOUND_MAX) {
            memcpy(found->names[at], found->names[at - 1], RECORD_NAME_SIZE);
        }
    }
    if (at < FOUND_MAX) {
        stpcpy(found->names[at], file);
    }
}

int shelf_search(const results *results, unsigned shelf, const char *hash, found_files *found)
{
    shelf_path path = shelf_path_of(results, shelf, "");
    int fd = open(path.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    int failure = listing || errno == ENOENT ? 0 : errno;
    int64_t now_ms = clock_read(CLOCK_REALTIME) / MILLISECOND;
    bool empty = true;
    found->count = 0;
    for (const struct dirent *item; listing && (item = readdir(listing));) {
        if (!is_record(item->d_name)) {
            continue;
        }
        if (expiry_of(item->d_name) <= now_ms) {
            unlinkat(fd, item->d_name, 0);
            continue;
        }
        empty = false;
        if (hash && strncmp(item->d_name, hash, HASH_DIGITS) == 0) {
            note_found(found, item->d_name);
        }
    }
    if (listing && empty && !hash && shelf != DRAFTS) {
        rmdir(path.text);
    }
    if (listing) {
        closedir(listing);
    } else if (fd >= 0) {
        close(fd);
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
    int failure = make_shared_directory(results, results->path);
    return failure ? failure : make_shared_directory(results, shelf_path_of(results, shelf, "").text);
}

void results_sweep(const results *results, const table *table)
{
    nanos now = table_now(table);
    nanos last = table->file->swept_at;
    if (now - last < SWEEP_EVERY || !atomic_compare_exchange_strong(&table->file->swept_at, &last, now) ||
        access(results->path, F_OK) != 0) {
        return;
    }
    for (unsigned swept = 0; swept <= SHELVES && table_now(table) - now < SWEEP_FOR; swept++) {
        found_files none;
        shelf_search(results, table->file->next_shelf++ % (SHELVES + 1), NULL, &none);
    }
}
