/* What decides, besides the server, which locks and tables a URL means. Only PostgreSQL sets any of it. */
#ifndef ONELOCK_STORES_SQL_SCOPE_H
#define ONELOCK_STORES_SQL_SCOPE_H

#include <stdbool.h>

enum {
    SCHEMA_LENGTH_MAX = 63
};

typedef struct sql_scope {
    char schema[SCHEMA_LENGTH_MAX + 1]; /* the URL's; or "", for the search_path */
    bool has_default_database;          /* nothing names one, so it is the role's name */
    bool has_environments_path;         /* the environment sets the search_path */
    const char *from_environment;       /* static: a variable that decides what the URL leaves out; or NULL */
} sql_scope;

#endif
