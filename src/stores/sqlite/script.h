/* Running queries on a SQLite connection. */
#ifndef ONELOCK_STORES_SQLITE_SCRIPT_H
#define ONELOCK_STORES_SQLITE_SCRIPT_H

#include "stores/sql/dialect.h"

#include <sqlite3.h>

sql_outcome run_script(sqlite3 *connection, sql_query *script, onelock_error *error);

/* For one of SQLite's result codes. */
sql_outcome explain_code(sqlite3 *connection, int code, onelock_error *error);

#endif
