#include "stores/file/entry.h"

#include "base/error.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    TEXT_MAX = ENTRY_SLOTS_MAX * SLOT_TEXT
};

_Static_assert(NAME_LENGTH_MAX + ONELOCK_LABEL_MAX + HOST_LENGTH_MAX + 3 <= TEXT_MAX, "any text must fit");
_Static_assert(NAME_LENGTH_MAX + SLOT_TEXT <= TEXT_MAX, "so must a name and an overflow entry's text");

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

static uint32_t row_of(const table *table, const slot *slot)
{
    return table_slot_number(table, slot) / COLUMNS;
}

static slot *continuation(const table *table, uint32_t column, uint64_t more, size_t index)
{
    uint32_t row = (uint16_t)(more >> (16 * (index - 1)));
    return &table->file->slots[row < table_rows(table) ? row : 0][column];
}

/* A living owner's slot is never taken, even long past its lease: it may thaw, and go on writing. */
static bool is_abandoned(const table *table, const slot *slot, uint64_t owner, nanos now, uint64_t *living)
{
    if (owner == *living || slot->expires > now) {
        return false;
    }
    if (table_owner_lives(table, owner)) {
        *living = owner;
        return false;
    }
    return true;
}

/* Takes the first slot that is free or abandoned: in the column, or among the overflow slots outside it. */
static onelock_status allocate(const table *table, uint32_t column, bool overflow, nanos now, slot **taken,
                               onelock_error *error)
{
    uint64_t living = table->owner;
    uint32_t end = overflow ? OVERFLOW_END : ROWS_MAX * COLUMNS;
    for (uint32_t number = overflow ? OVERFLOW_START : column; number < end;
         number += overflow ? 1 : COLUMNS) {
        uint32_t row = number / COLUMNS;
        int failure = row < table_rows(table) ? 0 : table_grow(table, row + 1);
        if (failure) {
            return file_error(error, failure, "extend", table->path.text);
        }
        slot *slot = table_slot(table, number);
        uint64_t ticket = slot->ticket;
        uint64_t owner = slot->owner;
        if ((overflow && number % COLUMNS == column) ||
            (owner && !is_abandoned(table, slot, owner, now, &living))) {
            continue;
        }
        if (!table_can_write(table, slot)) {
            return table_disk_full(table, error);
        }
        if ((!owner || atomic_compare_exchange_strong(&slot->ticket, &ticket, 0)) &&
            atomic_compare_exchange_strong(&slot->owner, &owner, table->owner)) {
            raise_to(overflow ? &table->file->overflow_end : &table->file->heights[column],
                     (overflow ? number : row) + 1);
            *taken = slot;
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

/* What differs between the kinds of entry. */
typedef struct entry_fields {
    uint64_t serial;
    uint32_t mode;
    int64_t since_ms;
    uint64_t more;
    size_t text_size;
    uint64_t drawn_before; /* tells apart the entries of one take, which may add several */
} entry_fields;

static uint32_t stored_mode(hold_mode mode)
{
    return mode.kind | mode.permits << 8;
}

static onelock_status publish(const table *table, const subject *subject, const entry_draft *draft,
                              slot *first, entry_fields fields, entry *added, onelock_error *error)
{
    PUT(first->hash, subject->hash);
    PUT(first->expires, draft->expires);
    PUT(first->serial, fields.serial);
    PUT(first->since_ms, fields.since_ms);
    PUT(first->more, fields.more);
    PUT(first->pid, draft->pid);
    PUT(first->text_size, (uint32_t)fields.text_size);
    PUT(first->mode, fields.mode);
    /* Shown before its number is drawn: whoever does not see the entry has a lower number than it will get.
     */
    const uint64_t unique[] = {table->owner, draft->request->serial, draft->request->round,
                               fields.drawn_before};
    first->ticket = TICKET_UNDRAWN | XXH3_64bits(unique, sizeof unique);
    *added = entry_at(table, first);
    if (added->slot) {
        return ONELOCK_OK;
    }
    return first->ticket & TICKET_UNDRAWN && table->disk_nearly_full
               ? table_disk_full(table, error)
               : error_set(error, ONELOCK_UNAVAILABLE, "the lock table was overwritten");
}

size_t entry_slots_for(const subject *subject, const entry_draft *draft)
{
    return slots_for(subject->length + strlen(draft->request->label) + strlen(draft->host) + 3);
}

static onelock_status add_to_column(const table *table, const subject *subject, const entry_draft *draft,
                                    entry_fields fields, entry *added, onelock_error *error)
{
    char text[TEXT_MAX + 8];
    char *end = mempcpy(text, subject->name, subject->length + 1);
    end = stpcpy(stpcpy(end, draft->request->label) + 1, draft->host) + 1;
    memset(end, 0, 8);
    size_t size = fields.text_size = (size_t)(end - text);

    slot *slots[ENTRY_SLOTS_MAX] = {0};
    size_t count = 0;
    do {
        onelock_status status = allocate(table, subject->column, false, draft->now, &slots[count], error);
        if (!slots[count]) {
            while (count > 0) {
                slots[--count]->owner = 0;
            }
            return status;
        }
        write_text(slots[count], text + count * SLOT_TEXT, size - count * SLOT_TEXT);
        fields.more |= count ? (uint64_t)row_of(table, slots[count]) << (16 * (count - 1)) : 0;
    } while (++count < slots_for(size));
    return publish(table, subject, draft, slots[0], fields, added, error);
}

onelock_status entry_add(const table *table, const subject *subject, const entry_draft *draft, entry *added,
                         onelock_error *error)
{
    entry_fields fields = {draft->request->serial, .mode = stored_mode(draft->request->mode)};
    return add_to_column(table, subject, draft, fields, added, error);
}

/* Gives the slots of an entry to another owner, the first slot last. */
static void change_owner(const table *table, uint32_t column, entry entry, uint64_t more, size_t text_size,
                         uint64_t owner)
{
    size_t count = slots_for(text_size);
    for (size_t i = 1; i < count && i < ENTRY_SLOTS_MAX; i++) {
        slot *part = continuation(table, column, more, i);
        if (table_can_write(table, part)) {
            atomic_compare_exchange_strong(&part->owner, &(uint64_t){entry.owner}, owner);
        }
    }
    atomic_compare_exchange_strong(&entry.slot->owner, &entry.owner, owner);
}

onelock_status entry_add_proxy(const table *table, const subject *subject, const entry_draft *draft,
                               entry *added, onelock_error *error)
{
    /* Version 0.1.0 would count a proxy as one permit, so a proxy for permits is exclusive. */
    entry_fields fields = {
        PROXY_SERIAL, draft->request->mode.kind == HOLD_SHARED ? HOLD_SHARED : HOLD_EXCLUSIVE,
        .since_ms = clock_read(CLOCK_REALTIME) / MILLISECOND, .drawn_before = table->file->last_ticket};
    onelock_status status = add_to_column(table, subject, draft, fields, added, error);
    if (status == ONELOCK_OK) {
        /* Now it is ready: it lives while any handle has the lock on all proxy owners. */
        uint64_t owner = PROXY_OWNERS | added->ticket;
        change_owner(table, subject->column, *added, added->slot->more, added->slot->text_size, owner);
        added->owner = owner;
    }
    return status;
}

onelock_status entry_add_overflow(const table *table, const subject *subject, const entry_draft *draft,
                                  entry proxy, entry *added, onelock_error *error)
{
    slot *slot = NULL;
    onelock_status status = allocate(table, subject->column, true, draft->now, &slot, error);
    if (!slot) {
        return status;
    }
    /* The name is empty, since the proxy has it. Beside a very long label, the host's name is cut short. */
    char text[TEXT_MAX] = "";
    stpcpy(stpcpy(text + 1, draft->request->label) + 1, draft->host);
    text[SLOT_TEXT - 1] = '\0';
    write_text(slot, text, SLOT_TEXT);
    entry_fields fields = {draft->request->serial, stored_mode(draft->request->mode) | MODE_OVERFLOW,
                           .more = proxy_link(table, proxy), .text_size = SLOT_TEXT,
                           .drawn_before = table->file->last_ticket};
    return publish(table, subject, draft, slot, fields, added, error);
}

void entry_remove(const table *table, const subject *subject, entry own)
{
    uint64_t more = own.slot->more;
    size_t count = slots_for(own.slot->text_size);
    own.slot->ticket = 0;
    PUT(own.slot->expires, 0);
    for (size_t i = 1; i < count && i < ENTRY_SLOTS_MAX; i++) {
        slot *part = continuation(table, subject->column, more, i);
        if (table_can_write(table, part)) {
            PUT(part->owner, 0);
        }
    }
    PUT(own.slot->owner, 0);
}

void entry_free_proxy(const table *table, uint32_t column, entry proxy)
{
    uint64_t more = proxy.slot->more;
    size_t text_size = proxy.slot->text_size;
    if (atomic_compare_exchange_strong(&proxy.slot->ticket, &proxy.ticket, 0)) {
        change_owner(table, column, proxy, more, text_size, 0);
    }
}

entry entry_at(const table *table, slot *slot)
{
    uint64_t ticket = slot->ticket;
    if (ticket & TICKET_UNDRAWN && table_can_write(table, slot) && table_can_write(table, table->file)) {
        atomic_compare_exchange_strong(&slot->ticket, &ticket, table_draw(table));
        ticket = slot->ticket;
    }
    /* Undrawn again is a newer entry, which stands behind anything that the caller has. */
    uint64_t owner = slot->owner;
    uint32_t mode = slot->mode;
    if (!ticket || ticket & TICKET_UNDRAWN || slot->ticket != ticket) {
        return (entry){0};
    }
    return (entry){slot, ticket, owner, mode_of(mode), mode & MODE_OVERFLOW};
}

uint64_t entry_note(const table *table, entry own)
{
    return table_slot_number(table, own.slot) + 1;
}

entry entry_of_request(const table *table, const driver_request *request)
{
    /* The note may be about a table that has been replaced. */
    if (request->driver_data == 0 || request->driver_data > table_rows(table) * COLUMNS) {
        return (entry){0};
    }
    slot *slot = table_slot(table, (uint32_t)request->driver_data - 1);
    entry found = slot->owner == table->owner ? entry_at(table, slot) : (entry){0};
    bool is_own = found.slot && found.owner == table->owner && slot->serial == request->serial &&
                  slot->ticket == found.ticket;
    return is_own ? found : (entry){0};
}

uint64_t proxy_link(const table *table, entry proxy)
{
    return proxy.ticket * ROWS_MAX + row_of(table, proxy.slot);
}

entry entry_proxy(const table *table, entry overflow)
{
    uint64_t link = overflow.slot->more;
    if (link % ROWS_MAX >= table_rows(table)) {
        return (entry){0};
    }
    entry proxy = entry_at(table, &table->file->slots[link % ROWS_MAX][overflow.slot->hash % COLUMNS]);
    bool is_running = proxy.slot && proxy_link(table, proxy) == link && proxy.slot->expires;
    return is_running ? proxy : (entry){0};
}

/* `text` has room for the longest text and three more bytes. */
static bool read_text(const table *table, uint32_t column, entry entry, size_t most, char *text)
{
    size_t size = entry.slot->text_size;
    size = size < most ? size : most;
    uint64_t more = entry.slot->more;
    for (size_t i = 0; i * 8 < size; i++) {
        slot *part = i < SLOT_WORDS ? entry.slot : continuation(table, column, more, i / SLOT_WORDS);
        uint64_t word = part->text[i % SLOT_WORDS];
        memcpy(text + i * 8, &word, sizeof word);
    }
    memset(text + size, 0, 3);
    return entry.slot->ticket == entry.ticket;
}

bool entry_read(const table *table, uint32_t column, entry entry, entry_text *text)
{
    struct entry named = entry.is_overflow ? entry_proxy(table, entry) : entry;
    if (!named.slot || !read_text(table, column, named, TEXT_MAX, text->name)) {
        return false;
    }
    /* An overflow entry's own text starts with an empty name, which takes the place of this name's end. */
    char *name_end = text->name + strnlen(text->name, entry.is_overflow ? NAME_LENGTH_MAX : TEXT_MAX);
    bool whole = !entry.is_overflow || read_text(table, column, entry, SLOT_TEXT, name_end);
    text->label = strchr(name_end, '\0') + 1;
    text->host = strchr(text->label, '\0') + 1;
    return whole;
}

bool entry_is_on(const table *table, const subject *subject, entry entry)
{
    entry_text text;
    struct entry named = entry.is_overflow ? entry_proxy(table, entry) : entry;
    return named.slot && read_text(table, subject->column, named, subject->length + 1, text.name) &&
           strcmp(text.name, subject->name) == 0 && entry.slot->ticket == entry.ticket;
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

bool entry_is_unexpired(const table *table, entry entry, nanos now)
{
    return entry.slot->expires > now && (!entry.is_overflow || entry_proxy(table, entry).slot);
}

bool entry_lives(const table *table, entry entry, nanos now)
{
    if (entry.is_overflow && !entry_proxy(table, entry).slot) {
        return false;
    }
    nanos seen = entry.slot->expires;
    while (seen && entry.slot->ticket == entry.ticket) {
        if ((seen > now && table_owner_lives(table, entry.owner)) || !table_can_write(table, entry.slot)) {
            return true;
        }
        /* This races with a late renewal, and only one of the two succeeds. */
        if (atomic_compare_exchange_strong(&entry.slot->expires, &seen, 0)) {
            break;
        }
    }
    return false;
}
