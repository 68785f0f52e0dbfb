/* Connecting within a deadline, although both client libraries look host names up without one. */
#ifndef ONELOCK_STORES_SQL_DIAL_H
#define ONELOCK_STORES_SQL_DIAL_H

#include "stores/sql/dialect.h"

onelock_status dial(sql_settings *settings, nanos deadline, sql_link **link, onelock_error *error);

#endif
