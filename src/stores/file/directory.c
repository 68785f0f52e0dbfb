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
#include <sys/vfs.h>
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

static void copy_directory_of(const char *path, char directory[PATH_MAX])
{
    snprintf(directory, PATH_MAX, "%.*s", (int)(strrchr(path, '/') + 1 - path), path);
}

onelock_status directory_make_file(const char *path, const void *bytes, size_t size, onelock_error *error)
{
    char directory[PATH_MAX];
    copy_directory_of(path, directory);
    onelock_status status = make_directories(directory, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    /* Linked into place, so that nobody meets it before its permissions are set. */
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool made = fd >= 0 && write(fd, bytes, size) == (ssize_t)size && directory_share(fd, directory, false);
    int failure = made ? 0 : errno;
    /* Before the link: a close drops the POSIX locks that another thread's SQLite has on the file. */
    if (fd >= 0) {
        close(fd);
    }
    if (made && link(draft, path) != 0 && errno != EEXIST) {
        made = false;
        failure = errno;
    }
    if (fd >= 0) {
        unlink(draft);
    }
    return made ? ONELOCK_OK : error_system(error, failure, "cannot make a file in %.300s", directory);
}

onelock_status directory_make_table(const char *path, onelock_error *error)
{
    const uint64_t start[2] = {TABLE_MAGIC, this_machine()};
    onelock_status status = directory_make_file(path, start, sizeof start, error);
    if (status == ONELOCK_OK) {
        char directory[PATH_MAX];
        copy_directory_of(path, directory);
        remove_earlier_boots(directory, strrchr(path, '/') + 1, start);
    }
    return status;
}

const char *network_file_system(const char *path)
{
    /* The numbers of statfs(2). */
    static const struct {
        uint32_t type;
        const char *name;
    } systems[] = {
        {0x6969, "NFS"},      {0x517b, "SMB"},       {0xfe534d42, "SMB"},    {0xff534d42, "SMB"},
        {0x00c36400, "Ceph"}, {0x5346414f, "AFS"},   {0x6b414653, "AFS"},    {0x01021997, "9P"},
        {0x01161970, "GFS2"}, {0x7461636f, "OCFS2"}, {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"},
        {0x65735546, "FUSE"},
    };
    struct statfs status;
    if (statfs(path, &status) != 0) {
        return NULL;
    }
    for (size_t i = 0; i < sizeof systems / sizeof *systems; i++) {
        if ((uint32_t)status.f_type == systems[i].type) {
            return systems[i].name;
        }
    }
    return NULL;
}
