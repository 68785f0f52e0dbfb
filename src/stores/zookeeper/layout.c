#include "stores/zookeeper/layout.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define DATA_PREFIX "onelock:1 "

enum {
    /* An election adds 2^32 to transaction ids, which equals two seconds of the root's creation time. */
    TOKEN_SHIFT = 21
};

static const char hex_digits[] = "0123456789ABCDEF";

static bool is_continuation(unsigned char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length of the first character if it is printable ASCII, or UTF-8 from U+00A0 to U+D7FF; else 0. */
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

/* As unescaped_length, but it also accepts U+F900 to U+FFEF, which a path may have. */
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

bool node_name_parse(cursor node, char name[NAME_LENGTH_MAX + 1])
{
    size_t length = 0;
    for (size_t i = 0; i < node.left && length < NAME_LENGTH_MAX; i++) {
        name[length] = node.at[i];
        if (node.at[i] == '%' && i + 2 < node.left) {
            name[length] = (char)(digit_value(node.at[i + 1]) << 4 | digit_value(node.at[i + 2]));
            i += 2;
        }
        length++;
    }
    name[length] = '\0';
    /* If the name was decoded wrongly or truncated, escaping it again gives another result. */
    return length > 0 && cursor_equals(node, node_name_of(name).text);
}

bool has_alias(const char *name)
{
    /* In legal text, only U+F900 to U+FFEF have this byte. */
    return strchr(name, '\xef') && !strpbrk(name, "/%") && is_legal((cursor){name, strlen(name)});
}

bool lock_name_parse(cursor node, char name[NAME_LENGTH_MAX + 1])
{
    return node_name_parse(node, name) ||
           (cursor_copy(node, name, NAME_LENGTH_MAX + 1) && strlen(name) == node.left && has_alias(name));
}

uint64_t host_hash(const char *host, int port)
{
    return XXH64(host, strlen(host), (uint64_t)port);
}

unsigned record_bucket_of(const char *name)
{
    return XXH32(name, strlen(name), 0) % RECORD_BUCKETS;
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

node_path lock_path(const char *root, const char *name, bool alias)
{
    node_path path;
    stpcpy(stpcpy(stpcpy(path.text, root), "/"), alias ? name : node_name_of(name).text);
    return path;
}

node_path child_path(node_path parent, cursor child)
{
    size_t length = strlen(parent.text);
    snprintf(parent.text + length, sizeof parent.text - length, "/%.*s", (int)child.left,
             child.left ? child.at : "");
    return parent;
}

node_path bucket_path(const char *root, const char *name)
{
    node_path path;
    snprintf(path.text, sizeof path.text, "%s/%s/%02x", root, RESULTS_NODE, record_bucket_of(name));
    return path;
}

node_path record_path(const char *root, const char *name)
{
    node_name node = node_name_of(name);
    return child_path(bucket_path(root, name), (cursor){node.text, strlen(node.text)});
}

node_path hosts_marker_path(const char *root, uint64_t hash)
{
    node_path path;
    snprintf(path.text, sizeof path.text, "%s/%%hosts-%016" PRIx64, root, hash);
    return path;
}

void entry_prefix(const uint64_t uuid[2], uint64_t serial, char out[ENTRY_PREFIX_LENGTH + 1])
{
    uint64_t high = uuid[0];
    uint64_t low = uuid[1] ^ serial;
    snprintf(out, ENTRY_PREFIX_LENGTH + 1,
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

node_queue node_queue_parse(cursor children, const char *own_prefix)
{
    node_queue queue = {0};
    for (cursor names = children; names.left; queue.length++) {
        cursor child = cursor_field(&names, '\0');
        if (!queue.length || sequence_of(child) < sequence_of(queue.first)) {
            queue.first = child;
        }
        if (own_prefix && cursor_skip(&(cursor){child.at, child.left}, own_prefix)) {
            queue.own = child;
        }
    }
    int64_t own = sequence_of(queue.own);
    for (cursor names = children; queue.own.left && names.left;) {
        cursor child = cursor_field(&names, '\0');
        int64_t sequence = sequence_of(child);
        if (child.at != queue.own.at && sequence <= own && sequence >= sequence_of(queue.ahead)) {
            queue.ahead = child;
        }
    }
    return queue;
}

void entry_data_write(char out[ENTRY_DATA_SIZE], const handle_identity *identity, const char *label)
{
    holder_write(stpcpy(out, DATA_PREFIX), identity, label);
}

bool entry_data_parse(cursor data, holder *holder)
{
    return cursor_skip(&data, DATA_PREFIX) && holder_parse(data, holder);
}

bool record_data_write(buffer *out, const driver_record *record)
{
    int64_t keep_ms = record->keep / MILLISECOND + (record->keep % MILLISECOND != 0);
    return buffer_append_text(out, DATA_PREFIX) && buffer_append_number(out, keep_ms) &&
           buffer_append_text(out, "\n") && buffer_append(out, record->bytes, record->size);
}

bool record_data_parse(cursor data, int64_t *keep_ms, cursor *payload)
{
    *payload = data;
    return cursor_skip(payload, DATA_PREFIX) && cursor_number(payload, keep_ms) && cursor_skip(payload, "\n");
}

uint64_t token_of(int64_t root_created_ms, int64_t zxid)
{
    return (((uint64_t)root_created_ms << TOKEN_SHIFT) + (uint64_t)zxid) & INT64_MAX;
}
