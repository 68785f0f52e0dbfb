/* etcd's leases, and the session: the one lease that a handle's holds and places share.
 *
 * It is asked for a little longer than the handle's lease, so that for a while after each refresh a take has
 * a whole lease without a further request. */
#ifndef ONELOCK_STORES_ETCD_LEASE_H
#define ONELOCK_STORES_ETCD_LEASE_H

#include "stores/etcd/client.h"

/* How often `etcd grpc-proxy` sends keep-alives on. */
#define PROXY_INTERVAL (500 * MILLISECOND)

typedef struct lease {
    int64_t id; /* 0 for none */
    nanos granted;
    nanos good_until;
    uint64_t term; /* of the leader that last vouched for it */
} lease;

/* It lasts at least `span`, which is rounded up to whole seconds, and is cut to etcd's 285 years. */
onelock_status lease_grant(client *client, nanos span, lease *lease, errand *errand);

/* Failure is harmless, because the lease runs out by itself. */
void lease_revoke(client *client, int64_t id, nanos deadline);

/* By the leader's clock, in whole seconds. */
typedef struct lease_age {
    int64_t left_s; /* rounded down; negative if the lease is gone */
    int64_t granted_s;
} lease_age;

onelock_status lease_ask_age(client *client, int64_t id, lease_age *age, errand *errand);

typedef struct session {
    client *client;
    nanos span;            /* the handle's lease */
    pthread_mutex_t mutex; /* guards the rest, and is never held during I/O */
    lease current;

    /* Keep-alives go through a proxy one at a time. */
    pthread_cond_t keep_alive_ended;
    nanos next_keep_alive;  /* NEVER while one is under way */
    nanos unanswered_since; /* when the first that got no answer was sent; 0 after an answer */
} session;

void session_init(session *session, client *client, nanos span);
void session_close(session *session, nanos deadline);

/* What to ask etcd for. */
nanos session_request(const session *session);

/* The proxy sends keep-alives without the user's login, and newer servers refuse those. So with a user behind
 * a proxy, the session gets a new lease in place of each refresh. */
bool session_replaces_leases(const session *session);

/* Gives a lease that is good for the handle's span from `since`. It is never older than one given before. */
onelock_status session_lease(session *session, nanos since, lease *lease, errand *errand);

/* Refreshes a lease other than the current one, for the handle's span. Leaves it with the id 0 if it is gone.
 */
onelock_status session_refresh_other(session *session, lease *lease, errand *errand);

/* Whether the lease can be counted on, now that a quorum has answered in that term. A deposed leader may
 * have accepted the refresh, and then the next session_lease makes another. */
bool session_confirm(session *session, const lease *lease, uint64_t term);

/* Live holds and places move to the next lease as they are renewed. This one is then refreshed no more, so
 * whatever was left on it by mistake runs out. */
void session_retire(session *session, int64_t id);
void session_retire_any(session *session);

#endif
