#include "stores/file/entry.h"

#include "base/error.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    TEXT_MAX = ENTRY_SLOTS_MAX * SLOT_TEXT
};

_Static_assert(NAME_LENGTH_MAX + ONELOCK_LABEL_MAX + HOST_LENGTH_MAX + 3 <= TEXT_MAX, "any text must fit");

#define PUT(place, value) atomic_store_explicit(&(place), (value), memory_order_release)

subject subject_of(const char *name, size_t length)
{
    uint64_t hash = XXH3_64bits(name, length);
    return (subject){name, length, hash, (uint32_t)(hash % COLUMNS)};
}

static size_t slots_for(size_t text_size)
{
    return (text_size + SLOT_TEXT - 1) / SLOT_TEXT;
}

static slot *continuation(const table *table, uint32_t column, uint64_t more, size_t index)
{
    uint32_t row = (uint16_t)(more >> (16 * (index - 1)));
    return &table->file->slots[row < table_rows(table) ? row : 0][column];
}

static bool seize(const table *table, slot *slot, uint64_t from)
{
    return slot->owner == from && atomic_compare_exchange_strong(&slot->owner, &from, table->owner);
}

/* A living owner's slot is never taken, even long past its lease: it may thaw, and go on writing. */
static bool seize_from_dead(const table *table, slot *slot, nanos now, uint64_t *living)
{
    uint64_t ticket = slot->ticket;
    uint64_t owner = slot->owner;
    if (owner == *living || slot->expires > now) {
        return false;
    }
    if (owner && table_owner_lives(table, owner)) {
        *living = owner;
        return false;
    }
    return owner && atomic_compare_exchange_strong(&slot->ticket, &ticket, 0) && seize(table, slot, owner);
}

static onelock_status allocate(const table *table, uint32_t column, uint32_t *row, onelock_error *error)
{
    nanos now = table_now(table);
    uint64_t living = table->owner;
    for (*row = 0; *row < ROWS_MAX; ++*row) {
        int failure = *row < table_rows(table) ? 0 : table_grow(table, *row + 1);
        if (failure) {
            return error_system(error, failure, "cannot extend the lock table");
        }
        slot *slot = &table->file->slots[*row][column];
        if (seize(table, slot, 0) || seize_from_dead(table, slot, now, &living)) {
            raise_to(&table->file->heights[column], *row + 1);
            return ONELOCK_OK;
        }
    }
    return error_set(error, ONELOCK_EXHAUSTED,
                     "the lock table is full: it has room for about 900,000 short keys");
}

static void write_text(slot *slot, const char *text, size_t size)
{
    for (size_t i = 0; i < SLOT_WORDS && i * 8 < size; i++) {
        uint64_t word;
        memcpy(&word, text + i * 8, sizeof word);
        PUT(slot->text[i], word);
    }
}

onelock_status entry_add(const table *table, const subject *subject, const entry_draft *draft, entry *added,
                         onelock_error *error)
{
    char text[TEXT_MAX + 8];
    char *end = mempcpy(text, subject->name, subject->length + 1);
    end = stpcpy(stpcpy(end, draft->request->label) + 1, draft->host) + 1;
    memset(end, 0, 8);
    size_t size = (size_t)(end - text);

    slot *slots[ENTRY_SLOTS_MAX];
    uint64_t more = 0;
    size_t count = 0;
    do {
        uint32_t row;
        onelock_status status = allocate(table, subject->column, &row, error);
        if (status != ONELOCK_OK) {
            while (count > 0) {
                slots[--count]->owner = 0;
            }
            return status;
        }
        slots[count] = &table->file->slots[row][subject->column];
        write_text(slots[count], text + count * SLOT_TEXT, size - count * SLOT_TEXT);
        more |= count ? (uint64_t)row << (16 * (count - 1)) : 0;
    } while (++count < slots_for(size));

    slot *first = slots[0];
    PUT(first->hash, subject->hash);
    PUT(first->expires, draft->expires);
    PUT(first->serial, draft->request->serial);
    PUT(first->since_ms, 0);
    PUT(first->more, more);
    PUT(first->pid, draft->pid);
    PUT(first->text_size, (uint32_t)size);
    PUT(first->mode, draft->request->mode.kind | draft->request->mode.permits << 8);
    /* Shown before its number is drawn: whoever does not see the entry has a lower number than it will get.
     */
    const uint64_t unique[] = {table->owner, draft->request->serial, draft->request->round};
    first->ticket = TICKET_UNDRAWN | XXH3_64bits(unique, sizeof unique);
    *added = entry_at(table, first);
    return added->slot ? ONELOCK_OK : error_set(error, ONELOCK_UNAVAILABLE, "the lock table was overwritten");
}

void entry_remove(const table *table, const subject *subject, entry own)
{
    uint64_t more = own.slot->more;
    size_t count = slots_for(own.slot->text_size);
    own.slot->ticket = 0;
    PUT(own.slot->expires, 0);
    for (size_t i = 1; i < count && i < ENTRY_SLOTS_MAX; i++) {
        PUT(continuation(table, subject->column, more, i)->owner, 0);
    }
    PUT(own.slot->owner, 0);
}

entry entry_at(const table *table, slot *slot)
{
    uint64_t ticket = slot->ticket;
    if (ticket & TICKET_UNDRAWN) {
        atomic_compare_exchange_strong(&slot->ticket, &ticket, table_draw(table));
        ticket = slot->ticket;
    }
    /* Undrawn again is a newer entry, which stands behind anything that the caller has. */
    uint64_t owner = slot->owner;
    uint32_t mode = slot->mode;
    bool settled = ticket && !(ticket & TICKET_UNDRAWN) && slot->ticket == ticket;
    return settled ? (entry){slot, ticket, owner, {(hold_kind)(mode & 0xff), mode >> 8}} : (entry){0};
}

bool entry_read(const table *table, uint32_t column, entry entry, entry_text *text)
{
    size_t size = entry.slot->text_size;
    size = size < TEXT_MAX ? size : TEXT_MAX;
    uint64_t more = entry.slot->more;
    for (size_t i = 0; i * 8 < size; i++) {
        slot *part = i < SLOT_WORDS ? entry.slot : continuation(table, column, more, i / SLOT_WORDS);
        uint64_t word = part->text[i % SLOT_WORDS];
        memcpy(text->name + i * 8, &word, sizeof word);
    }
    memset(text->name + size, 0, 3);
    text->label = strchr(text->name, '\0') + 1;
    text->host = strchr(text->label, '\0') + 1;
    return entry.slot->ticket == entry.ticket;
}

bool entry_set_expiry(entry entry, nanos now, nanos expires)
{
    nanos seen = entry.slot->expires;
    while (seen > now && entry.slot->ticket == entry.ticket) {
        if (atomic_compare_exchange_strong(&entry.slot->expires, &seen, expires)) {
            return true;
        }
    }
    return false;
}

bool entry_lives(const table *table, entry entry, nanos now)
{
    nanos seen = entry.slot->expires;
    while (seen && entry.slot->ticket == entry.ticket) {
        if (seen > now && table_owner_lives(table, entry.owner)) {
            return true;
        }
        /* This races with a late renewal, and only one of the two succeeds. */
        if (atomic_compare_exchange_strong(&entry.slot->expires, &seen, 0)) {
            break;
        }
    }
    return false;
}
