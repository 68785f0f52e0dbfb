#include "core/loader.h"

#include "base/error.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct store_kind {
    const char *schemes; /* each between spaces */
    const driver *built_in;
    const char *module; /* with neither, this version has no driver for it */
    const char *package;
} store_kind;

static const store_kind kinds[] = {
    {" memory ", .built_in = &memory_driver},
    {" file ", .built_in = &file_driver},
    {" redis valkey redis+unix valkey+unix unix ", .module = "redis", .package = "libhiredis-dev"},
    {" mysql mariadb ", .module = "mysql", .package = "libmariadb-dev"},
    {" postgres postgresql ", .module = "postgres", .package = "libpq-dev"},
    {" zookeeper zk ", .module = "zookeeper", .package = "libzookeeper-mt-dev"},
    {" memcached memcache ", .module = "memcached", .package = "libssl-dev"},
    {.schemes = " rediss valkeys redis+sentinel redis+cluster etcd "},
};

#define SUPPORTED "memory://, file://, redis://, mysql://, postgres://, zookeeper:// and memcached://"

static char module_directory[PATH_MAX];

/* At load time, because the library's path may be relative to a directory that the program later leaves. */
__attribute__((constructor)) static void find_module_directory(void)
{
    Dl_info library;
    char here[PATH_MAX] = "";
    if (!dladdr(kinds, &library) || (library.dli_fname[0] != '/' && !getcwd(here, sizeof here))) {
        return;
    }
    const char *slash = strrchr(library.dli_fname, '/');
    int length = slash ? (int)(slash - library.dli_fname) : 0;
    if ((size_t)snprintf(module_directory, sizeof module_directory, "%s%s%.*s/" MODULE_DIRECTORY, here,
                         *here ? "/" : "", length, library.dli_fname) >= sizeof module_directory) {
        module_directory[0] = '\0';
    }
}

static onelock_status load_module(const store_kind *kind, const driver **driver, onelock_error *error)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s.so", module_directory, kind->module);
    if (access(path, F_OK) != 0) {
        return error_set(error, ONELOCK_UNSUPPORTED,
                         "this build has no %s driver (%s): install %s, and build and install onelock again",
                         kind->module, path, kind->package);
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *driver = module ? dlsym(module, DRIVER_SYMBOL) : NULL;
    if (!*driver) {
        return error_set(error, ONELOCK_UNSUPPORTED, "cannot load the %s driver, which needs %s: %s",
                         kind->module, kind->package, dlerror());
    }
    if ((*driver)->abi != DRIVER_ABI) {
        return error_set(error, ONELOCK_UNSUPPORTED, "%s belongs to another version of onelock", path);
    }
    return ONELOCK_OK;
}

onelock_status load_driver(const char *scheme, const driver **driver, onelock_error *error)
{
    char word[48];
    snprintf(word, sizeof word, " %.40s ", scheme);
    for (const store_kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        if (!strstr(kind->schemes, word)) {
            continue;
        }
        if (kind->module) {
            return load_module(kind, driver, error);
        }
        *driver = kind->built_in;
        return *driver ? ONELOCK_OK
                       : error_set(error, ONELOCK_UNSUPPORTED,
                                   "this version has no driver for %s://, only " SUPPORTED, scheme);
    }
    return error_set(error, ONELOCK_INVALID, "unknown URL scheme \"%.40s\": the stores are " SUPPORTED,
                     scheme);
}
