/* Opening the one table that all of a kernel's processes use in a directory. */
#ifndef ONELOCK_STORES_FILE_DISCOVERY_H
#define ONELOCK_STORES_FILE_DISCOVERY_H

#include "stores/file/survey.h"

/* `own` is named for this process's boot id. Makes the directory and the table if they are missing.
 * Replaces *results with the results directories that this host has written. */
onelock_status discover_table(table *table, const char *directory, const table_name *own,
                              machine_list *results, onelock_error *error);

#endif
