/* Calls to a cluster: the choice of a member, and logging in. */
#ifndef ONELOCK_STORES_ETCD_CLIENT_H
#define ONELOCK_STORES_ETCD_CLIENT_H

#include "stores/etcd/errors.h"
#include "stores/etcd/pool.h"

#include <stdatomic.h>

typedef struct client {
    settings settings;
    pool pool;
    atomic_size_t member;     /* the one in use, until it fails */
    atomic_bool answers;      /* the last call got an answer */
    atomic_bool behind_proxy; /* `etcd grpc-proxy` has answered */
    atomic_size_t steps_max;  /* in one transaction, once etcd has refused a larger one; else 0 */
    atomic_bool members_checked;

    pthread_mutex_t mutex;  /* guards the rest, and is never held during I/O */
    char *token;            /* NULL before the first login; "" if the cluster has no logins */
    uint64_t cluster_id;    /* 0 before the first answer */
    uint32_t known_members; /* a bit for each of the URL's that is known to be in that cluster */
} client;

/* Call etcd_client_close afterwards, whatever it returns. */
onelock_status etcd_client_open(client *client, const url *url, const char *password, onelock_error *error);
void etcd_client_close(client *client);

/* What the calls of one operation share. */
typedef struct errand {
    nanos deadline;
    onelock_error *error; /* not NULL */
    bool urgent;          /* it does not wait for a free channel: a renewal, of which the core makes few */
    bool maybe_applied;   /* a call has changed something, or may have */
    error_cause cause;    /* of the last call's failure */
} errand;

typedef struct rpc {
    const char *method;
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *reply_type;
    bool writes;          /* so it is not repeated when it gets no answer */
    bool is_stream;       /* of which only the first reply is read */
    const size_t *member; /* NULL for any that is in the handle's cluster */
} rpc;

/* The reply, for reply_free; or NULL, with the errand's error set. The first call checks the URL's members.
 */
void *client_call(client *client, rpc rpc, errand *errand);
/* The same, without that check. */
void *client_call_unchecked(client *client, rpc rpc, errand *errand);
void reply_free(void *reply);

/* A copy of the token, for the caller to free; NULL if there is none. False when out of memory. */
bool client_copy_token(client *client, char **token);

#endif
