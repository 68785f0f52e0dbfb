/* status, ls and break. */
#include "stores/file/store.h"

#include <string.h>

enum {
    REPORTED_CACHE_SIZE = 61
};

/* False if the name is free. */
static bool report_holder(table *table, const char *name, driver_sink *sink)
{
    for (;;) {
        queue queue = queue_of(table, name, strlen(name));
        queue_summary summary = queue_summarize(&queue, ALL_TICKETS);
        entry head = summary.head;
        size_t holders = summary.granted ? summary.granted : 1;
        if (!head.slot) {
            return false;
        }
        onelock_info info = {
            .key = name,
            .held = true,
            .pid = head.slot->pid,
            .since_ms = head.slot->since_ms,
            .token = head.ticket,
            .remaining_ms = later(head.slot->expires - queue.now, 0) / MILLISECOND,
            .waiters = summary.count - holders,
            .holders = holders,
            .shared = head.mode.kind == HOLD_SHARED,
            .permits = head.mode.permits,
        };
        entry_text text;
        if (entry_read(table, queue.column, head, &text)) {
            info.label = text.label;
            info.host = text.host;
            sink->add(sink, &info);
            if (sink->add_claim) {
                queue_report_claims(&queue, head, sink);
            }
            return true;
        }
    }
}

onelock_status file_inspect(void *handle, const char *name, driver_sink *sink, nanos deadline,
                            onelock_error *error)
{
    (void)deadline;
    file_store *store = handle;
    onelock_status status = begin_table_use(store, NULL, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!report_holder(&store->table, name, sink)) {
        sink->add(sink, &(onelock_info){.key = name});
    }
    end_table_use(store);
    return ONELOCK_OK;
}

static void list_column(table *table, uint32_t column, const char *prefix, driver_sink *sink)
{
    entry reported[REPORTED_CACHE_SIZE] = {0}; /* so that a name with many entries is counted once */
    for (uint32_t row = 0; row < table_used_rows(table, column); row++) {
        entry found = entry_at(table, &table->file->slots[row][column]);
        entry_text text;
        /* An overflow entry is listed through its proxy. */
        if (!found.slot || found.is_overflow || !entry_read(table, column, found, &text) ||
            strncmp(text.name, prefix, strlen(prefix)) != 0) {
            continue;
        }
        queue queue = queue_of(table, text.name, strlen(text.name));
        entry *earlier = &reported[queue.hash % REPORTED_CACHE_SIZE];
        if (!earlier->slot || !entry_is_in(&queue, *earlier)) {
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
    onelock_status status = begin_table_use(store, NULL, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    for (uint32_t column = 0; column < COLUMNS; column++) {
        list_column(&store->table, column, prefix, sink);
    }
    end_table_use(store);
    return ONELOCK_OK;
}

onelock_status file_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                          nanos deadline, onelock_error *error)
{
    (void)force;
    (void)deadline;
    file_store *store = handle;
    onelock_status status = begin_table_use(store, NULL, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    queue queue = queue_of(&store->table, name, strlen(name));
    entry ended = queue_end_holds(&queue);
    *broken = ended.slot;
    if (*broken) {
        *token = ended.mode.kind == HOLD_EXCLUSIVE ? ended.ticket : 0;
        end_unused_proxies(&queue);
        wake_first_waiter(&queue);
    } else if (store->table.disk_nearly_full) {
        entry head = queue_head(&queue);
        status = head.slot && !table_can_write(&store->table, head.slot)
                     ? table_disk_full(&store->table, error)
                     : ONELOCK_OK;
    }
    end_table_use(store);
    return status;
}
