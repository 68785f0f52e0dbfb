/* What differs between the databases. A dialect only calls its client library. The policy is in this
 * directory. */
#ifndef ONELOCK_STORES_SQL_DIALECT_H
#define ONELOCK_STORES_SQL_DIALECT_H

#include "base/error.h"
#include "driver/job_queue.h"
#include "stores/sql/settings.h"

typedef struct sql_store sql_store;

/* One thread at a time uses a connection, and it never reconnects. This is the first member of the dialect's
 * own struct. */
typedef struct sql_connection {
    sql_store *store;
    const char *const *statements; /* sql_statements, or the same with the URL's schema in them */

    /* The dialect sets these four. */
    int fd; /* a private_dup of the client library's socket, which the library may close at any time */
    int64_t handshake_id; /* the connection id that the handshake gave; a pooler makes one up */
    bool encrypted;
    bool reported_read_only; /* by the server, with its last reply */

    int64_t id;             /* the server's real id for the connection */
    bool behind_pooler;     /* or a proxy */
    bool read_only;         /* the server was read-only when the connection was opened */
    bool role_is_read_only; /* by the role's own setting, on a server that takes writes */
    bool reply_pending;     /* the reply to a query that timed out has not been read yet */
    bool broken;
    bool in_transaction; /* the caller has begun a transaction that spans several queries */
    bool needs_rollback;
    sql_outcome outcome; /* of the last query */
} sql_connection;

/* One address of one host. */
typedef struct sql_target {
    const char *host;    /* the name that its certificate must have, or a socket's path */
    const char *address; /* numeric; NULL for a Unix socket */
    const char *port;
    nanos first_reply_by; /* once the server has sent something, the whole deadline applies */
} sql_target;

typedef struct sql_dialect {
    database_kind kind;
    size_t connection_size;
    nanos native_lease_max;
    const char *native_needs; /* completes "native locks need ", for when SQL_SET_UP_NATIVE gives 0 */

    onelock_status (*read_settings)(const driver_setup *setup, sql_settings *settings, onelock_error *error);
    /* `close` follows, whatever this returns. */
    onelock_status (*connect)(sql_connection *connection, const sql_settings *settings,
                              const sql_target *target, nanos deadline, onelock_error *error);
    /* Frees the dialect's part, without waiting. */
    void (*close)(sql_connection *connection);
    /* Sends the query and reads its reply. With NULL, it reads and discards the pending reply. */
    sql_outcome (*run)(sql_connection *connection, sql_query *query, nanos deadline, onelock_error *error);
    /* Optional. After a LISTEN, it calls callbacks->wake for each notification, until the connection breaks
     * or `wakeup_fd` is readable. */
    void (*receive_notifications)(sql_connection *connection, int wakeup_fd, driver_callbacks *callbacks);
} sql_dialect;

/* Each module defines these. */
extern const sql_dialect the_dialect;
extern const char *const dialect_options[];

/* And these, which are members of its job_queue_driver. */
onelock_status write_user_script(buffer *out, const sql_query *script, const database_identity *database,
                                 onelock_error *error);
onelock_status describe_user_reply(const onelock_sql_reply *failure, onelock_error *error);
run_step_fn run_user_step;

static inline sql_outcome outcome_no_memory(sql_outcome outcome, onelock_error *error)
{
    (void)error_no_memory(error);
    return outcome;
}

#endif
