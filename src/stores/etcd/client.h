/* Calls to a cluster: a pool of channels, the choice of a member, and logging in. */
#ifndef ONELOCK_STORES_ETCD_CLIENT_H
#define ONELOCK_STORES_ETCD_CLIENT_H

#include "stores/etcd/channel.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    CHANNELS_MAX = 16
};

typedef struct client {
    settings settings;
    atomic_size_t member; /* the one in use, until it fails */
    atomic_bool answers;  /* the last call got an answer */

    pthread_mutex_t mutex; /* guards the rest, and is never held during I/O */
    pthread_cond_t returned;
    size_t lent;
    size_t idle_count;
    channel *idle[CHANNELS_MAX];
    char *token; /* NULL before the first login; "" if the cluster has no logins */
} client;

/* Call etcd_client_close afterwards, whatever it returns. */
onelock_status etcd_client_open(client *client, const url *url, const char *password, onelock_error *error);
void etcd_client_close(client *client);

/* What the calls of one operation share. */
typedef struct errand {
    nanos deadline;
    onelock_error *error; /* not NULL */
    bool urgent;          /* it does not wait for a free channel: a renewal, of which the core makes few */
    bool unsure;          /* a call has changed something, or may have */
    grpc_code code;       /* of the last call */
} errand;

typedef struct rpc {
    const char *method;
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *reply_type;
    bool writes;          /* so it is not repeated when it gets no answer */
    const size_t *member; /* NULL for any */
} rpc;

/* The reply, for reply_free; or NULL, with the errand's error set. */
void *client_call(client *client, rpc rpc, errand *errand);
void reply_free(void *reply);

/* A copy of the token, for the caller to free; NULL if there is none. False when out of memory. */
bool client_copy_token(client *client, char **token);

#endif
