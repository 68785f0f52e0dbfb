/* Pipelines: requests that are sent together, and whose replies are awaited with a deadline, which the
 * client's own calls lack. The server runs a session's requests in the order in which they were sent. */
#ifndef ONELOCK_STORES_ZOOKEEPER_PIPELINE_H
#define ONELOCK_STORES_ZOOKEEPER_PIPELINE_H

#include "stores/zookeeper/store.h"

/* It may be read after pipeline_wait has succeeded, and until pipeline_end. */
typedef struct reply {
    int code;
    struct Stat stat;
    cursor data;  /* a node's data, a new node's path, or the children's names, each ended by NUL */
    watch *watch; /* not NULL if the request set a watch. Only compare it with NULL: it may be freed */

    struct pipeline *pipeline;
    struct reply *next;
    zoo_op_result_t results[]; /* of send_multi */
} reply;

typedef struct pipeline {
    zookeeper_store *store;
    nanos deadline;
    onelock_error *error; /* where its failure is described */
    reply *replies;
    nanos sent_at; /* of the first request since the last wait; 0 if there is none */
    bool writes;   /* one of those requests is a write */

    /* Guarded by the store's mutex. */
    LIST_ENTRY(pipeline) link;
    pthread_cond_t replied;
    size_t pending;
    atomic_int failure; /* the client's code; may be read without the mutex */
    bool ended;         /* pipeline_end was called, so the last reply frees the pipeline */
} pipeline;

/* Each keeps the client open until pipeline_end, or returns NULL with `error` set. The second is for requests
 * about existing queue entries: it starts no session, and fails with LOST if there is none. */
pipeline *pipeline_begin(zookeeper_store *store, nanos deadline, onelock_error *error);
pipeline *pipeline_begin_existing(zookeeper_store *store, nanos deadline, onelock_error *error);
void pipeline_end(pipeline *pipeline);

/* After pipeline_begin_existing, which does not wait for a connection. */
onelock_status pipeline_wait_connected(pipeline *pipeline);

/* Fails unless every request so far has a reply for which is_node_result is true. A failure is permanent. */
onelock_status pipeline_wait(pipeline *pipeline);

/* Each returns NULL, and sends nothing, if the pipeline has failed. */
const reply *send_create(pipeline *pipeline, const char *path, const char *data, int mode);
const reply *send_delete(pipeline *pipeline, const char *path);
const reply *send_touch(pipeline *pipeline, const char *path);
const reply *send_multi(pipeline *pipeline, const zoo_op_t *operations, int count);
const reply *send_stat(pipeline *pipeline, const char *path);
/* The watch is left out if the session has too many. */
const reply *send_get(pipeline *pipeline, const char *path, bool watch);
const reply *send_list(pipeline *pipeline, const char *path);
/* Creates a persistent node and all of its ancestors. The reply is about that node. */
const reply *send_create_all(pipeline *pipeline, const char *path);

/* Later reads see everything that the ensemble had done when this was sent. */
void send_sync(pipeline *pipeline);
/* As send_sync, and a quorum also confirms the session. */
void send_confirm(pipeline *pipeline);

/* OK if the node was found or is missing. Otherwise it describes the reply's error. */
onelock_status check_found_or_missing(pipeline *pipeline, const reply *reply, const char *path);

/* These need the mutex. The first ends every pipeline_wait. The second needs the client closed. */
void pipelines_interrupt(zookeeper_store *store);
void pipelines_free(zookeeper_store *store);

/* ---- ensemble.c ---- */

#define DIFFERENT_ENSEMBLES                                                                                  \
    "%s and %s are in different ensembles, and each would grant the same lock: name the servers of one "     \
    "ensemble only"

typedef struct root_comparison {
    bool has_root;       /* if there is no root, a match proves nothing */
    const char *differs; /* an address that has another root, or NULL */
    const char *silent;  /* an address that did not reply in time, or NULL */
} root_comparison;

/* Reads the root at each address, in a short session of its own. Changes nothing. */
onelock_status compare_roots(pipeline *pipeline, root_comparison *comparison);

/* As pipeline_begin, but INVALID if the hosts are in different ensembles. That is checked once in each
 * session. With `create_root`, a missing root is created for the check. */
pipeline *pipeline_begin_checked(zookeeper_store *store, bool create_root, nanos deadline,
                                 onelock_error *error);

#endif
