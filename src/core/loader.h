/* From a URL's scheme to its driver. */
#ifndef ONELOCK_CORE_LOADER_H
#define ONELOCK_CORE_LOADER_H

#include "driver/driver.h"

/* The driver stays loaded for the life of the process. */
onelock_status load_driver(const char *scheme, const driver **driver, onelock_error *error);

#endif
