/* etcd's leases, and the shared lease: the one lease that all of a handle's queue entries have.
 *
 * The shared lease is a little longer than the handle's ttl. So for a while after each keep-alive, a take
 * gets a whole ttl without another request. */
#ifndef ONELOCK_STORES_ETCD_LEASE_H
#define ONELOCK_STORES_ETCD_LEASE_H

#include "stores/etcd/client.h"

/* How often `etcd grpc-proxy` forwards keep-alives. */
#define PROXY_INTERVAL (500 * MILLISECOND)
/* How much longer the shared lease is than the ttl, at least. */
#define LEASE_MARGIN (200 * MILLISECOND)
/* Short, because revoking an unused lease is only cleanup. */
#define REVOKE_TIMEOUT (250 * MILLISECOND)

typedef struct lease {
    int64_t id; /* 0 for none */
    nanos granted;
    nanos valid_until;
    uint64_t term; /* the Raft term of its grant or last keep-alive */
} lease;

/* `ttl` is rounded up to whole seconds, and is limited to etcd's 285 years. */
onelock_status lease_grant(client *client, nanos ttl, lease *lease, rpc_context *context);

/* A failure is harmless, because the lease expires by itself. */
void lease_revoke(client *client, int64_t id, nanos deadline);

/* By the leader's clock, in whole seconds. */
typedef struct lease_time {
    int64_t left_s; /* rounded down; negative if the lease has expired */
    int64_t granted_s;
} lease_time;

onelock_status lease_read_time(client *client, int64_t id, lease_time *time, rpc_context *context);

typedef struct shared_lease {
    client *client;
    nanos ttl;
    pthread_mutex_t mutex; /* guards the rest, and is never held during I/O */
    lease current;

    /* Keep-alives go through a proxy one at a time. */
    pthread_cond_t keep_alive_ended;
    nanos next_keep_alive;  /* NEVER while one is under way */
    nanos unanswered_since; /* when the first keep-alive with no reply was sent; 0 after a reply */
} shared_lease;

void shared_lease_init(shared_lease *shared, client *client, nanos ttl);
void shared_lease_close(shared_lease *shared, nanos deadline);

/* Gives a lease that is valid for the ttl from `since`. It never gives an older lease than before. */
onelock_status shared_lease_get(shared_lease *shared, nanos since, lease *lease, rpc_context *context);

/* Keeps a retired lease alive for the ttl. Sets its id to 0 if it has expired. */
onelock_status shared_lease_keep_retired(shared_lease *shared, lease *lease, rpc_context *context);

/* Call it when a quorum has replied in `term`. False if the lease's term is older: a former leader may
 * have accepted the keep-alive, so the next shared_lease_get sends another. */
bool shared_lease_confirm(shared_lease *shared, const lease *lease, uint64_t term);

/* Stops using the lease `id`, or with 0, whichever is current. Live queue entries move to the next lease at
 * their next request, and any key that was left behind expires. */
void shared_lease_retire(shared_lease *shared, int64_t id);

#endif
