#include "path_search.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin"

int find_command(const char *name)
{
    struct stat status;
    if (strchr(name, '/')) {
        if (stat(name, &status) != 0) {
            return errno;
        }
        return S_ISREG(status.st_mode) && faccessat(AT_FDCWD, name, X_OK, AT_EACCESS) == 0 ? 0 : EACCES;
    }
    const char *directories = getenv("PATH");
    int failure = ENOENT;
    for (const char *at = directories ? directories : DEFAULT_PATH, *end; failure; at = end + 1) {
        end = strchrnul(at, ':');
        size_t length = (size_t)(end - at);
        char path[PATH_MAX];
        if (length + strlen(name) + sizeof "./" <= sizeof path) {
            /* An empty entry is the working directory. */
            stpcpy(stpcpy(mempcpy(path, at, length), length ? "/" : "./"), name);
            failure = stat(path, &status) == 0 && !S_ISDIR(status.st_mode) ? find_command(path) : failure;
        }
        if (!*end) {
            break;
        }
    }
    return failure;
}

int true_exec_failure(const char *name, int failure)
{
    return failure == EACCES && find_command(name) == ENOENT ? ENOENT : failure;
}
