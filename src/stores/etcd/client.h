/* Requests to a cluster: choosing a member, failing over, and logging in. */
#ifndef ONELOCK_STORES_ETCD_CLIENT_H
#define ONELOCK_STORES_ETCD_CLIENT_H

#include "net/connection_pool.h"
#include "stores/etcd/connection.h"

#include <rpc.pb-c.h>
#include <stdatomic.h>

typedef struct client {
    settings settings;
    connection_pool pools[URL_HOSTS_MAX]; /* one for each member; a failover closes the idle connections */
    atomic_size_t member;                 /* the current member, which is used until it fails */
    atomic_bool reachable;                /* the last request got a reply */
    atomic_bool behind_proxy;             /* `etcd grpc-proxy` has replied */
    atomic_bool logged_in;
    atomic_bool members_checked;
    atomic_size_t steps_max; /* in one transaction; 0 until etcd has refused one as too large */

    pthread_mutex_t mutex;  /* guards the rest, and is never held during I/O */
    char *auth_token;       /* NULL before the first login, or if the cluster has logins disabled */
    uint64_t cluster_id;    /* 0 before the first reply */
    uint32_t known_members; /* a bit for each of the URL's members that is known to be in that cluster */
} client;

typedef enum error_cause {
    CAUSE_UNKNOWN,     /* an unknown error, or no reply: a write may have been applied */
    CAUSE_THIS_MEMBER, /* this member did nothing, and another may serve the request */
    CAUSE_NEEDS_LOGIN,
    CAUSE_LOGINS_DISABLED,
    CAUSE_NO_PERMISSION,
    CAUSE_NO_LEASE,
    CAUSE_NO_SPACE, /* the write that exceeds the quota is applied, and still gets this error */
    CAUSE_TOO_LARGE,
    CAUSE_OTHER /* the request would fail on every member */
} error_cause;

/* Shared by the requests of one driver method. */
typedef struct rpc_context {
    nanos deadline;
    onelock_error *error; /* not NULL */
    bool urgent;          /* a renewal: see net/connection_pool.h */
    bool maybe_applied;   /* a request has changed something, or may have */
    error_cause cause;    /* of the last request's failure */
} rpc_context;

typedef struct rpc {
    const char *method;
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *reply_type;
    bool writes;          /* a write that gets no reply is not repeated */
    bool is_stream;       /* only the first message of the reply is read */
    const size_t *member; /* NULL for any member of the handle's cluster */
} rpc;

/* Call etcd_client_close afterwards, whatever it returns. */
onelock_status etcd_client_open(client *client, const url *url, const char *password, onelock_error *error);
void etcd_client_close(client *client);

/* Returns the reply, for reply_free; or NULL, with the context's error set. The handle's first call also runs
 * members_check. */
void *client_call(client *client, rpc rpc, rpc_context *context);
/* As client_call, without members_check. */
void *client_call_unchecked(client *client, rpc rpc, rpc_context *context);
void reply_free(void *reply);

/* Gives a copy for the caller to free, or NULL if there is no auth token. False when out of memory. */
bool client_copy_auth_token(client *client, char **auth_token);

/* ---- errors.c ---- */

typedef struct error_class {
    error_cause cause;
    onelock_status status;
    const char *advice; /* to append to the member's message */
} error_class;

error_class classify_error(grpc_code code, const char *message);

/* ---- members.c ---- */

#define DIFFERENT_CLUSTERS                                                                                   \
    "%.150s and %.150s are in different clusters, and each would grant the same lock: name the members of "  \
    "one cluster only"

/* Whether the member's reply comes from the handle's cluster. The first reply decides which that is. */
bool members_accept_reply(client *client, size_t member, const ProtobufCMessage *reply);

/* INVALID if the URL's members are in different clusters. Members that do not reply soon are skipped. */
onelock_status members_check(client *client, rpc_context *context);

/* Returns as client_call does. */
Pb__StatusReply *member_status(client *client, size_t member, rpc_context *context);

/* Whether a member of that version has etcd's bug 15247. */
bool can_revoke_live_leases(const char *version);

#endif
