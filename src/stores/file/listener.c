/* Wakeups between processes. The sender raises the counter of the waiter's column, and wakes the futex of
 * the waiter's handle. That handle's thread then tells the core of its waiters in each changed column.
 *
 * net/listener.h does not fit here, because a thread cannot wait for a futex and a descriptor at once. */
#include "stores/file/store.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint32_t *futex_of(const table *table, uint64_t owner)
{
    return &table->file->futexes[owner % FUTEXES];
}

static void futex_wake_all(_Atomic uint32_t *futex)
{
    syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void wake_first_waiter(const queue *queue)
{
    const table *table = queue->table;
    entry waiter = queue_first_waiter(queue);
    /* If the disk is too full for the wakeup, the waiter still polls. */
    if (waiter.slot && table_can_write(table, table->file)) {
        ++table->file->wakeups[queue->column];
        ++*futex_of(table, waiter.owner);
        futex_wake_all(futex_of(table, waiter.owner));
    }
}

static void notify_if_own_waiter(const file_store *store, uint32_t column, slot *slot)
{
    const table *table = &store->table;
    bool waits = slot->owner == table->owner && !slot->since_ms && slot->hash % COLUMNS == column;
    entry waiter = waits ? entry_at(table, slot) : (entry){0};
    entry_text text;
    if (waiter.slot && entry_read(table, column, waiter, &text)) {
        store->callbacks->wake(store->callbacks, text.name, strlen(text.name), 0);
    }
}

static void notify_own_waiters(const file_store *store, uint32_t column)
{
    const table *table = &store->table;
    uint32_t rows = table_used_rows(table, column);
    for (uint32_t row = 0; row < rows; row++) {
        notify_if_own_waiter(store, column, &table->file->slots[row][column]);
    }
    uint32_t end = rows < OVERFLOW_FIRST_ROW ? 0 : table_overflow_end(table);
    for (uint32_t number = OVERFLOW_START; number < end; number++) {
        notify_if_own_waiter(store, column, table_slot(table, number));
    }
}

static void *run_listener(void *argument)
{
    file_store *store = argument;
    const table *table = &store->table;
    _Atomic uint32_t *futex = futex_of(table, table->owner);
    uint32_t wakeups_seen[COLUMNS] = {0};
    while (!store->listener_stopping) {
        uint32_t value = *futex;
        for (uint32_t column = 0; column < COLUMNS; column++) {
            uint32_t wakeups = table->file->wakeups[column];
            if (wakeups != wakeups_seen[column]) {
                wakeups_seen[column] = wakeups;
                notify_own_waiters(store, column);
            }
        }
        /* The timeout is for a truncated file: nobody can wake a futex there, and a read raises SIGBUS. */
        while (syscall(SYS_futex, futex, FUTEX_WAIT, value, &(struct timespec){.tv_sec = 2}, NULL, 0) != 0 &&
               errno == ETIMEDOUT && !store->listener_stopping) {
        }
    }
    return NULL;
}

void file_start_listener(file_store *store)
{
    if (store->listener_started || atomic_exchange(&store->listener_started, true)) {
        return;
    }
    store->listener_stopping = false;
    store->listener_started = thread_start(&store->listener, "onelock-listen", run_listener, store) == 0;
}

void file_stop_listener(file_store *store)
{
    if (!store->listener_started) {
        return;
    }
    store->listener_stopping = true;
    /* If the file has been truncated, this brings the futex's page back. */
    table_reserve(&store->table, 1);
    /* Repeated in case the thread was about to wait. Changing the futex's value would need disk space. */
    struct timespec soon;
    do {
        futex_wake_all(futex_of(&store->table, store->table.owner));
        soon = to_timespec(clock_read(CLOCK_REALTIME) + MILLISECOND);
    } while (pthread_timedjoin_np(store->listener, NULL, &soon) == ETIMEDOUT);
    store->listener_started = false;
}
