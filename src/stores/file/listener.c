#include "stores/file/bell.h"

#include "base/thread.h"
#include "stores/file/queue.h"

#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint32_t *bell_of(const table *table, uint64_t owner)
{
    return &table->file->bells[owner % BELLS];
}

static void wake_listeners(_Atomic uint32_t *bell)
{
    syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void ring(const table *table, uint32_t column, uint64_t owner)
{
    /* Otherwise the waiter is left with polling. */
    if (table_can_write(table, table->file)) {
        ++table->file->turns[column];
        ++*bell_of(table, owner);
        wake_listeners(bell_of(table, owner));
    }
}

void ring_next(const table *table, const subject *subject, nanos now)
{
    entry waiter = queue_first_waiter(table, subject, now);
    if (waiter.slot) {
        ring(table, subject->column, waiter.owner);
    }
}

static void wake_if_waiting(const bell_listener *listener, uint32_t column, slot *slot)
{
    const table *table = listener->table;
    bool waits = slot->owner == table->owner && !slot->since_ms && slot->hash % COLUMNS == column;
    entry waiter = waits ? entry_at(table, slot) : (entry){0};
    entry_text text;
    if (waiter.slot && entry_read(table, column, waiter, &text)) {
        listener->host->wake(listener->host, text.name, strlen(text.name), 0);
    }
}

static void wake_waiters_in(const bell_listener *listener, uint32_t column)
{
    const table *table = listener->table;
    uint32_t height = table_height(table, column);
    for (uint32_t row = 0; row < height; row++) {
        wake_if_waiting(listener, column, &table->file->slots[row][column]);
    }
    uint32_t end = height < CROWDED_ROWS ? 0 : table_overflow_end(table);
    for (uint32_t number = OVERFLOW_START; number < end; number++) {
        wake_if_waiting(listener, column, table_slot(table, number));
    }
}

/* The timeout is for a file that was cut short: nobody can wake a futex in it, and reading it raises SIGBUS.
 */
static void wait_for_ring(const bell_listener *listener, _Atomic uint32_t *bell, uint32_t rings)
{
    while (syscall(SYS_futex, bell, FUTEX_WAIT, rings, &(struct timespec){.tv_sec = 2}, NULL, 0) != 0 &&
           errno == ETIMEDOUT && !listener->stopping) {
    }
}

static void *listen_for_bell(void *argument)
{
    bell_listener *listener = argument;
    const table *table = listener->table;
    _Atomic uint32_t *bell = bell_of(table, table->owner);
    uint32_t turns_seen[COLUMNS] = {0};
    while (!listener->stopping) {
        uint32_t rings = *bell;
        for (uint32_t column = 0; column < COLUMNS; column++) {
            uint32_t turns = table->file->turns[column];
            if (turns != turns_seen[column]) {
                turns_seen[column] = turns;
                wake_waiters_in(listener, column);
            }
        }
        wait_for_ring(listener, bell, rings);
    }
    return NULL;
}

void bell_listen(bell_listener *listener, const table *table, driver_callbacks *host)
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
    table_reserve(listener->table, 1);
    /* Repeated in case the thread was about to wait. Changing the bell would need room on the disk. */
    struct timespec soon;
    do {
        wake_listeners(bell_of(listener->table, listener->table->owner));
        soon = to_timespec(clock_read(CLOCK_REALTIME) + MILLISECOND);
    } while (pthread_timedjoin_np(listener->thread, NULL, &soon) == ETIMEDOUT);
    listener->started = false;
}
