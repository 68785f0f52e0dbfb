/* A zookeeper:// handle, and its session, which is the lease of all its locks.
 *
 * A thread, the steward, starts a session when one is wanted, keeps it heard, and clears it away when it has
 * ended. */
#ifndef ONELOCK_STORES_ZOOKEEPER_SESSION_H
#define ONELOCK_STORES_ZOOKEEPER_SESSION_H

#include "stores/zookeeper/client.h"
#include "stores/zookeeper/nodes.h"
#include "stores/zookeeper/places.h"
#include "stores/zookeeper/watches.h"

#include <sys/queue.h>

typedef enum session_state {
    SESSION_NONE,
    SESSION_CONNECTING,
    SESSION_CONNECTED,
    SESSION_ENDED
} session_state;

typedef enum hosts_state {
    HOSTS_UNCHECKED,
    HOSTS_CHECKING,
    HOSTS_CHECKED
} hosts_state;

typedef struct zookeeper_store {
    /* Fixed once it is open. */
    ensemble ensemble;
    const struct ACL_vector *acl;
    char root[ROOT_MAX + 1];
    char process[HOST_LENGTH_MAX + 40]; /* how a contender's data starts */
    nanos lease;
    nanos timeout;
    driver_callbacks *host;
    pthread_t steward;

    /* Fixed while the session has users. */
    zhandle_t *client;
    uint64_t id[2]; /* random */
    address_list addresses;
    places places;
    watches watches;

    pthread_mutex_t mutex; /* guards the rest, and all trips; not held in calls to the client or the host */
    pthread_cond_t changed;
    pthread_cond_t chores;
    session_state state;
    hosts_state hosts_state;
    bool closing;
    bool has_abandoned;
    bool pinging;
    size_t users;
    size_t callers;  /* that wait for a connection */
    size_t refusals; /* since the last connection */
    size_t failed_starts;
    onelock_error start_failure;
    nanos granted; /* the session's timeout; 0 until it has been connected */
    nanos disconnected_at;
    nanos heard_at;     /* the last answer, or the last new start on a connection */
    nanos confirmed_at; /* when the last write that a quorum answered was sent */
    int64_t clock_ms;   /* the ensemble's time of a write, */
    nanos clock_at;     /* at this moment or before; 0 if unknown */
    int64_t written;    /* the transaction of that write */
    nanos next_inquiry;
    size_t inquiries;
    LIST_HEAD(, round_trip) trips;
} zookeeper_store;

onelock_status session_start_steward(zookeeper_store *store, onelock_error *error);
void session_stop_steward(zookeeper_store *store);

/* Waits for a connection, and starts a session if need be. Then session_leave must follow. */
onelock_status session_enter(zookeeper_store *store, nanos deadline, onelock_error *error);
/* As that, but for requests about places: it waits for nothing, and is false if no session can have any. */
bool session_enter_existing(zookeeper_store *store);
onelock_status session_await_connection(zookeeper_store *store, nanos deadline, onelock_error *error);
/* After a failure: false if the session has ended, or ends in place of connecting again. */
bool session_survives(zookeeper_store *store, nanos deadline);
void session_leave(zookeeper_store *store);

/* These need the mutex. */
void session_end(zookeeper_store *store);
/* For how long the session is sure to last after a confirmed request was sent. */
nanos session_trusted(const zookeeper_store *store);
/* How long a silent server is given before the next is tried. */
nanos session_patience(const zookeeper_store *store);

/* What is left of the lease, counted from `began`. */
nanos session_lease_from(zookeeper_store *store, nanos began);
/* Whether the session was confirmed recently enough for a grant to rest on that. */
bool session_is_fresh(zookeeper_store *store);

/* Whether a quorum confirmed the session so recently that no other leader can have been elected since. */
bool session_has_current_leader(zookeeper_store *store);

void session_note_abandoned(zookeeper_store *store);
void session_note_write(zookeeper_store *store, int64_t time_ms, int64_t transaction);
/* The ensemble's time or a little before. False if it has not been read lately. */
bool session_time(zookeeper_store *store, int64_t *time_ms);

#endif
