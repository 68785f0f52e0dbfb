/* Claims in the table. Those on one name stand in the order of their tickets, as in a bakery. */
#ifndef ONELOCK_STORES_FILE_ENTRY_H
#define ONELOCK_STORES_FILE_ENTRY_H

#include "stores/driver.h"
#include "stores/file/table.h"

/* A name, and where its entries are. */
typedef struct subject {
    const char *name;
    size_t length;
    uint64_t hash;
    uint32_t column;
} subject;

/* An entry as it was seen. `slot` is NULL for none. */
typedef struct entry {
    slot *slot;
    uint64_t ticket;
    uint64_t owner;
    hold_mode mode;
} entry;

typedef struct entry_text {
    const char *label;
    const char *host;
    char name[ENTRY_SLOTS_MAX * SLOT_TEXT + 3];
} entry_text;

typedef struct entry_draft {
    const driver_request *request;
    const char *host;
    int64_t pid;
    nanos expires;
} entry_draft;

subject subject_of(const char *name, size_t length);

/* ---- entry.c: one entry ---- */

/* Puts a claim at the back of its name's queue. */
onelock_status entry_add(const table *table, const subject *subject, const entry_draft *draft, entry *added,
                         onelock_error *error);

/* Frees one of this handle's entries. */
void entry_remove(const table *table, const subject *subject, entry own);

/* The entry that starts in a slot. Draws its ticket, if its owner has yet to. */
entry entry_at(const table *table, slot *slot);

/* False if the entry has gone meanwhile. */
bool entry_read(const table *table, uint32_t column, entry entry, entry_text *text);

/* Moves the end of a lease; 0 ends it. False if it had ended. */
bool entry_set_expiry(entry entry, nanos now, nanos expires);

/* False only once the entry has ended for good, so that whoever passes it need not look back. */
bool entry_lives(const table *table, entry entry, nanos now);

/* ---- queue.c: a name's entries ---- */

entry queue_find_own(const table *table, const subject *subject, uint64_t serial);

/* The live entry with the lowest ticket; of those that wait, for the second. */
entry queue_head(const table *table, const subject *subject, nanos now);
entry queue_first_waiter(const table *table, const subject *subject, nanos now);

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

#endif
