/* What a store's driver implements. A driver only speaks to its store. Deadlines, retries, renewal, loss and
 * the queue of local threads are the core's.
 *
 * Methods are called from many threads at once, with no mutex of the core's held, and return by their
 * deadline. A claim has one take or release under way at a time, but a renewal may overlap its release or
 * another renewal.
 *
 * A failure is ONELOCK_UNAVAILABLE only if the same request may succeed later with nothing changed by the
 * user. Callers retry those, and report the others at once. */
#ifndef ONELOCK_DRIVER_DRIVER_H
#define ONELOCK_DRIVER_DRIVER_H

#include "base/clock.h"
#include "base/url.h"
#include "driver/checkup.h"

#include <onelock.h>
#include <stdatomic.h>

/* Raise it with any change to this directory's headers. A module works only with the library of its build. */
#define DRIVER_ABI 14

/* A detached hold is one that no handle renews. Its serial is that of its claim with this bit, so that no
 * late request of the claim can change it. */
#define DETACHED_SERIAL (UINT64_C(1) << 62)

enum {
    /* A lock's name is the URL's prefix followed by the key. */
    NAME_LENGTH_MAX = ONELOCK_PREFIX_MAX + ONELOCK_KEY_MAX,
    HOST_LENGTH_MAX = 64,
    BATCH_MAX = 128
};

/* The letter is what stores record. */
typedef enum hold_kind {
    HOLD_EXCLUSIVE = 'x',
    HOLD_SHARED = 's',
    HOLD_PERMIT = 'p'
} hold_kind;

typedef struct hold_mode {
    hold_kind kind;
    uint32_t permits; /* 0 unless HOLD_PERMIT */
} hold_mode;

static inline bool same_mode(hold_mode a, hold_mode b)
{
    return a.kind == b.kind && a.permits == b.permits;
}

/* Whether `asked` may join that many holders in the mode `held`. */
static inline bool mode_admits(hold_mode held, size_t holders, hold_mode asked)
{
    bool fits = held.kind == HOLD_SHARED || holders < held.permits;
    return holders == 0 || (same_mode(held, asked) && fits);
}

static inline bool modes_disagree(hold_mode a, hold_mode b)
{
    return a.permits && b.permits && a.permits != b.permits;
}

#define describe_disagreement(error, name, theirs, ours)                                                     \
    error_set((error), ONELOCK_INVALID, KEY_FORMAT " is in use with %u permits, not %u", (name),             \
              (unsigned)(theirs), (unsigned)(ours))

/* One request about one claim: an attempt to hold one name, from its first take to its release.
 * Every request must be idempotent. */
typedef struct driver_request {
    const char *name;
    size_t name_length;
    const char *label;
    uint64_t serial; /* the claim's identity within this handle; the driver adds the handle's */
    hold_mode mode;
    uint32_t round; /* take: counts the claim's takes, and comes back in driver_callbacks.offer */
    bool queue;     /* take: if it is busy, join the store's queue or stay in it; otherwise leave it */
    uint64_t token; /* take sets it. Renew and release are given it, or 0 if the core knows of no grant */
    bool unanswered_take; /* release: a take got no reply, and must not count if it arrives after this */
    uint32_t handovers;   /* release: how often the hold was passed to another of the handle's claims */
    uint64_t driver_data; /* the driver's own: 0 at first, and then as the claim's last take left it */
    nanos waited;         /* take: since the claim was made */
    nanos keep;           /* detach: how long the hold is to last from now; 0 ends it */
    const char *ticket_handle_id; /* detach: the handle that has detached the hold; NULL for an own claim */

    nanos poll_after;   /* a busy take sets it: how soon to poll, in case no wakeup comes */
    nanos lease;        /* starts as the handle's. A take or renewal lowers it if the store grants less */
    bool maybe_applied; /* set with a failure: the store may have applied the request even so */
    /* Set with ONELOCK_UNAVAILABLE by a renewal that reached a server which is not the primary. Another
     * server may be granting the name by now, so the core ends the hold unless a renewal succeeds soon. */
    bool not_primary;
    /* A renewal that succeeds may set it: no later grant of the name gets a lower token. The core can then
     * hand the hold over to another of the handle's callers, with a token below this one. */
    uint64_t token_limit;
    onelock_error result;
} driver_request;

/* How a driver passes on its store's notifications, from a thread of its own or in read_notifications. Any
 * may be late, repeated or lost. */
typedef struct driver_callbacks driver_callbacks;
struct driver_callbacks {
    /* A take of this name is worth repeating after `delay`. A NULL name is every name. */
    void (*wake)(driver_callbacks *callbacks, const char *name, size_t length, nanos delay);
    /* The store has granted the lock to the queue entry of take number `round`, with that entry's lease. */
    void (*offer)(driver_callbacks *callbacks, const char *name, size_t length, uint64_t serial,
                  uint32_t round, uint64_t token);
    /* The store has dropped this claim's hold: it was broken, or the connection that was its lease has
     * ended. */
    void (*drop)(driver_callbacks *callbacks, const char *name, size_t length, uint64_t serial);
};

/* A handle's unique id, and the process and host that an inspection of its locks shows. */
typedef struct handle_identity {
    uint64_t random[2];
    char id[33]; /* the same, in hex */
    int64_t pid;
    char host_name[HOST_LENGTH_MAX + 1];
} handle_identity;

/* The handle whose claim the request is about. */
static inline const char *handle_id_of(const handle_identity *identity, const driver_request *request)
{
    return request->ticket_handle_id ? request->ticket_handle_id : identity->id;
}

/* `identity` and `callbacks` last until the close; copy the rest. */
typedef struct driver_setup {
    const url *url;
    const char *password; /* from the URL or its password_file; NULL if none */
    nanos lease;
    nanos timeout;
    const handle_identity *identity;
    driver_callbacks *callbacks;
} driver_setup;

/* Receives the parts of a report. The core copies them, and takes a NULL string as "". */
typedef struct driver_sink driver_sink;
struct driver_sink {
    /* One entry, whose `key` is the whole name. */
    void (*add)(driver_sink *sink, const onelock_info *info);
    /* One of the name's holders or waiters, in any order. A sole holder may be left out. NULL in a listing.
     */
    void (*add_claim)(driver_sink *sink, bool holds, const onelock_claim *claim);
};

/* What run-once keeps for a name, beside its lock. The bytes mean nothing to a driver. */
typedef struct driver_record {
    char *bytes; /* NULL for none */
    size_t size;
    nanos keep;   /* for how long, from now, by the store's clock */
    bool durable; /* worth a wait for the disk */
} driver_record;

enum {
    RECORD_SIZE_MAX = ONELOCK_RESULT_MAX + 1024
};

enum {
    ALL_FEATURES = ONELOCK_WAKES | ONELOCK_QUEUES | ONELOCK_LISTS | ONELOCK_DESCRIBES | ONELOCK_SHARES |
                   ONELOCK_GUARDS_RESULTS | ONELOCK_TICKETS
};

/* Where a store's jobs are. It lasts until the store is closed. */
typedef struct job_queue_driver job_queue_driver;
typedef struct job_table {
    const job_queue_driver *driver;
    void *queue;
    char *path; /* NULL unless the database is a file */
    bool has_native_locks;
} job_table;

/* Sets the result of each of up to BATCH_MAX requests, in a number of round trips that does not grow with
 * their count. */
typedef void driver_batch_fn(void *store, driver_request *requests, size_t count, nanos deadline);

typedef enum driver_reach {
    REACH_HANDLE, /* the core's own queue is the lock: there is no lease, and no method on locks */
    REACH_HOST,   /* requests are cheap and never wait */
    REACH_NETWORK
} driver_reach;

/* Every member is required unless it says otherwise. With REACH_HANDLE, only options, open, close, features
 * and the methods on records are. */
typedef struct driver {
    int abi;
    driver_reach reach;
    const char *const *options; /* the URL options of its own, ended by NULL */
    bool reports_token_limit;   /* optional: its renewals set driver_request.token_limit */

    /* Checks the URL. Contacts no server. */
    onelock_status (*open)(const driver_setup *setup, void **store, onelock_error *error);
    /* No request is under way. Its calls of the callbacks have ended when it returns. */
    void (*close)(void *store);
    /* As onelock_store_features. Without ONELOCK_SHARES, every request is exclusive. */
    unsigned (*features)(const void *store);
    /* Changes nothing, and reports what the account may not see as unchecked. The timeout bounds
     * each request. */
    onelock_status (*checkup)(void *store, driver_checkup *checkup, onelock_error *error);

    /* OK, with a token and a whole lease, also if the claim holds the name already; BUSY; or a failure.
     * Every mode gets a token, though callers see only an exclusive one. */
    driver_batch_fn *take;
    /* OK, with a whole lease; LOST, if the claim does not hold the name with that token; or a failure. */
    driver_batch_fn *renew;
    /* Removes the claim's hold or queue entry. OK if it held the name with that token; LOST if not; or a
     * failure. */
    driver_batch_fn *release;

    /* Adds exactly one entry. */
    onelock_status (*inspect)(void *store, const char *name, driver_sink *sink, nanos deadline,
                              onelock_error *error);
    /* Adds the held names that start with `prefix`, in any order; repeats are fine. */
    onelock_status (*list)(void *store, const char *prefix, bool force, driver_sink *sink,
                           onelock_error *error);
    /* Ends all of the name's holds. Sets *token to that of an exclusive one, where it is known. */
    onelock_status (*break_hold)(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                                 nanos deadline, onelock_error *error);

    /* Gives the name's record, in memory that the caller frees. A caller that is `holding` the name must see
     * any that an earlier holder will ever be allowed to put. */
    onelock_status (*get_record)(void *store, const char *name, bool holding, driver_record *record,
                                 nanos deadline, onelock_error *error);
    /* Replaces or removes the record, only if `holder` still holds its name with that token; else LOST. */
    onelock_status (*put_record)(void *store, const driver_request *holder, const driver_record *record,
                                 nanos deadline, onelock_error *error);
    onelock_status (*forget_record)(void *store, const char *name, bool *found, nanos deadline,
                                    onelock_error *error);

    /* Optional: the time at the server that has the name's record. Without it, this host's clock is used. */
    onelock_status (*read_clock)(void *store, const char *name, int64_t *unix_ms, nanos deadline,
                                 onelock_error *error);

    /* Optional, and used only with ONELOCK_TICKETS. For an own claim it replaces the release: the hold stays,
     * detached, with its token and the pid 0. A repeat of that changes nothing. With ticket_handle_id, it
     * extends or ends a hold that is detached. OK; LOST, if there is no such hold; or a failure. */
    void (*detach)(void *store, driver_request *request, nanos deadline);

    /* Optional, both or neither. A blocked caller reads and passes on notifications, in place of the driver's
     * thread. True once *stop is set or the deadline has passed; false if the caller cannot go on reading. */
    bool (*read_notifications)(void *store, const atomic_bool *stop, nanos deadline);
    /* Called after another thread has set *stop. Unlike the other methods, it runs under a mutex of the
     * core's, so it must not block. */
    void (*interrupt_reader)(void *store);

    /* Optional: see onelock_anchor. */
    int (*anchor)(void *store, uint64_t serial);

    /* Optional: see driver/sql_admin.h. */
    const struct sql_admin *sql_admin;

    /* Optional: see driver/job_queue.h. Contacts no server. */
    onelock_status (*job_table)(void *store, job_table *table, onelock_error *error);
} driver;

/* Refuses a driver that lacks a required member. */
onelock_status driver_validate(const driver *driver, const char *name, onelock_error *error);

static inline unsigned has_all_features(const void *store)
{
    (void)store;
    return ALL_FEATURES;
}

/* A module exports its driver under this name, and nothing else. */
#define DRIVER_SYMBOL "onelock_driver"

/* These two are linked into the library. */
extern const driver memory_driver;
extern const driver file_driver;

#endif
