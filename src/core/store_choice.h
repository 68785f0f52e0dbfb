/* Which store to use when the caller names none, and the small files that hold a URL or a password. */
#ifndef ONELOCK_CORE_STORE_CHOICE_H
#define ONELOCK_CORE_STORE_CHOICE_H

#include <onelock.h>

/* `given` may be NULL. The caller frees both strings, whatever it returns. */
onelock_status choose_store(const char *given, char **url, char **origin, onelock_error *error);

/* The file's first line, without its ending. The caller frees it. */
onelock_status read_password_file(const char *path, char **password, onelock_error *error);

#endif
