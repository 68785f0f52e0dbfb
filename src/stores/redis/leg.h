/* The part of a batch that goes to one server. */
#ifndef ONELOCK_STORES_REDIS_LEG_H
#define ONELOCK_STORES_REDIS_LEG_H

#include "stores/redis/node.h"

typedef struct leg {
    node *node;
    commands commands;
    long replicas;        /* how many must confirm the commands' writes */
    redisReply **replies; /* with room for one more than the commands; the caller frees theirs */
    nanos deadline;

    bool sent;
    onelock_error failure;     /* unless its status is OK, there are no replies */
    onelock_error unconfirmed; /* its status is OK if the replicas have the writes */

    pthread_t thread;
    bool on_thread;
} leg;

/* Runs them side by side, so that a silent server does not use up the others' time. */
void legs_run(leg *legs, size_t count);

#endif
