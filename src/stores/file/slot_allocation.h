/* Finding a slot for a new queue entry, and making this handle its owner. */
#ifndef ONELOCK_STORES_FILE_SLOT_ALLOCATION_H
#define ONELOCK_STORES_FILE_SLOT_ALLOCATION_H

#include "stores/file/entry_count.h"

#define PUT(field, value) atomic_store_explicit(&(field), (value), memory_order_release)

static inline uint32_t row_of(const table *table, const slot *slot)
{
    return table_slot_number(table, slot) / COLUMNS;
}

/* Takes a slot in a row that the name may use, or else the column's first free slot. */
onelock_status allocate_in_column(const queue *queue, const new_entry *content, slot **taken);

/* Takes the first of the overflow slots outside the name's column. */
onelock_status allocate_overflow(const queue *queue, slot **taken, onelock_error *error);

/* Tells the next search where a slot of a removed entry was. */
void push_free_row(const queue *queue, entry removed, const slot *freed);

#endif
