#include "stores/file/entry.h"

#include <string.h>

entry queue_find_own(const table *table, const subject *subject, uint64_t serial)
{
    uint32_t height = table_height(table, subject->column);
    for (uint32_t row = 0; row < height; row++) {
        slot *slot = &table->file->slots[row][subject->column];
        if (slot->serial != serial || slot->owner != table->owner) {
            continue;
        }
        entry found = entry_at(table, slot);
        if (found.slot && found.owner == table->owner && slot->serial == serial &&
            slot->ticket == found.ticket) {
            return found;
        }
    }
    return (entry){0};
}

/* The entry on the subject with the lowest ticket above `passed`, live or not. */
static entry next_after(const table *table, const subject *subject, uint64_t passed)
{
    entry next = {0};
    uint32_t height = table_height(table, subject->column);
    for (uint32_t row = 0; row < height; row++) {
        slot *slot = &table->file->slots[row][subject->column];
        if (slot->hash != subject->hash) {
            continue;
        }
        entry found = entry_at(table, slot);
        entry_text text;
        if (found.slot && found.ticket > passed && (!next.slot || found.ticket < next.ticket) &&
            slot->expires && entry_read(table, subject->column, found, &text) &&
            strcmp(text.name, subject->name) == 0) {
            next = found;
        }
    }
    return next;
}

static entry next_live(const table *table, const subject *subject, uint64_t passed, nanos now)
{
    entry next = next_after(table, subject, passed);
    while (next.slot && !entry_lives(table, next, now)) {
        next = next_after(table, subject, next.ticket);
    }
    return next;
}

entry queue_head(const table *table, const subject *subject, nanos now, size_t *count)
{
    entry head = next_live(table, subject, 0, now);
    if (count) {
        /* Those that join during the count are left out, so that it ends. */
        uint64_t newest = table->file->last_ticket;
        *count = 0;
        for (entry at = head; at.slot && at.ticket <= newest;
             at = next_live(table, subject, at.ticket, now)) {
            ++*count;
        }
    }
    return head;
}
