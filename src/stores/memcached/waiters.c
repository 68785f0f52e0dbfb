/* The list of a lock's waiters. It is only shown, and does not decide who gets the lock. */
#include "stores/memcached/store.h"

/* After a conflict, the next poll tries again. On a full server, only the list is wrong. */
static void ignore_reply(operation *op, const reply *reply)
{
    (void)op, (void)reply;
}

static void write_list(operation *op, const reply *item, const waiter_list *list, step_fn *next)
{
    if (list->count == 0) {
        send_delete(op, ITEM_WAITERS, item->cas, next);
        return;
    }
    int64_t seconds = later(list->last_until - server_time(op->connection), 0);
    send_put(op, ITEM_WAITERS, item->cas, seconds * SECOND, (cursor){list->bytes, list->size}, (cursor){0},
             next);
    op->if_full = ignore_reply;
}

static void add_own_entry(operation *op, const reply *item)
{
    waiter_list list;
    int64_t now = server_time(op->connection);
    waiter_list_parse(item->body, op->claim, now, &list);
    int64_t seconds = ttl_seconds(op->store->lease);
    /* An entry is rewritten only after half of its time has passed. */
    bool is_fresh = list.own_is_described && list.own_until - now > (seconds + 1) / 2;
    if (!is_fresh && waiter_list_add(&list, op->claim, now + seconds)) {
        char holder[HOLDER_TEXT_SIZE];
        holder_write(holder, op->store->identity, op->request->label);
        waiter_list_describe(&list, now - op->request->waited / SECOND, holder);
        write_list(op, item, &list, ignore_reply);
    }
}

void join_waiters(operation *op)
{
    send_get(op, ITEM_WAITERS, add_own_entry);
}

static void retry_leave_on_conflict(operation *op, const reply *reply)
{
    if (reply->kind == REPLY_CONFLICT) {
        leave_waiters(op);
    }
}

static void remove_own_entry(operation *op, const reply *item)
{
    waiter_list list;
    waiter_list_parse(item->body, op->claim, server_time(op->connection), &list);
    if (list.own_until) {
        write_list(op, item, &list, retry_leave_on_conflict);
    }
}

void leave_waiters(operation *op)
{
    send_get(op, ITEM_WAITERS, remove_own_entry);
}
