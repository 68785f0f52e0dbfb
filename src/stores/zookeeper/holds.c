/* Renewing and releasing. */
#include "base/error.h"
#include "stores/zookeeper/zookeeper.h"

enum {
    /* A claim has two places if its name has an alias. */
    ERRANDS_MAX = 2 * BATCH_MAX
};

typedef struct errand {
    driver_request *request;
    uint64_t serial; /* of the place */
    place place;
    const answer *answer;
} errand;

typedef onelock_status batch_fn(zookeeper_store *store, round_trip *trip, errand *errands, size_t count,
                                nanos deadline, onelock_error *failure);

static node_path parent_path(const zookeeper_store *store, const errand *errand)
{
    return lock_path(store, errand->request->name, is_alias(errand->serial));
}

static node_path place_path(const zookeeper_store *store, const errand *errand)
{
    return own_path(store, errand->request->name, errand->serial, errand->place.sequence);
}

static bool find_place(zookeeper_store *store, driver_request *request, uint64_t serial, errand *errand)
{
    errand->request = request;
    errand->serial = serial;
    return places_get(&store->places, serial, &errand->place);
}

/* A claim with no place is lost, and needs no connection to be told so. */
static size_t find_places(zookeeper_store *store, driver_request *requests, size_t count, errand *errands)
{
    size_t found = 0;
    for (driver_request *request = requests; request < requests + count; request++) {
        request->result.status = ONELOCK_LOST;
        found += find_place(store, request, request->serial, &errands[found]);
        found += has_alias(request->name) &&
                 find_place(store, request, request->serial | ALIAS_BIT, &errands[found]);
    }
    return found;
}

static void run_batch(zookeeper_store *store, batch_fn *batch, driver_request *requests, size_t count,
                      nanos deadline)
{
    round_trip *trip;
    onelock_error failure;
    if (trip_begin_existing(store, &trip, &failure) != ONELOCK_OK) {
        for (size_t i = 0; i < count; i++) {
            requests[i].result = failure;
        }
        return;
    }
    errand errands[ERRANDS_MAX];
    size_t found = find_places(store, requests, count, errands);
    /* Whatever became of the requests, a session's end is the end of all its places. */
    if (found && batch(store, trip, errands, found, deadline, &failure) != ONELOCK_OK &&
        session_survives(store, deadline)) {
        for (size_t i = 0; i < found; i++) {
            errands[i].request->result = failure;
            errands[i].request->maybe_applied = true;
        }
    }
    trip_end(trip);
}

/* False if the server refused. A claim's place under the alias comes after its other. */
static bool conclude(const zookeeper_store *store, errand *errand)
{
    driver_request *request = errand->request;
    int code = errand->answer ? errand->answer->code : ZNONODE;
    if (code != ZOK && code != ZNONODE) {
        describe_answer(errand->answer, parent_path(store, errand).text, &request->result);
        return false;
    }
    if (!is_alias(errand->serial)) {
        bool held = code == ZOK && request->token && request->token == errand->place.token;
        request->result.status = held ? ONELOCK_OK : ONELOCK_LOST;
    } else if (code == ZNONODE && request->result.status == ONELOCK_OK) {
        request->result.status = ONELOCK_LOST;
    }
    return true;
}

/* One transaction that changes nothing confirms the session, and that all of the nodes are there. A request
 * for each would keep the session's other requests waiting: the server reads them one by one. */
static onelock_status check_all(zookeeper_store *store, round_trip *trip, errand *errands, size_t count,
                                nanos deadline, onelock_error *failure)
{
    zoo_op_t checks[ERRANDS_MAX];
    char *paths[ERRANDS_MAX];
    size_t made = 0;
    for (; made < count; made++) {
        paths[made] = strdup(place_path(store, &errands[made]).text);
        if (!paths[made]) {
            break;
        }
        zoo_check_op_init(&checks[made], paths[made], -1);
    }
    const answer *all = made == count ? ask_all_or_none(trip, checks, (int)count) : NULL;
    for (size_t i = 0; i < made; i++) {
        free(paths[i]);
        errands[i].answer = all;
    }
    return made == count ? trip_await(trip, deadline, failure) : error_no_memory(failure);
}

static onelock_status renew_batch(zookeeper_store *store, round_trip *trip, errand *errands, size_t count,
                                  nanos deadline, onelock_error *failure)
{
    nanos began = clock_now();
    onelock_status status = session_await_connection(store, deadline, failure);
    /* The core's patience goes by the lease that was asked for. */
    pthread_mutex_lock(&store->mutex);
    deadline = earlier(deadline, clock_now() + session_patience(store));
    pthread_mutex_unlock(&store->mutex);
    status = status == ONELOCK_OK ? check_all(store, trip, errands, count, deadline, failure) : status;
    if (status == ONELOCK_OK && errands->answer->code != ZOK) {
        /* It tells only of the first that is gone. */
        for (errand *each = errands; each < errands + count; each++) {
            each->answer = ask_stat(trip, place_path(store, each).text);
        }
        status = trip_await(trip, deadline, failure);
    }
    for (errand *each = errands; each < errands + count && status == ONELOCK_OK; each++) {
        conclude(store, each);
        each->request->lease = session_lease_from(store, began);
    }
    return status;
}

void zookeeper_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_batch(store, renew_batch, requests, count, deadline);
}

/* Else the nodes of keys that are used once would pile up: the server reaps 10,000 a minute. */
static void ask_retire_parent(zookeeper_store *store, round_trip *trip, const errand *errand)
{
    if (is_alias(errand->serial)) {
        if (errand->place.made_parent) {
            ask_delete(trip, parent_path(store, errand).text);
        }
        return;
    }
    char *older = parent_keep_idle(&store->places, errand->request->name, errand->place.made_parent);
    if (older) {
        ask_delete(trip, lock_path(store, older, false).text);
        free(older);
    }
}

/* For the places whose creation got no answer. */
static onelock_status list_unseen(zookeeper_store *store, round_trip *trip, errand *errands, size_t count,
                                  nanos deadline, onelock_error *failure)
{
    bool any = false;
    for (errand *each = errands; each < errands + count; each++) {
        if (!each->place.token && !any) {
            ask_confirm(trip);
            any = true;
        }
        each->answer = each->place.token ? NULL : ask_children(trip, parent_path(store, each).text);
    }
    return any ? trip_await(trip, deadline, failure) : ONELOCK_OK;
}

static void ask_delete_own(zookeeper_store *store, round_trip *trip, errand *errand)
{
    const driver_request *request = errand->request;
    if (errand->place.token) {
        errand->answer = ask_delete(trip, place_path(store, errand).text);
    } else if (errand->answer->code == ZOK) {
        cursor own = own_lineup(store, errand->serial, errand->answer).own;
        errand->answer =
            own.left ? ask_delete(trip, child_path(store, request->name, is_alias(errand->serial), own).text)
                     : NULL;
    }
    ask_retire_parent(store, trip, errand);
}

static onelock_status release_batch(zookeeper_store *store, round_trip *trip, errand *errands, size_t count,
                                    nanos deadline, onelock_error *failure)
{
    onelock_status status = session_await_connection(store, deadline, failure);
    status = status == ONELOCK_OK ? list_unseen(store, trip, errands, count, deadline, failure) : status;
    for (errand *each = errands; each < errands + count && status == ONELOCK_OK; each++) {
        ask_delete_own(store, trip, each);
    }
    status = status == ONELOCK_OK ? trip_await(trip, deadline, failure) : status;
    for (errand *each = errands; each < errands + count; each++) {
        /* The core gives up after a lease, but the node lasts for as long as the session does. */
        if (status == ONELOCK_OK && conclude(store, each)) {
            places_remove(&store->places, each->serial);
        } else {
            each->place.abandoned = true;
            places_update(&store->places, each->serial, each->place);
            session_note_abandoned(store);
        }
    }
    return status;
}

void zookeeper_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    run_batch(store, release_batch, requests, count, deadline);
}

void release_abandoned(zookeeper_store *store)
{
    char name[NAME_LENGTH_MAX + 1];
    driver_request request = {.name = name, .result.status = ONELOCK_LOST};
    /* Brief, because the steward has the session to keep heard. What is left is for its next round. */
    nanos until = clock_now() + 100 * MILLISECOND;
    while (places_find_abandoned(&store->places, &request.serial, name)) {
        if (request.result.status != ONELOCK_LOST || clock_now() > until) {
            session_note_abandoned(store);
            return;
        }
        zookeeper_release(store, &request, 1, until);
    }
}
