#include "stores/file/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

static const file_system known_systems[] = {
    {FS_LOCAL, 0xef53, "ext2, ext3 or ext4"},
    {FS_LOCAL, 0x58465342, "xfs"},
    {FS_LOCAL, 0x9123683e, "btrfs"},
    {FS_LOCAL, 0x2fc12fc1, "zfs"},
    {FS_LOCAL, 0xf2f52010, "f2fs"},
    {FS_LOCAL, 0x01021994, "tmpfs"},
    {FS_LOCAL, 0x858458f6, "ramfs"},
    {FS_LOCAL, 0x794c7630, "overlay"},
    {FS_FUSE, 0x65735546, "FUSE"},
    {FS_NETWORK, 0x6969, "NFS"},
    {FS_NETWORK, 0x517b, "SMB"},
    {FS_NETWORK, 0xfe534d42, "SMB"},
    {FS_NETWORK, 0xff534d42, "SMB"},
    {FS_NETWORK, 0x00c36400, "Ceph"},
    {FS_NETWORK, 0x5346414f, "AFS"},
    {FS_NETWORK, 0x6b414653, "AFS"},
    {FS_NETWORK, 0x01021997, "9P"},
    {FS_NETWORK, 0x01161970, "GFS2"},
    {FS_NETWORK, 0x7461636f, "OCFS2"},
    {FS_NETWORK, 0x0bd00bd0, "Lustre"},
    {FS_NETWORK, 0x47504653, "GPFS"},
};

/* `mount` is a mount's type and source. Its program is named as in "fuse.sshfs" or as in "fuse sshfs#". */
static const char *network_program_of(const char *mount)
{
    static const char *const programs[] = {"sshfs",   "glusterfs", "ceph",      "juicefs", "mfs",
                                           "moosefs", "lizardfs",  "seaweedfs", "cubefs",  "quobyte",
                                           "s3fs",    "gcsfuse",   "blobfuse",  "rclone",  "smbnetfs"};
    const char *program = mount + strcspn(mount, ". ");
    for (size_t i = 0; *program && i < sizeof programs / sizeof *programs; i++) {
        if (strncmp(program + 1, programs[i], strlen(programs[i])) == 0) {
            return programs[i];
        }
    }
    return NULL;
}

/* All FUSE file systems have one type, so only the list of mounts tells them apart. */
static int classify_fuse(const char *path, file_system *found)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        return errno;
    }
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts) {
        found->kind = FS_NETWORK;
        return is_out_of_resources(errno) ? errno : 0;
    }
    char device[32];
    snprintf(device, sizeof device, " %u:%u ", major(status.st_dev), minor(status.st_dev));
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, mounts) > 0;) {
        const char *mount = strstr(line, " - ");
        const char *program = mount && strstr(line, device) ? network_program_of(mount + 3) : NULL;
        if (program) {
            *found = (file_system){FS_NETWORK, found->type, program};
        }
    }
    int failure = feof(mounts) ? 0 : errno;
    free(line);
    fclose(mounts);
    return failure;
}

int file_system_of(const char *path, file_system *found)
{
    struct statfs status;
    if (statfs(path, &status) != 0) {
        return errno;
    }
    *found = (file_system){FS_LOCAL, (uint32_t)status.f_type, NULL};
    for (size_t i = 0; i < sizeof known_systems / sizeof *known_systems; i++) {
        if (known_systems[i].type == found->type) {
            *found = known_systems[i];
        }
    }
    return found->kind == FS_FUSE ? classify_fuse(path, found) : 0;
}
