#include "stores/file/directory.h"

#include "base/private_fd.h"
#include "stores/file/file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

file_path path_in(const char *directory, const char *name)
{
    file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", directory, name);
    return path;
}

onelock_status directory_make(const char *directory, onelock_error *error)
{
    if (access(directory, F_OK) == 0) {
        return ONELOCK_OK;
    }
    file_path path = path_in(directory, "");
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int failure = mkdir(path.text, 0777) == 0 ? 0 : errno;
        if (failure && access(path.text, F_OK) != 0) {
            return file_error(error, failure, "make the directory", path.text);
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
    /* In a user namespace that does not map the group, fchown fails, but the file may have inherited it. */
    bool same_group = fchown(fd, status.st_uid, status.st_gid) == 0 ||
                      fchown(fd, (uid_t)-1, status.st_gid) == 0 || status.st_mode & S_ISGID;
    mode_t group = same_group && status.st_mode & S_IWGRP ? 0770 : 0700;
    return fchmod(fd, (status.st_mode & S_IWOTH ? 0777 : group) & (is_directory ? 0777 : 0666)) == 0;
}

/* With copy-on-write, each change to a mapped page needs free space. Only an empty file takes the flag. */
static void turn_off_copy_on_write(int fd)
{
    int flags;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0) {
        flags = (flags | FS_NOCOW_FL) & ~(FS_COMPR_FL | FS_NOCOMP_FL);
        ioctl(fd, FS_IOC_SETFLAGS, &flags);
    }
}

static int fill(int fd, const char *directory, file_content content)
{
    if (content.mapped) {
        turn_off_copy_on_write(fd);
    }
    errno = ENOSPC; /* what a short write means */
    bool filled = write(fd, content.bytes, content.size) == (ssize_t)content.size &&
                  directory_share(fd, directory, false) && (!content.durable || fsync(fd) == 0);
    return filled ? 0 : errno;
}

int directory_make_file(const char *directory, const char *name, file_content content)
{
    int failure = check_size_limit((off_t)content.size);
    if (failure) {
        return failure;
    }
    /* Linked into place, so that nobody meets it before its permissions are set. */
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s/%s.XXXXXX", directory, name);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) {
        return errno;
    }
    fd = fd_above_stdio(fd);
    failure = fd < 0 ? errno : fill(fd, directory, content);
    /* Before the link: a close drops the POSIX locks that another thread's SQLite has on the file. */
    if (fd >= 0 && close(fd) != 0 && !failure) {
        failure = errno;
    }
    if (!failure && link(draft, path_in(directory, name).text) != 0 && errno != EEXIST) {
        failure = errno;
    }
    unlink(draft);
    return failure;
}

int directory_list(const char *directory, int (*visit)(const char *name, void *data), void *data)
{
    DIR *listing = opendir(directory);
    if (!listing) {
        return errno;
    }
    int failure = 0;
    for (const struct dirent *item; !failure && (errno = 0, item = readdir(listing));) {
        failure = visit(item->d_name, data);
    }
    failure = failure ? failure : errno;
    closedir(listing);
    return failure;
}
