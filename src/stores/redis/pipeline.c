#include "stores/redis/pipeline.h"

#include "base/wakeup_flag.h"
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

/* A connection that has been idle for this long is checked before use, because a request that fails on a
 * closed connection has an unknown outcome. */
#define CHECK_AFTER MILLISECOND
/* The longest that commands are held back for a woken caller that does not run. */
#define HOLD_BACK_TIME_MAX MILLISECOND
/* A contended lock costs a merged call a second round trip, so merging pauses after one is found. A server
 * that refuses the merged script will probably do so again. */
#define PAUSE_AFTER_CONTENTION SECOND
#define PAUSE_AFTER_REFUSAL (60 * SECOND)

enum {
    MERGE_COUNT_MIN = 3,
    /* More bytes than this are sent at once, so that the server has work meanwhile. */
    HOLD_BACK_SIZE_MAX = 8192,
    WAKEUPS_MAX = 64,
    YIELD_WAKING_MIN = 4,
    YIELDS_MAX = 3
};

typedef struct call {
    STAILQ_ENTRY(call) next;
    wakeup_flag wake;
    bool asleep; /* false once it is in a wakeup_list */
    pipeline_request *request;
    size_t expected; /* replies, including those to the role check, which come last */
    size_t received;
    size_t merged_count; /* in the first call of a merged command: how many commands it replaces */
    bool shares_check;   /* it uses the role check of a later call */
    bool answered;
    role_check role;
    onelock_status status;
    onelock_error *error;
} call;

/* Callers to wake after the mutex is unlocked. If woken earlier, each would only wait for the mutex. */
typedef struct wakeup_list {
    size_t count;
    wakeup_flag *flags[WAKEUPS_MAX];
} wakeup_list;

static void post_wakeups(wakeup_list *wakeups)
{
    for (size_t i = 0; i < wakeups->count; i++) {
        wakeup_flag_set(wakeups->flags[i]);
    }
    wakeups->count = 0;
}

static void add_wakeup(pipeline *pipeline, call *call, wakeup_list *wakeups)
{
    if (!call->asleep) {
        return;
    }
    if (wakeups->count == WAKEUPS_MAX) {
        post_wakeups(wakeups);
    }
    call->asleep = false;
    pipeline->waking++;
    wakeups->flags[wakeups->count++] = &call->wake;
}

static void unlock_and_wake(pipeline *pipeline, wakeup_list *wakeups)
{
    pthread_mutex_unlock(&pipeline->mutex);
    post_wakeups(wakeups);
}

/* While many woken callers have yet to run, it first yields to them. If the server is close, the reply often
 * comes before they have all had their turn. */
static void sleep_until_woken(pipeline *pipeline, call *own, nanos deadline, wakeup_list *wakeups)
{
    own->asleep = true;
    nanos began = clock_now();
    unsigned calls_before = pipeline->call_count;
    bool yields = pipeline->waking >= YIELD_WAKING_MIN && !yield_is_paused(&pipeline->yield_pause, began);
    unlock_and_wake(pipeline, wakeups);
    nanos now = began;
    for (int left = yields ? YIELDS_MAX : 0;
         left > 0 && own->wake != WAKEUP_FLAG_SET && now - began < YIELD_SLOW; left--) {
        sched_yield();
        now = clock_now();
    }
    bool woken = wakeup_flag_wait(&own->wake, deadline - now);
    pthread_mutex_lock(&pipeline->mutex);
    yield_record(&pipeline->yield_pause, began, now, pipeline->call_count - calls_before);
    if (own->asleep) {
        own->asleep = false;
        return;
    }
    /* Another thread is about to set the flag, so the call must not end before that. */
    while (!woken) {
        woken = wakeup_flag_wait(&own->wake, NEVER);
    }
    pipeline->waking--;
}

void pipeline_init(pipeline *pipeline, const server *server, bool checks_role)
{
    *pipeline = (struct pipeline){server, checks_role, .connection.stream.fd = -1};
    pthread_mutex_init(&pipeline->mutex, NULL);
    pipeline->transition_ended = new_condition();
    STAILQ_INIT(&pipeline->calls);
    STAILQ_INIT(&pipeline->held_back);
}

void pipeline_close(pipeline *pipeline)
{
    connection_close(&pipeline->connection);
    merge_parts_free(&pipeline->merge_parts);
}

static call *first_call(const pipeline *pipeline)
{
    return STAILQ_FIRST(STAILQ_EMPTY(&pipeline->calls) ? &pipeline->held_back : &pipeline->calls);
}

bool pipeline_is_open(pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->mutex);
    bool is_open = !pipeline->in_transition && pipeline->connection.stream.fd >= 0;
    pthread_mutex_unlock(&pipeline->mutex);
    return is_open;
}

static void fail_calls(pipeline *pipeline, const onelock_error *why, wakeup_list *wakeups)
{
    STAILQ_CONCAT(&pipeline->calls, &pipeline->held_back);
    pipeline->held_back_size = 0;
    for (call *call; (call = STAILQ_FIRST(&pipeline->calls));) {
        STAILQ_REMOVE_HEAD(&pipeline->calls, next);
        call->status = error_copy(call->error, why);
        add_wakeup(pipeline, call, wakeups);
    }
    if (pipeline->has_reader) {
        pipeline->in_transition = true;
        shutdown(pipeline->connection.stream.fd, SHUT_RD);
    } else {
        connection_close(&pipeline->connection);
    }
}

static void end_transition(pipeline *pipeline)
{
    pipeline->in_transition = false;
    pthread_cond_broadcast(&pipeline->transition_ended);
}

static onelock_status ensure_connected(pipeline *pipeline, pipeline_request *request, onelock_error *error)
{
    nanos deadline = request->deadline;
    while (pipeline->in_transition) {
        if (!wait_until(&pipeline->transition_ended, &pipeline->mutex, deadline)) {
            return describe_no_answer(error);
        }
    }
    connection *connection = &pipeline->connection;
    nanos now = clock_now();
    if (now >= deadline) {
        return describe_no_answer(error);
    }
    bool idle = connection->stream.fd >= 0 && !first_call(pipeline);
    bool may_have_ended = now - pipeline->last_used > CHECK_AFTER;
    if (idle && may_have_ended && socket_wait(connection->stream.fd, POLLIN, 0)) {
        connection_close(connection);
    }
    pipeline->last_used = now;
    if (connection->stream.fd >= 0) {
        return ONELOCK_OK;
    }
    pipeline->in_transition = true;
    pthread_mutex_unlock(&pipeline->mutex);
    onelock_status status =
        pipeline->checks_role && !request->before_role
            ? connect_to_primary(connection, pipeline->server, deadline, &request->not_primary, error)
            : connection_open(connection, pipeline->server, deadline, error);
    pthread_mutex_lock(&pipeline->mutex);
    end_transition(pipeline);
    return status;
}

static void store_reply(pipeline *pipeline, call *call, redisReply *reply)
{
    pipeline_request *request = call->request;
    if (call->received < request->command_count) {
        request->replies[call->received] = reply;
        request->not_primary |= is_not_primary(reply);
    } else {
        role_read_reply(&pipeline->connection, &call->role, reply, call->error);
        freeReplyObject(reply);
    }
    call->received++;
}

/* Gives each element of a merged command's reply to its call. A merged script returns nil for what it has
 * left undone, and 2 for a release that another client waits for. */
static void store_merged_reply(pipeline *pipeline, call *first, redisReply *reply)
{
    size_t count = first->merged_count;
    bool is_valid = reply->type == REDIS_REPLY_ARRAY && reply->elements == count;
    bool is_contended = false;
    size_t index = 0;
    for (call *each = first; index < count; each = STAILQ_NEXT(each, next)) {
        for (; each->received < each->request->command_count; each->received++, index++) {
            redisReply *element = is_valid ? reply->element[index] : NULL;
            bool is_done = element && element->type == REDIS_REPLY_INTEGER;
            is_contended |= !is_done || element->integer == 2;
            if (is_done) {
                each->request->replies[each->received] = element;
                reply->element[index] = NULL;
            }
        }
    }
    if (is_contended) {
        pipeline->merge_paused_until =
            clock_now() + (is_valid ? PAUSE_AFTER_CONTENTION : PAUSE_AFTER_REFUSAL);
    }
    first->merged_count = 0;
    freeReplyObject(reply);
}

/* Ends the calls up to `last`, which has all of its replies. */
static onelock_status finish_calls(pipeline *pipeline, const call *last, wakeup_list *wakeups,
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
        add_wakeup(pipeline, each, wakeups);
    } while (each != last);
    if (!not_primary) {
        return ONELOCK_OK;
    }
    endpoint_avoid(pipeline->server->endpoint, pipeline->connection.stream.fd);
    STAILQ_CONCAT(&pipeline->calls, &pipeline->held_back); /* all of them fail now */
    STAILQ_FOREACH(each, &pipeline->calls, next)
    {
        each->request->not_primary = true;
    }
    return error_set(error, ONELOCK_UNAVAILABLE, "the server has stopped serving as the primary");
}

static onelock_status deliver_replies(pipeline *pipeline, wakeup_list *wakeups, onelock_error *error)
{
    redisReply *reply;
    onelock_status status = ONELOCK_OK;
    while (status == ONELOCK_OK &&
           (status = connection_next_reply(&pipeline->connection, &reply, error)) == ONELOCK_OK && reply) {
        call *receiver = STAILQ_FIRST(&pipeline->calls);
        while (receiver && receiver->received == receiver->expected) {
            receiver = STAILQ_NEXT(receiver, next);
        }
        /* A reply that no sent command waits for is an error, and ends the connection. */
        if (!receiver || is_final_reply(reply)) {
            status = describe_error_reply(reply, error);
            freeReplyObject(reply);
            return status;
        }
        (receiver->merged_count ? store_merged_reply : store_reply)(pipeline, receiver, reply);
        if (receiver->received == receiver->expected && !receiver->shares_check) {
            status = finish_calls(pipeline, receiver, wakeups, error);
        }
    }
    return status;
}

static bool should_hold_back(const pipeline *pipeline)
{
    return pipeline->waking > 0 && !pipeline->socket_full && pipeline->held_back_size < HOLD_BACK_SIZE_MAX &&
           clock_now() < pipeline->hold_back_until;
}

/* Calls that are sent together need only one role check, after the last of them. But no call waits for a
 * later one that may block. */
static void mark_sent(pipeline *pipeline, call *sent, bool more_follow)
{
    const call *next = STAILQ_FIRST(&pipeline->held_back);
    bool has_check = pipeline->checks_role && pipeline->connection.role_command != ROLE_UNKNOWN;
    sent->shares_check = has_check && (more_follow || (next && !next->request->blocks));
    if (has_check && !sent->shares_check) {
        sent->role = role_add_check(&pipeline->connection);
        sent->expected += sent->role.replies_left;
    }
    STAILQ_INSERT_TAIL(&pipeline->calls, sent, next);
}

static size_t count_mergeable(const pipeline *pipeline, const merge_format *format)
{
    const connection *connection = &pipeline->connection;
    if (!format || !connection->has_all_keys || connection->role_command != ROLE_BY_WAIT) {
        return 0;
    }
    size_t count = 0;
    for (const call *each = STAILQ_FIRST(&pipeline->held_back); each; each = STAILQ_NEXT(each, next)) {
        count += each->request->merge_format == format ? each->request->command_count : 0;
    }
    return count >= MERGE_COUNT_MIN && clock_now() >= pipeline->merge_paused_until ? count : 0;
}

/* Replaces the held-back calls that have the first one's format, and their `count` commands, by one command.
 */
static void write_merged(pipeline *pipeline, size_t count)
{
    call *first = STAILQ_FIRST(&pipeline->held_back);
    const merge_format *format = first->request->merge_format;
    first->merged_count = count;
    struct call_queue all = STAILQ_HEAD_INITIALIZER(all);
    STAILQ_CONCAT(&all, &pipeline->held_back);
    call *last = NULL;
    for (call *each; (each = STAILQ_FIRST(&all));) {
        STAILQ_REMOVE_HEAD(&all, next);
        if (each->request->merge_format != format) {
            STAILQ_INSERT_TAIL(&pipeline->held_back, each, next);
            continue;
        }
        merge_add(&pipeline->merge_parts, format, &each->request->commands);
        if (last) {
            mark_sent(pipeline, last, true);
        }
        last = each;
    }
    merge_finish(&pipeline->merge_parts, format, &pipeline->connection.unsent);
    mark_sent(pipeline, last ? last : first, false);
}

static void write_held_back(pipeline *pipeline)
{
    for (call *first; (first = STAILQ_FIRST(&pipeline->held_back));) {
        const pipeline_request *request = first->request;
        size_t count = count_mergeable(pipeline, request->merge_format);
        if (count > 0) {
            write_merged(pipeline, count);
            continue;
        }
        STAILQ_REMOVE_HEAD(&pipeline->held_back, next);
        buffer_append(&pipeline->connection.unsent, request->commands.bytes, request->commands.size);
        mark_sent(pipeline, first, false);
    }
    pipeline->held_back_size = 0;
}

static onelock_status send_or_hold_back(pipeline *pipeline, onelock_error *error)
{
    if (pipeline->in_transition || should_hold_back(pipeline)) {
        return ONELOCK_OK;
    }
    write_held_back(pipeline);
    onelock_status status = connection_flush(&pipeline->connection, error);
    pipeline->socket_full = pipeline->connection.unsent.size > 0;
    return status;
}

static onelock_status read_for_all(pipeline *pipeline, nanos deadline, wakeup_list *wakeups,
                                   onelock_error *error)
{
    connection *connection = &pipeline->connection;
    short wanted = connection_events(connection);
    if (STAILQ_EMPTY(&pipeline->held_back)) {
        /* Another caller may hold its commands back during this wait. */
        deadline = pipeline->waking ? earlier(deadline, clock_now() + HOLD_BACK_TIME_MAX) : deadline;
    } else if (should_hold_back(pipeline)) {
        deadline = earlier(deadline, pipeline->hold_back_until);
    } else {
        wanted |= POLLOUT;
    }
    pipeline->has_reader = true;
    unlock_and_wake(pipeline, wakeups);
    int events = socket_wait(connection->stream.fd, wanted, deadline);
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->has_reader = false;
    if (pipeline->in_transition) {
        connection_close(connection);
        end_transition(pipeline);
        return ONELOCK_OK;
    }
    onelock_status status = events & ~POLLOUT ? connection_receive(connection, error) : ONELOCK_OK;
    return status == ONELOCK_OK ? deliver_replies(pipeline, wakeups, error) : status;
}

static bool is_pending(const call *call)
{
    return call->status == ONELOCK_OK && !call->answered;
}

/* Replies come in order, so an overdue reply ends the connection for every call on it. */
static void await_replies(pipeline *pipeline, call *own, nanos deadline, wakeup_list *wakeups)
{
    onelock_error why;
    onelock_status status = send_or_hold_back(pipeline, &why);
    while (status == ONELOCK_OK && is_pending(own)) {
        if (pipeline->has_reader) {
            sleep_until_woken(pipeline, own, deadline, wakeups);
        }
        /* Read even after the deadline, because this process may have been stopped while the reply came. */
        if (!pipeline->has_reader && is_pending(own)) {
            status = read_for_all(pipeline, deadline, wakeups, &why);
        }
        if (status == ONELOCK_OK) {
            status = is_pending(own) && clock_now() >= deadline ? describe_no_answer(&why)
                                                                : send_or_hold_back(pipeline, &why);
        }
    }
    if (status != ONELOCK_OK) {
        fail_calls(pipeline, &why, wakeups);
    } else if (!pipeline->has_reader && first_call(pipeline)) {
        add_wakeup(pipeline, first_call(pipeline), wakeups);
    }
}

/* An error reply is valid whatever the server's role. */
static void free_replies(pipeline_request *request, bool keeps_errors)
{
    bool dropped = false;
    for (redisReply **reply = request->replies; reply < request->replies + request->command_count; reply++) {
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
    call own = {.request = request, .expected = request->command_count, .error = error};
    memset(request->replies, 0, request->command_count * sizeof(redisReply *));
    request->not_primary = false;
    wakeup_list wakeups;
    wakeups.count = 0;
    pthread_mutex_lock(&pipeline->mutex);
    own.status =
        request->commands.failed ? error_no_memory(error) : ensure_connected(pipeline, request, error);
    request->sent = own.status == ONELOCK_OK;
    if (request->sent) {
        if (STAILQ_EMPTY(&pipeline->held_back)) {
            pipeline->hold_back_until = pipeline->last_used + HOLD_BACK_TIME_MAX;
        }
        STAILQ_INSERT_TAIL(&pipeline->held_back, &own, next);
        pipeline->call_count++;
        pipeline->held_back_size += request->commands.size;
        await_replies(pipeline, &own, request->deadline, &wakeups);
    }
    unlock_and_wake(pipeline, &wakeups);
    if (own.status != ONELOCK_OK || own.role.status != ONELOCK_OK) {
        free_replies(request, own.status == ONELOCK_OK);
    }
    return own.status != ONELOCK_OK ? own.status : own.role.status;
}
