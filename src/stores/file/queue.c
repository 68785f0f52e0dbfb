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

/* The entry in that row, if it has the subject's hash and has not been seen to end. */
static entry candidate_at(const table *table, const subject *subject, uint32_t row)
{
    slot *slot = &table->file->slots[row][subject->column];
    entry found = slot->hash == subject->hash ? entry_at(table, slot) : (entry){0};
    return found.slot && slot->expires ? found : (entry){0};
}

static bool is_on(const table *table, const subject *subject, entry candidate)
{
    entry_text text;
    return entry_read(table, subject->column, candidate, &text) && strcmp(text.name, subject->name) == 0;
}

/* Asks the kernel only about the owner of the lowest ticket, and looks again if that has ended. */
static entry lowest_live(const table *table, const subject *subject, bool waiting, nanos now)
{
    for (;;) {
        entry lowest = {0};
        uint32_t height = table_height(table, subject->column);
        for (uint32_t row = 0; row < height; row++) {
            entry found = candidate_at(table, subject, row);
            if (found.slot && (!lowest.slot || found.ticket < lowest.ticket) &&
                !(waiting && found.slot->since_ms) && is_on(table, subject, found)) {
                lowest = found;
            }
        }
        if (!lowest.slot || entry_lives(table, lowest, now)) {
            return lowest;
        }
    }
}

entry queue_head(const table *table, const subject *subject, nanos now)
{
    return lowest_live(table, subject, false, now);
}

entry queue_first_waiter(const table *table, const subject *subject, nanos now)
{
    return lowest_live(table, subject, true, now);
}

queue_census queue_count(const table *table, const subject *subject, uint64_t below, nanos now)
{
    queue_census census = {0};
    uint32_t height = table_height(table, subject->column);
    for (uint32_t row = 0; row < height; row++) {
        entry found = candidate_at(table, subject, row);
        if (!found.slot || found.ticket >= below || !is_on(table, subject, found) ||
            !entry_lives(table, found, now)) {
            continue;
        }
        census.mixed |= census.count++ > 0 && !same_mode(census.head.mode, found.mode);
        census.granted += found.slot->since_ms != 0;
        census.head = !census.head.slot || found.ticket < census.head.ticket ? found : census.head;
    }
    return census;
}

entry queue_end_holds(const table *table, const subject *subject, nanos now)
{
    /* The head counts as a holder even before it has noticed. Whoever this lets in is spared. */
    entry head = queue_head(table, subject, now);
    entry waiter = queue_first_waiter(table, subject, now);
    uint64_t below = waiter.slot ? waiter.ticket : table->file->last_ticket + 1;
    entry ended = {0};
    uint32_t height = table_height(table, subject->column);
    for (uint32_t row = 0; head.slot && row < height; row++) {
        entry found = candidate_at(table, subject, row);
        bool holds =
            found.ticket == head.ticket || (head.mode.kind != HOLD_EXCLUSIVE && found.ticket < below);
        if (found.slot && holds && is_on(table, subject, found) && entry_set_expiry(found, now, 0)) {
            ended = found;
        }
    }
    return ended;
}
