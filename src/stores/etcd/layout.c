#include "stores/etcd/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PLACE_MARK "onelock-"
#define VALUE_MARK "onelock:1 "

enum {
    NUMBER_DIGITS_MAX = 18,
    LEASE_DIGITS_MAX = 16
};

bool same_slice(slice a, slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

#define format_key(key, ...) ((key)->size = (size_t)snprintf((char *)(key)->bytes, KEY_SIZE, __VA_ARGS__))

void span_of_line(const char *name, key_span *span)
{
    format_key(&span->start, "%s/", name);
    format_key(&span->end, "%s%c", name, '/' + 1);
}

void span_of_prefix(const char *prefix, key_span *span)
{
    format_key(&span->start, "%s", prefix);
    etcd_key *end = &span->end;
    *end = span->start;
    while (end->size > 0 && ++end->bytes[end->size - 1] == 0) {
        end->size--;
    }
    /* To etcd, a lone NUL is both the first key and the lack of an end. */
    span->start.size += span->start.size == 0;
    end->size += end->size == 0;
}

void key_of_place(const char *name, const char *handle, uint64_t era, etcd_key *key)
{
    format_key(key, "%s/" PLACE_MARK "%s-%" PRIu64, name, handle, era);
}

void key_of_tombstone(const char *name, const char *handle, uint64_t era, etcd_key *key)
{
    format_key(key, "%s%conelock-ended-%s-%" PRIu64, name, '\0', handle, era);
}

void key_of_record(const char *name, etcd_key *key)
{
    format_key(key, "%s%conelock-result", name, '\0');
}

size_t line_name_length(slice key)
{
    const uint8_t *slash =
        key.len && !memchr(key.data, '\0', key.len) ? memrchr(key.data, '/', key.len) : NULL;
    size_t length = slash ? (size_t)(slash - key.data) : 0;
    return length <= NAME_LENGTH_MAX ? length : 0;
}

static bool skip_text(slice *rest, const char *text)
{
    size_t length = strlen(text);
    if (rest->len < length || memcmp(rest->data, text, length) != 0) {
        return false;
    }
    *rest = (slice){rest->len - length, rest->data + length};
    return true;
}

place_maker maker_of(slice key)
{
    size_t length = line_name_length(key);
    if (length == 0) {
        return MADE_BY_UNKNOWN;
    }
    slice last = {key.len - length - 1, key.data + length + 1};
    if (skip_text(&last, PLACE_MARK)) {
        return MADE_BY_ONELOCK;
    }
    size_t digits = 0;
    while (digits < last.len && strchr("0123456789abcdef", last.data[digits])) {
        digits++;
    }
    return digits == last.len && digits > 0 && digits <= LEASE_DIGITS_MAX ? MADE_BY_ETCD_CLIENT
                                                                          : MADE_BY_UNKNOWN;
}

line line_in(const Pb__RangeReply *range, size_t name_length, const etcd_key *own)
{
    line line = {0};
    for (size_t i = 0; own && i < range->n_pairs; i++) {
        line.own = same_slice(range->pairs[i]->key, key_slice(own)) ? range->pairs[i] : line.own;
    }
    for (size_t i = 0; i < range->n_pairs; i++) {
        const Pb__Pair *pair = range->pairs[i];
        if (line_name_length(pair->key) != name_length) {
            continue;
        }
        line.length++;
        if (!line.first || pair->create_revision < line.first->create_revision) {
            line.first = pair;
        }
        if (line.own && pair->create_revision < line.own->create_revision &&
            (!line.ahead || pair->create_revision > line.ahead->create_revision)) {
            line.ahead = pair;
        }
    }
    return line;
}

static bool read_number(slice *rest, const char *ending, int64_t *number)
{
    size_t digits = 0;
    for (*number = 0; digits < NUMBER_DIGITS_MAX && rest->len && *rest->data >= '0' && *rest->data <= '9';
         digits++, rest->len--) {
        *number = *number * 10 + (*rest->data++ - '0');
    }
    return digits > 0 && skip_text(rest, ending);
}

static bool read_text(slice *rest, size_t length, char *text, size_t room)
{
    if (length >= room) {
        return false;
    }
    *(char *)mempcpy(text, rest->data, length) = '\0';
    *rest = (slice){rest->len - length, rest->data + length};
    return true;
}

slice holder_format(const holder *holder, char text[HOLDER_SIZE])
{
    int size = snprintf(text, HOLDER_SIZE, VALUE_MARK "%" PRId64 " %" PRId64 " %.*s %s", holder->since_ms,
                        holder->pid, (int)strcspn(holder->host, " "), holder->host, holder->label);
    return (slice){(size_t)size, (uint8_t *)text};
}

bool value_parse(const uint8_t *bytes, size_t size, holder *holder)
{
    slice rest = {size, (uint8_t *)bytes};
    if (!skip_text(&rest, VALUE_MARK) || !read_number(&rest, " ", &holder->since_ms) ||
        !read_number(&rest, " ", &holder->pid)) {
        return false;
    }
    const uint8_t *space = memchr(rest.data, ' ', rest.len);
    return space && read_text(&rest, (size_t)(space - rest.data), holder->host, sizeof holder->host) &&
           skip_text(&rest, " ") && read_text(&rest, rest.len, holder->label, sizeof holder->label);
}

size_t record_header_format(int64_t keep_ms, char text[RECORD_HEADER_SIZE])
{
    return (size_t)snprintf(text, RECORD_HEADER_SIZE, VALUE_MARK "%" PRId64 "\n", keep_ms);
}

size_t record_header_parse(const uint8_t *bytes, size_t size, int64_t *keep_ms)
{
    slice rest = {size, (uint8_t *)bytes};
    return skip_text(&rest, VALUE_MARK) && read_number(&rest, "\n", keep_ms) ? size - rest.len : 0;
}
