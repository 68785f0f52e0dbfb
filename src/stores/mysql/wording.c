/* Values go into a statement as numbers and hex literals. No byte of one is ever read as SQL, whatever the
 * character set or sql_mode; and unlike a prepared statement, a whole transaction fits in one round trip. */
#include "stores/mysql/link.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_SIZE = 21,
    LITERAL_OVERHEAD = sizeof "X'',"
};

static size_t most_bytes(const sql_value *value)
{
    size_t size = NUMBER_SIZE;
    if (value->kind == VALUE_LOCK) {
        size += 2 * (size_t)LOCK_NAME_MAX;
    } else if (value->kind == VALUE_BYTES) {
        size += 2 * (size_t)value->number;
    }
    for (int64_t i = 0; value->kind == VALUE_LIST && i < value->number; i++) {
        size += 2 * strlen(value->list[i]) + LITERAL_OVERHEAD;
    }
    return size;
}

static char *write_literal(char *out, const char *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    out = stpcpy(out, "X'");
    for (const unsigned char *at = (const unsigned char *)bytes; size-- > 0; at++) {
        *out++ = digits[*at >> 4];
        *out++ = digits[*at & 15];
    }
    return stpcpy(out, "'");
}

static char *write_value(char *out, const sql_value *value, mysql_flavor flavor)
{
    switch (value->kind) {
    case VALUE_BYTES:
        return write_literal(out, value->bytes, (size_t)value->number);
    case VALUE_LOCK: {
        lock_name name = lock_name_of(value->bytes, flavor);
        return write_literal(out, name.text, strlen(name.text));
    }
    case VALUE_LIST:
        for (int64_t i = 0; i < value->number; i++) {
            out = write_literal(i > 0 ? stpcpy(out, ",") : out, value->list[i], strlen(value->list[i]));
        }
        return out;
    default:
        return out + snprintf(out, NUMBER_SIZE, "%" PRId64, value->number);
    }
}

char *word_statement(const sql_query *query, mysql_flavor flavor, size_t *length)
{
    const char *rest = sql_statements[query->statement];
    size_t size = strlen(rest) + 1;
    for (const char *mark = strchr(rest, '$'); mark; mark = strchr(mark + 1, '$')) {
        size += most_bytes(&query->values[mark[1] - '1']);
    }
    char *text = malloc(size);
    if (!text) {
        return NULL;
    }
    char *end = text;
    for (const char *mark; (mark = strchr(rest, '$')); rest = mark + 2) {
        end = write_value(mempcpy(end, rest, (size_t)(mark - rest)), &query->values[mark[1] - '1'], flavor);
    }
    *length = (size_t)(stpcpy(end, rest) - text);
    return text;
}
