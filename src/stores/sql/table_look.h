/* Inspecting, listing and breaking lease rows. */
#ifndef ONELOCK_STORES_SQL_TABLE_LOOK_H
#define ONELOCK_STORES_SQL_TABLE_LOOK_H

#include "stores/sql/store.h"

onelock_status table_inspect(void *handle, const char *name, driver_sink *sink, nanos deadline,
                             onelock_error *error);
onelock_status table_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                          onelock_error *error);
onelock_status table_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                           nanos deadline, onelock_error *error);

#endif
