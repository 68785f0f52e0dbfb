/* One connection, used by one thread at a time. It never reconnects by itself. */
#ifndef ONELOCK_STORES_SQL_SESSION_H
#define ONELOCK_STORES_SQL_SESSION_H

#include "stores/sql/dialect.h"

typedef struct session {
    sql_link *link; /* NULL while it is closed */
    int64_t id;     /* the server's number for it */
    bool read_only;
    bool owed; /* a reply is */
    bool broken;
    sql_outcome outcome; /* of the last query */
} session;

onelock_status session_open(session *session, sql_settings *settings, nanos deadline, onelock_error *error);
void session_close(session *session);

/* Discards the reply that is owed, if one is. */
onelock_status session_catch_up(session *session, nanos deadline, onelock_error *error);

onelock_status session_ask(session *session, sql_query *query, nanos deadline, onelock_error *error);

/* True, without waiting, if the connection is known to have ended. */
bool session_has_ended(const session *session);

#endif
