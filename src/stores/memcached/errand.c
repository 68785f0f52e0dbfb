/* Sending the commands of a batch of errands together. */
#include "base/error.h"
#include "base/number.h"
#include "stores/memcached/memcached.h"

enum {
    /* The server's clock is whole seconds, read once a second: it can step by two just after a put. */
    CLOCK_SLACK_SECONDS = 2,
    /* It takes a longer expiry for a Unix time. */
    RELATIVE_EXPIRY_MAX = 30 * 86400,
    COMMANDS_MAX = 256
};

int64_t seconds_for(nanos life)
{
    return life / SECOND + (life % SECOND != 0) + CLOCK_SLACK_SECONDS;
}

static int64_t expiry_for(const memcached_link *link, nanos life)
{
    int64_t seconds = seconds_for(life);
    if (seconds <= RELATIVE_EXPIRY_MAX) {
        return seconds;
    }
    int64_t time = link_server_time(link) + seconds + 1;
    return time <= INT32_MAX ? time : 0;
}

static void begin_command(errand *errand, const char *verb, item_kind kind, step_fn *next)
{
    link_text(errand->link, verb);
    link_text(errand->link, item_key_of(kind, errand->request->name).text);
    errand->first = errand->next;
    errand->next = next;
    errand->if_full = NULL;
}

void ask_get(errand *errand, item_kind kind, step_fn *next)
{
    begin_command(errand, "mg ", kind, next);
    link_text(errand->link, " v c t\r\n");
}

void ask_put(errand *errand, item_kind kind, int64_t cas, nanos life, cursor head, cursor tail, step_fn *next)
{
    memcached_link *link = errand->link;
    /* Not the meta set: when the server is out of memory, that removes the item, whoever's it is. */
    begin_command(errand, cas ? "cas " : "add ", kind, next);
    errand->cas = cas;
    link_number(link, " 0 ", expiry_for(link, life));
    link_number(link, " ", (int64_t)(head.left + tail.left));
    if (cas) {
        link_number(link, " ", cas);
    }
    link_text(link, "\r\n");
    link_write(link, head);
    link_write(link, tail);
    link_text(link, "\r\n");
}

void ask_delete(errand *errand, item_kind kind, int64_t cas, step_fn *next)
{
    begin_command(errand, "md ", kind, next);
    if (cas) {
        link_number(errand->link, " C", cas);
    }
    link_text(errand->link, "\r\n");
}

void ask_extend(errand *errand, item_kind kind, int64_t cas, nanos life, step_fn *next)
{
    begin_command(errand, "md ", kind, next);
    link_number(errand->link, " I C", cas);
    link_number(errand->link, " T", expiry_for(errand->link, life));
    link_text(errand->link, "\r\n");
}

/* A full server has swallowed the value. After any other error, it may take the value for a command. */
static bool keeps_in_step(const reply *reply)
{
    cursor line = reply->body;
    return reply->kind == REPLY_ERROR && cursor_skip(&line, "SERVER_ERROR");
}

/* Once the server has refused a command, the errand's other reply is only read. */
static onelock_status take_step(errand *errand, step_fn **due, bool *refused, nanos deadline,
                                onelock_error *failure)
{
    reply reply;
    onelock_status status = link_read(errand->link, &reply, deadline, failure);
    if (status != ONELOCK_OK) {
        return status;
    }
    bool is_refusal = reply.kind == REPLY_ERROR || reply.kind == REPLY_STATS;
    if (is_refusal && !keeps_in_step(&reply)) {
        return describe_refusal(&reply, failure);
    }
    if (reply.kind == REPLY_VALUE && !reply.cas) {
        return error_set(failure, ONELOCK_UNSUPPORTED, "the server has CAS turned off: start it without -C");
    }
    step_fn *step = *due;
    *due = NULL;
    if (*refused) {
        return ONELOCK_OK;
    }
    if (errand->if_full && is_out_of_memory(&reply)) {
        step = errand->if_full;
        is_refusal = false;
    }
    *refused = is_refusal || ++errand->commands > COMMANDS_MAX;
    if (!*refused) {
        step(errand, &reply);
        return ONELOCK_OK;
    }
    errand->request->maybe_applied = errand->commands > 0;
    if (is_refusal) {
        describe_refusal(&reply, &errand->request->result);
    } else {
        error_format(&errand->request->result, ONELOCK_UNAVAILABLE, 0,
                     KEY_FORMAT " keeps changing under other clients", errand->request->name);
    }
    return ONELOCK_OK;
}

static onelock_status take_steps(errand *errand, nanos deadline, onelock_error *failure)
{
    bool refused = false;
    onelock_status status =
        errand->first ? take_step(errand, &errand->first, &refused, deadline, failure) : ONELOCK_OK;
    return status == ONELOCK_OK && errand->next
               ? take_step(errand, &errand->next, &refused, deadline, failure)
               : status;
}

static onelock_status run_to_end(memcached_link *link, errand *errands, size_t count, nanos deadline,
                                 onelock_error *failure)
{
    onelock_status status = ONELOCK_OK;
    for (bool going = true; going && status == ONELOCK_OK;) {
        going = false;
        status = link_flush(link, deadline, failure);
        for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
            status = take_steps(&errands[i], deadline, failure);
            going |= errands[i].next != NULL;
        }
    }
    return status;
}

void run_errands(memcached_store *store, errand_plan plan, driver_request *requests, size_t count,
                 nanos deadline)
{
    memcached_link *link;
    onelock_error failure;
    if (pool_borrow(&store->pool, plan.urgent, deadline, &link, &failure) != ONELOCK_OK) {
        for (size_t i = 0; i < count; i++) {
            requests[i].result = failure;
        }
        return;
    }
    errand errands[BATCH_MAX];
    for (size_t i = 0; i < count; i++) {
        errands[i] = (errand){store, link, &requests[i], .data = plan.data};
        write_number(stpcpy(stpcpy(errands[i].claim, store->handle), ":"), (int64_t)requests[i].serial);
        error_clear(&requests[i].result);
        plan.begin(&errands[i], NULL);
    }
    bool sound = run_to_end(link, errands, count, deadline, &failure) == ONELOCK_OK;
    for (size_t i = 0; i < count && !sound; i++) {
        if (errands[i].next) {
            requests[i].result = failure;
            requests[i].maybe_applied = true;
        }
    }
    pool_return(&store->pool, link, sound);
}

onelock_status run_errand(memcached_store *store, errand_plan plan, driver_request request, nanos deadline,
                          onelock_error *error)
{
    run_errands(store, plan, &request, 1, deadline);
    return error_copy(error, &request.result);
}
