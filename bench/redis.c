#include "bench.h"
#include "support/redis_server.h"

typedef struct recipe {
    redisContext *context;
    text script;
    long long serial;
} recipe;

static void set_and_delete(void *data)
{
    recipe *recipe = data;
    recipe->serial++;
    redisReply *set = redisCommand(recipe->context, "SET team:42 %lld NX PX 30000", recipe->serial);
    redisReply *deleted =
        redisCommand(recipe->context, "EVALSHA %s 1 team:42 %lld", recipe->script.bytes, recipe->serial);
    REQUIRE(set && set->type == REDIS_REPLY_STATUS && deleted && deleted->integer == 1);
    freeReplyObject(set);
    freeReplyObject(deleted);
}

void bench_redis(void)
{
    int port = redis_backend.start();
    recipe recipe = {
        .context = redisConnect("127.0.0.1", port),
        .script =
            redis_text("SCRIPT LOAD %s",
                       "return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('del', KEYS[1]) or 0"),
    };
    onelock_store *store = open_for_bench(redis_backend.url(port).bytes);
    compare((contender){"redis://", lock_and_unlock, store},
            (contender){"SET NX and checked delete", set_and_delete, &recipe}, 500, 1.25);
    onelock_close(store);
    redisFree(recipe.context);
    redis_backend.stop();
}
