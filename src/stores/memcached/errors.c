/* memcached's error replies, as statuses and messages. */
#include "base/error.h"
#include "stores/memcached/connection.h"

/* The first match is used. */
static const struct {
    const char *text;
    onelock_status status;
    const char *advice;
} known_errors[] = {
    {"unauthenticated", ONELOCK_DENIED, " (put a user, and a password or password_file=, in the URL)"},
    {"authentication", ONELOCK_DENIED, ""},
    {"out of memory", ONELOCK_EXHAUSTED, " (raise memcached's -m)"},
    {"too large", ONELOCK_EXHAUSTED, " (memcached's -I must be 1m or more)"},
    {"Too many open", ONELOCK_UNAVAILABLE, " (raise memcached's -c)"},
    {"SERVER_ERROR", ONELOCK_UNAVAILABLE, ""},
    {"ERROR", ONELOCK_UNSUPPORTED, " (onelock needs the meta commands of memcached 1.6.10 or later)"},
};

bool error_contains(const reply *reply, const char *text)
{
    return reply->kind == REPLY_ERROR && memmem(reply->body.at, reply->body.left, text, strlen(text));
}

static int quoted_length(const reply *reply)
{
    return reply->kind == REPLY_ERROR ? (int)earlier((int64_t)reply->body.left, 200) : 0;
}

onelock_status describe_error_reply(const reply *reply, onelock_error *error)
{
    for (size_t i = 0; i < sizeof known_errors / sizeof *known_errors; i++) {
        if (error_contains(reply, known_errors[i].text)) {
            return error_set(error, known_errors[i].status, "the server replied: %.*s%s",
                             quoted_length(reply), reply->body.at, known_errors[i].advice);
        }
    }
    return error_set(error, ONELOCK_UNAVAILABLE, "the server's reply does not fit the command");
}

onelock_status describe_missing_time(const reply *reply, onelock_error *error)
{
    if (error_contains(reply, "authenticat") || error_contains(reply, "Too many open") ||
        (error_contains(reply, "SERVER_ERROR") && !error_contains(reply, "support"))) {
        return describe_error_reply(reply, error);
    }
    return error_set(error, ONELOCK_UNSUPPORTED,
                     "the server does not give its time and uptime in reply to stats, and tokens need them: "
                     "connect to memcached itself, not to a proxy%s%.*s",
                     quoted_length(reply) ? ". The reply was: " : "", quoted_length(reply), reply->body.at);
}
