/* Keeping the list of a lock's waiters. It is there to be counted: who gets the lock does not depend on it.
 */
#include "stores/memcached/memcached.h"

/* After a conflict, the next poll tries again. A full server only leaves the count wrong. */
static void accept_outcome(errand *errand, const reply *reply)
{
    (void)errand;
    (void)reply;
}

static void write_list(errand *errand, const reply *found, const waiter_list *list, step_fn *next)
{
    if (list->count == 0) {
        ask_delete(errand, ITEM_WAITERS, found->cas, next);
        return;
    }
    int64_t seconds = later(list->last_until - link_server_time(errand->link), 0);
    ask_put(errand, ITEM_WAITERS, found->cas, seconds * SECOND, (cursor){list->bytes, list->size},
            (cursor){0}, next);
    errand->if_full = accept_outcome;
}

static void read_list(const errand *errand, const reply *found, waiter_list *list)
{
    waiter_list_parse(found->body.at, found->body.left, errand->claim, link_server_time(errand->link), list);
}

static void add_own_entry(errand *errand, const reply *found)
{
    waiter_list list;
    read_list(errand, found, &list);
    int64_t now = link_server_time(errand->link);
    int64_t span = seconds_for(errand->store->lease);
    if (list.own_until - now <= (span + 1) / 2 && waiter_list_add(&list, errand->claim, now + span)) {
        write_list(errand, found, &list, accept_outcome);
    }
}

void join_waiters(errand *errand)
{
    ask_get(errand, ITEM_WAITERS, add_own_entry);
}

static void leave_unless_done(errand *errand, const reply *reply)
{
    if (reply->kind == REPLY_CONFLICT) {
        leave_waiters(errand);
    }
}

static void remove_own_entry(errand *errand, const reply *found)
{
    waiter_list list;
    read_list(errand, found, &list);
    if (list.own_until) {
        write_list(errand, found, &list, leave_unless_done);
    }
}

void leave_waiters(errand *errand)
{
    ask_get(errand, ITEM_WAITERS, remove_own_entry);
}
