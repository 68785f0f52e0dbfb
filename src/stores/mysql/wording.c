/* Values go into a statement as numbers, and as literals in hex or base64. No byte of one is ever read as
 * SQL, whatever the character set or sql_mode; and unlike a prepared statement, a whole transaction fits in
 * one round trip. */
#include "stores/mysql/link.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum {
    LITERAL_OVERHEAD = sizeof "X'',",
    /* Longer values go in base64, so that the largest run-once result fits a max_allowed_packet of 1M. */
    HEX_BYTES_MAX = 64 * 1024
};

static size_t most_bytes(const sql_value *value)
{
    size_t size = NUMBER_SIZE;
    if (value->kind == VALUE_LOCK) {
        size += 2 * (size_t)LOCK_NAME_MAX;
    } else if (value->kind == VALUE_BYTES) {
        size += 2 * (size_t)value->number;
    } else if (value->kind == VALUE_NUMBERS) {
        size += NUMBER_SIZE * (size_t)value->number;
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

static char *write_base64(char *out, const char *bytes, size_t size)
{
    out = stpcpy(out, "FROM_BASE64(_latin1'");
    out += EVP_EncodeBlock((unsigned char *)out, (const unsigned char *)bytes, (int)size);
    return stpcpy(out, "')");
}

static char *write_value(char *out, const sql_value *value, mysql_flavor flavor)
{
    switch (value->kind) {
    case VALUE_BYTES:
        return (value->number > HEX_BYTES_MAX ? write_base64 : write_literal)(out, value->bytes,
                                                                              (size_t)value->number);
    case VALUE_LOCK: {
        lock_name name = lock_name_of(value->bytes, flavor);
        return write_literal(out, name.text, strlen(name.text));
    }
    case VALUE_LIST:
        for (int64_t i = 0; i < value->number; i++) {
            out = write_literal(i > 0 ? stpcpy(out, ",") : out, value->list[i], strlen(value->list[i]));
        }
        return out;
    case VALUE_NUMBERS:
        return write_numbers(out, value);
    default:
        return write_number(out, value->number);
    }
}

static size_t most_bytes_of_query(const sql_query *query)
{
    const char *text = sql_statements[query->statement];
    size_t size = strlen(text) + 1;
    for (const char *mark = strchr(text, '$'); mark; mark = strchr(mark + 1, '$')) {
        size += most_bytes(&query->values[mark[1] - '1']);
    }
    return size;
}

static char *write_query(char *out, const sql_query *query, mysql_flavor flavor)
{
    const char *rest = sql_statements[query->statement];
    for (const char *mark; (mark = strchr(rest, '$')); rest = mark + 2) {
        out = write_value(mempcpy(out, rest, (size_t)(mark - rest)), &query->values[mark[1] - '1'], flavor);
    }
    return stpcpy(out, rest);
}

char *word_script(const char *start, const sql_query *script, mysql_flavor flavor, size_t *length)
{
    size_t size = strlen(start) + 1;
    for (const sql_query *query = script; query; query = query->then) {
        size += sql_statements[query->statement] ? most_bytes_of_query(query) : 0;
    }
    char *text = malloc(size);
    if (!text) {
        return NULL;
    }
    char *end = stpcpy(text, start);
    for (const sql_query *query = script; query; query = query->then) {
        if (sql_statements[query->statement]) {
            end = write_query(end > text ? stpcpy(end, ";") : end, query, flavor);
        }
    }
    *end = '\0';
    *length = (size_t)(end - text);
    return text;
}
