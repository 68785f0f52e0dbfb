/* Renewing and releasing. */
#include "base/error.h"
#include "stores/zookeeper/zookeeper.h"

typedef struct errand {
    driver_request *request;
    place place;
    const answer *answer;
} errand;

typedef onelock_status batch_fn(zookeeper_store *store, round_trip *trip, errand *errands, size_t count,
                                nanos deadline, onelock_error *failure);

/* A claim with no place is lost, and needs no connection to be told so. */
static size_t find_places(zookeeper_store *store, driver_request *requests, size_t count, errand *errands)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        requests[i].result.status = ONELOCK_LOST;
        errands[found].request = &requests[i];
        found += places_get(&store->places, requests[i].serial, &errands[found].place);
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
    errand errands[BATCH_MAX];
    size_t found = find_places(store, requests, count, errands);
    /* Whatever became of the requests, a session's end is the end of all its places. */
    if (found && batch(store, trip, errands, found, deadline, &failure) != ONELOCK_OK &&
        session_survives(store, deadline)) {
        for (size_t i = 0; i < found; i++) {
            errands[i].request->result = failure;
            errands[i].request->unsure = true;
        }
    }
    trip_end(trip);
}

static void conclude(const zookeeper_store *store, errand *errand)
{
    driver_request *request = errand->request;
    int code = errand->answer ? errand->answer->code : ZNONODE;
    if (code == ZOK || code == ZNONODE) {
        bool held = code == ZOK && request->token && request->token == errand->place.token;
        request->result.status = held ? ONELOCK_OK : ONELOCK_LOST;
    } else {
        describe_answer(errand->answer, lock_path(store, request->name).text, &request->result);
    }
}

/* One transaction that changes nothing confirms the session, and that all of the nodes are there. A request
 * for each would keep the session's other requests waiting: the server reads them one by one. */
static onelock_status check_all(zookeeper_store *store, round_trip *trip, errand *errands, size_t count,
                                nanos deadline, onelock_error *failure)
{
    zoo_op_t checks[BATCH_MAX];
    char *paths[BATCH_MAX];
    size_t made = 0;
    for (; made < count; made++) {
        paths[made] = strdup(own_path(store, errands[made].request, errands[made].place.sequence).text);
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
            each->answer = ask_stat(trip, own_path(store, each->request, each->place.sequence).text);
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
    char *older = parent_keep_idle(&store->places, errand->request->name, errand->place.made_parent);
    if (older) {
        ask_delete(trip, lock_path(store, older).text);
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
        each->answer =
            each->place.token ? NULL : ask_children(trip, lock_path(store, each->request->name).text);
    }
    return any ? trip_await(trip, deadline, failure) : ONELOCK_OK;
}

static void ask_delete_own(zookeeper_store *store, round_trip *trip, errand *errand)
{
    const driver_request *request = errand->request;
    if (errand->place.token) {
        errand->answer = ask_delete(trip, own_path(store, request, errand->place.sequence).text);
    } else if (errand->answer->code == ZOK) {
        cursor own = own_lineup(store, request, errand->answer).own;
        errand->answer = own.left ? ask_delete(trip, child_path(store, request->name, own).text) : NULL;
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
        if (status == ONELOCK_OK) {
            conclude(store, each);
        }
        onelock_status result = status == ONELOCK_OK ? each->request->result.status : status;
        /* The core gives up after a lease, but the node lasts for as long as the session does. */
        if (result == ONELOCK_OK || result == ONELOCK_LOST) {
            places_remove(&store->places, each->request->serial);
        } else {
            each->place.abandoned = true;
            places_update(&store->places, each->request->serial, each->place);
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
