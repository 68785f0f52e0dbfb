/* The SQL stores, on one server and with a replica. */
#include "torture/subject.h"

/* clang-format off */
#define NATIVE_FAULTS .faults = {{"restart", restart_servers, DROPS_LOCKS}}
#define TABLE_FAULTS .faults = {{"restart", restart_servers, 0}, {"wipe", wipe_servers, DROPS_LOCKS}}

const subject sql_subjects[] = {
    {"mariadb", &mariadb_backend, NATIVE_FAULTS},
    {"mariadb-table", &mariadb_table_backend, TABLE_FAULTS},
    {"mysql", &mysql_backend, NATIVE_FAULTS},
    {"mysql-table", &mysql_table_backend, TABLE_FAULTS},
    {"postgres", &postgres_backend, NATIVE_FAULTS},
    {"postgres-table", &postgres_table_backend, TABLE_FAULTS},
    {0},
};
/* clang-format on */
