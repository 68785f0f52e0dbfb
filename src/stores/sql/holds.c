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
    hold->lane->store->hold_count--;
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
