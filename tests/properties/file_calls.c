#include "properties/file_calls.h"

#include "harness/process.h"

#include <sched.h>
#include <sys/syscall.h>

_Atomic nanos test_time = DAY;
_Thread_local random_state *yields;

/* The driver calls this in place of the C library's. Leases end only when the test moves the time. The driver
 * reads the Unix time between counting an entry and drawing its ticket, so a thread may yield there. */
__attribute__((no_sanitize("thread"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock == CLOCK_BOOTTIME) {
        *time = to_timespec(test_time);
        return 0;
    }
    if (yields && random_index(yields, 512) == 0) {
        sched_yield();
    }
    return (int)syscall(SYS_clock_gettime, clock, time);
}

static void ignore_wake(driver_callbacks *callbacks, const char *name, size_t length, nanos delay)
{
    (void)callbacks, (void)name, (void)length, (void)delay;
}

file_store *open_handle(const char *directory)
{
    static driver_callbacks callbacks = {.wake = ignore_wake};
    static const handle_identity identity = {{1, 2}, .pid = 1, .host_name = "host"};
    url url;
    void *store = NULL;
    EXPECT(ONELOCK_OK, url_parse(TEXT("file://%s/%s", scratch_directory(), directory), &url, &error));
    EXPECT(ONELOCK_OK, file_driver.open(&(driver_setup){&url, NULL, LEASE, SECOND, &identity, &callbacks},
                                        &store, &error));
    url_free(&url);
    return store;
}

driver_request request_for(const char *key, hold_mode mode)
{
    static _Atomic uint64_t serial;
    return (driver_request){key, strlen(key), "", .serial = ++serial, .mode = mode};
}

onelock_status call(driver_batch_fn *run, file_store *store, driver_request *request)
{
    request->round++;
    run(store, request, 1, NEVER);
    return request->result.status;
}

queue queue_for(file_store *store, const char *key)
{
    return queue_of(&store->table, key, strlen(key));
}

/* ---- What version 0.1.0 writes: it uses any row, and knows no summary ---- */

uint64_t draw_old_ticket(file_store *store)
{
    return ++store->table.file->last_ticket;
}

file_store *open_old_handle(const char *directory)
{
    file_store *store = open_handle(directory);
    REQUIRE(lock_bytes(store->table.fd, F_WRLCK, store->table.owner, 1) == 0);
    return store;
}

slot *publish_old_entry(file_store *store, const driver_request *request)
{
    queue queue = queue_for(store, request->name);
    uint32_t row = 0;
    while (table_grow(&store->table, row + 1) == 0 && column_slot(&queue, row)->owner) {
        row++;
    }
    raise_to(&store->table.file->used_rows[queue.column], row + 1);
    slot *slot = column_slot(&queue, row);
    uint64_t words[2] = {0};
    memcpy(words, request->name, request->name_length);
    slot->owner = store->table.owner;
    slot->text[0] = words[0];
    slot->text[1] = words[1];
    slot->text_size = sizeof words;
    slot->hash = queue.hash;
    slot->expires = test_time + LEASE;
    slot->serial = request->serial;
    slot->since_ms = 0;
    slot->mode = stored_mode(request->mode);
    slot->ticket = TICKET_UNASSIGNED | request->serial;
    return slot;
}

void remove_old_entry(slot *slot)
{
    slot->ticket = 0;
    slot->expires = 0;
    slot->owner = 0;
}
