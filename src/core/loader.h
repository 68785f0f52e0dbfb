/* From a URL's scheme to its driver. */
#ifndef ONELOCK_CORE_LOADER_H
#define ONELOCK_CORE_LOADER_H

#include "stores/driver.h"

/* The driver stays loaded for the life of the process. */
onelock_status load_driver(const char *scheme, const driver **driver, onelock_error *error);

/* Finds a table of methods in the module of that name. `package` is what a build needs to have it. */
onelock_status load_module(const char *name, const char *package, const char *symbol, const void **found,
                           onelock_error *error);

#endif
