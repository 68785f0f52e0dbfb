#include "stores/file/bell.h"

#include "base/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint32_t *bell_of(const table *table, uint64_t owner)
{
    return &table->file->bells[owner % BELLS];
}

static void ring(_Atomic uint32_t *bell)
{
    ++*bell;
    syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_ring(const table *table, uint32_t column, uint64_t owner)
{
    ++table->file->turns[column];
    ring(bell_of(table, owner));
}

static void wake_waiters_in(const bell_listener *listener, uint32_t column)
{
    const table *table = listener->table;
    uint32_t height = table_height(table, column);
    for (uint32_t row = 0; row < height; row++) {
        slot *slot = &table->file->slots[row][column];
        entry waiter = slot->owner == table->owner && !slot->since_ms ? entry_at(table, slot) : (entry){0};
        entry_text text;
        if (waiter.slot && entry_read(table, column, waiter, &text)) {
            listener->host->wake(listener->host, text.name, strlen(text.name), 0);
        }
    }
}

static void *listen_for_bell(void *argument)
{
    bell_listener *listener = argument;
    const table *table = listener->table;
    _Atomic uint32_t *bell = bell_of(table, table->owner);
    uint32_t turns_seen[COLUMNS] = {0};
    for (uint32_t rings = *bell; !listener->stopping; rings = *bell) {
        for (uint32_t column = 0; column < COLUMNS; column++) {
            uint32_t turns = table->file->turns[column];
            if (turns != turns_seen[column]) {
                turns_seen[column] = turns;
                wake_waiters_in(listener, column);
            }
        }
        syscall(SYS_futex, bell, FUTEX_WAIT, rings, NULL, NULL, 0);
    }
    return NULL;
}

void bell_listen(bell_listener *listener, const table *table, driver_host *host)
{
    if (listener->started || atomic_exchange(&listener->started, true)) {
        return;
    }
    listener->table = table;
    listener->host = host;
    listener->stopping = false;
    listener->started = thread_start(&listener->thread, "onelock-listen", listen_for_bell, listener) == 0;
}

void bell_stop(bell_listener *listener)
{
    if (!listener->started) {
        return;
    }
    listener->stopping = true;
    /* The file may have been cut short, and the bell with it. */
    table_grow(listener->table, 1);
    ring(bell_of(listener->table, listener->table->owner));
    pthread_join(listener->thread, NULL);
    listener->started = false;
}
