/* The list of a store's schedules. Not every store can list its records, so the list is a record too. Its
 * fields are each key and the time when its entry expires, in the order of the keys. */
#include "base/error.h"
#include "core/store.h"
#include "recipes/schedule/record.h"

#include <stdlib.h>

#define INDEX_KEY "onelock:1:schedules"

/* An entry lasts this much longer than needed, so that most runs need not write it. */
#define EXTRA_KEEP (7 * DAY)

typedef struct index_entry {
    char key[ONELOCK_KEY_MAX + 1];
    int64_t expires_ms;
} index_entry;

static bool next_entry(cursor *fields, index_entry *entry)
{
    return read_text_field(fields, entry->key, sizeof entry->key) &&
           read_number_field(fields, &entry->expires_ms);
}

/* The caller frees stored->bytes, which `fields` points into. */
static onelock_status read_index(onelock_store *store, const onelock_lock *lock, driver_record *stored,
                                 cursor *fields, onelock_error *error)
{
    record whole = {0};
    onelock_status status = record_get(store, INDEX_KEY, lock, stored, one_retry(store), error);
    status = status == ONELOCK_OK ? record_decode(stored, &whole, error) : status;
    *fields = (cursor){whole.result, whole.size};
    return status;
}

static bool needs_entry(onelock_store *store, const char *key, int64_t until_ms)
{
    driver_record stored;
    cursor fields;
    bool needed = read_index(store, NULL, &stored, &fields, NULL) == ONELOCK_OK;
    for (index_entry entry; needed && next_entry(&fields, &entry);) {
        needed = strcmp(entry.key, key) != 0 || entry.expires_ms < until_ms;
    }
    free(stored.bytes);
    return needed;
}

/* Copies the entries that have not expired and that sort on one side of `key`. Returns the latest expiry. */
static int64_t copy_entries(buffer *out, cursor fields, const char *key, bool before, int64_t now_ms)
{
    int64_t latest = 0;
    for (index_entry entry; next_entry(&fields, &entry);) {
        int order = strcmp(entry.key, key);
        if (entry.expires_ms > now_ms && (before ? order < 0 : order > 0)) {
            append_text_field(out, entry.key);
            append_number_field(out, entry.expires_ms);
            latest = later(latest, entry.expires_ms);
        }
    }
    return latest;
}

static void write_entry(onelock_store *store, const onelock_lock *lock, const char *key, int64_t now_ms,
                        int64_t expires_ms)
{
    driver_record stored;
    cursor fields;
    if (read_index(store, lock, &stored, &fields, NULL) == ONELOCK_OK) {
        buffer out = {0};
        int64_t latest = later(expires_ms, copy_entries(&out, fields, key, true, now_ms));
        append_text_field(&out, key);
        append_number_field(&out, expires_ms);
        latest = later(latest, copy_entries(&out, fields, key, false, now_ms));
        if (out.size <= ONELOCK_RESULT_MAX) {
            write_fields(lock, RECORD_DONE, &out, earlier(from_ms(latest - now_ms), RECORD_KEEP_MAX),
                         one_retry(store), NULL);
        }
        buffer_free(&out);
    }
    free(stored.bytes);
}

void index_add(onelock_store *store, const char *key, int64_t now_ms, nanos keep,
               onelock_canceller *canceller)
{
    int64_t until_ms = now_ms + keep / MILLISECOND;
    const onelock_options *options =
        ONELOCK_OPTIONS(.wait_ms = store->intervals.timeout / MILLISECOND, .canceller = canceller);
    onelock_lock *lock;
    if (needs_entry(store, key, until_ms) &&
        onelock_acquire(store, INDEX_KEY, options, &lock, NULL) == ONELOCK_OK) {
        write_entry(store, lock, key, now_ms, until_ms + EXTRA_KEEP / MILLISECOND);
        onelock_release(lock, NULL);
    }
}

onelock_status index_each(onelock_store *store, index_visitor *visit, void *data, onelock_error *error)
{
    driver_record stored;
    cursor fields;
    onelock_status status = read_index(store, NULL, &stored, &fields, error);
    for (index_entry entry; status == ONELOCK_OK && next_entry(&fields, &entry);) {
        status = visit(entry.key, data, error);
    }
    free(stored.bytes);
    return status;
}
