/* One connection that all of a handle's threads send on without waiting for each other.
 *
 * It has no thread: one of the callers reads the replies of all, and passes that on when it has its own.
 * While callers that it woke have yet to run, new commands are left for the last of them to send together. */
#ifndef ONELOCK_STORES_REDIS_PIPELINE_H
#define ONELOCK_STORES_REDIS_PIPELINE_H

#include "stores/redis/connection.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct pipeline {
    const server *server;
    pthread_mutex_t mutex; /* guards the rest; not held while waiting for the socket */
    pthread_cond_t settled;
    connection connection;
    bool unsettled; /* a caller is connecting, or the reader has yet to let go of a broken connection */
    bool reading;
    bool demoted; /* the server has become a replica, and its host name may lead to another by now */
    nanos last_used;
    size_t rousing; /* callers that have been woken, and have yet to run */
    nanos gathers_until;
    bool clogged;              /* the socket did not take all that it was last given */
    STAILQ_HEAD(, call) calls; /* that wait for replies, in the order that they were sent */
} pipeline;

void pipeline_init(pipeline *pipeline, const server *server);
void pipeline_close(pipeline *pipeline);

/* Sends the commands, frees them, and fills in a reply for each, which the caller frees. After a failure
 * there are no replies, and *sent tells whether the server may have run some of them. */
onelock_status pipeline_call(pipeline *pipeline, commands *commands, redisReply **replies, nanos deadline,
                             bool *sent, onelock_error *error);

/* The same for one command, whose `words` end with NULL. */
onelock_status pipeline_ask(pipeline *pipeline, const char *const *words, redisReply **reply, nanos deadline,
                            onelock_error *error);

#endif
