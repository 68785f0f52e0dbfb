/* Loading a module from the directory beside libonelock. Only libonelock itself may call it. */
#ifndef ONELOCK_DRIVER_MODULE_H
#define ONELOCK_DRIVER_MODULE_H

#include <onelock.h>

/* Finds a table of methods in the module of that name, which stays loaded. `package` is what a build needs to
 * have that module. */
onelock_status load_module(const char *name, const char *package, const char *symbol, const void **found,
                           onelock_error *error);

#endif
