#include "stores/zookeeper/hosts.h"

#include "base/error.h"
#include "base/thread.h"
#include "stores/zookeeper/zookeeper.h"

#include <inttypes.h>

#define SHORT_SESSION (10 * SECOND)

/* What a server says of the root. */
typedef struct root_state {
    int code;
    struct Stat stat;
} root_state;

static bool is_known(const root_state *root)
{
    return root->code == ZOK || root->code == ZNONODE;
}

static bool is_same(const root_state *a, const root_state *b)
{
    return a->code == b->code &&
           (a->code != ZOK || (a->stat.czxid == b->stat.czxid && a->stat.ctime == b->stat.ctime));
}

typedef struct root_query {
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t answered;
    bool done;
    bool confirmed;
    root_state root;
} root_query;

static void on_confirmed(int code, const void *context)
{
    root_query *query = (root_query *)context;
    pthread_mutex_lock(&query->mutex);
    query->confirmed = code == ZOK || code == ZNONODE;
    pthread_mutex_unlock(&query->mutex);
}

static void on_root(int code, const struct Stat *stat, const void *context)
{
    root_query *query = (root_query *)context;
    pthread_mutex_lock(&query->mutex);
    if (query->confirmed) {
        query->root = (root_state){code, code == ZOK ? *stat : (struct Stat){0}};
    }
    query->done = true;
    pthread_cond_signal(&query->answered);
    pthread_mutex_unlock(&query->mutex);
}

static root_state read_root_at(const zookeeper_store *store, const char *address, nanos deadline)
{
    root_query query = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .root.code = ZCONNECTIONLOSS};
    zhandle_t *client;
    if (client_start(address, store->ensemble.login, SHORT_SESSION, NULL, NULL, &client, NULL) !=
        ONELOCK_OK) {
        return query.root;
    }
    /* The write makes the server catch up with its quorum before the read. */
    zoo_op_t check;
    zoo_op_result_t result;
    zoo_check_op_init(&check, store->root, -1);
    if (zoo_amulti(client, 1, &check, &result, on_confirmed, &query) == ZOK &&
        zoo_aexists(client, store->root, 0, on_root, &query) == ZOK) {
        pthread_mutex_lock(&query.mutex);
        while (!query.done && wait_until(&query.answered, &query.mutex, deadline)) {
        }
        bool is_silent = !query.done;
        pthread_mutex_unlock(&query.mutex);
        if (is_silent) {
            /* The close would wait for an answer too. */
            client_sever(client);
        }
    }
    zookeeper_close(client);
    return query.root;
}

static onelock_status read_own_root(const zookeeper_store *store, round_trip *trip, root_state *root,
                                    nanos deadline, onelock_error *error)
{
    ask_confirm(trip);
    const answer *answer = ask_stat(trip, store->root);
    onelock_status status = trip_await(trip, deadline, error);
    *root = status == ONELOCK_OK ? (root_state){answer->code, answer->stat} : (root_state){0};
    return status;
}

onelock_status hosts_compare(zookeeper_store *store, round_trip *trip, host_comparison *comparison,
                             nanos deadline, onelock_error *error)
{
    const address_list *addresses = &store->addresses;
    root_state before;
    onelock_status status = read_own_root(store, trip, &before, deadline, error);
    *comparison = (host_comparison){.has_root = status == ONELOCK_OK && before.code == ZOK};
    for (size_t i = 0; i < addresses->count && status == ONELOCK_OK && is_known(&before); i++) {
        /* Silent hosts must leave the caller half of its time. */
        nanos now = clock_now();
        nanos share = (deadline - now) / 2 / (nanos)(addresses->count - i);
        root_state theirs = read_root_at(store, addresses->at[i], now + earlier(share, store->timeout / 3));
        if (!is_known(&theirs)) {
            comparison->silent = addresses->at[i];
        } else if (!is_same(&theirs, &before)) {
            /* The root may have been created or deleted meanwhile. */
            status = read_own_root(store, trip, &before, deadline, error);
            if (status == ONELOCK_OK && !is_same(&theirs, &before)) {
                comparison->differs = addresses->at[i];
                break;
            }
        }
    }
    return status;
}

/* The node that says that all of these hosts have been compared. Only one ensemble can have it. */
static node_path marker_path(const zookeeper_store *store)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < store->ensemble.count; i++) {
        hash += host_hash(store->ensemble.hosts[i], store->ensemble.ports[i]);
    }
    node_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%016" PRIx64, store->root, HOSTS_NODE, hash);
    return path;
}

/* Sets *is_final unless the check must be made again when there is a root. */
static onelock_status check_hosts(zookeeper_store *store, round_trip *trip, bool needs_root, bool *is_final,
                                  nanos deadline, onelock_error *error)
{
    node_path marker = marker_path(store);
    const answer *marked = ask_stat(trip, marker.text);
    const answer *root = ask_stat(trip, store->root);
    onelock_status status = trip_await(trip, deadline, error);
    if (status != ONELOCK_OK || marked->code == ZOK) {
        *is_final = status == ONELOCK_OK;
        return status;
    }
    if (root->code == ZNONODE && needs_root) {
        ask_create_all(trip, store->root);
    }
    host_comparison comparison;
    status = hosts_compare(store, trip, &comparison, deadline, error);
    if (status == ONELOCK_OK && comparison.differs) {
        return error_set(error, ONELOCK_INVALID, DIFFERENT_ENSEMBLES, client_address(store->client).text,
                         comparison.differs);
    }
    *is_final = status == ONELOCK_OK && comparison.has_root;
    if (*is_final && !comparison.silent && !store->addresses.is_partial) {
        /* If this is denied, the next session compares again. */
        ask_create(trip, marker.text, "", ZOO_PERSISTENT);
        status = trip_await(trip, deadline, error);
    }
    return status;
}

static onelock_status check_once(zookeeper_store *store, round_trip *trip, bool needs_root, nanos deadline,
                                 onelock_error *error)
{
    pthread_mutex_lock(&store->mutex);
    while (store->hosts_state == HOSTS_CHECKING && wait_until(&store->changed, &store->mutex, deadline)) {
    }
    hosts_state found = store->hosts_state;
    store->hosts_state = found == HOSTS_UNCHECKED ? HOSTS_CHECKING : found;
    pthread_mutex_unlock(&store->mutex);
    if (found != HOSTS_UNCHECKED) {
        return found == HOSTS_CHECKED ? ONELOCK_OK
                                      : error_set(error, ONELOCK_UNAVAILABLE, "no answer in time");
    }
    bool is_final = false;
    onelock_status status = check_hosts(store, trip, needs_root, &is_final, deadline, error);
    pthread_mutex_lock(&store->mutex);
    store->hosts_state = is_final ? HOSTS_CHECKED : HOSTS_UNCHECKED;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->mutex);
    return status;
}

onelock_status trip_begin_checked(zookeeper_store *store, bool needs_root, nanos deadline, round_trip **trip,
                                  onelock_error *error)
{
    onelock_status status = trip_begin(store, deadline, trip, error);
    if (status == ONELOCK_OK && store->ensemble.count > 1) {
        status = check_once(store, *trip, needs_root, deadline, error);
        if (status != ONELOCK_OK) {
            trip_end(*trip);
        }
    }
    return status;
}
