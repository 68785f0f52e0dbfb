#include "stores/sql/schema.h"

#include "base/error.h"
#include "stores/sql/tables.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* It passes where the schema exists. Without the right, the creation of a table says what is missing. */
#define CREATE_SCHEMA                                                                                        \
    "DO $$ BEGIN CREATE SCHEMA %s; EXCEPTION WHEN duplicate_schema OR insufficient_privilege THEN END $$"
#define CURRENT_SCHEMA "current_schema()"

enum {
    SPELLING_SIZE = 8 * SCHEMA_LENGTH_MAX + 64
};

/* Neither has a byte of the name that could be read as SQL, or as the end of a statement. */
typedef struct spellings {
    char identifier[SPELLING_SIZE];
    char expression[SPELLING_SIZE];
} spellings;

/* 0 if the text is not UTF-8. */
static unsigned read_character(const unsigned char **at)
{
    static const unsigned least[] = {0, 0x80, 0x800, 0x10000};
    unsigned code = *(*at)++;
    if (code < 0x80) {
        return code;
    }
    int more = code >= 0xf8 ? 0 : (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);
    code &= 0x3fU >> more;
    for (int i = 0; i < more; i++) {
        if ((**at & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (*(*at)++ & 0x3fU);
    }
    bool valid = more > 0 && code >= least[more] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return valid ? code : 0;
}

/* False if the name is not UTF-8. */
static bool spell(spellings *out, const char *schema)
{
    char escaped[8 * SCHEMA_LENGTH_MAX + 1] = "";
    char *end = escaped;
    for (const unsigned char *at = (const unsigned char *)schema; *at;) {
        unsigned code = read_character(&at);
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

/* An index's name starts with its table's, and goes on with an underscore. */
static bool starts_with_table(const char *text)
{
    for (size_t i = 0; *text == 'o' && i < TABLE_COUNT; i++) {
        if (starts_with(text, sql_tables[i].name)) {
            return text[strlen(sql_tables[i].name)] != '_';
        }
    }
    return false;
}

/* Channels have the names of tables, and stay as they are: they belong to the database, not to a schema.
 * False when out of memory. */
static bool qualify(FILE *out, const char *text, const spellings *schema)
{
    int written = 0;
    for (const char *at = text; *at && written >= 0; at++) {
        if (starts_with(at, CURRENT_SCHEMA)) {
            written = fputs(schema->expression, out);
            at += strlen(CURRENT_SCHEMA) - 1;
        } else if (*at == '\'' && starts_with_table(at + 1) &&
                   (follows(text, at, "to_regclass(") || follows(text, at, "pg_get_serial_sequence("))) {
            written = fprintf(out, "quote_ident(%s) || '.' || '", schema->expression);
        } else if (starts_with_table(at) && !follows(text, at, "'") && !follows(text, at, "LISTEN ")) {
            written = fprintf(out, "%s.%c", schema->identifier, *at);
        } else {
            written = fputc(*at, out);
        }
    }
    return written >= 0;
}

/* The definition and then the statements, with a NUL between them. A missing statement is empty. */
static bool write_all(FILE *out, const spellings *schema)
{
    bool complete =
        fprintf(out, CREATE_SCHEMA ";\n\n", schema->identifier) >= 0 && qualify(out, sql_schema, schema);
    for (size_t i = 0; i < SQL_STATEMENT_COUNT && complete; i++) {
        complete =
            fputc('\0', out) >= 0 &&
            (i == SQL_CREATE_SCHEMA ? fprintf(out, CREATE_SCHEMA, schema->identifier) >= 0
                                    : qualify(out, sql_statements[i] ? sql_statements[i] : "", schema));
    }
    return complete;
}

onelock_status schema_write(schema_texts **texts, const char *schema, onelock_error *error)
{
    spellings spellings;
    *texts = NULL;
    if (!*schema) {
        return ONELOCK_OK;
    }
    if (!spell(&spellings, schema)) {
        return error_set(error, ONELOCK_INVALID, "the URL's schema must be UTF-8");
    }
    schema_texts *made = *texts = calloc(1, sizeof *made);
    size_t size;
    FILE *out = made ? open_memstream(&made->definition, &size) : NULL;
    if (!out) {
        return error_no_memory(error);
    }
    bool complete = write_all(out, &spellings);
    if (fclose(out) != 0 || !complete || !made->definition) {
        return error_no_memory(error);
    }
    const char *text = made->definition;
    for (size_t i = 0; i < SQL_STATEMENT_COUNT; i++) {
        text += strlen(text) + 1;
        made->statements[i] = *text ? text : NULL;
    }
    return ONELOCK_OK;
}

void schema_free(schema_texts *texts)
{
    if (texts && !texts->is_published) {
        free(texts->definition);
        free(texts);
    }
}

const char *schema_publish(schema_texts *texts)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static schema_texts *published;
    if (!texts) {
        return sql_schema;
    }
    pthread_mutex_lock(&mutex);
    schema_texts *same = published;
    while (same && strcmp(same->definition, texts->definition) != 0) {
        same = same->next_published;
    }
    if (!same) {
        texts->is_published = true;
        texts->next_published = published;
        same = published = texts;
    }
    pthread_mutex_unlock(&mutex);
    return same->definition;
}
