/* The part of a batch that goes to one server. */
#ifndef ONELOCK_STORES_REDIS_LEG_H
#define ONELOCK_STORES_REDIS_LEG_H

#include "stores/redis/node.h"

typedef struct leg {
    node *node;
    pipeline_request request; /* with room for one more reply than it has commands */
    long replicas;            /* how many must confirm the commands' writes */

    onelock_error failure;     /* why a reply is NULL */
    onelock_error unconfirmed; /* its status is OK if the replicas have the writes */

    pthread_t thread;
    bool on_thread;
} leg;

/* Runs them side by side, so that a silent server does not use up the others' time. */
void legs_run(leg *legs, size_t count);

#endif
