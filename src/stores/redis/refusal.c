/* What a server's error replies mean. */
#include "base/error.h"
#include "stores/redis/connection.h"
#include "stores/redis/texts.h"

#include <string.h>

static bool starts_with(cursor text, const char *start)
{
    return cursor_skip(&text, start);
}

static bool contains(cursor text, const char *part)
{
    return memmem(text.at, text.left, part, strlen(part));
}

bool is_error(const redisReply *reply, const char *code)
{
    return reply->type == REDIS_REPLY_ERROR && starts_with(parse_error(reply->str).cause, code);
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
    /* The first is how it meets a long command from a client with no password. */
    return is_error(reply, "ERR Protocol error") || is_error(reply, "DENIED Redis is running") ||
           is_error(reply, "DENIED Running in") || is_error(reply, "ERR max number of clients");
}

#define NEEDS_PASSWORD " (put a password or password_file= in the URL)"
#define NEEDS_COMMAND " (the server has renamed, disabled or never had a command that onelock needs)"

/* The first that matches counts. Rights come first, because their messages may quote a key. */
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

onelock_status server_refusal(const redisReply *reply, onelock_error *error)
{
    if (reply->type != REDIS_REPLY_ERROR) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server's reply is not what Redis would send");
    }
    cursor cause = parse_error(reply->str).cause;
    if (cause.left == 0) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server refused, and gave no reason");
    }
    int length = (int)earlier((int64_t)cause.left, 200);
    for (size_t i = 0; i < sizeof known_errors / sizeof *known_errors; i++) {
        if (contains(cause, known_errors[i].text)) {
            return error_set(error, known_errors[i].status, "%.*s%s", length, cause.at,
                             known_errors[i].advice);
        }
    }
    /* Loading, busy with a script, or a proxy that has no server: all of them may pass. */
    return error_set(error, ONELOCK_UNAVAILABLE, "%.*s", length, cause.at);
}
