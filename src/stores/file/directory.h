/* The store's directory: which file in it is the table, and making both. */
#ifndef ONELOCK_STORES_FILE_DIRECTORY_H
#define ONELOCK_STORES_FILE_DIRECTORY_H

#include <onelock.h>

/* The table's path, which the caller frees. It is named for this boot of this host, so that a reboot starts
 * afresh, and hosts that share a directory never map each other's files. */
onelock_status directory_table_path(const char *directory, char **path, onelock_error *error);

/* Makes the table, and the directories above it, unless another process just has. */
onelock_status directory_make_table(const char *path, onelock_error *error);

/* Likewise for any file in the directory, with these bytes. */
onelock_status directory_make_file(const char *path, const void *bytes, size_t size, onelock_error *error);

/* What kind of file system has that path, if it may be another host's; else NULL. */
const char *network_file_system(const char *path);

/* Lets whoever may write to the directory use the file, whatever its maker's umask and group. */
bool directory_share(int fd, const char *directory, bool is_directory);

/* A hash of the machine's id and name. */
uint64_t this_machine(void);

#endif
