#include "stores/file/directory.h"

#include "base/error.h"
#include "stores/file/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define TABLE_PREFIX "table-"
#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

enum {
    BOOT_ID_LENGTH = 36,
    SUFFIX_ROOM = 64
};

static ssize_t read_start(int directory, const char *path, void *bytes, size_t size)
{
    int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = fd < 0 ? -1 : read(fd, bytes, size);
    if (fd >= 0) {
        close(fd);
    }
    return length;
}

onelock_status directory_table_path(const char *directory, char **path, onelock_error *error)
{
    *path = NULL;
    if (strlen(directory) >= PATH_MAX - SUFFIX_ROOM) {
        return error_set(error, ONELOCK_INVALID, "the store's path is longer than %d bytes",
                         PATH_MAX - SUFFIX_ROOM - 1);
    }
    char boot[BOOT_ID_LENGTH + 1] = "";
    if (read_start(AT_FDCWD, BOOT_ID_FILE, boot, BOOT_ID_LENGTH) != BOOT_ID_LENGTH) {
        return error_set(error, ONELOCK_UNSUPPORTED, "file:// needs to read " BOOT_ID_FILE ": mount /proc");
    }
    if (asprintf(path, "%s/" TABLE_PREFIX "%s", directory, boot) < 0) {
        *path = NULL;
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

uint64_t this_machine(void)
{
    char identity[32 + HOST_NAME_MAX + 1] = "";
    read_start(AT_FDCWD, "/etc/machine-id", identity, 32);
    gethostname(identity + 32, HOST_NAME_MAX);
    return XXH3_64bits(identity, sizeof identity);
}

static void remove_earlier_boots(const char *directory, const char *current, const uint64_t start[2])
{
    DIR *listing = opendir(directory);
    if (!listing) {
        return;
    }
    for (const struct dirent *item; (item = readdir(listing));) {
        uint64_t found[2];
        if (strlen(item->d_name) == strlen(current) && strcmp(item->d_name, current) != 0 &&
            strncmp(item->d_name, TABLE_PREFIX, strlen(TABLE_PREFIX)) == 0 &&
            read_start(dirfd(listing), item->d_name, found, sizeof found) == sizeof found &&
            memcmp(found, start, sizeof found) == 0) {
            unlinkat(dirfd(listing), item->d_name, 0);
        }
    }
    closedir(listing);
}

static onelock_status make_directories(char *path, onelock_error *error)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int failure = mkdir(path, 0777) == 0 ? 0 : errno;
        if (failure && access(path, F_OK) != 0) {
            return error_system(error, failure, "cannot make the directory %.300s", path);
        }
        *slash = '/';
    }
    return ONELOCK_OK;
}

bool directory_share(int fd, const char *directory, bool is_directory)
{
    struct stat status;
    if (stat(directory, &status) != 0) {
        return false;
    }
    bool same_group =
        fchown(fd, status.st_uid, status.st_gid) == 0 || fchown(fd, (uid_t)-1, status.st_gid) == 0;
    mode_t group = same_group && status.st_mode & S_IWGRP ? 0770 : 0700;
    return fchmod(fd, (status.st_mode & S_IWOTH ? 0777 : group) & (is_directory ? 0777 : 0666)) == 0;
}

onelock_status directory_make_table(const char *path, onelock_error *error)
{
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s", path);
    onelock_status status = make_directories(directory, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    const char *name = strrchr(path, '/') + 1;
    directory[name - path] = '\0';

    /* Linked into place, so that nobody meets it before its permissions are set. */
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const uint64_t start[2] = {TABLE_MAGIC, this_machine()};
    int fd = mkostemp(draft, O_CLOEXEC);
    bool made = fd >= 0 && write(fd, start, sizeof start) == sizeof start &&
                directory_share(fd, directory, false) && (link(draft, path) == 0 || errno == EEXIST);
    if (made) {
        remove_earlier_boots(directory, name, start);
    } else {
        status = error_system(error, errno, "cannot make the lock table in %.300s", directory);
    }
    if (fd >= 0) {
        close(fd);
        unlink(draft);
    }
    return status;
}
