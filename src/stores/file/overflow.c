/* A column has room for 4,096 slots, which all of its names share. So a crowded name puts its further entries
 * in other columns, as overflow entries. Version 0.1.0 does not see those, and waits for their proxy instead:
 * - A proxy's lease is extended before that of any of its entries, and they all end when it does.
 * - No ordinary entry has a ticket between a proxy's and those of its entries. It would wait for the proxy,
 * and they for it. */
#include "base/error.h"
#include "stores/file/queue.h"

enum {
    /* A name may fill CROWDED_ROWS slots of its column; only this many once half of the column has been used.
     */
    CROWDED_SLOTS_MIN = 64,
    ADD_TRIES = 64
};

static bool is_crowded(const table *table, const subject *subject, const entry_draft *draft, nanos now)
{
    uint32_t height = table_height(table, subject->column);
    if (height < CROWDED_ROWS) {
        return false;
    }
    size_t most =
        (height < ROWS_MAX / 2 ? CROWDED_ROWS : CROWDED_SLOTS_MIN) / entry_slots_for(subject, draft);
    size_t count = 0;
    for (uint32_t row = 0; row < height && count < most; row++) {
        const slot *slot = &table->file->slots[row][subject->column];
        count += slot->hash == subject->hash && slot->expires > now;
    }
    uint32_t at = OVERFLOW_START;
    for (const slot *slot; count < most && (slot = next_overflow_slot(table, subject, &at));) {
        count += slot->expires > now;
    }
    return count >= most;
}

static bool has_live_entry(const table *table, const subject *subject, entry proxy, nanos now)
{
    uint32_t at = OVERFLOW_START;
    for (slot *slot; (slot = next_overflow_slot(table, subject, &at));) {
        entry found = entry_at(table, slot);
        if (found.slot && slot->more == proxy_link(table, proxy) && entry_lives(table, found, now)) {
            return true;
        }
    }
    return false;
}

/* Always changes `expires`, so that an end_if_unused that has missed the caller's entry fails. */
static bool extend_proxy(entry proxy, nanos now, nanos expires)
{
    nanos seen = proxy.slot->expires;
    while (seen > now && proxy.slot->ticket == proxy.ticket) {
        if (atomic_compare_exchange_strong(&proxy.slot->expires, &seen, later(after(seen, 1), expires))) {
            return true;
        }
    }
    return false;
}

/* Only a proxy that is ready: until then its maker may still write to it. */
static void end_if_unused(const table *table, const subject *subject, entry proxy, nanos now)
{
    nanos seen = proxy.slot->expires;
    if (proxy.owner >= PROXY_OWNERS && (seen <= now || !has_live_entry(table, subject, proxy, now)) &&
        table_can_write(table, proxy.slot) && proxy.slot->ticket == proxy.ticket &&
        atomic_compare_exchange_strong(&proxy.slot->expires, &seen, 0)) {
        entry_free_proxy(table, subject->column, proxy);
    }
}

/* The name's newest proxy, if the mode may join it. Frees the column's expired proxies on the way. */
static entry find_proxy(const table *table, const subject *subject, hold_mode mode, nanos now)
{
    entry newest = {0};
    uint32_t height = table_height(table, subject->column);
    for (uint32_t row = 0; row < height; row++) {
        slot *slot = &table->file->slots[row][subject->column];
        entry found = slot->serial == PROXY_SERIAL ? entry_at(table, slot) : (entry){0};
        if (!found.slot || found.owner < PROXY_OWNERS) {
            continue;
        }
        if (slot->expires <= now) {
            end_if_unused(table, subject, found, now);
        } else if (found.ticket > newest.ticket && entry_is_on(table, subject, found)) {
            newest = found;
        }
    }
    /* One with no live entry may have been seen as dead, and then its slots may be taken at any time. */
    bool may_join = newest.slot && (newest.mode.kind == HOLD_EXCLUSIVE || mode.kind == HOLD_SHARED) &&
                    table_can_write(table, newest.slot) && has_live_entry(table, subject, newest, now);
    return may_join ? newest : (entry){0};
}

static bool has_entry_between(const table *table, const subject *subject, entry proxy, entry own, nanos now)
{
    uint32_t height = table_height(table, subject->column);
    for (uint32_t row = 0; row < height; row++) {
        slot *slot = &table->file->slots[row][subject->column];
        entry found = slot->hash == subject->hash ? entry_at(table, slot) : (entry){0};
        if (found.slot && found.ticket > proxy.ticket && found.ticket < own.ticket &&
            slot->serial != PROXY_SERIAL && entry_lives(table, found, now)) {
            return true;
        }
    }
    return false;
}

static onelock_status add_overflow(table *table, const subject *subject, const entry_draft *draft,
                                   entry *added, onelock_error *error)
{
    int failure = table->has_proxy_lock ? 0 : lock_bytes(table->fd, F_RDLCK, PROXY_OWNERS, 0);
    if (failure) {
        return file_error(error, failure, "lock", table->path.text);
    }
    table->has_proxy_lock = true;
    for (int tries = 0; tries < ADD_TRIES; tries++) {
        nanos now = table_now(table);
        entry proxy = tries == 0 ? find_proxy(table, subject, draft->request->mode, now) : (entry){0};
        onelock_status status =
            proxy.slot ? ONELOCK_OK : entry_add_proxy(table, subject, draft, &proxy, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        status = entry_add_overflow(table, subject, draft, proxy, added, error);
        if (status == ONELOCK_OK) {
            if (extend_proxy(proxy, now, draft->expires) &&
                !has_entry_between(table, subject, proxy, *added, now)) {
                return ONELOCK_OK;
            }
            entry_remove(table, subject, *added);
        }
        end_if_unused(table, subject, proxy, now);
        if (status != ONELOCK_OK) {
            return status;
        }
    }
    return error_set(error, ONELOCK_UNAVAILABLE,
                     "the queue of " KEY_FORMAT " changed during each of %d tries to join it", subject->name,
                     ADD_TRIES);
}

onelock_status queue_add(table *table, const subject *subject, const entry_draft *draft, entry *added,
                         onelock_error *error)
{
    return is_crowded(table, subject, draft, draft->now) ? add_overflow(table, subject, draft, added, error)
                                                         : entry_add(table, subject, draft, added, error);
}

onelock_status queue_renew(const table *table, entry own, nanos now, nanos expires, onelock_error *error)
{
    entry proxy = own.is_overflow ? entry_proxy(table, own) : (entry){0};
    if (!table_can_write(table, own.slot) || (proxy.slot && !table_can_write(table, proxy.slot))) {
        return table_disk_full(table, error);
    }
    bool proxy_lives = !own.is_overflow || (proxy.slot && extend_proxy(proxy, now, expires));
    return proxy_lives && entry_set_expiry(own, now, expires) ? ONELOCK_OK : ONELOCK_LOST;
}

void queue_end_unused_proxies(const table *table, const subject *subject, nanos now)
{
    uint32_t height = table->file->overflow_end ? table_height(table, subject->column) : 0;
    for (uint32_t row = 0; row < height; row++) {
        slot *slot = &table->file->slots[row][subject->column];
        entry found = slot->serial == PROXY_SERIAL ? entry_at(table, slot) : (entry){0};
        if (found.slot && slot->hash == subject->hash) {
            end_if_unused(table, subject, found, now);
        }
    }
}
