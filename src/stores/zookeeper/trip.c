#include "stores/zookeeper/trip.h"

#include "base/error.h"
#include "base/thread.h"

/* The client's header lacks it. */
enum {
    QUOTA_EXCEEDED = -125
};

struct round_trip {
    zookeeper_store *store;
    answer *answers;
    nanos sent_at; /* of the first request since the last wait; 0 if there is none */
    bool writes;

    /* Under the store's mutex. */
    LIST_ENTRY(round_trip) link;
    pthread_cond_t answered;
    size_t pending;
    int failure;
    bool ended; /* by its caller: the last answer frees it */
};

static onelock_status trip_new(zookeeper_store *store, round_trip **trip, onelock_error *error)
{
    *trip = calloc(1, sizeof **trip);
    if (!*trip) {
        session_leave(store);
        return error_no_memory(error);
    }
    (*trip)->store = store;
    pthread_cond_init(&(*trip)->answered, NULL);
    pthread_mutex_lock(&store->mutex);
    LIST_INSERT_HEAD(&store->trips, *trip, link);
    pthread_mutex_unlock(&store->mutex);
    return ONELOCK_OK;
}

onelock_status trip_begin(zookeeper_store *store, nanos deadline, round_trip **trip, onelock_error *error)
{
    onelock_status status = session_enter(store, deadline, error);
    return status == ONELOCK_OK ? trip_new(store, trip, error) : status;
}

onelock_status trip_begin_existing(zookeeper_store *store, round_trip **trip, onelock_error *error)
{
    return session_enter_existing(store) ? trip_new(store, trip, error)
                                         : error_set(error, ONELOCK_LOST, "the session has ended");
}

static void trip_free(round_trip *trip)
{
    LIST_REMOVE(trip, link);
    for (answer *each = trip->answers, *next; each; each = next) {
        next = each->next;
        free(each->bytes);
        free(each);
    }
    free(trip);
}

void trip_end(round_trip *trip)
{
    zookeeper_store *store = trip->store;
    pthread_mutex_lock(&store->mutex);
    trip->ended = true;
    if (!trip->pending) {
        trip_free(trip);
    }
    pthread_mutex_unlock(&store->mutex);
    session_leave(store);
}

void trips_interrupt(zookeeper_store *store)
{
    round_trip *trip;
    LIST_FOREACH (trip, &store->trips, link) {
        pthread_cond_signal(&trip->answered);
    }
}

void trips_free(zookeeper_store *store)
{
    for (round_trip *trip = LIST_FIRST(&store->trips), *next; trip; trip = next) {
        next = LIST_NEXT(trip, link);
        trip_free(trip);
    }
}

static bool is_about_the_node(int code)
{
    return code == ZOK || code == ZNONODE || code == ZNOAUTH || code == ZBADVERSION || code == ZNODEEXISTS ||
           code == ZNOTEMPTY || code == ZNOCHILDRENFOREPHEMERALS || code == ZINVALIDACL ||
           code == QUOTA_EXCEEDED;
}

static onelock_status describe_failure(int code, onelock_error *error)
{
    switch (code) {
    case ZSYSTEMERROR:
        return error_no_memory(error);
    case ZOPERATIONTIMEOUT:
        return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time");
    case ZAUTHFAILED:
    case ZSESSIONCLOSEDREQUIRESASLAUTH:
        return error_set(error, ONELOCK_DENIED,
                         "the server refused the session: it wants other authentication");
    case ZUNIMPLEMENTED:
        return error_set(error, ONELOCK_UNSUPPORTED, "onelock needs ZooKeeper 3.5.3 or later");
    case ZEPHEMERALONLOCALSESSION:
        return error_set(error, ONELOCK_UNSUPPORTED,
                         "the server gives local sessions, which cannot hold locks: set "
                         "localSessionsUpgradingEnabled=true");
    case ZBADARGUMENTS:
        return error_set(error, ONELOCK_INVALID,
                         "a node's path was refused as invalid: check the URL's path");
    default:
        return error_set(error, ONELOCK_UNAVAILABLE, "%s", zerror(code));
    }
}

onelock_status trip_await(round_trip *trip, nanos deadline, onelock_error *error)
{
    zookeeper_store *store = trip->store;
    pthread_mutex_lock(&store->mutex);
    while (trip->pending && !trip->failure) {
        if (store->state == SESSION_ENDED || store->closing) {
            trip->failure = ZSESSIONEXPIRED;
        } else if (!wait_until(&trip->answered, &store->mutex, deadline)) {
            trip->failure = ZOPERATIONTIMEOUT;
        }
    }
    int failure = trip->failure;
    if (!failure && trip->writes) {
        store->confirmed_at = later(store->confirmed_at, trip->sent_at);
    }
    nanos now = clock_now();
    bool silent = failure == ZOPERATIONTIMEOUT && trip->sent_at &&
                  now - later(store->heard_at, trip->sent_at) > session_patience(store) / 2;
    if (silent) {
        store->heard_at = now;
    }
    pthread_mutex_unlock(&store->mutex);
    if (silent) {
        client_sever(store->client);
    }
    trip->sent_at = 0;
    trip->writes = false;
    return failure ? describe_failure(failure, error) : ONELOCK_OK;
}

bool trip_lost_connection(round_trip *trip)
{
    pthread_mutex_lock(&trip->store->mutex);
    bool lost = trip->failure == ZCONNECTIONLOSS;
    pthread_mutex_unlock(&trip->store->mutex);
    return lost;
}

onelock_status describe_answer(const answer *answer, const char *path, onelock_error *error)
{
    switch (answer->code) {
    case ZNOAUTH:
    case ZINVALIDACL:
        return error_set(
            error, ONELOCK_DENIED,
            "the ACL of %.200s or of a node above it denies access: check the URL's user and password", path);
    case ZNOCHILDRENFOREPHEMERALS:
        return error_set(error, ONELOCK_DENIED, "%.200s is in another client's ephemeral node", path);
    case QUOTA_EXCEEDED:
        return error_set(error, ONELOCK_EXHAUSTED, "%.200s would exceed a quota", path);
    default:
        return error_set(error, ONELOCK_UNAVAILABLE, "%.200s: %s", path, zerror(answer->code));
    }
}

/* ---- On the client's thread ---- */

static void on_done(int code, const void *context)
{
    answer *answer = (struct answer *)context;
    round_trip *trip = answer->trip;
    zookeeper_store *store = trip->store;
    if (answer->watch) {
        /* The second means that there was no memory for the node's data. */
        watches_answered(&store->watches, answer->watch, code == ZOK || code == ZSYSTEMERROR);
    }
    pthread_mutex_lock(&store->mutex);
    answer->code = code;
    store->heard_at = clock_now();
    if (!trip->failure && !is_about_the_node(code)) {
        trip->failure = code;
    }
    if (--trip->pending == 0 && trip->ended) {
        trip_free(trip);
    } else if (!trip->pending || trip->failure) {
        pthread_cond_signal(&trip->answered);
    }
    pthread_mutex_unlock(&store->mutex);
}

static void on_stat(int code, const struct Stat *stat, const void *context)
{
    if (code == ZOK) {
        ((answer *)context)->stat = *stat;
    }
    on_done(code, context);
}

static void on_data(int code, const char *data, int length, const struct Stat *stat, const void *context)
{
    answer *answer = (struct answer *)context;
    if (code == ZOK && data && length > 0) {
        answer->bytes = malloc((size_t)length);
        if (answer->bytes) {
            answer->size = (size_t)length;
            memcpy(answer->bytes, data, answer->size);
        }
        code = answer->bytes ? ZOK : ZSYSTEMERROR;
    }
    on_stat(code, stat, context);
}

static void on_created(int code, const char *path, const struct Stat *stat, const void *context)
{
    on_data(code, path, code == ZOK ? (int)strlen(path) : 0, stat, context);
}

static void on_caught_up(int code, const char *path, const void *context)
{
    (void)path;
    on_done(code, context);
}

static void on_children(int code, const struct String_vector *children, const void *context)
{
    answer *answer = (struct answer *)context;
    size_t size = 0;
    for (int i = 0; code == ZOK && i < children->count; i++) {
        size += strlen(children->data[i]) + 1;
    }
    char *end = answer->bytes = size ? malloc(size) : NULL;
    for (int i = 0; end && i < children->count; i++) {
        end = stpcpy(end, children->data[i]) + 1;
    }
    answer->size = end ? size : 0;
    on_done(answer->size == size ? code : ZSYSTEMERROR, context);
}

/* ---- Asking ---- */

/* NULL if the trip has failed. */
static answer *expect_several(round_trip *trip, bool writes, int operations)
{
    answer *made = calloc(1, sizeof *made + (size_t)operations * sizeof *made->operations);
    pthread_mutex_lock(&trip->store->mutex);
    trip->failure = made || trip->failure ? trip->failure : ZSYSTEMERROR;
    bool going = made && !trip->failure;
    trip->pending += going;
    pthread_mutex_unlock(&trip->store->mutex);
    if (!going) {
        free(made);
        return NULL;
    }
    made->trip = trip;
    made->next = trip->answers;
    trip->answers = made;
    trip->sent_at = trip->sent_at ? trip->sent_at : clock_now();
    trip->writes |= writes;
    return made;
}

static answer *expect(round_trip *trip, bool writes)
{
    return expect_several(trip, writes, 0);
}

static const answer *sent(answer *answer, int code)
{
    if (code == ZBADARGUMENTS || code == ZINVALIDSTATE) {
        on_done(code, answer);
    } else if (code != ZOK) {
        /* The client may or may not call back, and is out of step with the server. */
        pthread_mutex_lock(&answer->trip->store->mutex);
        session_end(answer->trip->store);
        pthread_mutex_unlock(&answer->trip->store->mutex);
    }
    return answer;
}

const answer *ask_create(round_trip *trip, const char *path, const char *data, int mode)
{
    const zookeeper_store *store = trip->store;
    answer *slot = expect(trip, true);
    return slot ? sent(slot, zoo_acreate2(store->client, path, data, (int)strlen(data), store->acl, mode,
                                          on_created, slot))
                : NULL;
}

const answer *ask_delete(round_trip *trip, const char *path)
{
    answer *slot = expect(trip, true);
    return slot ? sent(slot, zoo_adelete(trip->store->client, path, -1, on_done, slot)) : NULL;
}

const answer *ask_touch(round_trip *trip, const char *path)
{
    answer *slot = expect(trip, true);
    return slot ? sent(slot, zoo_aset(trip->store->client, path, "", 0, -1, on_stat, slot)) : NULL;
}

const answer *ask_all_or_none(round_trip *trip, const zoo_op_t *operations, int count)
{
    answer *slot = expect_several(trip, true, count);
    return slot ? sent(slot,
                       zoo_amulti(trip->store->client, count, operations, slot->operations, on_done, slot))
                : NULL;
}

const answer *ask_stat(round_trip *trip, const char *path)
{
    answer *slot = expect(trip, false);
    return slot ? sent(slot, zoo_aexists(trip->store->client, path, 0, on_stat, slot)) : NULL;
}

const answer *ask_data(round_trip *trip, const char *path, watcher_fn watcher)
{
    zookeeper_store *store = trip->store;
    answer *slot = expect(trip, false);
    if (!slot) {
        return NULL;
    }
    slot->watch = watcher ? watches_reserve(&store->watches, path) : NULL;
    return sent(slot, zoo_awget(store->client, path, slot->watch ? watcher : NULL, store, on_data, slot));
}

const answer *ask_children(round_trip *trip, const char *path)
{
    answer *slot = expect(trip, false);
    return slot ? sent(slot, zoo_aget_children(trip->store->client, path, 0, on_children, slot)) : NULL;
}

void ask_catch_up(round_trip *trip)
{
    /* A leader that is cut off answers a sync, and everything else but writes. */
    if (!session_has_current_leader(trip->store)) {
        ask_confirm(trip);
        return;
    }
    answer *slot = expect(trip, false);
    if (slot) {
        sent(slot, zoo_async(trip->store->client, trip->store->root, on_caught_up, slot));
    }
}

void ask_confirm(round_trip *trip)
{
    /* A transaction that changes nothing. One that fails is put to the quorum too. */
    zoo_op_t check;
    zoo_check_op_init(&check, trip->store->root, -1);
    ask_all_or_none(trip, &check, 1);
}
