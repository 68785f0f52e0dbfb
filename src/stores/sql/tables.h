/* Finding onelock's tables, and creating them on first use.
 *
 * PostgreSQL's default search_path starts with a schema of the role's name, so two roles with the same URL
 * can each get tables of their own. The oldest table of a name is then the right one, and a client whose
 * search_path leads elsewhere is refused. */
#ifndef ONELOCK_STORES_SQL_TABLES_H
#define ONELOCK_STORES_SQL_TABLES_H

#include "stores/sql/session.h"

enum {
    TABLE_COUNT = 5
};

typedef struct sql_table {
    const char *name;
    sql_statement creation;
} sql_table;

extern const sql_table sql_tables[TABLE_COUNT];

/* The names of schemas; "" where there is none. */
typedef struct table_location {
    char ours[SCHEMA_LENGTH_MAX + 1];      /* has the table that our statements use */
    char preferred[SCHEMA_LENGTH_MAX + 1]; /* has the one that they should use in its place */
    char other[SCHEMA_LENGTH_MAX + 1];     /* has another of that name */
} table_location;

/* In the order of sql_tables. All are empty where the database has no schemas. */
onelock_status tables_locate(session *session, table_location locations[TABLE_COUNT], nanos deadline,
                             onelock_error *error);

/* INVALID, with the cause, if another schema's table is the right one. */
onelock_status table_check_location(const table_location locations[TABLE_COUNT], size_t index,
                                    onelock_error *error);

/* Finds out whether the account may create a table, and creates none. */
onelock_status tables_try_creation(session *session, nanos deadline, onelock_error *error);

/* The state of one query's tries. Start it at zero. */
typedef struct query_tries {
    bool repeat;        /* the last one met a conflict, or a missing table that exists now */
    bool created;       /* which is tried only once */
    bool maybe_applied; /* one that failed may have taken effect */
} query_tries;

/* Sends the query once, unless its table is in the wrong schema, and creates a table that it lacks. */
onelock_status tables_try(session *session, sql_query *query, query_tries *tries, nanos deadline,
                          onelock_error *error);

/* Repeats that for as long as it is worth it, on the one session. */
onelock_status tables_ask(session *session, sql_query *query, nanos deadline, onelock_error *error);

#endif
