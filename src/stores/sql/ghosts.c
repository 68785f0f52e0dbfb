/* A close may never reach the server, and then the locks stay for a lease and their keys look busy to their
 * own holder. So the next connection has the server end the old one. */
#include "stores/sql/native.h"

#include <string.h>

/* For a connection that has let go of our mark: it is on its way out, or its number is now someone else's. */
#define EXIT_PATIENCE (50 * MILLISECOND)

static void forget_at(native_store *store, size_t index)
{
    store->ghost_count--;
    memmove(&store->ghosts[index], &store->ghosts[index + 1],
            (store->ghost_count - index) * sizeof *store->ghosts);
}

void ghost_add(native_store *store, int64_t id)
{
    if (store->ghost_count == GHOSTS_MAX) {
        forget_at(store, 0);
    }
    store->ghosts[store->ghost_count++] = id;
}

/* Needs the mutex. A server that has restarted gives the old numbers out again, also to us. */
static bool is_alive(const native_store *store, int64_t id)
{
    for (const lane *each = store->lanes; each < store->lanes + LANES; each++) {
        if (each->fd >= 0 && each->id == id && !each->doomed) {
            return true;
        }
    }
    return false;
}

static onelock_status lay(lane *lane, int64_t id, nanos deadline, onelock_error *error)
{
    session *session = &lane->session;
    sql_query ours = {SQL_IS_OURS, .values = {NUMBER(id), BYTES(lane->store->sql.handle)}};
    onelock_status status = session_ask(session, &ours, deadline, error);
    nanos now = clock_now();
    nanos give_up = now + earlier(EXIT_PATIENCE, (deadline - now) / 4);
    if (status == ONELOCK_OK && ours.numbers[0] == 1) {
        status = session_ask(session, &(sql_query){SQL_TERMINATE, .values = {NUMBER(id)}}, deadline, error);
        give_up = now + (deadline - now) / 2;
    }
    sql_query connected = {SQL_IS_CONNECTED, .values = {NUMBER(id)}};
    while (status == ONELOCK_OK &&
           (status = session_ask(session, &connected, deadline, error)) == ONELOCK_OK &&
           connected.numbers[0] == 1 && clock_now() < give_up) {
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    /* Where the account may not end connections, the lease does. */
    return session->owed || session->broken ? status : ONELOCK_OK;
}

onelock_status ghosts_lay(lane *lane, nanos deadline, onelock_error *error)
{
    native_store *store = lane->store;
    onelock_status status = ONELOCK_OK;
    pthread_mutex_lock(&store->mutex);
    while (status == ONELOCK_OK && store->ghost_count > 0) {
        /* It stays listed meanwhile, so that no other take gets ahead of its end. */
        int64_t id = store->ghosts[0];
        if (!is_alive(store, id)) {
            pthread_mutex_unlock(&store->mutex);
            status = lay(lane, id, deadline, error);
            pthread_mutex_lock(&store->mutex);
        }
        if (status == ONELOCK_OK && store->ghost_count > 0 && store->ghosts[0] == id) {
            forget_at(store, 0);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    return status;
}
