/* One server of a deployment, and a handle's connections to it. Each is opened when it is first needed. */
#ifndef ONELOCK_STORES_REDIS_NODE_H
#define ONELOCK_STORES_REDIS_NODE_H

#include "stores/redis/pipeline.h"
#include "stores/redis/subscriber.h"

typedef struct node {
    server server;
    pipeline requests;
    pipeline confirmed_requests; /* apart, because a wait for replicas stops all that is behind it */
    pipeline map_requests;       /* apart, because their short deadlines must not end others' requests */
    subscriber subscriber;
    atomic_bool contacted;   /* a request has been tried */
    atomic_bool has_served;  /* it has answered a request as the primary */
    atomic_bool not_primary; /* as its last answer said */

    /* The topology's mutex guards the rest. */
    TAILQ_ENTRY(node) next;
    size_t users;
    nanos failed;  /* when its last request failed; 0 if that worked */
    nanos asked;   /* when the last search that asked it for the map began */
    bool informer; /* a cluster's host from the URL, which is only asked for the map */
    bool in_map;   /* the map that is being read has it */
    bool retired;  /* the map no longer has it */

    int port;
    char host[];
} node;

/* NULL when out of memory. */
node *node_new(const char *host, int port, const login *login, const audience *audience);
void node_free(node *node);

/* Notes whether it answered as the primary. */
void node_note_role(node *node, bool is_primary);

/* Each puts the address before the message. */
void blame_address(const char *host, int port, onelock_error *error);
void node_blame(const node *node, onelock_error *error);

#endif
