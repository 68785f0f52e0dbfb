#include "core/loader.h"

#include "base/error.h"
#include "driver/module.h"

#include <stdio.h>
#include <string.h>

typedef struct store_kind {
    const char *schemes; /* each between spaces */
    const driver *built_in;
    const char *module;
    const char *package;
} store_kind;

static const store_kind kinds[] = {
    {" memory ", .built_in = &memory_driver},
    {" file ", .built_in = &file_driver},
    {" redis valkey redis+unix valkey+unix unix redis+sentinel valkey+sentinel redis+cluster valkey+cluster ",
     .module = "redis", .package = "libhiredis-dev"},
    {" rediss valkeys rediss+sentinel valkeys+sentinel rediss+cluster valkeys+cluster ", .module = "rediss",
     .package = "libhiredis-dev and libssl-dev"},
    {" mysql mariadb ", .module = "mysql", .package = "libmariadb-dev"},
    {" postgres postgresql ", .module = "postgres", .package = "libpq-dev"},
    {" zookeeper zk ", .module = "zookeeper", .package = "libzookeeper-mt-dev"},
    {" etcd etcds ", .module = "etcd",
     .package = "libnghttp2-dev, libssl-dev, libprotobuf-c-dev and protobuf-c-compiler"},
    {" memcached memcache ", .module = "memcached", .package = "libssl-dev"},
    {" memcacheds memcaches ", .module = "memcacheds", .package = "libssl-dev"},
};

#define SUPPORTED                                                                                            \
    "memory://, file://, redis://, mysql://, postgres://, zookeeper://, etcd:// and memcached://"

onelock_status load_driver(const char *scheme, const driver **driver, onelock_error *error)
{
    char word[48];
    snprintf(word, sizeof word, " %.40s ", scheme);
    for (const store_kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        if (!strstr(kind->schemes, word)) {
            continue;
        }
        const void *found = kind->built_in;
        onelock_status status =
            found ? ONELOCK_OK : load_module(kind->module, kind->package, DRIVER_SYMBOL, &found, error);
        *driver = found;
        return status == ONELOCK_OK ? driver_validate(*driver, scheme, error) : status;
    }
    return error_set(error, ONELOCK_INVALID, "unknown URL scheme \"%.40s\": the stores are " SUPPORTED,
                     scheme);
}
