/* A native lock needs the same server connection for as long as it is held. Some poolers and proxies keep a
 * client on one, and others pass it on after each transaction. Both announce a connection id of their own. */
#ifndef ONELOCK_STORES_SQL_POOLER_H
#define ONELOCK_STORES_SQL_POOLER_H

#include "stores/sql/session.h"

/* For a session behind either. UNSUPPORTED unless its server connection is shown to be its own. It opens a
 * second connection for a moment. */
onelock_status pooler_check(session *session, nanos deadline, onelock_error *error);

onelock_status refuse_pooler(onelock_error *error);

#endif
