#include "stores/zookeeper/nodes.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    /* An election adds 2^32 to transaction ids, so it is worth two seconds of the root's age. */
    TOKEN_SHIFT = 21
};

static const char hex_digits[] = "0123456789ABCDEF";

static bool is_continuation(unsigned char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length of the first character if it is printable ASCII, or UTF-8 from U+00A0 to U+D7FF. */
static size_t unescaped_length(cursor text)
{
    const unsigned char *at = (const unsigned char *)text.at;
    if (at[0] < 0x80) {
        return at[0] >= ' ' && at[0] != 0x7f;
    }
    if (text.left < 2 || !is_continuation(at[1])) {
        return 0;
    }
    unsigned start = (unsigned)at[0] << 8 | at[1];
    if (start >= 0xc2a0 && start <= 0xdfbf) {
        return 2;
    }
    return start >= 0xe0a0 && start <= 0xed9f && text.left >= 3 && is_continuation(at[2]) ? 3 : 0;
}

/* The length of the first character if a path may have it: also from U+F900 to U+FFEF. */
static size_t legal_length(cursor text)
{
    const unsigned char *at = (const unsigned char *)text.at;
    if (at[0] != 0xef || text.left < 3 || !is_continuation(at[1]) || !is_continuation(at[2])) {
        return unescaped_length(text);
    }
    unsigned character = 0xf000 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU);
    return character >= 0xf900 && character <= 0xffef ? 3 : 0;
}

static bool is_legal(cursor text)
{
    while (text.left && legal_length(text)) {
        cursor_advance(&text, legal_length(text));
    }
    return !text.left;
}

static bool is_relative(cursor name)
{
    return cursor_equals(name, ".") || cursor_equals(name, "..");
}

node_name node_name_of(const char *name)
{
    node_name node;
    char *end = node.text;
    cursor text = {name, strlen(name)};
    bool relative = is_relative(text);
    while (text.left) {
        unsigned char byte = (unsigned char)*text.at;
        size_t length = relative || byte == '%' || byte == '/' ? 0 : unescaped_length(text);
        end = length ? mempcpy(end, text.at, length)
                     : mempcpy(end, (char[]){'%', hex_digits[byte >> 4], hex_digits[byte & 15]}, 3);
        cursor_advance(&text, length ? length : 1);
    }
    *end = '\0';
    return node;
}

static int digit_value(char digit)
{
    return (digit >= 'A' ? digit - 'A' + 10 : digit - '0') & 15;
}

bool node_name_parse(const char *bytes, size_t size, char name[NAME_LENGTH_MAX + 1])
{
    size_t length = 0;
    for (size_t i = 0; i < size && length < NAME_LENGTH_MAX; i++) {
        name[length] = bytes[i];
        if (bytes[i] == '%' && i + 2 < size) {
            name[length] = (char)(digit_value(bytes[i + 1]) << 4 | digit_value(bytes[i + 2]));
            i += 2;
        }
        length++;
    }
    name[length] = '\0';
    /* Whatever was read wrongly or cut short does not come back the same. */
    return length > 0 && cursor_equals((cursor){bytes, size}, node_name_of(name).text);
}

bool has_alias(const char *name)
{
    /* In legal text, only those characters have this byte. */
    return strchr(name, '\xef') && !strpbrk(name, "/%") && is_legal((cursor){name, strlen(name)});
}

bool lock_name_parse(const char *bytes, size_t size, char name[NAME_LENGTH_MAX + 1])
{
    return node_name_parse(bytes, size, name) ||
           (cursor_copy((cursor){bytes, size}, name, NAME_LENGTH_MAX + 1) && strlen(name) == size &&
            has_alias(name));
}

uint64_t host_hash(const char *host, int port)
{
    return XXH64(host, strlen(host), (uint64_t)port);
}

unsigned result_bucket_of(const char *name)
{
    return XXH32(name, strlen(name), 0) % RESULT_BUCKETS;
}

bool is_valid_path(const char *bytes, size_t size)
{
    cursor path = {bytes, size};
    if (!cursor_skip(&path, "/") || bytes[size - 1] == '/') {
        return false;
    }
    while (path.left) {
        cursor part = cursor_field(&path, '/');
        if (!part.left || is_relative(part) || !is_legal(part)) {
            return false;
        }
    }
    return true;
}

void contender_prefix(const uint64_t session_id[2], uint64_t serial, char out[CONTENDER_PREFIX_SIZE])
{
    uint64_t high = session_id[0];
    uint64_t low = session_id[1] ^ serial;
    snprintf(out, CONTENDER_PREFIX_SIZE,
             "_c_%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64 "-lock-", high >> 32,
             high >> 16 & 0xffff, high & 0xffff, low >> 48, low & 0xffffffffffff);
}

int64_t sequence_of(cursor child)
{
    if (child.left < SEQUENCE_DIGITS) {
        return -1;
    }
    cursor digits = {child.at + child.left - SEQUENCE_DIGITS, SEQUENCE_DIGITS};
    bool negative = child.left >= SEQUENCE_DIGITS + 2 && memcmp(digits.at - 2, "--", 2) == 0;
    int64_t sequence;
    return !negative && cursor_number(&digits, &sequence) && !digits.left ? sequence : -1;
}

lineup lineup_parse(const char *bytes, size_t size, const char *own_prefix)
{
    lineup line = {0};
    for (cursor names = {bytes, size}; names.left; line.count++) {
        cursor child = cursor_field(&names, '\0');
        if (!line.count || sequence_of(child) < sequence_of(line.first)) {
            line.first = child;
        }
        if (own_prefix && cursor_skip(&(cursor){child.at, child.left}, own_prefix)) {
            line.own = child;
        }
    }
    int64_t own = sequence_of(line.own);
    for (cursor names = {bytes, size}; line.own.left && names.left;) {
        cursor child = cursor_field(&names, '\0');
        int64_t sequence = sequence_of(child);
        if (child.at != line.own.at && sequence <= own && sequence >= sequence_of(line.ahead)) {
            line.ahead = child;
        }
    }
    return line;
}

bool contender_parse(const char *bytes, size_t size, holder *holder)
{
    cursor text = {bytes, size};
    return cursor_skip(&text, NODE_MARK) && cursor_number(&text, &holder->pid) && cursor_skip(&text, " ") &&
           cursor_copy(cursor_field(&text, ' '), holder->host, sizeof holder->host) &&
           cursor_copy(text, holder->label, sizeof holder->label);
}

bool result_parse(const char *bytes, size_t size, int64_t *keep_ms, cursor *payload)
{
    *payload = (cursor){bytes, size};
    return cursor_skip(payload, NODE_MARK) && cursor_number(payload, keep_ms) && cursor_skip(payload, "\n");
}

uint64_t token_of(int64_t root_created_ms, int64_t transaction)
{
    return (((uint64_t)root_created_ms << TOKEN_SHIFT) + (uint64_t)transaction) & INT64_MAX;
}
