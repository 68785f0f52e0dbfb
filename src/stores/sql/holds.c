/* The record of which connection has which lock. There are few enough for a list. */
#include "stores/sql/native.h"

#include <stdlib.h>
#include <string.h>

hold *hold_find(native_store *store, uint64_t serial)
{
    hold *each;
    LIST_FOREACH (each, &store->holds, in_store) {
        if (each->serial == serial) {
            break;
        }
    }
    return each;
}

hold *hold_named(native_store *store, const char *name)
{
    hold *each;
    LIST_FOREACH (each, &store->holds, in_store) {
        if (each->wanted_until && strcmp(each->name, name) == 0) {
            break;
        }
    }
    return each;
}

hold *hold_add(lane *lane, uint64_t serial, const char *name, nanos wanted_until)
{
    size_t size = strlen(name) + 1;
    hold *made = malloc(sizeof *made + size);
    if (made) {
        *made = (hold){.lane = lane, .serial = serial, .wanted_until = wanted_until};
        memcpy(made->name, name, size);
        LIST_INSERT_HEAD(&lane->store->holds, made, in_store);
        lane->hold_count++;
        lane->store->hold_count++;
    }
    return made;
}

void hold_unlist(hold *hold)
{
    LIST_REMOVE(hold, in_store);
    hold->lane->hold_count--;
    native_store *store = hold->lane->store;
    store->hold_count--;
    /* Others may use the room that was seen. */
    if (store->lock_allowance > store->hold_count + store->lock_share) {
        store->lock_allowance = store->hold_count + store->lock_share;
    }
}

hold *hold_on(const lane *lane, bool wanted)
{
    if (lane->hold_count == 0) {
        return NULL;
    }
    nanos now = clock_now();
    hold *each;
    LIST_FOREACH (each, &lane->store->holds, in_store) {
        if (each->lane == lane && (each->wanted_until > now) == wanted) {
            break;
        }
    }
    return each;
}

lane *lane_holding(native_store *store, uint64_t serial, uint64_t *token)
{
    nanos now = clock_now();
    pthread_mutex_lock(&store->mutex);
    hold *hold = hold_find(store, serial);
    lane *lane = hold ? hold->lane : NULL;
    *token = 0;
    if (hold && hold->wanted_until > now) {
        hold->wanted_until = now + store->sql.lease;
        *token = hold->token;
    }
    pthread_mutex_unlock(&store->mutex);
    return lane;
}
