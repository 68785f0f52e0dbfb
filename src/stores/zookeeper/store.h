/* A zookeeper:// handle, and its session, which is the lease of all its locks.
 *
 * The session thread starts a session when a caller needs one, pings the server, and cleans up when the
 * session has ended. "The client" is libzookeeper's handle for that session. */
#ifndef ONELOCK_STORES_ZOOKEEPER_STORE_H
#define ONELOCK_STORES_ZOOKEEPER_STORE_H

#include "net/peer_address.h"
#include "stores/zookeeper/entries.h"
#include "stores/zookeeper/four_letter.h"

#include <sys/queue.h>
#include <zookeeper/zookeeper.h>

enum {
    ADDRESS_SIZE = ADDRESS_TEXT_SIZE + 8,
    /* How many times a call starts again because other clients have changed its nodes. */
    ROUNDS_MAX = 64
};

typedef struct server_addresses {
    bool is_partial; /* some host name could not be resolved */
    size_t count;
    char texts[RESOLVED_ADDRESSES_MAX][ADDRESS_SIZE]; /* ADDRESS:PORT */
} server_addresses;

typedef enum session_state {
    SESSION_NONE,
    SESSION_CONNECTING,
    SESSION_CONNECTED,
    SESSION_ENDED
} session_state;

typedef enum ensemble_state {
    ENSEMBLE_UNCHECKED,
    ENSEMBLE_CHECKING,
    ENSEMBLE_CHECKED
} ensemble_state;

typedef struct zookeeper_store {
    /* Constant after the open. */
    server servers[URL_HOSTS_MAX];
    size_t server_count;
    char *login; /* "USER:PASSWORD", or NULL */
    const struct ACL_vector *acl;
    char root[ROOT_MAX + 1];
    nanos lease;
    nanos timeout;
    const handle_identity *identity;
    driver_callbacks *callbacks;
    pthread_t session_thread;

    /* Constant while the session has users. */
    zhandle_t *client;
    uint64_t uuid[2]; /* different for each session: see entry_prefix */
    server_addresses addresses;

    entry_table entries; /* has its own mutex */

    /* Written under the mutex, and may be read without it. */
    _Atomic nanos session_timeout; /* as the server granted it; 0 before the first connection */
    _Atomic nanos confirmed_at;    /* when the last write that a quorum replied to was sent */

    /* Guards the rest, and all pipelines. It is not held during a call of the client or of `callbacks`. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_cond_t has_work; /* for the session thread */
    session_state state;
    ensemble_state ensemble_state;
    bool closing;
    bool has_failed_releases;
    bool pinging;
    size_t users;           /* pipelines that their callers have not ended */
    size_t waiting_callers; /* in session_connect */
    size_t refusals;        /* connection attempts that have failed since the last connection */
    size_t failed_starts;
    onelock_error start_error;
    nanos disconnected_at;
    nanos last_activity;   /* a reply, a session event, or a disconnect by the driver */
    int64_t write_time_ms; /* a recent write: the ensemble's time, */
    int64_t write_zxid;    /* its transaction id, */
    nanos write_seen_at;   /* and when its reply was read; 0 if there is none */
    nanos next_data_check;
    size_t data_checks;
    LIST_HEAD(, pipeline) pipelines;
    void *watches; /* a tree of tsearch(3) */
    size_t watch_bytes;
} zookeeper_store;

/* ---- settings.c ---- */

/* Call zookeeper_settings_free afterwards, whatever it returns. */
onelock_status zookeeper_settings_read(zookeeper_store *store, const driver_setup *setup,
                                       onelock_error *error);
void zookeeper_settings_free(zookeeper_store *store);

/* ---- connection.c ---- */

/* Sets store->addresses. Fails only if no host name can be resolved. */
onelock_status resolve_servers(zookeeper_store *store, onelock_error *error);

/* `addresses` are separated by commas. `watcher` may be NULL, and gets the store as its context. */
onelock_status client_start(zookeeper_store *store, const char *addresses, nanos session_timeout,
                            watcher_fn watcher, zhandle_t **client, onelock_error *error);

/* These three act on the current connection. After a disconnect, the client tries the next server. */
peer_address client_address(zhandle_t *client);
void client_set_close_on_exec(zhandle_t *client);
void client_disconnect(zhandle_t *client);

/* ---- session.c ---- */

onelock_status session_start_thread(zookeeper_store *store, onelock_error *error);
void session_stop_thread(zookeeper_store *store);

/* These two need the mutex. The first waits for a connection, and starts a session if there is none. */
onelock_status session_connect(zookeeper_store *store, nanos deadline, onelock_error *error);
void session_end(zookeeper_store *store);

/* Returns the state in which the wait ended. */
session_state session_wait_while_connecting(zookeeper_store *store, nanos deadline);

/* How long the session is certain to last after a confirmed write was sent. */
nanos session_safe_lease(const zookeeper_store *store);
/* How long the session is certain to last after `began`. */
nanos session_lease_from(const zookeeper_store *store, nanos began);
bool session_confirmed_within(const zookeeper_store *store, nanos span);
/* How long to wait for a silent server before the next is tried. */
nanos session_server_timeout(const zookeeper_store *store);

/* Makes the session thread call retry_failed_releases. */
void session_schedule_releases(zookeeper_store *store);

/* `node` has just been written. */
void session_save_write(zookeeper_store *store, const struct Stat *node);
/* The ensemble's time, or a little less. False if no recent write has shown it. */
bool session_time(zookeeper_store *store, int64_t *time_ms);

/* ---- listener.c ---- */

typedef struct watch watch;

/* Call it before a request that sets a watch, and then watch_replied. NULL if the session has too many. */
watch *watch_reserve(zookeeper_store *store, const char *path);
/* Needs the mutex. */
void watch_replied(zookeeper_store *store, watch *watch, bool was_set);
/* The client must be closed. */
void watches_clear(zookeeper_store *store);

/* The client's callback for every watch. It wakes the waiter for the lock that the node belongs to. */
void on_watch_event(zhandle_t *client, int type, int state, const char *path, void *store);

/* ---- errors.c ---- */

/* Whether a reply's code is about its node. Any other code fails the whole pipeline. */
bool is_node_result(int code);
onelock_status describe_node_error(int code, const char *path, onelock_error *error);
onelock_status describe_pipeline_error(int code, onelock_error *error);
onelock_status describe_no_connection(onelock_error *error);

/* Asks the servers why all of them refused a session, because the client does not report that. */
void describe_refusals(const zookeeper_store *store, onelock_error *error);

/* ---- request_size.c ---- */

/* Sends a read of that size. EXHAUSTED if the server refuses it, which breaks the session's connection for a
 * moment. Any other failure means that the limit is unknown. */
onelock_status try_request_size(zookeeper_store *store, size_t size, nanos deadline);

/* ---- take.c, locks.c, inspect.c, checkup.c and records.c ---- */

driver_batch_fn zookeeper_take, zookeeper_renew, zookeeper_release;

void retry_failed_releases(zookeeper_store *store);

node_path entry_parent_path(const zookeeper_store *store, const queue_entry *entry);
/* While the entry has no token, this is the path to create, which lacks the sequence number. */
node_path entry_path(const zookeeper_store *store, const queue_entry *entry);
/* Finds the entry among its parent's children. */
node_queue entry_queue(const zookeeper_store *store, const queue_entry *entry, cursor children);

onelock_status zookeeper_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error);
onelock_status zookeeper_list(void *store, const char *prefix, bool force, driver_sink *sink,
                              onelock_error *error);
onelock_status zookeeper_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error);

onelock_status zookeeper_checkup(void *store, driver_checkup *checkup, onelock_error *error);

onelock_status zookeeper_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status zookeeper_put_record(void *store, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status zookeeper_read_clock(void *store, const char *name, int64_t *unix_ms, nanos deadline,
                                    onelock_error *error);
onelock_status zookeeper_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error);

#endif
