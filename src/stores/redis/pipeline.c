#include "stores/redis/pipeline.h"

#include "base/error.h"
#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* A connection that has rested this long is checked first: a request that fails on it has an unknown outcome.
 */
#define REST_BEFORE_CHECK MILLISECOND

typedef struct call {
    STAILQ_ENTRY(call) next;
    pthread_cond_t wake;
    redisReply **replies;
    size_t expected;
    size_t received;
    onelock_status status;
    onelock_error *error;
} call;

void pipeline_init(pipeline *pipeline, const server *server)
{
    *pipeline = (struct pipeline){.server = server, .connection.wire.fd = -1};
    pthread_mutex_init(&pipeline->mutex, NULL);
    pthread_cond_init(&pipeline->settled, NULL);
    STAILQ_INIT(&pipeline->calls);
}

void pipeline_close(pipeline *pipeline)
{
    connection_close(&pipeline->connection);
}

static void fail_calls(pipeline *pipeline, const onelock_error *why)
{
    for (call *call; (call = STAILQ_FIRST(&pipeline->calls));) {
        STAILQ_REMOVE_HEAD(&pipeline->calls, next);
        call->status = error_copy(call->error, why);
        pthread_cond_signal(&call->wake);
    }
    if (pipeline->reading) {
        pipeline->unsettled = true;
        shutdown(pipeline->connection.wire.fd, SHUT_RD);
    } else {
        connection_close(&pipeline->connection);
    }
}

static void settle(pipeline *pipeline)
{
    pipeline->unsettled = false;
    pthread_cond_broadcast(&pipeline->settled);
}

static onelock_status get_connected(pipeline *pipeline, nanos deadline, onelock_error *error)
{
    while (pipeline->unsettled) {
        if (!wait_until(&pipeline->settled, &pipeline->mutex, deadline)) {
            return describe_silence(error);
        }
    }
    connection *connection = &pipeline->connection;
    nanos now = clock_now();
    if (now >= deadline) {
        return describe_silence(error);
    }
    bool idle = connection->wire.fd >= 0 && STAILQ_EMPTY(&pipeline->calls);
    bool rested = now - pipeline->last_used > REST_BEFORE_CHECK;
    if (idle && (pipeline->demoted || (rested && net_await(connection->wire.fd, POLLIN, 0)))) {
        connection_close(connection);
    }
    pipeline->last_used = now;
    if (connection->wire.fd >= 0) {
        return ONELOCK_OK;
    }
    pipeline->unsettled = true;
    pipeline->demoted = false;
    pthread_mutex_unlock(&pipeline->mutex);
    onelock_status status = connection_open(connection, pipeline->server, deadline, error);
    pthread_mutex_lock(&pipeline->mutex);
    settle(pipeline);
    return status;
}

/* The server hangs up after these. The first is how it meets a long command from a client with no password.
 */
static bool is_last_word(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ERROR &&
           (strstr(reply->str, "ERR Protocol error") || strstr(reply->str, "DENIED Redis is running"));
}

static onelock_status deliver_replies(pipeline *pipeline, onelock_error *error)
{
    redisReply *reply;
    onelock_status status;
    while ((status = connection_reply(&pipeline->connection, &reply, error)) == ONELOCK_OK && reply) {
        call *call = STAILQ_FIRST(&pipeline->calls);
        if (!call || is_last_word(reply)) {
            status = server_refusal(reply, error);
            freeReplyObject(reply);
            return status;
        }
        pipeline->demoted |= is_error(reply, "READONLY");
        call->replies[call->received++] = reply;
        if (call->received == call->expected) {
            STAILQ_REMOVE_HEAD(&pipeline->calls, next);
            pthread_cond_signal(&call->wake);
        }
    }
    return status;
}

static onelock_status read_for_all(pipeline *pipeline, nanos deadline, onelock_error *error)
{
    connection *connection = &pipeline->connection;
    short wanted = connection_events(connection);
    pipeline->reading = true;
    pthread_mutex_unlock(&pipeline->mutex);
    int events = net_await(connection->wire.fd, wanted, deadline);
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->reading = false;
    if (pipeline->unsettled) {
        connection_close(connection);
        settle(pipeline);
        return ONELOCK_OK;
    }
    onelock_status status = events ? connection_fill(connection, error) : describe_silence(error);
    if (status == ONELOCK_OK) {
        status = deliver_replies(pipeline, error);
    }
    return status == ONELOCK_OK ? connection_flush(connection, error) : status;
}

static bool is_pending(const call *call)
{
    return call->status == ONELOCK_OK && call->received < call->expected;
}

/* Replies come in order, so one that is overdue ends the connection for every call on it. */
static void await_replies(pipeline *pipeline, call *own, nanos deadline)
{
    onelock_error why;
    onelock_status status = connection_flush(&pipeline->connection, &why);
    while (status == ONELOCK_OK && is_pending(own)) {
        if (pipeline->reading) {
            status = wait_until(&own->wake, &pipeline->mutex, deadline) ? ONELOCK_OK : describe_silence(&why);
            continue;
        }
        status = read_for_all(pipeline, deadline, &why);
        if (status == ONELOCK_OK && is_pending(own) && clock_now() >= deadline) {
            status = describe_silence(&why);
        }
    }
    if (status != ONELOCK_OK) {
        fail_calls(pipeline, &why);
    } else if (!pipeline->reading && !STAILQ_EMPTY(&pipeline->calls)) {
        pthread_cond_signal(&STAILQ_FIRST(&pipeline->calls)->wake);
    }
}

onelock_status pipeline_call(pipeline *pipeline, commands *commands, redisReply **replies, nanos deadline,
                             bool *sent, onelock_error *error)
{
    call own = {
        .wake = PTHREAD_COND_INITIALIZER, .replies = replies, .expected = commands->count, .error = error};
    pthread_mutex_lock(&pipeline->mutex);
    own.status = commands->out_of_memory ? error_no_memory(error) : get_connected(pipeline, deadline, error);
    *sent = own.status == ONELOCK_OK;
    if (*sent) {
        commands_append(&pipeline->connection.unsent, commands->bytes, commands->size);
        STAILQ_INSERT_TAIL(&pipeline->calls, &own, next);
        await_replies(pipeline, &own, deadline);
    }
    pthread_mutex_unlock(&pipeline->mutex);
    free(commands->bytes);
    *commands = (struct commands){0};
    while (own.status != ONELOCK_OK && own.received > 0) {
        freeReplyObject(replies[--own.received]);
    }
    return own.status;
}

onelock_status pipeline_ask(pipeline *pipeline, const char *const *words, redisReply **reply, nanos deadline,
                            onelock_error *error)
{
    commands command = {0};
    commands_add(&command, words);
    return pipeline_call(pipeline, &command, reply, deadline, &(bool){false}, error);
}
