/* mysql://, through the non-blocking calls of MariaDB Connector/C. */
#ifndef ONELOCK_STORES_MYSQL_LINK_H
#define ONELOCK_STORES_MYSQL_LINK_H

#include "stores/mysql/lock_name.h"
#include "stores/sql/dialect.h"

#include <mysql.h>
#include <signal.h>

typedef enum tls_mode {
    TLS_DISABLED,
    TLS_PREFERRED,
    TLS_REQUIRED,
    TLS_VERIFY_CA,
    TLS_VERIFY_IDENTITY
} tls_mode;

typedef enum link_call {
    CALL_QUERY,
    CALL_STORE_RESULT,
    CALL_NEXT_RESULT
} link_call;

/* One statement of a script. */
typedef struct script_cursor {
    const sql_query *query; /* NULL past the end */
    const char *text;       /* in the query's statements */
} script_cursor;

typedef struct mysql_link {
    sql_link link;
    MYSQL *mysql;
    mysql_flavor flavor;
    size_t packet_limit;  /* the server's max_allowed_packet; 0 until the first reply */
    bool logs_statements; /* its binary log has statements, not rows */

    /* The client library's call that is under way, and what it has given. */
    link_call call;
    int awaits; /* MYSQL_WAIT_ flags; 0 once it has returned */
    int failed;
    MYSQL_RES *result;
    char *text;         /* the script, which the library reads until the call returns */
    const char *unsent; /* the rest of it, if it takes several packets */
    const char *end;
    script_cursor cursor; /* the statement whose reply is next */
} mysql_link;

/* ---- configure.c ---- */

onelock_status link_configure(const driver_setup *setup, sql_settings *settings, onelock_error *error);
tls_mode tls_mode_of(const sql_settings *settings);

/* ---- exchange.c ---- */

sql_outcome link_exchange(sql_link *base, sql_query *query, nanos deadline, onelock_error *error);
sql_outcome exchange_through(void *connection, const database_identity *database, sql_query *query,
                             onelock_error *error);

/* Waits for the MYSQL_WAIT_ flags. Returns those to go on with, or 0 at the deadline. */
int link_await(int fd, int awaits, nanos deadline);

/* ---- failure.c ---- */

/* Explains the connection's last error. */
sql_outcome link_failure(MYSQL *mysql, onelock_error *error);

/* ---- wording.c ---- */

/* `start`, and then the statements with their values in place, for the caller to free. No value has a
 * semicolon in it. NULL when out of memory. */
char *word_script(const char *start, const sql_query *script, mysql_flavor flavor, size_t *length);

/* ---- tls.c ---- */

typedef struct tls_check {
    const char *name;    /* that the certificate must have; or NULL */
    const char *refusal; /* why our own check refused the certificate; or NULL */
} tls_check;

/* `check` and `host` must last until this thread's attempt to connect has ended. */
onelock_status tls_configure(MYSQL *mysql, const sql_settings *settings, const char *host, tls_check *check,
                             onelock_error *error);

/* ---- tls_guard.c ----
 * The library writes TLS records with no guard against SIGPIPE, and takes an error that another connection
 * left in the thread's OpenSSL queue for its own. */

typedef struct tls_guard {
    sigset_t mask;
    bool was_pending;
} tls_guard;

void tls_guard_begin(tls_guard *guard);
void tls_guard_end(const tls_guard *guard);

#endif
