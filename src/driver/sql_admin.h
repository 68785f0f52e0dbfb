/* What a SQL store offers besides locks: its schema and its lock rows. See onelock/sql.h. Names are given in
 * full, and each request has the store's timeout. */
#ifndef ONELOCK_DRIVER_SQL_ADMIN_H
#define ONELOCK_DRIVER_SQL_ADMIN_H

#include <onelock/sql.h>

typedef struct sql_admin {
    const char *(*schema)(const void *store);
    onelock_status (*add_row)(void *store, const char *name, const char *remark, onelock_error *error);
    /* Sets *missing to how many of the rows do not exist, and changes nothing unless that is 0. */
    onelock_status (*set_rows_enabled)(void *store, const char *const *names, size_t count, bool enabled,
                                       size_t *missing, onelock_error *error);
    onelock_status (*list_rows)(void *store, const char *prefix, onelock_row_fn each, void *data,
                                onelock_error *error);
} sql_admin;

#endif
