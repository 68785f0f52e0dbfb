/* The entries of one name. */
#ifndef ONELOCK_STORES_FILE_QUEUE_H
#define ONELOCK_STORES_FILE_QUEUE_H

#include "stores/file/entry.h"

/* ---- queue.c: reading them, in the name's column and in the overflow slots ---- */

/* The live entry with the lowest ticket; of those that wait, for the second. */
entry queue_head(const table *table, const subject *subject, nanos now);
entry queue_first_waiter(const table *table, const subject *subject, nanos now);

/* Whether any live entry has a ticket below that number. */
bool queue_has_entry_below(const table *table, const subject *subject, uint64_t below, nanos now);

/* Whether the entries below that ticket would admit the mode even if all were live. Makes no system call. */
bool queue_surely_admits(const table *table, const subject *subject, uint64_t below, hold_mode mode);

/* Whether many entries wait ahead of that ticket, and at least one of them is live. */
bool queue_is_long(const table *table, const subject *subject, uint64_t below, nanos now);

/* Draws the tickets that their owners have yet to. False if the disk is too full for that. */
bool queue_draw_tickets(const table *table, const subject *subject);

/* The live entries with tickets below some number. */
typedef struct queue_census {
    entry head;
    size_t count;
    size_t granted;
    bool mixed; /* in their modes */
} queue_census;

queue_census queue_count(const table *table, const subject *subject, uint64_t below, nanos now);

/* Returns one of those that it ended. */
entry queue_end_holds(const table *table, const subject *subject, nanos now);

/* ---- overflow.c: changing them, and the proxies that overflow entries need ---- */

/* Puts a claim at the back of its name's queue. */
onelock_status queue_add(table *table, const subject *subject, const entry_draft *draft, entry *added,
                         onelock_error *error);

/* Gives one of this handle's entries a new end of its lease: OK, LOST, or EXHAUSTED on a full disk. */
onelock_status queue_renew(const table *table, entry own, nanos now, nanos expires, onelock_error *error);

/* Ends the proxies that have no live entry left, so that version 0.1.0 need not wait for their leases. */
void queue_end_unused_proxies(const table *table, const subject *subject, nanos now);

#endif
