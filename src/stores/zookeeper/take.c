/* Taking: joining a lock's children, and watching the one ahead. A free lock takes one round trip.
 *
 * Where the name has an alias, only the first under the name's own node joins the alias's children. That
 * order rules out a deadlock. */
#include "base/error.h"
#include "stores/zookeeper/hosts.h"
#include "stores/zookeeper/sizes.h"
#include "stores/zookeeper/zookeeper.h"

/* The server's numbers wrap at 2^31, and start again only with a new parent. */
#define SEQUENCE_LIMIT 2000000000

/* Watches outlast a change of server, so this is only a backstop. */
#define POLL_BACKSTOP (5 * SECOND)
#define POLL_PAST_WATCH_LIMIT (500 * MILLISECOND)

/* Each step reads the answers to the last one's requests, and either asks for more or sets the result. */
typedef struct attempt attempt;
typedef void step_fn(attempt *attempt);
struct attempt {
    zookeeper_store *store;
    round_trip *trip;
    driver_request *request;
    nanos began;
    uint64_t serial; /* of the place that it is working on */
    place place;
    uint64_t token; /* while that place is under the alias, the other's */
    bool leaves_alias;
    step_fn *next;
    const answer *root, *parent, *own, *children, *ahead;
};

static step_fn after_create, judge_lineup;

static void begin_place(attempt *attempt, uint64_t serial);

static node_path parent_path(const attempt *attempt)
{
    return lock_path(attempt->store, attempt->request->name, is_alias(attempt->serial));
}

static node_path contender_path(const attempt *attempt, cursor child)
{
    return child_path(attempt->store, attempt->request->name, is_alias(attempt->serial), child);
}

static bool has_place(const attempt *attempt, uint64_t serial)
{
    return places_get(&attempt->store->places, serial, &(place){0});
}

static void forget_place(attempt *attempt)
{
    places_remove(&attempt->store->places, attempt->serial);
}

static void save_place(attempt *attempt)
{
    places_update(&attempt->store->places, attempt->serial, attempt->place);
}

static void list_children(attempt *attempt)
{
    attempt->children = ask_children(attempt->trip, parent_path(attempt).text);
    attempt->next = judge_lineup;
}

static void create(attempt *attempt, bool with_parent)
{
    const zookeeper_store *store = attempt->store;
    const driver_request *request = attempt->request;
    attempt->place = (place){.made_parent = attempt->place.made_parent};
    save_place(attempt);
    char data[HOLDER_SIZE];
    stpcpy(stpcpy(data, store->process), request->label);
    attempt->parent =
        with_parent ? ask_create(attempt->trip, parent_path(attempt).text, "", ZOO_CONTAINER) : NULL;
    attempt->own = ask_create(attempt->trip, own_path(store, request->name, attempt->serial, -1).text, data,
                              ZOO_EPHEMERAL_SEQUENTIAL);
    attempt->root = ask_stat(attempt->trip, store->root);
    list_children(attempt);
    attempt->next = after_create;
}

static void refuse(attempt *attempt, const answer *answer)
{
    describe_answer(answer, parent_path(attempt).text, &attempt->request->result);
    /* The core releases only what it knows may be there. */
    attempt->request->maybe_applied =
        has_place(attempt, attempt->serial) || has_place(attempt, attempt->serial ^ ALIAS_BIT);
}

static void after_create_root(attempt *attempt)
{
    if (attempt->root->code == ZOK || attempt->root->code == ZNODEEXISTS) {
        create(attempt, true);
        return;
    }
    /* Every node above it was asked for too, so one that is still missing was denied. */
    forget_place(attempt);
    describe_answer(attempt->root->code == ZNONODE ? &(answer){.code = ZNOAUTH} : attempt->root,
                    attempt->store->root, &attempt->request->result);
    attempt->request->maybe_applied = has_place(attempt, attempt->serial ^ ALIAS_BIT);
}

static void after_stat(attempt *attempt)
{
    const answer *failed = attempt->own->code != ZOK ? attempt->own : attempt->root;
    if (failed->code == ZNONODE) {
        create(attempt, true);
    } else if (failed->code != ZOK) {
        refuse(attempt, failed);
    } else {
        attempt->place.transaction = attempt->own->stat.czxid;
        attempt->place.token = token_of(attempt->root->stat.ctime, attempt->place.transaction);
        save_place(attempt);
        judge_lineup(attempt);
    }
}

static void after_create(attempt *attempt)
{
    int parent_code = attempt->parent ? attempt->parent->code : ZNODEEXISTS;
    attempt->place.made_parent |= parent_code == ZOK;
    if (attempt->own->code == ZOK) {
        session_note_write(attempt->store, attempt->own->stat.ctime, attempt->own->stat.czxid);
        attempt->place.sequence = sequence_of((cursor){attempt->own->bytes, attempt->own->size});
        after_stat(attempt);
    } else if (attempt->own->code == ZNONODE && parent_code == ZNONODE) {
        attempt->root = ask_create_all(attempt->trip, attempt->store->root);
        attempt->next = after_create_root;
    } else if (attempt->own->code == ZNONODE && (parent_code == ZOK || parent_code == ZNODEEXISTS)) {
        create(attempt, true);
    } else {
        forget_place(attempt);
        refuse(attempt, attempt->own->code == ZNONODE && attempt->parent ? attempt->parent : attempt->own);
    }
}

static void on_node_ahead(zhandle_t *client, int type, int state, const char *path, void *context)
{
    (void)client;
    (void)state;
    zookeeper_store *store = context;
    if (type == ZOO_SESSION_EVENT) {
        return;
    }
    watches_fired(&store->watches, path);
    cursor rest = {path, strlen(path)};
    char name[NAME_LENGTH_MAX + 1];
    cursor parent =
        cursor_skip(&rest, store->root) && cursor_skip(&rest, "/") ? cursor_field(&rest, '/') : rest;
    if (lock_name_parse(parent.at, parent.left, name)) {
        store->host->wake(store->host, name, strlen(name), 0);
    }
}

static void after_watch(attempt *attempt)
{
    if (attempt->ahead->code == ZNONODE) {
        list_children(attempt);
        return;
    }
    attempt->request->result.status = ONELOCK_BUSY;
    /* A node that may not be read cannot be watched. */
    attempt->request->poll_after = attempt->ahead->code != ZOK ? 100 * MILLISECOND
                                   : attempt->ahead->watch     ? POLL_BACKSTOP
                                                               : POLL_PAST_WATCH_LIMIT;
}

static step_fn after_leaving;

/* Goes back to the name's own node. If the request has its result, that place is given up too. */
static void return_from_alias(attempt *attempt)
{
    const driver_request *request = attempt->request;
    attempt->serial = request->serial;
    attempt->leaves_alias = false;
    places_get(&attempt->store->places, attempt->serial, &attempt->place);
    if (request->result.status == ONELOCK_OK) {
        list_children(attempt);
        return;
    }
    attempt->own =
        ask_delete(attempt->trip,
                   own_path(attempt->store, request->name, attempt->serial, attempt->place.sequence).text);
    attempt->next = after_leaving;
}

static void end_place(attempt *attempt)
{
    forget_place(attempt);
    if (is_alias(attempt->serial)) {
        return_from_alias(attempt);
    }
}

static void after_leaving(attempt *attempt)
{
    if (attempt->own->code == ZOK || attempt->own->code == ZNONODE) {
        end_place(attempt);
    } else {
        refuse(attempt, attempt->own);
    }
}

static void leave(attempt *attempt, cursor own)
{
    attempt->own = ask_delete(attempt->trip, contender_path(attempt, own).text);
    attempt->next = after_leaving;
}

static void grant(attempt *attempt)
{
    if (!is_alias(attempt->serial)) {
        attempt->token = attempt->place.token;
        if (has_alias(attempt->request->name)) {
            begin_place(attempt, attempt->serial | ALIAS_BIT);
            return;
        }
    }
    if (!session_is_fresh(attempt->store)) {
        ask_confirm(attempt->trip);
        list_children(attempt);
        return;
    }
    attempt->request->token = attempt->token;
    attempt->request->lease = session_lease_from(attempt->store, attempt->began);
}

static void judge_lineup(attempt *attempt)
{
    const zookeeper_store *store = attempt->store;
    driver_request *request = attempt->request;
    lineup line = own_lineup(store, attempt->serial, attempt->children);
    int64_t sequence = sequence_of(line.own);
    if (attempt->children->code != ZOK && attempt->children->code != ZNONODE) {
        refuse(attempt, attempt->children);
    } else if (attempt->leaves_alias && line.own.left) {
        leave(attempt, line.own);
    } else if (attempt->leaves_alias) {
        end_place(attempt);
    } else if (!line.own.left) {
        create(attempt, true);
    } else if (sequence < 0 || sequence >= SEQUENCE_LIMIT) {
        leave(attempt, line.own);
        ask_delete(attempt->trip, parent_path(attempt).text);
        error_format(&request->result, ONELOCK_UNAVAILABLE, 0,
                     KEY_FORMAT " has used up its sequence numbers: they start again once it is free",
                     request->name);
    } else if (!attempt->place.token) {
        /* The answer to its creation was lost. */
        attempt->place.sequence = sequence;
        attempt->own = ask_stat(attempt->trip, contender_path(attempt, line.own).text);
        attempt->root = ask_stat(attempt->trip, store->root);
        attempt->next = after_stat;
    } else if (!line.ahead.left) {
        grant(attempt);
    } else if (!is_alias(attempt->serial) && has_place(attempt, attempt->serial | ALIAS_BIT)) {
        /* Its node was deleted and made anew, and the one now ahead would wait for it under the alias. */
        attempt->leaves_alias = true;
        begin_place(attempt, attempt->serial | ALIAS_BIT);
    } else if (request->queue) {
        attempt->ahead = ask_data(attempt->trip, contender_path(attempt, line.ahead).text, on_node_ahead);
        attempt->next = after_watch;
    } else {
        request->result.status = ONELOCK_BUSY;
        leave(attempt, line.own);
    }
}

static void begin_place(attempt *attempt, uint64_t serial)
{
    places *places = &attempt->store->places;
    driver_request *request = attempt->request;
    attempt->serial = serial;
    if (places_get(places, serial, &attempt->place)) {
        if (!attempt->place.token) {
            /* A creation that got no answer has been carried out by then, or never will be. */
            ask_confirm(attempt->trip);
        }
        list_children(attempt);
        return;
    }
    size_t path_size = encoded_size(parent_path(attempt).text) + strlen("/") + CONTENDER_LENGTH;
    if (places_add(places, serial, request->name, path_size, &request->result) == ONELOCK_OK) {
        create(attempt, is_alias(serial) || !parent_is_idle(places, request->name));
    } else if (is_alias(serial)) {
        return_from_alias(attempt);
    }
}

static onelock_status run_to_end(attempt *attempts, size_t count, nanos deadline, onelock_error *failure)
{
    for (int round = 0; round < ROUNDS_MAX; round++) {
        onelock_status status = trip_await(attempts->trip, deadline, failure);
        if (status != ONELOCK_OK) {
            return status;
        }
        bool going = false;
        for (attempt *each = attempts; each < attempts + count; each++) {
            step_fn *step = each->next;
            each->next = NULL;
            if (step) {
                step(each);
            }
            going |= each->next != NULL;
        }
        if (!going) {
            return ONELOCK_OK;
        }
    }
    return error_set(failure, ONELOCK_UNAVAILABLE, "the lock's nodes keep changing under other clients");
}

void zookeeper_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    nanos began = clock_now();
    round_trip *trip;
    onelock_error failure;
    if (count == 0 || trip_begin_checked(store, true, deadline, &trip, &failure) != ONELOCK_OK) {
        for (size_t i = 0; i < count; i++) {
            requests[i].result = failure;
        }
        return;
    }
    attempt attempts[BATCH_MAX];
    for (size_t i = 0; i < count; i++) {
        attempts[i] = (attempt){store, trip, &requests[i], .began = began};
        error_clear(&requests[i].result);
        begin_place(&attempts[i], requests[i].serial);
    }
    bool failed = run_to_end(attempts, count, deadline, &failure) != ONELOCK_OK;
    for (size_t i = 0; i < count && failed; i++) {
        if (attempts[i].next) {
            requests[i].result = failure;
            requests[i].maybe_applied = true;
        }
    }
    trip_end(trip);
}
