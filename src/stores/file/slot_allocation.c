#include "stores/file/slot_allocation.h"

enum {
    /* A name with this many entries does not add rows to its column while the column has free slots. */
    MANY_ENTRIES = 4
};

/* A live owner's slot is never taken, even long past its lease: the owner may be frozen, and write later. */
static bool is_abandoned(const table *table, const slot *slot, uint64_t owner, nanos now,
                         uint64_t *live_owner)
{
    if (owner == *live_owner || slot->expires > now) {
        return false;
    }
    if (table_owner_is_alive(table, owner)) {
        *live_owner = owner;
        return false;
    }
    return true;
}

/* A search for a slot that is free or abandoned. */
typedef struct slot_search {
    const queue *queue;
    uint64_t live_owner; /* the last owner that was found alive */
    slot *taken;
    onelock_error *error;
} slot_search;

/* BUSY if the slot is in use. */
static onelock_status try_slot(slot_search *search, uint32_t number)
{
    const table *table = search->queue->table;
    uint32_t row = number / COLUMNS;
    int failure = row < table_rows(table) ? 0 : table_grow(table, row + 1);
    if (failure) {
        return file_error(search->error, failure, "extend", table->path.text);
    }
    slot *slot = table_slot(table, number);
    uint64_t ticket = slot->ticket;
    uint64_t owner = slot->owner;
    if (owner && !is_abandoned(table, slot, owner, search->queue->now, &search->live_owner)) {
        return ONELOCK_BUSY;
    }
    if (!table_can_write(table, slot)) {
        return table_disk_full(table, search->error);
    }
    if ((owner && !atomic_compare_exchange_strong(&slot->ticket, &ticket, 0)) ||
        !atomic_compare_exchange_strong(&slot->owner, &owner, table->owner)) {
        return ONELOCK_BUSY;
    }
    search->taken = slot;
    return ONELOCK_OK;
}

static onelock_status describe_full_table(onelock_error *error)
{
    return error_set(error, ONELOCK_EXHAUSTED,
                     "the lock table is full: its capacity is about 900,000 short keys");
}

/* The rows are a stack. They are only hints, so an update that is lost in a race does no harm. */
void push_free_row(const queue *queue, entry removed, const slot *freed)
{
    uint32_t row = row_of(queue->table, freed);
    name_summary *summary = summary_for(queue->table, queue->hash);
    if (removed.mode.kind != HOLD_EXCLUSIVE && !removed.is_overflow && row >= DENSE_ROWS_MIN &&
        table_can_write(queue->table, summary)) {
        PUT(summary->free_rows, summary->free_rows << 16 | row);
    }
}

/* Searches from the row that was freed last, up to `end`. It may take no slot. */
static void search_from_free_row(slot_search *search, uint32_t end)
{
    const queue *queue = search->queue;
    name_summary *summary = summary_for(queue->table, queue->hash);
    uint64_t rows = summary->free_rows;
    uint32_t row = (uint16_t)rows;
    if (!row || !table_can_write(queue->table, summary)) {
        return;
    }
    while (row < end && try_slot(search, row++ * COLUMNS + queue->column) == ONELOCK_BUSY) {
    }
    /* When the stack is empty, the next search continues where this one has stopped. */
    PUT(summary->free_rows, rows >> 16 ? rows >> 16 : row);
}

onelock_status allocate_in_column(const queue *queue, const new_entry *content, slot **taken)
{
    onelock_error *error = &content->request->result;
    const table *table = queue->table;
    uint32_t column = queue->column;
    uint32_t dense = dense_rows(table, column);
    uint32_t used_rows = table_used_rows(table, column);
    slot_search search = {queue, table->owner, NULL, NULL};
    uint32_t tried_rows = used_rows < dense ? used_rows : dense;
    if (content->entries_bound > DENSE_ROWS_MIN) {
        search_from_free_row(&search, tried_rows);
    }
    onelock_status status = search.taken ? ONELOCK_OK : ONELOCK_BUSY;
    size_t own_entries = 0;
    for (uint32_t row = 0;
         status == ONELOCK_BUSY && row < ROWS_MAX && (row < used_rows || own_entries < MANY_ENTRIES);
         row = next_row_for(queue->hash, dense, row + 1)) {
        status = try_slot(&search, row * COLUMNS + column);
        own_entries += status == ONELOCK_BUSY && column_slot(queue, row)->hash == queue->hash;
    }
    if (!search.taken) {
        search.error = error;
        /* After a failure, the search starts again at the first row, so that it reports the cause. */
        uint32_t row = status == ONELOCK_BUSY ? tried_rows : 0;
        for (status = ONELOCK_BUSY; status == ONELOCK_BUSY && row < ROWS_MAX; row++) {
            status = try_slot(&search, row * COLUMNS + column);
        }
        if (!search.taken) {
            return status == ONELOCK_BUSY ? describe_full_table(error) : status;
        }
        make_rows_dense(table, column, row);
    }
    raise_to(&table->file->used_rows[column], row_of(table, search.taken) + 1);
    *taken = search.taken;
    return ONELOCK_OK;
}

onelock_status allocate_overflow(const queue *queue, slot **taken, onelock_error *error)
{
    slot_search search = {queue, queue->table->owner, NULL, error};
    for (uint32_t number = OVERFLOW_START; number < OVERFLOW_END; number++) {
        onelock_status status = number % COLUMNS == queue->column ? ONELOCK_BUSY : try_slot(&search, number);
        if (status == ONELOCK_OK) {
            raise_to(&queue->table->file->overflow_end, number + 1);
            *taken = search.taken;
        }
        if (status != ONELOCK_BUSY) {
            return status;
        }
    }
    return describe_full_table(error);
}
