/* PostgreSQL's statements for a URL with schema=. The schema is written into each statement, because a
 * search_path would not pass through a pooler. */
#include "base/buffer.h"
#include "stores/sql/store.h"
#include "stores/sql/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* It succeeds if the schema exists, and also without the right to create it. In that case the CREATE TABLE
 * that follows gives the error. */
#define CREATE_SCHEMA                                                                                        \
    "DO $$ BEGIN CREATE SCHEMA %s; EXCEPTION WHEN duplicate_schema OR insufficient_privilege THEN END $$"
#define CURRENT_SCHEMA "current_schema()"

enum {
    QUOTED_SIZE = 8 * SCHEMA_LENGTH_MAX + 64
};

struct schema_texts {
    const char *statements[SQL_STATEMENT_COUNT];
    buffer text; /* the definition and then each statement, with a NUL between them */
    bool is_published;
    schema_texts *next_published;
};

/* In neither form can a byte of the name be read as SQL, or as the end of a statement. */
typedef struct quoted_schema {
    char identifier[QUOTED_SIZE];
    char expression[QUOTED_SIZE];
} quoted_schema;

/* False if the name is not UTF-8. */
static bool quote_schema(quoted_schema *out, const char *schema)
{
    char escaped[8 * SCHEMA_LENGTH_MAX + 1] = "";
    char *end = escaped;
    for (const unsigned char *at = (const unsigned char *)schema; *at;) {
        unsigned code = utf8_next(&at);
        if (code == 0) {
            return false;
        }
        bool is_plain = code < 0x80 && (isalnum((int)code) || code == '_' || code == '-');
        end += is_plain ? sprintf(end, "%c", (int)code) : sprintf(end, "\\+%06X", code);
    }
    sprintf(out->identifier, "%s\"%s\"", strchr(escaped, '\\') ? "U&" : "", escaped);
    end = stpcpy(out->expression, "convert_from(decode('");
    for (const unsigned char *at = (const unsigned char *)schema; *at; at++) {
        end += sprintf(end, "%02x", *at);
    }
    stpcpy(end, "', 'hex'), 'UTF8')");
    return true;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool follows(const char *text, const char *at, const char *before)
{
    return (size_t)(at - text) >= strlen(before) && starts_with(at - strlen(before), before);
}

/* False for an index, whose name is its table's name, an underscore and more. */
static bool starts_with_table(const char *text)
{
    for (size_t i = 0; *text == 'o' && i < TABLE_COUNT; i++) {
        if (starts_with(text, sql_tables[i].name)) {
            return text[strlen(sql_tables[i].name)] != '_';
        }
    }
    return false;
}

/* LISTEN channels are named after tables, but they belong to the database, and so get no schema. */
static void append_qualified(buffer *out, const char *text, const quoted_schema *schema)
{
    for (const char *at = text; *at; at++) {
        if (starts_with(at, CURRENT_SCHEMA)) {
            buffer_append_text(out, schema->expression);
            at += strlen(CURRENT_SCHEMA) - 1;
            continue;
        }
        if (*at == '\'' && starts_with_table(at + 1) &&
            (follows(text, at, "to_regclass(") || follows(text, at, "pg_get_serial_sequence("))) {
            buffer_append_text(out, "quote_ident(");
            buffer_append_text(out, schema->expression);
            buffer_append_text(out, ") || '.' || ");
        } else if (starts_with_table(at) && !follows(text, at, "'") && !follows(text, at, "LISTEN ")) {
            buffer_append_text(out, schema->identifier);
            buffer_append_text(out, ".");
        }
        buffer_append(out, at, 1);
    }
}

static void append_all(buffer *out, const quoted_schema *schema)
{
    char create_schema[sizeof CREATE_SCHEMA + QUOTED_SIZE];
    snprintf(create_schema, sizeof create_schema, CREATE_SCHEMA, schema->identifier);
    buffer_append_text(out, create_schema);
    buffer_append_text(out, ";\n\n");
    append_qualified(out, sql_schema, schema);
    for (size_t i = 0; i < SQL_STATEMENT_COUNT; i++) {
        buffer_append(out, "", 1);
        if (i == SQL_CREATE_SCHEMA) {
            buffer_append_text(out, create_schema);
        } else if (sql_statements[i]) {
            append_qualified(out, sql_statements[i], schema);
        }
    }
}

onelock_status schema_prepare(sql_store *store, onelock_error *error)
{
    quoted_schema quoted;
    if (!*store->settings.schema) {
        return ONELOCK_OK;
    }
    if (!quote_schema(&quoted, store->settings.schema)) {
        return error_set(error, ONELOCK_INVALID, "the URL's schema must be UTF-8");
    }
    schema_texts *texts = store->schema = calloc(1, sizeof *texts);
    if (texts) {
        append_all(&texts->text, &quoted);
    }
    if (!texts || texts->text.failed) {
        return error_no_memory(error);
    }
    const char *text = texts->text.bytes;
    for (size_t i = 0; i < SQL_STATEMENT_COUNT; i++) {
        text += strlen(text) + 1;
        texts->statements[i] = *text ? text : NULL;
    }
    return ONELOCK_OK;
}

void schema_free(schema_texts *texts)
{
    if (texts && !texts->is_published) {
        buffer_free(&texts->text);
        free(texts);
    }
}

const char *const *schema_statements(const sql_store *store)
{
    return store->schema ? store->schema->statements : sql_statements;
}

const char *schema_definition(const void *store)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static schema_texts *published;
    schema_texts *texts = ((const sql_store *)store)->schema;
    if (!texts) {
        return sql_schema;
    }
    pthread_mutex_lock(&mutex);
    schema_texts *same = published;
    while (same && strcmp(same->text.bytes, texts->text.bytes) != 0) {
        same = same->next_published;
    }
    if (!same) {
        texts->is_published = true;
        texts->next_published = published;
        same = published = texts;
    }
    pthread_mutex_unlock(&mutex);
    return same->text.bytes;
}
