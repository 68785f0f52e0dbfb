/* Looks after the lanes that nobody is in: it tells holders at once when their connection ends, and closes
 * the connections that nothing needs. */
#include "base/error.h"
#include "base/private_fd.h"
#include "stores/sql/native.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define IDLE_MAX (30 * SECOND)

/* Half a lease, so that the server has no cause to end it and to log that. */
static nanos idle_limit(const native_store *store)
{
    return earlier(store->sql.lease / 2, IDLE_MAX);
}

static bool is_useless(const lane *lane, nanos now)
{
    if (lane->hold_count > 0) {
        return !hold_on(lane, true);
    }
    return now - lane->last_used > idle_limit(lane->store) && !waits_name(lane);
}

/* Needs the mutex, and lets go of it meanwhile. */
static void mind(lane *lane, bool hung_up)
{
    nanos now = clock_now();
    bool empty = lane->semaphore.users == 0;
    if (lane->fd < 0) {
        return;
    }
    if (lane->wait.sent && !lane->doomed && now > lane->wait.wanted_until) {
        wait_sever(lane);
    }
    lane->doomed |= hung_up || (empty && is_useless(lane, now));
    if (lane->doomed && empty) {
        semaphore_acquire(&lane->semaphore, &lane->store->mutex, now);
        pthread_mutex_unlock(&lane->store->mutex);
        lane_leave(lane);
        pthread_mutex_lock(&lane->store->mutex);
    }
}

static void *mind_lanes(void *argument)
{
    native_store *store = argument;
    pthread_mutex_lock(&store->mutex);
    while (!store->stopping) {
        struct pollfd watched[LANES + 1] = {[LANES] = {.fd = store->minder_bell, .events = POLLIN}};
        unsigned generations[LANES];
        nanos next_round = NEVER;
        for (size_t i = 0; i < LANES; i++) {
            const lane *lane = &store->lanes[i];
            /* Not POLLIN: replies are for the thread in the lane, and must not wake this one. */
            watched[i] = (struct pollfd){.fd = lane->doomed ? -1 : lane->fd, .events = POLLRDHUP};
            generations[i] = lane->generation;
            next_round = lane->fd < 0 ? next_round : clock_now() + idle_limit(store) / 2;
        }
        pthread_mutex_unlock(&store->mutex);
        poll(watched, LANES + 1, poll_ms_until(next_round));
        eventfd_read(store->minder_bell, &(eventfd_t){0});
        pthread_mutex_lock(&store->mutex);
        for (size_t i = 0; i < LANES; i++) {
            mind(&store->lanes[i], watched[i].revents && store->lanes[i].generation == generations[i]);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    return NULL;
}

onelock_status minder_start(native_store *store, onelock_error *error)
{
    store->minder_bell = fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (store->minder_bell < 0) {
        return error_system(error, errno, "cannot make an eventfd");
    }
    int failure = thread_start(&store->minder, "onelock-mind", mind_lanes, store);
    if (failure) {
        close(store->minder_bell);
        store->minder_bell = -1;
        return error_system(error, failure, "cannot start a thread");
    }
    return ONELOCK_OK;
}

void minder_ring(const native_store *store)
{
    eventfd_write(store->minder_bell, 1);
}
