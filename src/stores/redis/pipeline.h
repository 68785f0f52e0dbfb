/* One connection that all of a handle's threads send on without waiting for each other.
 *
 * It has no thread: one of the callers reads the replies of all, and passes that on when it has its own.
 * While callers that it woke have yet to run, new commands are left for the last of them to send together. */
#ifndef ONELOCK_STORES_REDIS_PIPELINE_H
#define ONELOCK_STORES_REDIS_PIPELINE_H

#include "stores/redis/role.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct pipeline {
    const server *server;
    bool needs_primary;    /* the server's role is checked after the calls that are sent together */
    pthread_mutex_t mutex; /* guards the rest; not held while waiting for the socket */
    pthread_cond_t settled;
    connection connection;
    bool unsettled; /* a caller is connecting, or the reader has yet to let go of a broken connection */
    bool reading;
    nanos last_used;
    size_t rousing; /* callers that have been woken, and have yet to run */
    nanos gathers_until;
    bool clogged;              /* the socket did not take all that it was last given */
    struct call *last_unsent;  /* the last call, until sending it is first tried */
    size_t last_check_size;    /* how much of what is unsent is that call's check of the role */
    STAILQ_HEAD(, call) calls; /* that wait for replies, in the order that they were sent */
} pipeline;

void pipeline_init(pipeline *pipeline, const server *server, bool needs_primary);
void pipeline_close(pipeline *pipeline);
bool pipeline_is_open(pipeline *pipeline);

typedef struct pipeline_request {
    commands commands;    /* the caller frees their bytes */
    redisReply **replies; /* with room for one for each command; the caller frees them */
    nanos deadline;
    bool blocks;      /* the server may keep its last reply back */
    bool before_role; /* on a new connection, it is sent without waiting to learn the server's role */

    bool sent;        /* the server may have run a command that has no reply */
    bool not_primary; /* and the connection has been closed, so that the next call resolves the host again */
} pipeline_request;

/* `error` is not NULL. After a failure, replies are NULL. Only errors are kept, if it was the check of the
 * role that failed. */
onelock_status pipeline_call(pipeline *pipeline, pipeline_request *request, onelock_error *error);

/* The same for one command, whose `words` end with NULL. There is no reply after a failure. */
onelock_status pipeline_ask(pipeline *pipeline, const char *const *words, redisReply **reply, nanos deadline,
                            onelock_error *error);

#endif
