/* Making and listing the files of the store's directory. Each int result is 0 or an errno value. */
#ifndef ONELOCK_STORES_FILE_DIRECTORY_H
#define ONELOCK_STORES_FILE_DIRECTORY_H

#include <limits.h>
#include <onelock.h>

enum {
    /* Leaves room for the name of any file in it. */
    DIRECTORY_LENGTH_MAX = PATH_MAX - 65
};

/* Patterns for fnmatch(3). */
#define HEX_4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define HEX_16 HEX_4 HEX_4 HEX_4 HEX_4

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

file_path path_in(const char *directory, const char *name);

/* Makes the directory and those above it, unless they exist. */
onelock_status directory_make(const char *directory, onelock_error *error);

typedef struct file_content {
    const void *bytes;
    size_t size;
    bool mapped;  /* it will be written through a mapping */
    bool durable; /* it must not be found incomplete after a power cut */
} file_content;

/* Makes a file, whole or not at all, unless another process just has. */
int directory_make_file(const char *directory, const char *name, file_content content);

/* Lets whoever may write to the directory use the file, whatever its maker's umask and group. */
bool directory_share(int fd, const char *directory, bool is_directory);

/* Calls `visit` with each name, until it returns an errno value. */
int directory_list(const char *directory, int (*visit)(const char *name, void *data), void *data);

#endif
