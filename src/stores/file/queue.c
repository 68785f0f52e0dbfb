#include "stores/file/queue.h"

enum {
    LONG_QUEUE = 16,
    MANY_ENDED = 8,
    LIVE_OWNERS = 251
};

/* Goes through the name's column, and then through the overflow slots if the column has a proxy. */
typedef struct queue_scan {
    const table *table;
    const subject *subject;
    uint32_t row;
    uint32_t height;
    uint32_t overflow_at; /* 0 until a proxy is seen */
} queue_scan;

static queue_scan scan_of(const table *table, const subject *subject)
{
    return (queue_scan){table, subject, .height = table_height(table, subject->column)};
}

/* The next slot that has the subject's hash and has not been seen to end. Proxies are left out. */
static inline slot *next_slot(queue_scan *scan)
{
    while (scan->row < scan->height) {
        slot *slot = &scan->table->file->slots[scan->row++][scan->subject->column];
        if (slot->hash != scan->subject->hash || !slot->expires) {
            continue;
        }
        if (slot->serial != PROXY_SERIAL) {
            return slot;
        }
        scan->overflow_at = OVERFLOW_START;
    }
    slot *slot = NULL;
    while (scan->overflow_at && (slot = next_overflow_slot(scan->table, scan->subject, &scan->overflow_at)) &&
           !slot->expires) {
    }
    return slot;
}

static inline entry next_candidate(queue_scan *scan, bool only_waiting)
{
    for (slot *slot; (slot = next_slot(scan));) {
        entry found = only_waiting && slot->since_ms ? (entry){0} : entry_at(scan->table, slot);
        if (found.slot) {
            return found;
        }
    }
    return (entry){0};
}

/* Asks the kernel only about the owner of the lowest ticket, and looks again if that has ended. */
static entry lowest_live(const table *table, const subject *subject, bool waiting, nanos now)
{
    for (int ended = 1;; ended++) {
        entry lowest = {0};
        queue_scan scan = scan_of(table, subject);
        for (entry found; (found = next_candidate(&scan, waiting)).slot;) {
            if ((!lowest.slot || found.ticket < lowest.ticket) && entry_is_on(table, subject, found)) {
                lowest = found;
            }
        }
        if (!lowest.slot || entry_lives(table, lowest, now)) {
            return lowest;
        }
        /* After many deaths, one pass ends them all, in place of one pass for each. */
        if (ended == MANY_ENDED) {
            queue_count(table, subject, UINT64_MAX, now);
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

bool queue_has_entry_below(const table *table, const subject *subject, uint64_t below, nanos now)
{
    queue_scan scan = scan_of(table, subject);
    for (entry found; (found = next_candidate(&scan, false)).slot;) {
        if (found.ticket < below && entry_is_on(table, subject, found) && entry_lives(table, found, now)) {
            return true;
        }
    }
    return false;
}

bool queue_surely_admits(const table *table, const subject *subject, uint64_t below, hold_mode mode)
{
    size_t count = 0;
    queue_scan scan = scan_of(table, subject);
    for (const slot *slot; (slot = next_slot(&scan));) {
        /* One with no number yet may be ahead. */
        uint64_t ticket = slot->ticket;
        bool is_ahead = ticket && (ticket < below || ticket & TICKET_UNDRAWN);
        if (is_ahead && !mode_admits(mode_of(slot->mode), ++count, mode)) {
            return false;
        }
    }
    return true;
}

bool queue_is_long(const table *table, const subject *subject, uint64_t below, nanos now)
{
    size_t count = 0;
    queue_scan scan = scan_of(table, subject);
    for (entry found; (found = next_candidate(&scan, true)).slot;) {
        if (found.ticket >= below || !entry_is_on(table, subject, found)) {
            continue;
        }
        /* Only the first is checked with the kernel, since each check takes longer the more handles there
         * are. */
        if ((count > 0 || entry_lives(table, found, now)) && ++count == LONG_QUEUE) {
            return true;
        }
    }
    return false;
}

bool queue_draw_tickets(const table *table, const subject *subject)
{
    queue_scan scan = scan_of(table, subject);
    for (slot *slot; (slot = next_slot(&scan));) {
        if (slot->ticket & TICKET_UNDRAWN && !entry_at(table, slot).slot &&
            !(table_can_write(table, slot) && table_can_write(table, table->file))) {
            return false;
        }
    }
    return true;
}

queue_census queue_count(const table *table, const subject *subject, uint64_t below, nanos now)
{
    queue_census census = {0};
    uint64_t live_owners[LIVE_OWNERS] = {0}; /* a cache, to ask the kernel once about each */
    queue_scan scan = scan_of(table, subject);
    for (entry found; (found = next_candidate(&scan, false)).slot;) {
        if (found.ticket >= below || !entry_is_on(table, subject, found)) {
            continue;
        }
        uint64_t *cached = &live_owners[found.owner % LIVE_OWNERS];
        if (!(*cached == found.owner && found.slot->expires > now) && !entry_lives(table, found, now)) {
            continue;
        }
        *cached = found.owner;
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
    queue_scan scan = scan_of(table, subject);
    for (entry found; head.slot && (found = next_candidate(&scan, false)).slot;) {
        bool holds =
            found.ticket == head.ticket || (head.mode.kind != HOLD_EXCLUSIVE && found.ticket < below);
        if (holds && entry_is_on(table, subject, found) && table_can_write(table, found.slot) &&
            entry_set_expiry(found, now, 0)) {
            ended = found;
        }
    }
    return ended;
}
