/* Checks of what callers pass in. */
#ifndef ONELOCK_CORE_ARGUMENTS_H
#define ONELOCK_CORE_ARGUMENTS_H

#include <onelock.h>

/* The longest time that a caller may give: 3650 days. */
#define DURATION_MAX_MS (INT64_C(3650) * 86400 * 1000)

onelock_status check_key(const char *key, onelock_error *error);
onelock_status check_keys(const char *const *keys, size_t count, onelock_error *error);
onelock_status check_label(const char *text, const char *what, onelock_error *error); /* NULL is allowed */

/* Copies a struct that starts with its own size, which may not be the size that this library knows. */
onelock_status read_sized_struct(const void *given, void *known, size_t known_size, const char *macro,
                                 onelock_error *error);

/* Each copies a struct of whatever version the caller was built with, or the defaults for NULL. */
onelock_status read_options(const onelock_options *given, onelock_options *options, onelock_error *error);
onelock_status read_once_options(const onelock_once_options *given, onelock_once_options *options,
                                 onelock_error *error);
onelock_status read_config(const onelock_config *given, onelock_config *config, onelock_error *error);

#endif
