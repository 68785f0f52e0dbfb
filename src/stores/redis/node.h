/* One server of a deployment, and a handle's connections to it. Each is opened when it is first needed. */
#ifndef ONELOCK_STORES_REDIS_NODE_H
#define ONELOCK_STORES_REDIS_NODE_H

#include "stores/redis/listener.h"
#include "stores/redis/pipeline.h"

typedef struct node {
    server server;
    pipeline requests;
    pipeline confirmed_requests; /* separate, because a wait for replicas delays all later commands */
    subscriber subscriber;
    atomic_bool contacted;   /* a request has been tried */
    atomic_bool has_served;  /* it has answered a request as the primary */
    atomic_bool not_primary; /* according to its last reply */

    /* The topology's mutex guards the rest. */
    TAILQ_ENTRY(node) next;
    size_t users;
    nanos failed; /* when its last request failed; 0 if that succeeded */
    nanos asked;  /* the start of the last search that asked it for the map */
    bool is_seed; /* a cluster's host from the URL, which is only asked for the map */
    bool in_map;  /* it is in the map that is being read */
    bool retired; /* it is not in the current map */
} node;

/* NULL when out of memory. */
node *node_new(const address *address, const settings *settings);
void node_free(node *node);

/* The part of a batch that goes to one node. */
typedef struct node_batch {
    node *node;
    pipeline_request request; /* its `replies` has one more element than it has commands */
    long replicas;            /* how many must confirm the commands' writes */

    onelock_error failure;     /* why a reply is NULL */
    onelock_error unconfirmed; /* its status is OK if the replicas have the writes */

    pthread_t thread;
    bool has_thread;
} node_batch;

/* Runs them in parallel, so that a silent server does not use up the time of the others. */
void node_batches_run(node_batch *batches, size_t count);

#endif
