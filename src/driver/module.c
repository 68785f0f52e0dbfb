#include "driver/module.h"

#include "base/error.h"
#include "driver/driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <onelock/binding.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char module_directory[PATH_MAX];

/* At load time, because the library's path may be relative to a directory that the program later leaves. */
__attribute__((constructor)) static void find_module_directory(void)
{
    Dl_info library;
    char here[PATH_MAX] = "";
    if (!dladdr(module_directory, &library) || (library.dli_fname[0] != '/' && !getcwd(here, sizeof here))) {
        return;
    }
    const char *slash = strrchr(library.dli_fname, '/');
    int length = slash ? (int)(slash - library.dli_fname) : 0;
    if ((size_t)snprintf(module_directory, sizeof module_directory, "%s%s%.*s/" MODULE_DIRECTORY, here,
                         *here ? "/" : "", length, library.dli_fname) >= sizeof module_directory) {
        module_directory[0] = '\0';
    }
}

/* Never freed, because a load on another thread may still use an earlier one. */
typedef struct chosen_directory {
    struct chosen_directory *earlier;
    char path[];
} chosen_directory;

static _Atomic(chosen_directory *) chosen;

static const char *driver_directory(void)
{
    const chosen_directory *directory = chosen;
    return directory ? directory->path : module_directory;
}

onelock_status onelock_set_driver_directory(const char *directory, onelock_error *error)
{
    if (!directory || directory[0] != '/' || strlen(directory) >= PATH_MAX) {
        return error_set(error, ONELOCK_INVALID, "the driver directory must be an absolute path");
    }
    if (access(directory, X_OK) != 0) {
        return error_set(error, ONELOCK_INVALID, "cannot use %.300s as the driver directory: %m", directory);
    }
    if (strcmp(directory, driver_directory()) == 0) {
        return error_clear(error);
    }
    chosen_directory *made = malloc(sizeof *made + strlen(directory) + 1);
    if (!made) {
        return error_no_memory(error);
    }
    memcpy(made->path, directory, strlen(directory) + 1);
    made->earlier = atomic_exchange(&chosen, made);
    return error_clear(error);
}

static onelock_status explain_missing_module(const char *name, const char *package, const char *path,
                                             onelock_error *error)
{
    if (errno != ENOENT) {
        return error_system(error, errno, "cannot read the %s driver, %.300s", name, path);
    }
    if (access(driver_directory(), F_OK) != 0) {
        return error_set(
            error, ONELOCK_UNSUPPORTED,
            "the %s driver is not found, because %.300s does not exist: if libonelock was moved or "
            "copied, put that directory beside it",
            name, driver_directory());
    }
    return error_set(error, ONELOCK_UNSUPPORTED,
                     "this build has no %s driver (%.300s): install %s, and build and install onelock again",
                     name, path, package);
}

/* dlopen gives its cause only as text. */
static onelock_status explain_load_failure(const char *name, const char *cause, onelock_error *error)
{
    bool lacks_library = strstr(cause, strerror(ENOENT));
    return error_set(error, ONELOCK_UNSUPPORTED, "cannot load the %s driver: %.300s%s", name, cause,
                     lacks_library ? ": install the package that has this library" : "");
}

onelock_status load_module(const char *name, const char *package, const char *symbol, const void **found,
                           onelock_error *error)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s.so", driver_directory(), name);
    if (access(path, R_OK) != 0) {
        return explain_missing_module(name, package, path, error);
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *found = module ? dlsym(module, symbol) : NULL;
    if (!*found) {
        return explain_load_failure(name, dlerror(), error);
    }
    /* Each table of methods starts with its ABI number. */
    if (*(const int *)*found != DRIVER_ABI) {
        return error_set(error, ONELOCK_UNSUPPORTED, "%s belongs to another version of onelock", path);
    }
    return ONELOCK_OK;
}
