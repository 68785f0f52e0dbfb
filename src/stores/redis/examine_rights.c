/* Which of the commands that onelock needs the account may not run. */
#include "stores/redis/examine.h"

#include <stdio.h>
#include <string.h>

/* Adds `right` to the list if the command is refused for the lack of it. */
static void try_right(examination *examination, const char *const *words, const char *right, char *lacking)
{
    redisReply *reply = examine_ask(examination, words);
    if (reply && is_error(reply, "NOPERM")) {
        stpcpy(stpcpy(lacking + strlen(lacking), " "), right);
    }
    freeReplyObject(reply);
}

/* The key's pattern may be narrower than the prefix, and then nothing can be told of the commands. */
static void try_script_rights(examination *examination, char *lacking, size_t room)
{
    const char *key = examination->store->unused_key;
    redisReply *trial = examine_ask(examination, (const char *[]){"EXISTS", key, NULL});
    bool refused = trial && is_error(trial, "NOPERM");
    bool key_refused = refused && !strstr(trial->str, "to run");
    redisReply *rest =
        key_refused
            ? NULL
            : examine_ask(examination, (const char *[]){"EVAL", script_rights.source, "0", key, NULL});
    bool checked = rest && rest->elements == 2 && rest->element[0]->str && rest->element[1]->str;
    snprintf(lacking, room, "%s%s", refused && !key_refused ? " +exists" : "",
             checked ? rest->element[0]->str : "");
    if (!checked) {
        skip_once(examination, UNCHECKED_RIGHTS,
                  "whether the account may run every command of the scripts, because %s",
                  key_refused ? "it may not use every key under the prefix"
                              : "that needs EVAL, and Redis 7 or later");
    } else if (rest->element[1]->len) {
        warn_once(
            examination, LACKS_COMMANDS,
            "the server has renamed or disabled commands, so some requests for locks fail: restore%.300s",
            rest->element[1]->str);
    }
    freeReplyObject(rest);
    freeReplyObject(trial);
}

/* Nobody listens on the channels that it tries. */
void examine_rights(examination *examination)
{
    const redis_store *store = examination->store;
    char news[96];
    char redisson[96];
    snprintf(news, sizeof news, "%s:checkup", store->audience.channel);
    snprintf(redisson, sizeof redisson, "redisson_lock__channel:{%s}", store->handle);
    char needed[320] = "";
    char wanted[192] = "";
    try_script_rights(examination, needed, sizeof needed - sizeof " +eval +evalsha +time +wait +asking");
    try_right(examination, (const char *[]){"EVAL", "return 1", "0", NULL}, "+eval", needed);
    try_right(examination, (const char *[]){"EVALSHA", script_get.sha1, "-1", NULL}, "+evalsha", needed);
    try_right(examination, (const char *[]){"TIME", NULL}, "+time", needed);
    if (store->settings.replicas) {
        try_right(examination, (const char *[]){"WAIT", "0", "1", NULL}, "+wait", needed);
    }
    if (store->settings.deployment == CLUSTER) {
        try_right(examination, (const char *[]){"ASKING", NULL}, "+asking", needed);
    }
    try_right(examination, (const char *[]){"PUBSUB", "NUMSUB", news, NULL}, "+pubsub|numsub", wanted);
    try_right(examination, (const char *[]){"PUBLISH", news, "", NULL}, "+publish &onelock:*", wanted);
    try_right(examination, (const char *[]){"PUBLISH", redisson, "0", NULL},
              "+publish &redisson_lock__channel:*", wanted);
    if (store->settings.deployment == CLUSTER) {
        try_right(examination, (const char *[]){"SPUBLISH", redisson, "0", NULL}, "+spublish", wanted);
    }
    /* Last, because a connection that has subscribed takes no other command. */
    try_right(examination, (const char *[]){"SUBSCRIBE", news, NULL}, "+subscribe &onelock:*", wanted);
    if (*needed || *wanted) {
        warn_once(examination, LACKS_RIGHTS, "the account lacks rights, so %s: grant it%s%s",
                  *needed ? "requests for locks fail" : "waiters hear of a release late", needed, wanted);
    }
}
