#include "stores/redis/errors.h"

#include "base/error.h"

static const char *find(cursor text, const char *part)
{
    return memmem(text.at, text.left, part, strlen(part));
}

/* Moves past the first `part` in the text. */
static bool skip_past(cursor *text, const char *part)
{
    const char *found = find(*text, part);
    if (found) {
        cursor_advance(text, (size_t)(found - text->at) + strlen(part));
    }
    return found;
}

error_parts parse_error(const char *text)
{
    /* Redis repeats the arguments of a command that it does not know, and one of them may be the password. */
    const char *arguments = strstr(text, ", with args");
    error_parts parts = {{text, arguments ? (size_t)(arguments - text) : strlen(text)}, 0};
    /* Redis 6 has "... @user_script:LINE: CAUSE". */
    for (cursor rest = parts.cause; skip_past(&rest, "user_script:");) {
        int64_t line = 0;
        cursor_skip(&rest, " ");
        cursor_number(&rest, &line);
        parts.script_line = parts.script_line ? parts.script_line : (unsigned)line;
        if (cursor_skip(&rest, ": ") && rest.left) {
            cursor_skip(&rest, "-");
            parts.cause = rest;
        }
    }
    /* Later versions have "CAUSE script: SHA1, on @user_script:LINE." */
    const char *location = find(parts.cause, ", on @user_script:");
    size_t sha1_part = strlen(" script: ") + 40;
    if (location && (size_t)(location - parts.cause.at) >= sha1_part) {
        parts.cause.left = (size_t)(location - parts.cause.at) - sha1_part;
    }
    while (parts.cause.left && parts.cause.at[parts.cause.left - 1] == ' ') {
        parts.cause.left--;
    }
    return parts;
}

cursor command_on_line(const char *script, unsigned line)
{
    cursor rest = {script, strlen(script)};
    cursor text = {script, 0};
    for (; line > 0 && rest.left; line--) {
        text = cursor_field(&rest, '\n');
    }
    bool has_one_call = line == 0 && skip_past(&text, "redis.call('") && !find(text, "redis.call('");
    return has_one_call ? cursor_field(&text, '\'') : (cursor){script, 0};
}

bool parse_redirection(const char *text, address *to)
{
    cursor rest = {text, strlen(text)};
    if (!(cursor_skip(&rest, "MOVED ") || cursor_skip(&rest, "ASK ")) ||
        !cursor_number(&rest, &(int64_t){0}) || !cursor_skip(&rest, " ")) {
        return false;
    }
    /* The last colon, because an IPv6 address comes without brackets. */
    const char *colon = strrchr(rest.at, ':');
    long port;
    if (!colon || !url_number(colon + 1, UINT16_MAX, &port)) {
        return false;
    }
    to->port = (int)port;
    return cursor_copy((cursor){rest.at, (size_t)(colon - rest.at)}, to->host, sizeof to->host);
}

bool is_error(const redisReply *reply, const char *code)
{
    cursor cause = reply->type == REDIS_REPLY_ERROR ? parse_error(reply->str).cause : (cursor){"", 0};
    return cursor_skip(&cause, code);
}

bool is_not_primary(const redisReply *reply)
{
    static const char *const codes[] = {"READONLY ",   "MASTERDOWN ", "LOADING ",
                                        "NOREPLICAS ", "UNBLOCKED ",  "ERR WAIT cannot be used with"};
    for (size_t i = 0; reply->type == REDIS_REPLY_ERROR && i < sizeof codes / sizeof *codes; i++) {
        if (is_error(reply, codes[i])) {
            return true;
        }
    }
    return false;
}

bool is_cluster_down(const redisReply *reply)
{
    return is_error(reply, "CLUSTERDOWN") ||
           (reply->type == REDIS_REPLY_ERROR && strstr(reply->str, "while the cluster is down"));
}

bool is_final_reply(const redisReply *reply)
{
    /* A protocol error is the reply to a long command from a client that has not logged in. */
    return is_error(reply, "ERR Protocol error") || is_error(reply, "DENIED Redis is running") ||
           is_error(reply, "DENIED Running in") || is_error(reply, "ERR max number of clients");
}

#define NEEDS_PASSWORD " (put a password or password_file= in the URL)"
#define NEEDS_COMMAND " (the server has renamed, disabled or never had a command that onelock needs)"

/* The first match is used. Errors about rights come first, because they may quote a key. */
static const struct {
    const char *text;
    onelock_status status;
    const char *advice;
} known_errors[] = {
    {"NOAUTH", ONELOCK_DENIED, NEEDS_PASSWORD},
    {"NOPERM", ONELOCK_DENIED, " (onelock doctor lists the rights that are missing)"},
    {"The user executing the script", ONELOCK_DENIED, ""},
    {"ACL failure", ONELOCK_DENIED, ""},
    {"unauthenticated", ONELOCK_DENIED, NEEDS_PASSWORD},
    {"WRONGPASS", ONELOCK_DENIED, ""},
    {"DENIED", ONELOCK_DENIED, ""},
    {"ERR AUTH", ONELOCK_DENIED, ""},
    {"ERR Client sent AUTH", ONELOCK_DENIED, ""},
    {"ERR invalid password", ONELOCK_DENIED, ""},

    {"DB index is out of range", ONELOCK_INVALID, ""},
    {"SELECT is not allowed in cluster mode", ONELOCK_INVALID,
     " (this cluster has only database 0: use prefix= to keep locks apart)"},
    {"WRONGTYPE", ONELOCK_INVALID, " (another client has written a key with :onelock- in its name)"},
    {"MISCONF", ONELOCK_EXHAUSTED,
     " (the server cannot write to its disk, and refuses locks until that is repaired: see its log)"},
    {"invalid bulk length", ONELOCK_EXHAUSTED, " (set proto-max-bulk-len to 1mb or more)"},

    {"MOVED ", ONELOCK_UNSUPPORTED, " (a cluster needs a redis+cluster:// URL)"},
    {"cluster support disabled", ONELOCK_UNSUPPORTED, " (one server needs a redis:// URL)"},
    {"CROSSSLOT", ONELOCK_UNSUPPORTED, " (the server or proxy must hash keys by their {tag})"},
    {"bad lua script for redis cluster", ONELOCK_UNSUPPORTED, " (set script_check_enable to 0)"},
    {"unknown command 'SENTINEL'", ONELOCK_UNSUPPORTED, " (redis+sentinel:// names the sentinels)"},
    {"unknown command `SENTINEL`", ONELOCK_UNSUPPORTED, " (redis+sentinel:// names the sentinels)"},
    {"nknown command", ONELOCK_UNSUPPORTED, NEEDS_COMMAND},
    {"nknown Redis command", ONELOCK_UNSUPPORTED, NEEDS_COMMAND},
    {"unsupported command", ONELOCK_UNSUPPORTED, NEEDS_COMMAND},
    {"not support", ONELOCK_UNSUPPORTED, ""},
    {"not allowed from script", ONELOCK_UNSUPPORTED, ""},
    {"undeclared key", ONELOCK_UNSUPPORTED, ""},
    {"Error compiling script", ONELOCK_UNSUPPORTED, ""},
    {"attempt to ", ONELOCK_UNSUPPORTED, " (the server cannot run onelock's script)"},

    {"OOM ", ONELOCK_UNAVAILABLE, " (the server is full: raise maxmemory, or remove data)"},
    {"max number of clients", ONELOCK_UNAVAILABLE, " (raise the server's maxclients)"},
    {"READONLY ", ONELOCK_UNAVAILABLE, " (only the primary grants locks)"},
    {"MASTERDOWN ", ONELOCK_UNAVAILABLE, " (the server is a replica, and only the primary grants locks)"},
    {"NOREPLICAS ", ONELOCK_UNAVAILABLE, " (the server has fewer replicas than min-replicas-to-write)"},
};

onelock_status describe_error_reply(const redisReply *reply, onelock_error *error)
{
    if (reply->type != REDIS_REPLY_ERROR) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server's reply is not what Redis would send");
    }
    cursor cause = parse_error(reply->str).cause;
    if (cause.left == 0) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server replied with an empty error");
    }
    int length = (int)earlier((int64_t)cause.left, 200);
    for (size_t i = 0; i < sizeof known_errors / sizeof *known_errors; i++) {
        if (find(cause, known_errors[i].text)) {
            return error_set(error, known_errors[i].status, "%.*s%s", length, cause.at,
                             known_errors[i].advice);
        }
    }
    /* The server is loading or is busy with a script, or a proxy has no server. These may be temporary. */
    return error_set(error, ONELOCK_UNAVAILABLE, "%.*s", length, cause.at);
}

void error_add_address(onelock_error *error, const address *address)
{
    error_format(error, error->status, 0, strchr(address->host, ':') ? "[%s]:%d: %s" : "%s:%d: %s",
                 address->host, address->port, error->message);
}
