#include "base/error.h"
#include "stores/redis/redis.h"

#include <string.h>

void batch_add(script_batch *batch, const char *const *words)
{
    const char *all[WORDS_MAX + 1] = {"EVALSHA", batch->script->sha1};
    if (batch->with_source) {
        all[0] = "EVAL";
        all[1] = batch->script->source;
    }
    for (size_t i = 0; words[i] && i + 2 < WORDS_MAX; i++) {
        all[i + 2] = words[i];
    }
    commands_add_bytes(&batch->commands, all, batch->payload, batch->payload_size);
    batch->with_source = false;
}

onelock_status batch_explain(const script_batch *batch, const redisReply *reply, onelock_error *error)
{
    return reply ? server_refusal(reply, error) : error_copy(error, &batch->failure);
}

static bool lacks_script(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, "NOSCRIPT", strlen("NOSCRIPT")) == 0;
}

void batch_run(script_batch *batch, nanos deadline)
{
    size_t pending[BATCH_MAX];
    size_t count = batch->count;
    for (size_t i = 0; i < count; i++) {
        pending[i] = i;
    }
    /* From the second pass on, the first item carries the source, and so loads it for the rest. */
    for (batch->with_source = false; count > 0; batch->with_source = true) {
        bool loading = batch->with_source;
        for (size_t i = 0; i < count; i++) {
            batch->ask(batch, pending[i]);
        }
        redisReply *replies[BATCH_MAX];
        bool answered = pipeline_call(&batch->store->pipeline, &batch->commands, replies, deadline,
                                      &batch->sent, &batch->failure) == ONELOCK_OK;
        size_t asked = count;
        count = 0;
        for (size_t i = 0; i < asked; i++) {
            if (!answered) {
                batch->answer(batch, pending[i], NULL);
                continue;
            }
            if (lacks_script(replies[i]) && !(loading && i == 0)) {
                pending[count++] = pending[i];
            } else {
                batch->answer(batch, pending[i], replies[i]);
            }
            freeReplyObject(replies[i]);
        }
    }
}
