/* Run-once records, which are persistent nodes. The server expires nothing, so each new record deletes some
 * of the expired records in its bucket.
 *
 * A record's version starts again if it is deleted and created again. So creating a record also raises the
 * version of its bucket, and the cleanup checks both versions. It never deletes a record that it has not
 * read. */
#include "stores/zookeeper/pipeline.h"

enum {
    /* How many records each cleanup reads. In the long run, about 1/SAMPLE_SIZE of the stored records have
     * expired. */
    SAMPLE_SIZE = 4,
    /* No server's jute.maxbuffer is expected to be below this. */
    LARGE_RECORD = 16384,
    /* The size of a put's request without its paths and data, or a little more. */
    PUT_OVERHEAD = 160
};

/* False if the node is not a record in this version's format. */
static bool parse_record(const reply *node, int64_t now_ms, nanos *left, cursor *payload)
{
    int64_t keep_ms;
    if (node->code != ZOK || !record_data_parse(node->data, &keep_ms, payload)) {
        return false;
    }
    /* The age is taken as 1 ms less, because both times were rounded down. */
    *left = from_ms(later(keep_ms - later(now_ms - node->stat.mtime - 1, 0), 0));
    return true;
}

/* Only a write shows the ensemble's time. */
static onelock_status read_time(pipeline *pipeline, const char *bucket, int64_t *now_ms)
{
    if (session_time(pipeline->store, now_ms)) {
        return ONELOCK_OK;
    }
    const reply *touched = send_touch(pipeline, bucket);
    onelock_status status = pipeline_wait(pipeline);
    if (status != ONELOCK_OK || touched->code != ZOK) {
        return status == ONELOCK_OK ? describe_node_error(touched->code, bucket, pipeline->error) : status;
    }
    *now_ms = touched->stat.mtime;
    session_save_write(pipeline->store, &touched->stat);
    return ONELOCK_OK;
}

onelock_status zookeeper_read_clock(void *store, const char *name, int64_t *unix_ms, nanos deadline,
                                    onelock_error *error)
{
    pipeline *pipeline = pipeline_begin_checked(store, false, deadline, error);
    if (!pipeline) {
        return error->status;
    }
    node_path bucket = bucket_path(pipeline->store->root, name);
    const reply *found = send_stat(pipeline, bucket.text);
    onelock_status status = pipeline_wait(pipeline);
    if (status == ONELOCK_OK && found->code == ZNONODE) {
        send_create_all(pipeline, bucket.text);
        status = pipeline_wait(pipeline);
    }
    status = status == ONELOCK_OK ? read_time(pipeline, bucket.text, unix_ms) : status;
    pipeline_end(pipeline);
    return status;
}

/* *left is 0 if the record is missing or has expired. */
static onelock_status read_record(pipeline *pipeline, const char *name, nanos *left, cursor *payload)
{
    *left = 0;
    node_path path = record_path(pipeline->store->root, name);
    const reply *node = send_get(pipeline, path.text, false);
    onelock_status status = pipeline_wait(pipeline);
    if (status != ONELOCK_OK || node->code != ZOK) {
        return status == ONELOCK_OK ? check_found_or_missing(pipeline, node, path.text) : status;
    }
    int64_t now_ms = 0;
    status = read_time(pipeline, bucket_path(pipeline->store->root, name).text, &now_ms);
    if (status == ONELOCK_OK && !parse_record(node, now_ms, left, payload)) {
        return error_set(pipeline->error, ONELOCK_UNSUPPORTED,
                         "%.300s is in a format that this version does not know", path.text);
    }
    return status;
}

onelock_status zookeeper_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    pipeline *pipeline = pipeline_begin_checked(store, false, deadline, error);
    if (!pipeline) {
        return error->status;
    }
    /* A holder's session has seen the end of every earlier hold, and so all that those holders wrote. */
    if (!holding) {
        send_sync(pipeline);
    }
    nanos left;
    cursor payload = {"", 0};
    onelock_status status = read_record(pipeline, name, &left, &payload);
    if (status == ONELOCK_OK && left > 0) {
        buffer copy = {0};
        status = buffer_append(&copy, payload.at, payload.left) ? ONELOCK_OK : error_no_memory(error);
        *record = (driver_record){copy.bytes, copy.size, .keep = left};
    }
    pipeline_end(pipeline);
    return status;
}

onelock_status zookeeper_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error)
{
    pipeline *pipeline = pipeline_begin_checked(store, false, deadline, error);
    if (!pipeline) {
        return error->status;
    }
    send_sync(pipeline);
    nanos left;
    onelock_status status = read_record(pipeline, name, &left, &(cursor){0});
    bool unknown_format = status == ONELOCK_UNSUPPORTED;
    if (status == ONELOCK_OK || unknown_format) {
        node_path path = record_path(pipeline->store->root, name);
        const reply *deleted = send_delete(pipeline, path.text);
        status = pipeline_wait(pipeline);
        status = status == ONELOCK_OK ? check_found_or_missing(pipeline, deleted, path.text) : status;
        *found = status == ONELOCK_OK && deleted->code == ZOK && (left > 0 || unknown_format);
    }
    pipeline_end(pipeline);
    return status;
}

/* Picks up to SAMPLE_SIZE of the names, by reservoir sampling. */
static size_t sample(cursor names, cursor picked[SAMPLE_SIZE])
{
    unsigned seed = (unsigned)clock_now();
    size_t seen = 0;
    for (; names.left; seen++) {
        cursor name = cursor_field(&names, '\0');
        size_t slot = seen < SAMPLE_SIZE ? seen : (size_t)rand_r(&seed) % (seen + 1);
        if (slot < SAMPLE_SIZE) {
            picked[slot] = name;
        }
    }
    return seen < SAMPLE_SIZE ? seen : SAMPLE_SIZE;
}

/* A failure is not reported, because a later record tries again. */
static void delete_expired(pipeline *pipeline, const node_path *bucket, cursor children)
{
    pipeline->error = NULL;
    cursor names[SAMPLE_SIZE];
    size_t count = sample(children, names);
    int64_t now_ms;
    if (count < 2 || read_time(pipeline, bucket->text, &now_ms) != ONELOCK_OK) {
        return;
    }
    const reply *bucket_node = send_stat(pipeline, bucket->text);
    const reply *records[SAMPLE_SIZE];
    for (size_t i = 0; i < count; i++) {
        records[i] = send_get(pipeline, child_path(*bucket, names[i]).text, false);
    }
    if (pipeline_wait(pipeline) != ONELOCK_OK || bucket_node->code != ZOK) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        nanos left;
        if (parse_record(records[i], now_ms, &left, &(cursor){0}) && left == 0) {
            node_path path = child_path(*bucket, names[i]);
            zoo_op_t operations[2];
            zoo_check_op_init(&operations[0], bucket->text, bucket_node->stat.version);
            zoo_delete_op_init(&operations[1], path.text, records[i]->stat.version);
            send_multi(pipeline, operations, 2);
        }
    }
}

typedef struct put_request {
    node_path entry; /* the holder's, which must still exist */
    node_path bucket;
    node_path record;
    buffer data; /* empty to remove the record */
} put_request;

static const reply *send_put(pipeline *pipeline, const put_request *put, bool create)
{
    const char *path = put->record.text;
    int size = (int)put->data.size;
    zoo_op_t operations[3];
    zoo_check_op_init(&operations[0], put->entry.text, -1);
    if (!size) {
        zoo_delete_op_init(&operations[1], path, -1);
    } else if (!create) {
        zoo_set_op_init(&operations[1], path, put->data.bytes, size, -1, NULL);
    } else {
        zoo_create_op_init(&operations[1], path, put->data.bytes, size, pipeline->store->acl, ZOO_PERSISTENT,
                           NULL, 0);
        zoo_set_op_init(&operations[2], put->bucket.text, "", 0, -1, NULL);
    }
    return send_multi(pipeline, operations, size && create ? 3 : 2);
}

/* Tries to replace the record, then to create it, and then to create its bucket first. */
static onelock_status run_put(pipeline *pipeline, const put_request *put)
{
    bool create = false;
    const reply *bucket = NULL;
    for (int round = 0; round < ROUNDS_MAX; round++) {
        const reply *reply = send_put(pipeline, put, create);
        const struct reply *children = create ? send_list(pipeline, put->bucket.text) : NULL;
        onelock_status status = pipeline_wait(pipeline);
        if (status != ONELOCK_OK || reply->results[0].err == ZNONODE) {
            return status == ONELOCK_OK ? ONELOCK_LOST : status;
        }
        if (reply->code == ZOK || (reply->code == ZNONODE && !put->data.size)) {
            if (children) {
                delete_expired(pipeline, &put->bucket, children->data);
            }
            return ONELOCK_OK;
        }
        if (reply->code != ZNONODE && reply->code != ZNODEEXISTS) {
            return describe_node_error(reply->code, put->record.text, pipeline->error);
        }
        if (create && reply->code == ZNONODE) {
            if (bucket) {
                int code = bucket->code == ZNONODE ? ZNOAUTH : bucket->code;
                return describe_node_error(code, put->bucket.text, pipeline->error);
            }
            bucket = send_create_all(pipeline, put->bucket.text);
        }
        create = reply->code == ZNONODE;
    }
    return error_set(pipeline->error, ONELOCK_UNAVAILABLE, "other clients keep changing %.300s",
                     put->record.text);
}

onelock_status zookeeper_put_record(void *handle, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    zookeeper_store *store = handle;
    pipeline *pipeline = pipeline_begin_existing(store, deadline, error);
    if (!pipeline) {
        return error->status;
    }
    queue_entry entry;
    bool holds = entries_get(&store->entries, holder, false, &entry) && entry.token == holder->token;
    put_request put = {entry_path(store, &entry), bucket_path(store->root, holder->name),
                       .record = record_path(store->root, holder->name)};
    onelock_status status = holds ? ONELOCK_OK : ONELOCK_LOST;
    if (holds && record->bytes && !record_data_write(&put.data, record)) {
        status = error_no_memory(error);
    }
    status = status == ONELOCK_OK ? pipeline_wait_connected(pipeline) : status;
    status = status == ONELOCK_OK ? run_put(pipeline, &put) : status;
    size_t size = put.data.size;
    bool may_be_too_large = size >= LARGE_RECORD && pipeline->failure == ZCONNECTIONLOSS;
    buffer_free(&put.data);
    pipeline_end(pipeline);
    size_t overhead =
        PUT_OVERHEAD + strlen(put.entry.text) + strlen(put.bucket.text) + strlen(put.record.text);
    if (may_be_too_large && try_request_size(store, size + overhead, deadline) == ONELOCK_EXHAUSTED) {
        return error_set(error, ONELOCK_EXHAUSTED,
                         "the server refuses a result of %zu bytes: raise its jute.maxbuffer to the default",
                         size);
    }
    return status;
}
