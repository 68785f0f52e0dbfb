/* One connection, used by one thread at a time. It never reconnects by itself. */
#ifndef ONELOCK_STORES_SQL_SESSION_H
#define ONELOCK_STORES_SQL_SESSION_H

#include "stores/sql/dialect.h"

typedef struct sql_store sql_store;

typedef struct session {
    sql_store *store;
    sql_link *link;         /* NULL while it is closed */
    int64_t id;             /* the server's number for it */
    bool read_only;         /* the server was, when this was opened */
    bool role_is_read_only; /* by a setting of its own, on a server that takes writes */
    bool owed;              /* a reply is */
    bool broken;
    bool in_transaction; /* its user has begun one that spans several queries */
    bool needs_rollback;
    sql_outcome outcome; /* of the last query; it outlasts a failed session_open */
} session;

/* Opens a connection, whatever the server's state. */
onelock_status session_open_any(session *session, sql_store *store, nanos deadline, onelock_error *error);

/* The same, but refuses a server that is not the primary, and a database that other roles would not mean. */
onelock_status session_open(session *session, sql_store *store, nanos deadline, onelock_error *error);
void session_close(session *session);

/* Overrides the server's settings, unless `id` is not the connection's, as behind a pooler. */
onelock_status session_set_up(session *session, int64_t id, nanos deadline, onelock_error *error);

/* Refuses a default database, the role's name, if another role has an older one. */
onelock_status session_check_database(session *session, nanos deadline, onelock_error *error);

/* Discards the reply that is owed, if one is, and rolls back a transaction that has failed. */
onelock_status session_catch_up(session *session, nanos deadline, onelock_error *error);

/* A server that is no longer the primary leaves the session broken. */
onelock_status session_ask(session *session, sql_query *query, nanos deadline, onelock_error *error);

/* Does that, for a reply which says so. Returns UNAVAILABLE. */
onelock_status session_end_demoted(session *session, onelock_error *error);

/* True, without waiting, if the connection is known to have ended. */
bool session_has_ended(const session *session);

#endif
