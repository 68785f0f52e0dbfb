#include "stores/redis/pipeline.h"

#include "base/error.h"
#include "base/thread.h"

#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* A connection that has rested this long is checked first: a request that fails on it has an unknown outcome.
 */
#define REST_BEFORE_CHECK MILLISECOND
/* A caller that is woken and does not run keeps the others' commands back for no longer than this. */
#define GATHER_PATIENCE MILLISECOND

enum {
    /* Past this many bytes, commands are not kept back, so that the server has work meanwhile. */
    GATHERED_MOST = 4096,
    ROUSED_AT_ONCE = 64
};

typedef struct call {
    STAILQ_ENTRY(call) next;
    sem_t wake;
    bool asleep; /* and nobody has undertaken to wake it */
    redisReply **replies;
    size_t expected;
    size_t received;
    onelock_status status;
    onelock_error *error;
} call;

/* Callers to wake once the mutex is free, since each would otherwise wake only to wait for that. */
typedef struct sleepers {
    size_t count;
    sem_t *wakes[ROUSED_AT_ONCE];
} sleepers;

static void wake_all(sleepers *sleepers)
{
    for (size_t i = 0; i < sleepers->count; i++) {
        sem_post(sleepers->wakes[i]);
    }
    sleepers->count = 0;
}

static void rouse(pipeline *pipeline, call *call, sleepers *sleepers)
{
    if (!call->asleep) {
        return;
    }
    if (sleepers->count == ROUSED_AT_ONCE) {
        wake_all(sleepers);
    }
    call->asleep = false;
    pipeline->rousing++;
    if (sleepers->count == 0) {
        pipeline->gathers_until = clock_now() + GATHER_PATIENCE;
    }
    sleepers->wakes[sleepers->count++] = &call->wake;
}

static void unlock_and_wake(pipeline *pipeline, sleepers *sleepers)
{
    pthread_mutex_unlock(&pipeline->mutex);
    wake_all(sleepers);
}

/* Until it is roused, or the deadline. */
static void sleep_on(pipeline *pipeline, call *own, nanos deadline, sleepers *sleepers)
{
    own->asleep = true;
    unlock_and_wake(pipeline, sleepers);
    struct timespec until = to_timespec(clock_read(CLOCK_MONOTONIC) + earlier(deadline - clock_now(), DAY));
    bool woken = sem_clockwait(&own->wake, CLOCK_MONOTONIC, &until) == 0;
    pthread_mutex_lock(&pipeline->mutex);
    if (own->asleep) {
        own->asleep = false;
        return;
    }
    /* The semaphore must outlast a post that is on its way. */
    while (!woken) {
        woken = sem_wait(&own->wake) == 0;
    }
    pipeline->rousing--;
}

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

static void fail_calls(pipeline *pipeline, const onelock_error *why, sleepers *sleepers)
{
    for (call *call; (call = STAILQ_FIRST(&pipeline->calls));) {
        STAILQ_REMOVE_HEAD(&pipeline->calls, next);
        call->status = error_copy(call->error, why);
        rouse(pipeline, call, sleepers);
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

static onelock_status deliver_replies(pipeline *pipeline, sleepers *sleepers, onelock_error *error)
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
            rouse(pipeline, call, sleepers);
        }
    }
    return status;
}

static bool gathers(const pipeline *pipeline)
{
    return pipeline->rousing > 0 && !pipeline->clogged && pipeline->connection.unsent.size < GATHERED_MOST &&
           clock_now() < pipeline->gathers_until;
}

static onelock_status send_unless_gathering(pipeline *pipeline, onelock_error *error)
{
    if (pipeline->unsettled || gathers(pipeline)) {
        return ONELOCK_OK;
    }
    onelock_status status = connection_flush(&pipeline->connection, error);
    pipeline->clogged = pipeline->connection.unsent.size > 0;
    return status;
}

static onelock_status read_for_all(pipeline *pipeline, nanos deadline, sleepers *sleepers,
                                   onelock_error *error)
{
    connection *connection = &pipeline->connection;
    short wanted = connection_events(connection);
    if (gathers(pipeline)) {
        wanted = POLLIN;
        deadline = earlier(deadline, pipeline->gathers_until);
    }
    pipeline->reading = true;
    unlock_and_wake(pipeline, sleepers);
    int events = net_await(connection->wire.fd, wanted, deadline);
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->reading = false;
    if (pipeline->unsettled) {
        connection_close(connection);
        settle(pipeline);
        return ONELOCK_OK;
    }
    onelock_status status = events & ~POLLOUT ? connection_fill(connection, error) : ONELOCK_OK;
    return status == ONELOCK_OK ? deliver_replies(pipeline, sleepers, error) : status;
}

static bool is_pending(const call *call)
{
    return call->status == ONELOCK_OK && call->received < call->expected;
}

/* Replies come in order, so one that is overdue ends the connection for every call on it. */
static void await_replies(pipeline *pipeline, call *own, nanos deadline, sleepers *sleepers)
{
    onelock_error why;
    onelock_status status = send_unless_gathering(pipeline, &why);
    while (status == ONELOCK_OK && is_pending(own)) {
        if (pipeline->reading) {
            sleep_on(pipeline, own, deadline, sleepers);
        }
        /* Also past the deadline: this process may have been stopped while the reply came. */
        if (!pipeline->reading && is_pending(own)) {
            status = read_for_all(pipeline, deadline, sleepers, &why);
        }
        if (status == ONELOCK_OK) {
            status = is_pending(own) && clock_now() >= deadline ? describe_silence(&why)
                                                                : send_unless_gathering(pipeline, &why);
        }
    }
    if (status != ONELOCK_OK) {
        fail_calls(pipeline, &why, sleepers);
    } else if (!pipeline->reading && !STAILQ_EMPTY(&pipeline->calls)) {
        rouse(pipeline, STAILQ_FIRST(&pipeline->calls), sleepers);
    }
}

onelock_status pipeline_call(pipeline *pipeline, commands *commands, redisReply **replies, nanos deadline,
                             bool *sent, onelock_error *error)
{
    call own = {.replies = replies, .expected = commands->count, .error = error};
    sem_init(&own.wake, 0, 0);
    sleepers sleepers;
    sleepers.count = 0;
    pthread_mutex_lock(&pipeline->mutex);
    own.status = commands->out_of_memory ? error_no_memory(error) : get_connected(pipeline, deadline, error);
    *sent = own.status == ONELOCK_OK;
    if (*sent) {
        commands_append(&pipeline->connection.unsent, commands->bytes, commands->size);
        STAILQ_INSERT_TAIL(&pipeline->calls, &own, next);
        await_replies(pipeline, &own, deadline, &sleepers);
    }
    unlock_and_wake(pipeline, &sleepers);
    sem_destroy(&own.wake);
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
