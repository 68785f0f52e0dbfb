/* How a blocked caller sleeps and is woken. Where the driver allows it, the caller reads the store's
 * notifications itself, so that its grant needs no thread switch. */
#include "core/waiter_sleep.h"

#include "base/thread.h"
#include "core/store.h"

/* Unlocks the shard meanwhile. False if the caller must sleep in the usual way. */
static bool read_notifications(shard *shard, waiter *waiter, nanos deadline)
{
    onelock_store *store = shard->store;
    use_mark use;
    if (store_enter(store, &use, NULL) != ONELOCK_OK) {
        return false;
    }
    waiter->thread = pthread_self();
    waiter->reads_from = store;
    pthread_mutex_unlock(&shard->mutex);
    bool has_slept = store->driver->read_notifications(store->driver_store, &waiter->woken, deadline);
    pthread_mutex_lock(&shard->mutex);
    waiter->reads_from = NULL;
    /* store_leave may close the driver, and so wait for a thread that needs the shard. */
    pthread_mutex_unlock(&shard->mutex);
    store_leave(store, &use);
    pthread_mutex_lock(&shard->mutex);
    return has_slept;
}

void waiter_sleep(shard *shard, waiter *waiter, nanos deadline)
{
    const claim *claim = waiter->claim;
    bool expects_offer = claim->state == CLAIM_ACQUIRING && claim->presence == IN_STORE;
    waiter->woken = false;
    if (expects_offer && shard->store->driver->read_notifications &&
        (read_notifications(shard, waiter, deadline) || waiter->woken)) {
        return;
    }
    if (deadline == NEVER) {
        pthread_cond_wait(&waiter->wake, &shard->mutex);
    } else {
        wait_until(&waiter->wake, &shard->mutex, deadline);
    }
}

void waiter_wake(waiter *waiter)
{
    atomic_store_explicit(&waiter->woken, true, memory_order_release);
    const onelock_store *store = waiter->reads_from;
    if (!store) {
        pthread_cond_signal(&waiter->wake);
    } else if (!pthread_equal(waiter->thread, pthread_self())) {
        store->driver->interrupt_reader(store->driver_store);
    }
}
