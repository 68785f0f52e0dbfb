/* Preloaded, it has a program find every path on NFS, which a test cannot mount. */
#include <linux/magic.h>
#include <sys/vfs.h>

__attribute__((visibility("default"))) int statfs(const char *path, struct statfs *status)
{
    (void)path;
    *status = (struct statfs){.f_type = NFS_SUPER_MAGIC};
    return 0;
}
