#include "stores/memcached/reply.h"

static const struct {
    const char *word;
    reply_kind kind;
} words[] = {
    {"STORED", REPLY_DONE},        {"HD", REPLY_DONE},         {"VA", REPLY_VALUE},
    {"EN", REPLY_MISSING},         {"NF", REPLY_MISSING},      {"NOT_FOUND", REPLY_MISSING},
    {"EX", REPLY_CONFLICT},        {"EXISTS", REPLY_CONFLICT}, {"NOT_STORED", REPLY_CONFLICT},
    {"STAT", REPLY_STATS},         {"ERROR", REPLY_ERROR},     {"CLIENT_ERROR", REPLY_ERROR},
    {"SERVER_ERROR", REPLY_ERROR},
};

static bool read_kind(cursor word, reply_kind *kind)
{
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (cursor_equals(word, words[i].word)) {
            *kind = words[i].kind;
            return true;
        }
    }
    return false;
}

static void read_flags(cursor line, reply *reply)
{
    while (line.left) {
        cursor flag = cursor_field(&line, ' ');
        if (cursor_skip(&flag, "c")) {
            cursor_number(&flag, &reply->cas);
        } else if (cursor_skip(&flag, "t")) {
            cursor_number(&flag, &reply->seconds_left);
        } else if (cursor_equals(flag, "X")) {
            reply->stale = true;
        }
    }
}

static ssize_t parse_stats(const char *bytes, size_t size, reply *reply)
{
    static const char ending[] = "\r\nEND\r\n";
    const char *end = memmem(bytes, size, ending, strlen(ending));
    if (!end) {
        return size < REPLY_STATS_MAX ? 0 : -1;
    }
    reply->body = (cursor){bytes, (size_t)(end - bytes)};
    return (ssize_t)(reply->body.left + strlen(ending));
}

ssize_t reply_parse(const char *bytes, size_t size, reply *reply)
{
    const char *end = size ? memmem(bytes, size < REPLY_LINE_MAX ? size : REPLY_LINE_MAX, "\r\n", 2) : NULL;
    if (!end) {
        return size < REPLY_LINE_MAX ? 0 : -1;
    }
    cursor line = {bytes, (size_t)(end - bytes)};
    size_t used = line.left + 2;
    *reply = (struct reply){.seconds_left = -1, .body = line};
    if (cursor_equals(line, "END")) {
        *reply = (struct reply){REPLY_STATS, .seconds_left = -1, .body = {bytes, 0}};
        return (ssize_t)used;
    }
    if (!read_kind(cursor_field(&line, ' '), &reply->kind)) {
        return -1;
    }
    if (reply->kind == REPLY_STATS) {
        return parse_stats(bytes, size, reply);
    }
    if (reply->kind == REPLY_VALUE) {
        int64_t length;
        if (!cursor_number(&line, &length) || length > REPLY_VALUE_MAX) {
            return -1;
        }
        reply->body = (cursor){bytes + used, (size_t)length};
        used += (size_t)length + 2;
        if (size < used) {
            return 0;
        }
        if (memcmp(bytes + used - 2, "\r\n", 2) != 0) {
            return -1;
        }
    }
    read_flags(line, reply);
    return (ssize_t)used;
}

cursor reply_statistic(const reply *stats, const char *name)
{
    for (cursor lines = stats->body; lines.left;) {
        cursor line = cursor_field(&lines, '\n');
        if (cursor_skip(&line, "STAT ") && cursor_equals(cursor_field(&line, ' '), name)) {
            return cursor_field(&line, '\r');
        }
    }
    return (cursor){"", 0};
}
