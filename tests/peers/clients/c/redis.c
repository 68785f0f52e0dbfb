/* SET NX, and a script that deletes the key if it has our value. */
#include "client.h"

#include <hiredis.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static redisContext *context;
static redisReply *script;
static long long owner;

static redisReply *checked(redisReply *reply)
{
    if (!reply || reply->type == REDIS_REPLY_ERROR) {
        errx(1, "Redis: %s", reply ? reply->str : context->errstr);
    }
    return reply;
}

static void open_redis(const char *address)
{
    char host[256];
    size_t length = strcspn(address, ":");
    snprintf(host, sizeof host, "%.*s", (int)length, address);
    context = redisConnect(host, address[length] ? (int)strtol(address + length + 1, NULL, 10) : 0);
    script = checked(
        redisCommand(context, "SCRIPT LOAD %s",
                     "return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('del', KEYS[1]) or 0"));
    owner = (long long)getpid() << 32;
}

static void *set(const char *key, bool wait)
{
    (void)wait;
    redisReply *reply = checked(redisCommand(context, "SET %s %lld NX PX 30000", key, ++owner));
    bool granted = reply->type == REDIS_REPLY_STATUS;
    freeReplyObject(reply);
    return granted ? &owner : NULL;
}

static void delete_own(const char *key, void *hold)
{
    redisReply *reply =
        checked(redisCommand(context, "EVALSHA %s 1 %s %lld", script->str, key, *(long long *)hold));
    if (reply->integer != 1) {
        errx(1, "%s was lost", key);
    }
    freeReplyObject(reply);
}

const client bare_redis = {"bare-redis", open_redis, .lock = set, .unlock = delete_own};
