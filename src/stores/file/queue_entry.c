/* Adding, reading and removing one queue entry, with atomic operations and no lock. */
#include "stores/file/entry_count.h"
#include "stores/file/slot_allocation.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    TEXT_MAX = ENTRY_SLOTS_MAX * SLOT_TEXT,
    /* To read fewer rows than this is faster than the system call that allows skipping them. */
    SKIPPED_ROWS_MIN = 32
};

_Static_assert(NAME_LENGTH_MAX + ONELOCK_LABEL_MAX + HOST_LENGTH_MAX + 3 <= TEXT_MAX, "any text must fit");
_Static_assert(NAME_LENGTH_MAX + SLOT_TEXT <= TEXT_MAX, "a name and an overflow entry's text must fit");

queue queue_of(table *table, const char *name, size_t length)
{
    uint64_t hash = XXH3_64bits(name, length);
    return (queue){table, name, length, hash, (uint32_t)(hash % COLUMNS), table_now(table), false};
}

queue queue_for_lookup(const queue *queue)
{
    const table *table = queue->table;
    struct queue lookup = *queue;
    lookup.skips_rows =
        table_used_rows(table, queue->column) > dense_rows(table, queue->column) + SKIPPED_ROWS_MIN &&
        !table_may_have_old_handles(table);
    return lookup;
}

void queue_prefetch(const queue *queue)
{
    uint32_t dense = dense_rows(queue->table, queue->column);
    uint32_t used_rows = table_used_rows(queue->table, queue->column);
    for (uint32_t row = dense; row < used_rows && (row = next_row_for(queue->hash, dense, row)) < used_rows;
         row++) {
        __builtin_prefetch(column_slot(queue, row));
    }
}

static size_t slots_for(size_t text_size)
{
    return (text_size + SLOT_TEXT - 1) / SLOT_TEXT;
}

static slot *continuation(const table *table, uint32_t column, uint64_t other_slots, size_t index)
{
    uint32_t row = (uint16_t)(other_slots >> (16 * (index - 1)));
    return &table->file->slots[row < table_rows(table) ? row : 0][column];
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
    uint64_t other_slots;
    size_t text_size;
    uint64_t last_ticket; /* makes the unassigned ticket unique when one take adds several entries */
} entry_fields;

static onelock_status publish(const queue *queue, const new_entry *content, slot *first, entry_fields fields,
                              entry *added)
{
    const table *table = queue->table;
    PUT(first->hash, queue->hash);
    PUT(first->expires, content->expires);
    PUT(first->serial, fields.serial);
    PUT(first->since_ms, fields.since_ms);
    PUT(first->other_slots, fields.other_slots);
    PUT(first->pid, content->identity->pid);
    PUT(first->text_size, (uint32_t)fields.text_size);
    PUT(first->mode, fields.mode);
    /* As in Lamport's bakery algorithm, the entry is visible before it gets its number. So a process that has
     * a ticket already, and does not see this entry, is ahead of it. */
    const uint64_t unique[] = {table->owner, content->request->serial, content->request->round,
                               fields.last_ticket};
    first->ticket = TICKET_UNASSIGNED | XXH3_64bits(unique, sizeof unique);
    *added = entry_at(table, first);
    if (added->slot) {
        return ONELOCK_OK;
    }
    return first->ticket & TICKET_UNASSIGNED && table->disk_nearly_full
               ? table_disk_full(table, &content->request->result)
               : error_set(&content->request->result, ONELOCK_UNAVAILABLE, "the lock table was overwritten");
}

size_t entry_slots_for(const queue *queue, const new_entry *content)
{
    return slots_for(queue->length + strlen(content->request->label) + strlen(content->identity->host_name) +
                     3);
}

static onelock_status add_to_column(const queue *queue, const new_entry *content, entry_fields fields,
                                    entry *added)
{
    char text[TEXT_MAX + 8];
    char *end = mempcpy(text, queue->name, queue->length + 1);
    end = stpcpy(stpcpy(end, content->request->label) + 1, content->identity->host_name) + 1;
    memset(end, 0, 8);
    size_t size = fields.text_size = (size_t)(end - text);

    slot *slots[ENTRY_SLOTS_MAX] = {0};
    size_t count = 0;
    do {
        onelock_status status = allocate_in_column(queue, content, &slots[count]);
        if (!slots[count]) {
            while (count > 0) {
                slots[--count]->owner = 0;
            }
            return status;
        }
        write_text(slots[count], text + count * SLOT_TEXT, size - count * SLOT_TEXT);
        fields.other_slots |= count ? (uint64_t)row_of(queue->table, slots[count]) << (16 * (count - 1)) : 0;
    } while (++count < slots_for(size));
    return publish(queue, content, slots[0], fields, added);
}

onelock_status entry_add(const queue *queue, const new_entry *content, entry *added)
{
    entry_fields fields = {content->request->serial, .mode = stored_mode(content->request->mode)};
    return add_to_column(queue, content, fields, added);
}

/* Gives the slots of an entry to another owner, the first slot last. */
static void change_owner(const queue *queue, entry entry, uint64_t other_slots, size_t text_size,
                         uint64_t owner)
{
    size_t count = slots_for(text_size);
    for (size_t i = 1; i < count && i < ENTRY_SLOTS_MAX; i++) {
        slot *part = continuation(queue->table, queue->column, other_slots, i);
        if (table_can_write(queue->table, part)) {
            atomic_compare_exchange_strong(&part->owner, &(uint64_t){entry.owner}, owner);
        }
    }
    atomic_compare_exchange_strong(&entry.slot->owner, &entry.owner, owner);
}

onelock_status entry_add_proxy(const queue *queue, const new_entry *content, entry *added)
{
    /* Version 0.1.0 would count a proxy as one permit, so a proxy for permits is exclusive. */
    entry_fields fields = {
        PROXY_SERIAL, content->request->mode.kind == HOLD_SHARED ? HOLD_SHARED : HOLD_EXCLUSIVE,
        .since_ms = clock_read(CLOCK_REALTIME) / MILLISECOND, .last_ticket = queue->table->file->last_ticket};
    onelock_status status = add_to_column(queue, content, fields, added);
    if (status == ONELOCK_OK) {
        /* This completes the proxy. Its new owner is alive while any handle has locked PROXY_OWNERS. */
        uint64_t owner = PROXY_OWNERS | added->ticket;
        change_owner(queue, *added, added->slot->other_slots, added->slot->text_size, owner);
        added->owner = owner;
    }
    return status;
}

onelock_status entry_add_overflow(const queue *queue, const new_entry *content, entry proxy, entry *added)
{
    slot *slot = NULL;
    onelock_status status = allocate_overflow(queue, &slot, &content->request->result);
    if (!slot) {
        return status;
    }
    /* The name is empty, since the proxy has it. After a very long label, the host name is truncated. */
    char text[TEXT_MAX] = "";
    stpcpy(stpcpy(text + 1, content->request->label) + 1, content->identity->host_name);
    text[SLOT_TEXT - 1] = '\0';
    write_text(slot, text, SLOT_TEXT);
    entry_fields fields = {content->request->serial, stored_mode(content->request->mode) | MODE_OVERFLOW,
                           .other_slots = proxy_reference(queue->table, proxy), .text_size = SLOT_TEXT,
                           .last_ticket = queue->table->file->last_ticket};
    return publish(queue, content, slot, fields, added);
}

void count_permit_release(const queue *queue, entry changed)
{
    const table *table = queue->table;
    if (changed.mode.kind == HOLD_PERMIT && table_can_write(table, table->file)) {
        ++summary_for(table, queue->hash)->permit_releases;
    }
}

void entry_remove(const queue *queue, entry own)
{
    uint64_t other_slots = own.slot->other_slots;
    size_t count = slots_for(own.slot->text_size);
    own.slot->ticket = 0;
    PUT(own.slot->expires, 0);
    for (size_t i = 1; i < count && i < ENTRY_SLOTS_MAX; i++) {
        slot *part = continuation(queue->table, queue->column, other_slots, i);
        if (table_can_write(queue->table, part)) {
            PUT(part->owner, 0);
            push_free_row(queue, own, part);
        }
    }
    PUT(own.slot->owner, 0);
    push_free_row(queue, own, own.slot);
    count_permit_release(queue, own);
}

/* The expiry changes last. So a process that has read the new expiry finds the new owner, and a process that
 * has read the old one cannot end the entry once this handle has closed. */
bool entry_detach(const queue *queue, entry own, nanos expires)
{
    uint64_t owner = detached_owner(own.ticket, table_slot_number(queue->table, own.slot));
    own.slot->pid = 0;
    change_owner(queue, own, own.slot->other_slots, own.slot->text_size, owner);
    return entry_set_expiry(own, queue->now, expires + (expires == own.slot->expires));
}

void entry_free_ownerless(const queue *queue, entry ended)
{
    uint64_t other_slots = ended.slot->other_slots;
    size_t text_size = ended.slot->text_size;
    if (atomic_compare_exchange_strong(&ended.slot->ticket, &ended.ticket, 0)) {
        change_owner(queue, ended, other_slots, text_size, 0);
    }
}

entry entry_at(const table *table, slot *slot)
{
    uint64_t ticket = slot->ticket;
    if (ticket & TICKET_UNASSIGNED && table_can_write(table, slot) && table_can_write(table, table->file)) {
        entry_count_add(table, slot);
        atomic_compare_exchange_strong(&slot->ticket, &ticket, table_next_ticket(table));
        ticket = slot->ticket;
    }
    /* If the ticket is unassigned again, the slot has a newer entry, which is behind any of the caller's. */
    uint64_t owner = slot->owner;
    uint32_t mode = slot->mode;
    if (!ticket || ticket & TICKET_UNASSIGNED || slot->ticket != ticket) {
        return (entry){0};
    }
    return (entry){slot, ticket, owner, mode_of(mode), mode & MODE_OVERFLOW};
}

uint64_t entry_driver_data(const table *table, entry own)
{
    return table_slot_number(table, own.slot) + 1;
}

/* NULL if there is none. The slot number may be from a table that has been replaced. */
static slot *slot_of_request(const table *table, const driver_request *request)
{
    bool exists = request->driver_data > 0 && request->driver_data <= table_rows(table) * COLUMNS;
    return exists ? table_slot(table, (uint32_t)request->driver_data - 1) : NULL;
}

entry detached_entry_of(const queue *queue, const driver_request *request)
{
    slot *slot = slot_of_request(queue->table, request);
    entry found = slot ? entry_at(queue->table, slot) : (entry){0};
    bool matches = found.slot && found.ticket == request->token && found.owner & DETACHED_OWNER &&
                   entry_is_in(queue, found);
    return matches ? found : (entry){0};
}

entry entry_of_request(const table *table, const driver_request *request)
{
    slot *slot = slot_of_request(table, request);
    entry found = slot && slot->owner == table->owner ? entry_at(table, slot) : (entry){0};
    bool is_own = found.slot && found.owner == table->owner && slot->serial == request->serial &&
                  slot->ticket == found.ticket;
    return is_own ? found : (entry){0};
}

uint64_t proxy_reference(const table *table, entry proxy)
{
    return proxy.ticket * ROWS_MAX + row_of(table, proxy.slot);
}

entry entry_proxy(const table *table, entry overflow)
{
    uint64_t reference = overflow.slot->other_slots;
    if (reference % ROWS_MAX >= table_rows(table)) {
        return (entry){0};
    }
    entry proxy = entry_at(table, &table->file->slots[reference % ROWS_MAX][overflow.slot->hash % COLUMNS]);
    bool is_running = proxy.slot && proxy_reference(table, proxy) == reference && proxy.slot->expires;
    return is_running ? proxy : (entry){0};
}

/* `text` has space for the longest text and three more bytes. */
static bool read_text(const table *table, uint32_t column, entry entry, size_t limit, char *text)
{
    size_t size = entry.slot->text_size;
    size = size < limit ? size : limit;
    uint64_t other_slots = entry.slot->other_slots;
    for (size_t i = 0; i * 8 < size; i++) {
        slot *part = i < SLOT_WORDS ? entry.slot : continuation(table, column, other_slots, i / SLOT_WORDS);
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
    /* An overflow entry's own text starts with an empty name, whose NUL also ends this name. */
    char *name_end = text->name + strnlen(text->name, entry.is_overflow ? NAME_LENGTH_MAX : TEXT_MAX);
    bool unchanged = !entry.is_overflow || read_text(table, column, entry, SLOT_TEXT, name_end);
    text->label = strchr(name_end, '\0') + 1;
    text->host = strchr(text->label, '\0') + 1;
    return unchanged;
}

bool entry_is_in(const queue *queue, entry entry)
{
    entry_text text;
    struct entry named = entry.is_overflow ? entry_proxy(queue->table, entry) : entry;
    return named.slot && read_text(queue->table, queue->column, named, queue->length + 1, text.name) &&
           strcmp(text.name, queue->name) == 0 && entry.slot->ticket == entry.ticket;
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

bool entry_is_live(const queue *queue, entry entry)
{
    const table *table = queue->table;
    if (entry.is_overflow && !entry_proxy(table, entry).slot) {
        return false;
    }
    nanos seen = entry.slot->expires;
    while (seen && entry.slot->ticket == entry.ticket) {
        /* The owner is read after the expiry, because the hold may have been detached: see entry_detach. */
        if ((seen > queue->now && table_owner_is_alive(table, entry.slot->owner)) ||
            !table_can_write(table, entry.slot)) {
            return true;
        }
        /* This races with a late renewal, and only one of the two succeeds. */
        if (atomic_compare_exchange_strong(&entry.slot->expires, &seen, 0)) {
            break;
        }
    }
    return false;
}

bool entry_is_live_cached(const queue *queue, entry entry, owner_cache *owners)
{
    uint64_t *cached = owner_cache_item(owners, entry.owner);
    if (*cached == entry.owner && entry_is_unexpired(queue->table, entry, queue->now) &&
        entry.slot->ticket == entry.ticket) {
        return true;
    }
    bool is_live = entry_is_live(queue, entry);
    /* If the hold has been detached, its first owner may be dead. */
    if (is_live && entry.slot->owner == entry.owner) {
        *cached = entry.owner;
    }
    return is_live;
}
