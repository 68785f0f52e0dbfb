/* Looking at locks, and breaking them. */
#include "base/error.h"
#include "stores/zookeeper/hosts.h"
#include "stores/zookeeper/zookeeper.h"

/* One node of a lock: its children, and the first of them. */
typedef struct sighting {
    const char *name;
    bool is_alias;
    bool settled;
    const answer *children;
    lineup line;
    const answer *first; /* NULL if it is free */
} sighting;

static bool is_present_or_absent(const answer *answer)
{
    return answer->code == ZOK || answer->code == ZNONODE;
}

static onelock_status look_once(const zookeeper_store *store, round_trip *trip, sighting *locks, size_t count,
                                nanos deadline, onelock_error *error)
{
    for (sighting *each = locks; each < locks + count; each++) {
        each->children = each->settled
                             ? each->children
                             : ask_children(trip, lock_path(store, each->name, each->is_alias).text);
    }
    onelock_status status = trip_await(trip, deadline, error);
    for (sighting *each = locks; each < locks + count && status == ONELOCK_OK; each++) {
        if (!each->settled) {
            each->line = lineup_parse(each->children->bytes, each->children->size, NULL);
            each->first =
                each->line.count
                    ? ask_data(trip, child_path(store, each->name, each->is_alias, each->line.first).text,
                               NULL)
                    : NULL;
        }
    }
    return status == ONELOCK_OK ? trip_await(trip, deadline, error) : status;
}

/* A holder may leave between the two reads. If that goes on, the lock is seen as held by someone unknown. */
static onelock_status look(const zookeeper_store *store, round_trip *trip, sighting *locks, size_t count,
                           int64_t *root_created, nanos deadline, onelock_error *error)
{
    ask_catch_up(trip);
    const answer *root = ask_stat(trip, store->root);
    bool settled = false;
    for (int round = 0; round < ROUNDS_MAX && !settled; round++) {
        onelock_status status = look_once(store, trip, locks, count, deadline, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        settled = true;
        for (sighting *each = locks; each < locks + count; each++) {
            each->settled = !each->first || each->first->code != ZNONODE;
            settled &= each->settled;
        }
    }
    *root_created = root->stat.ctime;
    return ONELOCK_OK;
}

/* Writes one sighting, or two if the name has an alias. Returns their number. */
static size_t add_sightings(sighting *sightings, const char *name)
{
    sightings[0] = (sighting){.name = name};
    if (!has_alias(name)) {
        return 1;
    }
    sightings[1] = (sighting){name, .is_alias = true};
    return 2;
}

/* A lock, from its sightings. */
typedef struct lock_state {
    const sighting *holding; /* the one whose first child holds the lock; else the name's own */
    size_t contenders;
    cursor second_node; /* under the alias, of the first contender under the name's own node */
} lock_state;

static lock_state state_of(const sighting *own)
{
    lock_state state = {own, .contenders = own->line.count};
    if (!has_alias(own->name)) {
        return state;
    }
    const sighting *alias = own + 1;
    char prefix[CONTENDER_PREFIX_SIZE];
    if (own->line.first.at && own->line.first.left == CONTENDER_LENGTH) {
        cursor_copy((cursor){own->line.first.at, CONTENDER_PREFIX_SIZE - 1}, prefix, sizeof prefix);
        state.second_node = lineup_parse(alias->children->bytes, alias->children->size, prefix).own;
    }
    state.contenders += alias->line.count - (state.second_node.left > 0);
    if (alias->first && alias->line.first.at != state.second_node.at) {
        state.holding = alias;
    }
    return state;
}

static onelock_info describe(lock_state state, int64_t root_created, holder *holder)
{
    const sighting *lock = state.holding;
    onelock_info info = {.key = lock->name};
    if (!lock->first) {
        return info;
    }
    info.held = true;
    info.remaining_ms = -1;
    info.waiters = state.contenders - 1;
    info.foreign = !contender_parse(lock->first->bytes, lock->first->size, holder);
    if (!info.foreign) {
        info.host = holder->host;
        info.pid = holder->pid;
        info.label = holder->label;
        info.since_ms = lock->first->stat.ctime;
        info.token = lock->is_alias ? 0 : token_of(root_created, lock->first->stat.czxid);
    }
    return info;
}

static bool is_contender(const sighting *lock)
{
    return lock->first && lock->first->stat.ephemeralOwner && sequence_of(lock->line.first) >= 0;
}

static onelock_status look_at_one(const zookeeper_store *store, round_trip *trip, const char *name,
                                  sighting sightings[2], int64_t *root_created, nanos deadline,
                                  onelock_error *error)
{
    size_t count = add_sightings(sightings, name);
    onelock_status status = look(store, trip, sightings, count, root_created, deadline, error);
    for (const sighting *each = sightings; each < sightings + count && status == ONELOCK_OK; each++) {
        if (!is_present_or_absent(each->children)) {
            status = describe_answer(each->children, lock_path(store, name, each->is_alias).text, error);
        }
    }
    return status;
}

onelock_status zookeeper_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error)
{
    round_trip *trip;
    onelock_status status = trip_begin_checked(store, false, deadline, &trip, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    sighting sightings[2];
    int64_t root_created = 0;
    status = look_at_one(store, trip, name, sightings, &root_created, deadline, error);
    if (status == ONELOCK_OK) {
        holder holder;
        onelock_info info = describe(state_of(sightings), root_created, &holder);
        sink->add(sink, &info);
    }
    trip_end(trip);
    return status;
}

enum {
    PAGE_LOCKS = 64
};

/* Reads on in `nodes`. Locks that the account may not see are passed over. */
static onelock_status list_page(zookeeper_store *store, cursor *nodes, const char *prefix, bool force,
                                driver_sink *sink, onelock_error *error)
{
    char names[PAGE_LOCKS][NAME_LENGTH_MAX + 1];
    sighting locks[2 * PAGE_LOCKS];
    size_t count = 0;
    for (size_t named = 0; nodes->left && named < PAGE_LOCKS;) {
        cursor node = cursor_field(nodes, '\0');
        if (lock_name_parse(node.at, node.left, names[named]) &&
            strncmp(names[named], prefix, strlen(prefix)) == 0) {
            count += add_sightings(&locks[count], names[named++]);
        }
    }
    round_trip *trip;
    onelock_status status = trip_begin_existing(store, &trip, error);
    if (status != ONELOCK_OK) {
        return status == ONELOCK_LOST ? error_set(error, ONELOCK_UNAVAILABLE, "the session has ended")
                                      : status;
    }
    int64_t root_created = 0;
    status = look(store, trip, locks, count, &root_created, clock_now() + store->timeout, error);
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        if (locks[i].is_alias) {
            continue;
        }
        lock_state state = state_of(&locks[i]);
        holder holder;
        onelock_info info = describe(state, root_created, &holder);
        if (is_contender(state.holding) && (force || !info.foreign)) {
            sink->add(sink, &info);
        }
    }
    trip_end(trip);
    return status;
}

onelock_status zookeeper_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                              onelock_error *error)
{
    zookeeper_store *store = handle;
    nanos deadline = clock_now() + store->timeout;
    round_trip *trip;
    onelock_status status = trip_begin_checked(store, false, deadline, &trip, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    ask_catch_up(trip);
    const answer *children = ask_children(trip, store->root);
    status = trip_await(trip, deadline, error);
    if (status == ONELOCK_OK && !is_present_or_absent(children)) {
        status = describe_answer(children, store->root, error);
    }
    cursor nodes = status == ONELOCK_OK ? (cursor){children->bytes, children->size} : (cursor){0};
    while (nodes.left && status == ONELOCK_OK) {
        status = list_page(store, &nodes, prefix, force, sink, error);
    }
    trip_end(trip);
    return status;
}

/* *broken stays false if the holder has left by itself: its successor is not the one that was meant. */
static onelock_status break_first(const zookeeper_store *store, round_trip *trip, const char *name,
                                  bool force, bool *broken, uint64_t *token, nanos deadline,
                                  onelock_error *error)
{
    sighting sightings[2];
    int64_t root_created = 0;
    onelock_status status = look_at_one(store, trip, name, sightings, &root_created, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    lock_state state = state_of(sightings);
    const sighting *lock = state.holding;
    if (!lock->first || lock->first->code == ZNONODE) {
        return ONELOCK_OK;
    }
    node_path path = child_path(store, name, lock->is_alias, lock->line.first);
    if (lock->first->code != ZOK) {
        return describe_answer(lock->first, path.text, error);
    }
    holder holder;
    onelock_info info = describe(state, root_created, &holder);
    if (!is_contender(lock) || (info.foreign && !force)) {
        return error_set(error, ONELOCK_DENIED,
                         "%.300s is a node that onelock did not write, and was left alone%s", path.text,
                         is_contender(lock) ? ": force the break to end another client's lock" : "");
    }
    const answer *deleted = ask_delete(trip, path.text);
    if (!lock->is_alias && state.second_node.left) {
        ask_delete(trip, child_path(store, name, true, state.second_node).text);
    }
    status = trip_await(trip, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    *broken = deleted->code == ZOK;
    *token = *broken ? info.token : 0;
    return is_present_or_absent(deleted) ? ONELOCK_OK : describe_answer(deleted, path.text, error);
}

onelock_status zookeeper_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error)
{
    round_trip *trip;
    onelock_status status = trip_begin_checked(store, false, deadline, &trip, error);
    if (status == ONELOCK_OK) {
        status = break_first(store, trip, name, force, broken, token, deadline, error);
        trip_end(trip);
    }
    return status;
}
