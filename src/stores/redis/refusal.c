/* What a server's error replies mean. */
#include "base/error.h"
#include "stores/redis/connection.h"

#include <string.h>

bool is_error(const redisReply *reply, const char *code)
{
    return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, code, strlen(code)) == 0;
}

onelock_status server_refusal(const redisReply *reply, onelock_error *error)
{
    static const struct {
        const char *text;
        onelock_status status;
        const char *advice;
    } known[] = {
        {"NOAUTH", ONELOCK_DENIED, " (put a password or password_file= in the URL)"},
        {"unauthenticated", ONELOCK_DENIED, " (put a password or password_file= in the URL)"},
        {"WRONGPASS", ONELOCK_DENIED, ""},
        {"NOPERM", ONELOCK_DENIED, ""},
        {"DENIED", ONELOCK_DENIED, ""},
        {"ERR AUTH", ONELOCK_DENIED, ""},
        {"The user executing the script", ONELOCK_DENIED, ""},
        {"ACL failure", ONELOCK_DENIED, ""},
        {"DB index is out of range", ONELOCK_INVALID, ""},
        {"MOVED ", ONELOCK_UNSUPPORTED, " (a cluster needs a redis+cluster:// URL)"},
        {"cluster support disabled", ONELOCK_UNSUPPORTED, " (one server needs a redis:// URL)"},
        {"not allowed in cluster mode", ONELOCK_UNSUPPORTED, ""},
        {"unknown command 'SENTINEL'", ONELOCK_UNSUPPORTED, " (redis+sentinel:// names the sentinels)"},
        {"unknown command", ONELOCK_UNSUPPORTED, ""},
    };
    if (reply->type != REDIS_REPLY_ERROR) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server's reply is not what Redis would send");
    }
    /* Redis repeats the arguments of a command that it does not know, and one may be the password. */
    const char *echo = strstr(reply->str, ", with args");
    int length = (int)(echo ? (size_t)(echo - reply->str) : strnlen(reply->str, 200));
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (memmem(reply->str, (size_t)length, known[i].text, strlen(known[i].text))) {
            return error_set(error, known[i].status, "%.*s%s", length, reply->str, known[i].advice);
        }
    }
    if (length == 0) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server refused, and gave no reason");
    }
    /* Loading, read-only, out of memory, busy with a script: all of them may pass. */
    return error_set(error, ONELOCK_UNAVAILABLE, "%.*s", length, reply->str);
}
