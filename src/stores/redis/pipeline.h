/* One connection on which all of a handle's threads send, without waiting for each other's replies.
 *
 * It has no thread. One caller reads the replies for all, and when it has its own, the next caller takes
 * over. While woken callers have not run yet, new commands are held back, so that the last caller sends them
 * all in one write, merged where possible. */
#ifndef ONELOCK_STORES_REDIS_PIPELINE_H
#define ONELOCK_STORES_REDIS_PIPELINE_H

#include "base/thread.h"
#include "base/yield_pause.h"
#include "stores/redis/merge.h"

#include <sys/queue.h>

typedef struct pipeline {
    const server *server;
    bool checks_role; /* after each group of calls that are sent together */

    pthread_mutex_t mutex; /* guards the rest; not held while waiting for the socket */
    pthread_cond_t transition_ended;
    connection connection;
    bool in_transition; /* a caller is connecting, or the reader has yet to close a broken connection */
    bool has_reader;
    bool socket_full; /* the last send left some bytes unsent */
    nanos last_used;
    size_t waking; /* callers that have been woken, and have not run yet */
    nanos hold_back_until;
    yield_pause yield_pause;
    unsigned call_count;                 /* it wraps around */
    STAILQ_HEAD(call_queue, call) calls; /* that wait for replies, in the order in which they were sent */
    struct call_queue held_back;
    size_t held_back_size;
    merge_parts merge_parts;
    nanos merge_paused_until;
} pipeline;

void pipeline_init(pipeline *pipeline, const server *server, bool checks_role);
void pipeline_close(pipeline *pipeline);
bool pipeline_is_open(pipeline *pipeline);

typedef struct pipeline_request {
    buffer commands; /* the caller frees it */
    size_t command_count;
    redisReply **replies; /* an array with an element for each command; the caller frees the replies */
    nanos deadline;
    bool blocks;      /* the server may delay the last reply */
    bool before_role; /* on a new connection, send it without waiting to learn the server's role */
    /* Optional: all commands have this format. If they are merged, the reply is NULL for each command that
     * the merged script has left undone. */
    const merge_format *merge_format;

    bool sent;        /* the server may have run a command that has no reply */
    bool not_primary; /* the connection has then been closed, so the next call resolves the host again */
} pipeline_request;

static inline void request_add(pipeline_request *request, const char *const *words, cursor last)
{
    append_command(&request->commands, words, last);
    request->command_count++;
}

/* `error` is not NULL. After a failure, the replies are NULL, except that error replies are kept if only the
 * role check failed. */
onelock_status pipeline_call(pipeline *pipeline, pipeline_request *request, onelock_error *error);

#endif
