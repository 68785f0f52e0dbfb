/* Finding the primary among a URL's hosts and their addresses, within a deadline. The client libraries get
 * one address at a time, because they look names up with no deadline, and never leave an address that is
 * silent. */
#ifndef ONELOCK_STORES_SQL_DIAL_H
#define ONELOCK_STORES_SQL_DIAL_H

#include "stores/sql/dialect.h"

/* Names are looked up again at each call. The last address that is tried is not checked for being the
 * primary.
 */
onelock_status dial(sql_settings *settings, nanos deadline, sql_link **link, onelock_error *error);

#endif
