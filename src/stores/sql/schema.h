/* PostgreSQL's statements for a URL with schema=. The schema is written into each, because a search_path
 * would not pass through a pooler. */
#ifndef ONELOCK_STORES_SQL_SCHEMA_H
#define ONELOCK_STORES_SQL_SCHEMA_H

#include "driver/sql_query.h"

#include <onelock.h>

typedef struct schema_texts {
    const char *statements[SQL_STATEMENT_COUNT];
    char *definition; /* and after it the statements' texts */
    bool is_published;
    struct schema_texts *next_published;
} schema_texts;

/* *texts is NULL for an empty schema. schema_free follows, whatever this returns. */
onelock_status schema_write(schema_texts **texts, const char *schema, onelock_error *error);
void schema_free(schema_texts *texts);

/* What `onelock schema` prints. It lasts as long as the process, as onelock_schema promises. */
const char *schema_publish(schema_texts *texts);

#endif
