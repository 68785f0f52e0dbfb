#include "stores/redis/texts.h"

#include "base/url.h"

#include <stdlib.h>
#include <string.h>

static bool skip(const char **text, const char *start)
{
    bool found = strncmp(*text, start, strlen(start)) == 0;
    *text += found ? strlen(start) : 0;
    return found;
}

/* Also skips the space that must follow. */
static bool read_number(const char **text, uint64_t most, uint64_t *number)
{
    size_t digits = strspn(*text, "0123456789");
    *number = strtoull(*text, NULL, 10);
    *text += digits;
    return digits > 0 && *number <= most && skip(text, " ");
}

bool parse_news(const char *text, news *news)
{
    static const char *const starts[] = {
        [NEWS_OFFER] = "offer ", [NEWS_WAKE] = "wake ", [NEWS_DROP] = "drop "};
    for (news_kind kind = NEWS_OFFER; kind <= NEWS_DROP; kind++) {
        if (!skip(&text, starts[kind])) {
            continue;
        }
        uint64_t round = 0;
        bool valid = read_number(&text, INT64_MAX, &news->serial) && read_number(&text, UINT32_MAX, &round) &&
                     read_number(&text, kind == NEWS_OFFER ? INT64_MAX : UINT16_MAX, &news->number);
        news->kind = kind;
        news->round = (uint32_t)round;
        news->key = text;
        return valid;
    }
    return false;
}

bool parse_redirection(const char *text, redirection *redirection)
{
    uint64_t slot;
    redirection->for_good = skip(&text, "MOVED ");
    if (!(redirection->for_good || skip(&text, "ASK ")) || !read_number(&text, UINT16_MAX, &slot)) {
        return false;
    }
    /* The last colon, because an IPv6 address comes without brackets. */
    const char *colon = strrchr(text, ':');
    long port;
    if (!colon || (size_t)(colon - text) >= sizeof redirection->host ||
        !url_number(colon + 1, 65535, &port)) {
        return false;
    }
    *(char *)mempcpy(redirection->host, text, (size_t)(colon - text)) = '\0';
    redirection->port = (int)port;
    return true;
}

error_parts parse_error(const char *text)
{
    /* Redis repeats the arguments of a command that it does not know, and one may be the password. */
    const char *echo = strstr(text, ", with args");
    const char *end = echo ? echo : text + strlen(text);
    error_parts parts = {{text, (size_t)(end - text)}, 0};
    for (const char *at = text; (at = strstr(at, "user_script:")) && at < end;) {
        at += strlen("user_script:");
        skip(&at, " ");
        parts.script_line = parts.script_line ? parts.script_line : (unsigned)strtoul(at, NULL, 10);
        at += strspn(at, "0123456789");
        if (skip(&at, ": ") && at < end) {
            skip(&at, "-");
            parts.cause = (cursor){at, (size_t)(end - at)};
        }
    }
    /* "CAUSE script: SHA1, on @user_script:LINE." */
    const char *place =
        memmem(parts.cause.at, parts.cause.left, ", on @user_script:", strlen(", on @user_script:"));
    size_t label = strlen(" script: ") + 40;
    if (place && (size_t)(place - parts.cause.at) >= label) {
        parts.cause.left = (size_t)(place - parts.cause.at) - label;
    }
    while (parts.cause.left && parts.cause.at[parts.cause.left - 1] == ' ') {
        parts.cause.left--;
    }
    return parts;
}

cursor command_on_line(const char *script, unsigned line)
{
    static const char call[] = "redis.call('";
    cursor rest = {script, strlen(script)};
    cursor text = {script, 0};
    for (; line > 0 && rest.left; line--) {
        text = cursor_field(&rest, '\n');
    }
    const char *found = line == 0 ? memmem(text.at, text.left, call, strlen(call)) : NULL;
    if (!found) {
        return (cursor){script, 0};
    }
    found += strlen(call);
    text = (cursor){found, text.left - (size_t)(found - text.at)};
    return memmem(text.at, text.left, call, strlen(call)) ? (cursor){script, 0} : cursor_field(&text, '\'');
}

void parse_holder(char *text, onelock_info *info)
{
    info->pid = strtoll(text, &text, 10);
    info->host = text += *text == ' ';
    text += strcspn(text, " ");
    info->label = text + (*text == ' ');
    *text = '\0';
}

const char *info_field(const char *info, const char *name)
{
    for (const char *line = info; (line = strchr(line, '\n'));) {
        const char *value = ++line;
        if (skip(&value, name) && skip(&value, ":")) {
            return value;
        }
    }
    return "";
}
