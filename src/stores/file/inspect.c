/* status, ls and break. */
#include "stores/file/file.h"
#include "stores/file/queue.h"

#include <string.h>

enum {
    REPORTED_MAX = 61
};

/* False if the name is free. */
static bool report_holder(const table *table, const char *name, driver_sink *sink)
{
    subject subject = subject_of(name, strlen(name));
    for (;;) {
        nanos now = table_now(table);
        queue_census census = queue_count(table, &subject, UINT64_MAX, now);
        entry head = census.head;
        size_t holders = census.granted ? census.granted : 1;
        if (!head.slot) {
            return false;
        }
        onelock_info info = {
            .key = name,
            .held = true,
            .pid = head.slot->pid,
            .since_ms = head.slot->since_ms,
            .token = head.ticket,
            .remaining_ms = later(head.slot->expires - now, 0) / MILLISECOND,
            .waiters = census.count - holders,
            .holders = holders,
            .shared = head.mode.kind == HOLD_SHARED,
            .permits = head.mode.permits,
        };
        entry_text text;
        if (entry_read(table, subject.column, head, &text)) {
            info.label = text.label;
            info.host = text.host;
            sink->add(sink, &info);
            return true;
        }
    }
}

onelock_status file_inspect(void *handle, const char *name, driver_sink *sink, nanos deadline,
                            onelock_error *error)
{
    (void)deadline;
    file_store *store = handle;
    onelock_status status = enter_table(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!report_holder(&store->table, name, sink)) {
        sink->add(sink, &(onelock_info){.key = name});
    }
    return leave_table(store);
}

static void list_column(const table *table, uint32_t column, const char *prefix, driver_sink *sink)
{
    entry reported[REPORTED_MAX] = {0}; /* a cache, so that a name with many entries is counted once */
    for (uint32_t row = 0; row < table_height(table, column); row++) {
        entry found = entry_at(table, &table->file->slots[row][column]);
        entry_text text;
        /* An overflow entry is listed through its proxy. */
        if (!found.slot || found.is_overflow || !entry_read(table, column, found, &text) ||
            strncmp(text.name, prefix, strlen(prefix)) != 0) {
            continue;
        }
        subject subject = subject_of(text.name, strlen(text.name));
        entry *earlier = &reported[subject.hash % REPORTED_MAX];
        if (!earlier->slot || !entry_is_on(table, &subject, *earlier)) {
            report_holder(table, text.name, sink);
            *earlier = found;
        }
    }
}

onelock_status file_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                         onelock_error *error)
{
    (void)force;
    file_store *store = handle;
    onelock_status status = enter_table(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    for (uint32_t column = 0; column < COLUMNS; column++) {
        list_column(&store->table, column, prefix, sink);
    }
    return leave_table(store);
}

onelock_status file_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                          nanos deadline, onelock_error *error)
{
    (void)force;
    (void)deadline;
    file_store *store = handle;
    onelock_status status = enter_table(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    subject subject = subject_of(name, strlen(name));
    nanos now = table_now(&store->table);
    entry ended = queue_end_holds(&store->table, &subject, now);
    *broken = ended.slot;
    if (*broken) {
        *token = ended.mode.kind == HOLD_EXCLUSIVE ? ended.ticket : 0;
        queue_end_unused_proxies(&store->table, &subject, now);
        ring_next(&store->table, &subject, now);
    } else if (store->table.disk_nearly_full) {
        entry head = queue_head(&store->table, &subject, now);
        status = head.slot && !table_can_write(&store->table, head.slot)
                     ? table_disk_full(&store->table, error)
                     : ONELOCK_OK;
    }
    leave_table(store);
    return status;
}
