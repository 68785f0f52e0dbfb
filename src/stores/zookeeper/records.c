/* Run-once records, as nodes that stay. The server expires nothing, so each new record sweeps some
 * neighbours.
 *
 * A record's version starts again if it is deleted and made anew. So making one also raises the version of
 * its bucket, and a sweep checks both: it never deletes a record that it has not read. */
#include "base/error.h"
#include "stores/zookeeper/hosts.h"
#include "stores/zookeeper/zookeeper.h"

#include <inttypes.h>

enum {
    /* In the long run about one record in this many has expired. */
    SWEEP_COUNT = 4,
    OPERATIONS_MAX = 3,
    /* No server's jute.maxbuffer is expected to be below this. */
    LARGE_RECORD = 16384
};

typedef struct record_paths {
    char bucket[ROOT_MAX + 32];
    node_path record;
} record_paths;

static void find_paths(const zookeeper_store *store, const char *name, record_paths *paths)
{
    snprintf(paths->bucket, sizeof paths->bucket, "%s/%s/%02x", store->root, RESULTS_NODE,
             result_bucket_of(name));
    snprintf(paths->record.text, sizeof paths->record.text, "%s/%s", paths->bucket, node_name_of(name).text);
}

/* False if it is not a record of this version's. */
static bool read_record(const answer *node, int64_t now_ms, nanos *left, cursor *payload)
{
    int64_t keep_ms;
    if (node->code != ZOK || !result_parse(node->bytes, node->size, &keep_ms, payload)) {
        return false;
    }
    /* One less, because both times were rounded down. */
    *left = from_ms(later(keep_ms - later(now_ms - node->stat.mtime - 1, 0), 0));
    return true;
}

/* Only a write tells the ensemble's time. */
static onelock_status read_clock(zookeeper_store *store, round_trip *trip, const record_paths *paths,
                                 int64_t *now_ms, nanos deadline, onelock_error *error)
{
    if (session_time(store, now_ms)) {
        return ONELOCK_OK;
    }
    const answer *touched = ask_touch(trip, paths->bucket);
    onelock_status status = trip_await(trip, deadline, error);
    if (status != ONELOCK_OK || touched->code != ZOK) {
        return status == ONELOCK_OK ? describe_answer(touched, paths->bucket, error) : status;
    }
    *now_ms = touched->stat.mtime;
    session_note_write(store, *now_ms, touched->stat.mzxid);
    return ONELOCK_OK;
}

/* *left is 0 if there is none, or it has expired. */
static onelock_status fetch(zookeeper_store *store, round_trip *trip, const record_paths *paths, nanos *left,
                            cursor *payload, nanos deadline, onelock_error *error)
{
    *left = 0;
    const answer *node = ask_data(trip, paths->record.text, NULL);
    onelock_status status = trip_await(trip, deadline, error);
    if (status != ONELOCK_OK || node->code == ZNONODE) {
        return status;
    }
    int64_t now_ms = 0;
    status = node->code == ZOK ? read_clock(store, trip, paths, &now_ms, deadline, error)
                               : describe_answer(node, paths->record.text, error);
    if (status == ONELOCK_OK && !read_record(node, now_ms, left, payload)) {
        return error_set(error, ONELOCK_UNSUPPORTED, "%.300s is in a format that this version does not know",
                         paths->record.text);
    }
    return status;
}

onelock_status zookeeper_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    round_trip *trip;
    onelock_status status = trip_begin_checked(store, false, deadline, &trip, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    /* A holder's session has seen the end of every earlier hold, and so all that they wrote. */
    if (!holding) {
        ask_catch_up(trip);
    }
    record_paths paths;
    find_paths(store, name, &paths);
    nanos left;
    cursor payload = {"", 0};
    status = fetch(store, trip, &paths, &left, &payload, deadline, error);
    if (status == ONELOCK_OK && left > 0) {
        *record = (driver_record){malloc(payload.left + 1), payload.left, .keep = left};
        if (record->bytes) {
            memcpy(record->bytes, payload.at, payload.left);
        } else {
            status = error_no_memory(error);
        }
    }
    trip_end(trip);
    return status;
}

onelock_status zookeeper_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error)
{
    round_trip *trip;
    onelock_status status = trip_begin_checked(store, false, deadline, &trip, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    record_paths paths;
    find_paths(store, name, &paths);
    ask_catch_up(trip);
    nanos left;
    cursor payload;
    status = fetch(store, trip, &paths, &left, &payload, deadline, error);
    bool unknown_format = status == ONELOCK_UNSUPPORTED;
    if (status == ONELOCK_OK || unknown_format) {
        const answer *deleted = ask_delete(trip, paths.record.text);
        status = trip_await(trip, deadline, error);
        if (status == ONELOCK_OK && deleted->code != ZOK && deleted->code != ZNONODE) {
            status = describe_answer(deleted, paths.record.text, error);
        }
        *found = status == ONELOCK_OK && deleted->code == ZOK && (left > 0 || unknown_format);
    }
    trip_end(trip);
    return status;
}

/* Picks up to SWEEP_COUNT of the names, each as likely as any other. */
static size_t sample(cursor names, cursor picked[SWEEP_COUNT])
{
    unsigned seed = (unsigned)clock_now();
    size_t seen = 0;
    for (; names.left; seen++) {
        cursor name = cursor_field(&names, '\0');
        size_t slot = seen < SWEEP_COUNT ? seen : (size_t)rand_r(&seed) % (seen + 1);
        if (slot < SWEEP_COUNT) {
            picked[slot] = name;
        }
    }
    return seen < SWEEP_COUNT ? seen : SWEEP_COUNT;
}

/* What fails here is left for the next. */
static void sweep(zookeeper_store *store, round_trip *trip, const record_paths *paths, const answer *children,
                  nanos deadline)
{
    cursor names[SWEEP_COUNT];
    size_t count = sample((cursor){children->bytes, children->size}, names);
    int64_t now_ms;
    if (count < 2 || read_clock(store, trip, paths, &now_ms, deadline, NULL) != ONELOCK_OK) {
        return;
    }
    const answer *bucket = ask_stat(trip, paths->bucket);
    node_path nodes[SWEEP_COUNT];
    const answer *records[SWEEP_COUNT];
    for (size_t i = 0; i < count; i++) {
        snprintf(nodes[i].text, sizeof nodes[i].text, "%s/%.*s", paths->bucket, (int)names[i].left,
                 names[i].at);
        records[i] = ask_data(trip, nodes[i].text, NULL);
    }
    if (trip_await(trip, deadline, NULL) != ONELOCK_OK || bucket->code != ZOK) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        nanos left;
        cursor payload;
        if (read_record(records[i], now_ms, &left, &payload) && left == 0) {
            zoo_op_t operations[2];
            zoo_check_op_init(&operations[0], paths->bucket, bucket->stat.version);
            zoo_delete_op_init(&operations[1], nodes[i].text, records[i]->stat.version);
            ask_all_or_none(trip, operations, 2);
        }
    }
}

typedef struct putting {
    zookeeper_store *store;
    round_trip *trip;
    record_paths paths;
    node_path own;
    char *data; /* NULL to remove the record */
    int size;
} putting;

static const answer *ask_put(const putting *putting, bool creating)
{
    const char *path = putting->paths.record.text;
    zoo_op_t operations[OPERATIONS_MAX];
    zoo_check_op_init(&operations[0], putting->own.text, -1);
    if (!putting->data) {
        zoo_delete_op_init(&operations[1], path, -1);
    } else if (!creating) {
        zoo_set_op_init(&operations[1], path, putting->data, putting->size, -1, NULL);
    } else {
        zoo_create_op_init(&operations[1], path, putting->data, putting->size, putting->store->acl,
                           ZOO_PERSISTENT, NULL, 0);
        zoo_set_op_init(&operations[2], putting->paths.bucket, "", 0, -1, NULL);
    }
    return ask_all_or_none(putting->trip, operations, putting->data && creating ? 3 : 2);
}

static onelock_status put(const putting *putting, nanos deadline, onelock_error *error)
{
    const record_paths *paths = &putting->paths;
    bool creating = false;
    const answer *bucket = NULL;
    for (int round = 0; round < ROUNDS_MAX; round++) {
        const answer *done = ask_put(putting, creating);
        const answer *children = creating ? ask_children(putting->trip, paths->bucket) : NULL;
        onelock_status status = trip_await(putting->trip, deadline, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        if (done->operations[0].err == ZNONODE) {
            return ONELOCK_LOST;
        }
        if (done->code == ZOK || (done->code == ZNONODE && !putting->data)) {
            if (children) {
                sweep(putting->store, putting->trip, paths, children, deadline);
            }
            return ONELOCK_OK;
        }
        if (done->code != ZNONODE && done->code != ZNODEEXISTS) {
            return describe_answer(done, paths->record.text, error);
        }
        if (creating && done->code == ZNONODE) {
            if (bucket) {
                return describe_answer(bucket->code == ZNONODE ? &(answer){.code = ZNOAUTH} : bucket,
                                       paths->bucket, error);
            }
            bucket = ask_create_all(putting->trip, paths->bucket);
        }
        creating = done->code == ZNONODE;
    }
    return error_set(error, ONELOCK_UNAVAILABLE, "%.300s keeps changing under other clients",
                     paths->record.text);
}

/* Of the largest request of ask_put, or a little more. */
static size_t request_size(const putting *putting)
{
    const size_t headers = 160;
    return (size_t)putting->size + strlen(putting->own.text) + strlen(putting->paths.record.text) +
           strlen(putting->paths.bucket) + headers;
}

static bool word_record(const driver_record *record, putting *putting)
{
    char head[48];
    int64_t keep_ms = record->keep / MILLISECOND + (record->keep % MILLISECOND != 0);
    size_t length = (size_t)sprintf(head, NODE_MARK "%" PRId64 "\n", keep_ms);
    putting->data = malloc(length + record->size);
    if (putting->data) {
        memcpy(mempcpy(putting->data, head, length), record->bytes, record->size);
        putting->size = (int)(length + record->size);
    }
    return putting->data;
}

onelock_status zookeeper_put_record(void *handle, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    zookeeper_store *store = handle;
    putting putting = {.store = store};
    onelock_status status = trip_begin_existing(store, &putting.trip, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    place place;
    if (!places_get(&store->places, holder->serial, &place) || place.token != holder->token) {
        status = ONELOCK_LOST;
    } else if (record->bytes && !word_record(record, &putting)) {
        status = error_no_memory(error);
    } else {
        find_paths(store, holder->name, &putting.paths);
        putting.own = own_path(store, holder->name, holder->serial, place.sequence);
        status = session_await_connection(store, deadline, error);
        status = status == ONELOCK_OK ? put(&putting, deadline, error) : status;
    }
    bool may_be_too_large = putting.size >= LARGE_RECORD && trip_lost_connection(putting.trip);
    free(putting.data);
    trip_end(putting.trip);
    if (may_be_too_large && try_request_size(store, request_size(&putting), deadline) == SIZE_REFUSED) {
        return error_set(error, ONELOCK_EXHAUSTED,
                         "the server takes no result of %d bytes: raise its jute.maxbuffer to the default",
                         putting.size);
    }
    return status;
}
