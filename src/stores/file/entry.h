/* Claims in the table. Those on one name stand in the order of their tickets, as in a bakery. */
#ifndef ONELOCK_STORES_FILE_ENTRY_H
#define ONELOCK_STORES_FILE_ENTRY_H

#include "driver/driver.h"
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
    bool is_overflow;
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
    nanos now;
    nanos expires;
} entry_draft;

subject subject_of(const char *name, size_t length);

static inline hold_mode mode_of(uint32_t stored)
{
    return (hold_mode){(hold_kind)(stored & 0xff), (stored & ~MODE_OVERFLOW) >> 8};
}

/* How many slots the entry takes in its name's column. */
size_t entry_slots_for(const subject *subject, const entry_draft *draft);

/* Each adds an entry at the back of the name's queue: an ordinary one, a proxy, or an overflow entry. */
onelock_status entry_add(const table *table, const subject *subject, const entry_draft *draft, entry *added,
                         onelock_error *error);
onelock_status entry_add_proxy(const table *table, const subject *subject, const entry_draft *draft,
                               entry *added, onelock_error *error);
onelock_status entry_add_overflow(const table *table, const subject *subject, const entry_draft *draft,
                                  entry proxy, entry *added, onelock_error *error);

/* Frees one of this handle's entries. Its slot must be writable. */
void entry_remove(const table *table, const subject *subject, entry own);

/* Frees a proxy that has ended, unless another process does. */
void entry_free_proxy(const table *table, uint32_t column, entry proxy);

/* The entry that starts in a slot. Draws its ticket, if its owner has yet to and the disk has room. */
entry entry_at(const table *table, slot *slot);

/* A request's `note` says which slot has its claim's entry. */
uint64_t entry_note(const table *table, entry own);
entry entry_of_request(const table *table, const driver_request *request);

/* What an overflow entry has in `more`: its proxy's row, and the low bits of its proxy's ticket. */
uint64_t proxy_link(const table *table, entry proxy);

/* An overflow entry's proxy, unless that has ended. */
entry entry_proxy(const table *table, entry overflow);

/* The next overflow slot with the subject's hash, or NULL. *at is a slot number, and starts at
 * OVERFLOW_START. */
static inline slot *next_overflow_slot(const table *table, const subject *subject, uint32_t *at)
{
    for (uint32_t end = table_overflow_end(table); *at < end;) {
        uint32_t number = (*at)++;
        slot *slot = table_slot(table, number);
        if (slot->hash == subject->hash && number % COLUMNS != subject->column) {
            return slot;
        }
    }
    return NULL;
}

/* False if the entry has gone meanwhile. */
bool entry_read(const table *table, uint32_t column, entry entry, entry_text *text);

/* Compares the names, since two may have one hash. False for an overflow entry whose proxy has ended. */
bool entry_is_on(const table *table, const subject *subject, entry entry);

/* Moves the end of a lease; 0 ends it. False if it had ended. Its slot must be writable. */
bool entry_set_expiry(entry entry, nanos now, nanos expires);

/* Whether its lease, and any proxy's, is still running. */
bool entry_is_unexpired(const table *table, entry entry, nanos now);

/* False only once the entry has ended for good, so that whoever passes it need not look back. */
bool entry_lives(const table *table, entry entry, nanos now);

#endif
