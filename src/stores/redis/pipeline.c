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
    pipeline_request *request;
    size_t expected; /* with the replies to the check of the role, which come last */
    size_t received;
    bool shares_check; /* the check behind a later call stands for its own */
    bool answered;
    role_answer role;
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

void pipeline_init(pipeline *pipeline, const server *server, bool needs_primary)
{
    *pipeline = (struct pipeline){server, needs_primary, .connection.stream.fd = -1};
    pthread_mutex_init(&pipeline->mutex, NULL);
    pthread_cond_init(&pipeline->settled, NULL);
    STAILQ_INIT(&pipeline->calls);
}

void pipeline_close(pipeline *pipeline)
{
    connection_close(&pipeline->connection);
}

bool pipeline_is_open(pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->mutex);
    bool is_open = !pipeline->unsettled && pipeline->connection.stream.fd >= 0;
    pthread_mutex_unlock(&pipeline->mutex);
    return is_open;
}

static void fail_calls(pipeline *pipeline, const onelock_error *why, sleepers *sleepers)
{
    pipeline->last_unsent = NULL;
    for (call *call; (call = STAILQ_FIRST(&pipeline->calls));) {
        STAILQ_REMOVE_HEAD(&pipeline->calls, next);
        call->status = error_copy(call->error, why);
        rouse(pipeline, call, sleepers);
    }
    if (pipeline->reading) {
        pipeline->unsettled = true;
        shutdown(pipeline->connection.stream.fd, SHUT_RD);
    } else {
        connection_close(&pipeline->connection);
    }
}

static void settle(pipeline *pipeline)
{
    pipeline->unsettled = false;
    pthread_cond_broadcast(&pipeline->settled);
}

static onelock_status get_connected(pipeline *pipeline, pipeline_request *request, onelock_error *error)
{
    nanos deadline = request->deadline;
    while (pipeline->unsettled) {
        if (!wait_until(&pipeline->settled, &pipeline->mutex, deadline)) {
            return describe_no_answer(error);
        }
    }
    connection *connection = &pipeline->connection;
    nanos now = clock_now();
    if (now >= deadline) {
        return describe_no_answer(error);
    }
    bool idle = connection->stream.fd >= 0 && STAILQ_EMPTY(&pipeline->calls);
    bool rested = now - pipeline->last_used > REST_BEFORE_CHECK;
    if (idle && rested && socket_wait(connection->stream.fd, POLLIN, 0)) {
        connection_close(connection);
    }
    pipeline->last_used = now;
    if (connection->stream.fd >= 0) {
        return ONELOCK_OK;
    }
    pipeline->unsettled = true;
    pthread_mutex_unlock(&pipeline->mutex);
    onelock_status status =
        pipeline->needs_primary && !request->before_role
            ? connect_to_primary(connection, pipeline->server, deadline, &request->not_primary, error)
            : connection_open(connection, pipeline->server, deadline, error);
    pthread_mutex_lock(&pipeline->mutex);
    settle(pipeline);
    return status;
}

static void note_reply(pipeline *pipeline, call *call, redisReply *reply)
{
    pipeline_request *request = call->request;
    if (call->received < request->commands.count) {
        request->replies[call->received] = reply;
        request->not_primary |= is_not_primary(reply);
    } else {
        role_read_reply(&pipeline->connection, &call->role, reply, call->error);
        freeReplyObject(reply);
    }
    call->received++;
}

/* Ends the calls up to `last`, which has all of its replies. */
static onelock_status finish_calls(pipeline *pipeline, const call *last, sleepers *sleepers,
                                   onelock_error *error)
{
    bool not_primary = false;
    call *each;
    do {
        each = STAILQ_FIRST(&pipeline->calls);
        STAILQ_REMOVE_HEAD(&pipeline->calls, next);
        if (each != last && last->role.status != ONELOCK_OK) {
            each->role.status = error_copy(each->error, last->error);
        }
        each->request->not_primary |= last->role.not_primary;
        not_primary |= each->request->not_primary;
        each->answered = true;
        rouse(pipeline, each, sleepers);
    } while (each != last);
    if (!not_primary) {
        return ONELOCK_OK;
    }
    endpoint_avoid(pipeline->server->endpoint, pipeline->connection.stream.fd);
    STAILQ_FOREACH(each, &pipeline->calls, next)
    {
        each->request->not_primary = true;
    }
    return error_set(error, ONELOCK_UNAVAILABLE, "the server has stopped serving as the primary");
}

static onelock_status deliver_replies(pipeline *pipeline, sleepers *sleepers, onelock_error *error)
{
    redisReply *reply;
    onelock_status status = ONELOCK_OK;
    while (status == ONELOCK_OK &&
           (status = connection_reply(&pipeline->connection, &reply, error)) == ONELOCK_OK && reply) {
        call *receiver = STAILQ_FIRST(&pipeline->calls);
        while (receiver && receiver->received == receiver->expected) {
            receiver = STAILQ_NEXT(receiver, next);
        }
        /* Nor does a server answer what has not been sent. */
        if (!receiver || receiver == pipeline->last_unsent || is_final_reply(reply)) {
            status = server_refusal(reply, error);
            freeReplyObject(reply);
            return status;
        }
        note_reply(pipeline, receiver, reply);
        if (receiver->received == receiver->expected && !receiver->shares_check) {
            status = finish_calls(pipeline, receiver, sleepers, error);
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
    pipeline->last_unsent = NULL;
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
    int events = socket_wait(connection->stream.fd, wanted, deadline);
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
    return call->status == ONELOCK_OK && !call->answered;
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
            status = is_pending(own) && clock_now() >= deadline ? describe_no_answer(&why)
                                                                : send_unless_gathering(pipeline, &why);
        }
    }
    if (status != ONELOCK_OK) {
        fail_calls(pipeline, &why, sleepers);
    } else if (!pipeline->reading && !STAILQ_EMPTY(&pipeline->calls)) {
        rouse(pipeline, STAILQ_FIRST(&pipeline->calls), sleepers);
    }
}

static void enqueue(pipeline *pipeline, call *own)
{
    commands *unsent = &pipeline->connection.unsent;
    call *previous = pipeline->last_unsent;
    /* Calls that are sent together need one check, behind the last of them. */
    if (previous && pipeline->last_check_size > 0 && !own->request->blocks) {
        unsent->size -= pipeline->last_check_size;
        previous->expected = previous->request->commands.count;
        previous->shares_check = true;
    }
    commands_append(unsent, own->request->commands.bytes, own->request->commands.size);
    size_t size_before_check = unsent->size;
    if (pipeline->needs_primary) {
        own->role = role_add_check(&pipeline->connection);
        own->expected += own->role.replies_left;
    }
    pipeline->last_unsent = own;
    pipeline->last_check_size = unsent->size - size_before_check;
    STAILQ_INSERT_TAIL(&pipeline->calls, own, next);
}

/* An error reply stays true whatever the server's role. */
static void drop_replies(pipeline_request *request, bool keeps_errors)
{
    bool dropped = false;
    for (redisReply **reply = request->replies; reply < request->replies + request->commands.count; reply++) {
        if (*reply && !(keeps_errors && (*reply)->type == REDIS_REPLY_ERROR)) {
            freeReplyObject(*reply);
            *reply = NULL;
        }
        dropped |= !*reply;
    }
    request->sent &= dropped;
}

onelock_status pipeline_call(pipeline *pipeline, pipeline_request *request, onelock_error *error)
{
    const commands *commands = &request->commands;
    call own = {.request = request, .expected = commands->count, .error = error};
    memset(request->replies, 0, commands->count * sizeof(redisReply *));
    request->not_primary = false;
    sem_init(&own.wake, 0, 0);
    sleepers sleepers;
    sleepers.count = 0;
    pthread_mutex_lock(&pipeline->mutex);
    own.status = commands->out_of_memory ? error_no_memory(error) : get_connected(pipeline, request, error);
    request->sent = own.status == ONELOCK_OK;
    if (request->sent) {
        enqueue(pipeline, &own);
        await_replies(pipeline, &own, request->deadline, &sleepers);
    }
    unlock_and_wake(pipeline, &sleepers);
    sem_destroy(&own.wake);
    if (own.status != ONELOCK_OK || own.role.status != ONELOCK_OK) {
        drop_replies(request, own.status == ONELOCK_OK);
    }
    return own.status != ONELOCK_OK ? own.status : own.role.status;
}

onelock_status pipeline_ask(pipeline *pipeline, const char *const *words, redisReply **reply, nanos deadline,
                            onelock_error *error)
{
    pipeline_request request = {.replies = reply, .deadline = deadline};
    commands_add(&request.commands, words);
    *reply = NULL;
    onelock_status status = pipeline_call(pipeline, &request, error);
    free(request.commands.bytes);
    if (status != ONELOCK_OK) {
        freeReplyObject(*reply);
        *reply = NULL;
    }
    return status;
}
