/* The simulated processes: their threads, and the pauses, outages and closes that happen to them. */
#include "simulation/model.h"

#include <stdio.h>
#include <string.h>

client clients[PROCESSES_MAX];
call calls[CALLS_MAX];

static int call_count;

name name_of(int number)
{
    name name;
    snprintf(name.text, sizeof name.text, "%d", number);
    return name;
}

call *call_new(client *client, int owner)
{
    if (call_count == CALLS_MAX) {
        return NULL;
    }
    call *made = &calls[call_count];
    *made = (call){call_count++, client, client->generation, .owner = owner};
    return made;
}

static void ignore_event(const onelock_event *event, void *data)
{
    (void)event, (void)data;
    preempt();
}

static void open_store(client *client)
{
    const onelock_config *config = ONELOCK_CONFIG(.ttl_ms = the_settings.lease / MILLISECOND,
                                                  .timeout_ms = the_settings.timeout / MILLISECOND,
                                                  .on_event = one_in(2) ? ignore_event : NULL);
    onelock_store *store;
    onelock_error error;
    if (onelock_open(the_settings.in_memory ? "memory://" : "model://", config, &store, &error) !=
        ONELOCK_OK) {
        fail("%s", error.message);
    }
    client->store = store;
    signal_all(client);
}

static void close_store(client *client)
{
    onelock_store *store = client->store;
    nanos began = virtual_time;
    client->store = NULL;
    client->generation++;
    TRACE("closes its store");
    onelock_close(store);
    TRACE("has closed its store");
    check_duration(client, "a close", began, the_settings.timeout);
}

static void *cause_event(void *argument)
{
    client *client = argument;
    sleep_for(random_below(20 * the_settings.latency));
    nanos end = virtual_time + random_below(one_in(2) ? the_settings.lease / 4 : 2 * the_settings.lease);
    int64_t kind = random_below(4);
    if (kind == 0) {
        TRACE("is paused for %.3f s", (double)(end - virtual_time) / SECOND);
        client->process.paused_until = client->last_pause_end = end;
        disturb(client, end);
    } else if (kind == 1 && !the_settings.in_memory) {
        TRACE("is cut from the store for %.3f s", (double)(end - virtual_time) / SECOND);
        client->outage_until = later(client->outage_until, end);
    } else if (kind == 2 && !the_settings.in_memory) {
        model_drop_holds((int)random_below(the_settings.keys));
    } else if (client->store) {
        close_store(client);
        open_store(client);
    }
    signal_all(client);
    return NULL;
}

typedef struct client_thread {
    client *client;
    int number;
} client_thread;

static void *run_thread(void *argument)
{
    const client_thread *thread = argument;
    client *client = thread->client;
    while (call_count < CALLS_IN_RUN) {
        coroutine *event = one_in(the_settings.event_frequency)
                               ? coroutine_start(&client->process, "an event", cause_event, client)
                               : NULL;
        sleep_for(one_in(2) ? 0 : random_below(4 * the_settings.latency));
        while (!client->store) {
            wait_for(client, NEVER);
        }
        call *call = call_new(client, thread->number);
        (one_in(the_settings.once_frequency) ? make_once_call : make_lock_call)(call);
        if (event) {
            coroutine_join(event);
        }
    }
    return NULL;
}

static void *run_process(void *argument)
{
    client *client = argument;
    open_store(client);
    client_thread threads[THREADS_MAX];
    coroutine *coroutines[THREADS_MAX];
    int count = the_settings.threads;
    for (int i = 0; i < count; i++) {
        threads[i] = (client_thread){client, i + 1};
        coroutines[i] = coroutine_start(&client->process, "a client thread", run_thread, &threads[i]);
    }
    for (int i = 0; i < count; i++) {
        coroutine_join(coroutines[i]);
    }
    return NULL;
}

/* With the handles still open, because a close would clean up. */
static void check_store_is_empty(void)
{
    nanos quiet_from = virtual_time;
    for (const client *client = clients; client < clients + the_settings.processes; client++) {
        quiet_from = later(quiet_from, later(client->disturbed_until, client->outage_until));
    }
    wait_for(NULL, quiet_from + 4 * the_settings.lease);
    for (int key = 0; key < KEYS_MAX; key++) {
        for (size_t i = 0; i < model_keys[key].count; i++) {
            if (model_keys[key].entries[i].expires > virtual_time) {
                fail("key %d still has an entry of call %d", key, model_keys[key].entries[i].call->number);
            }
        }
    }
}

void *run_clients(void *unused)
{
    (void)unused;
    call_count = 0;
    memset(calls, 0, sizeof calls);
    model_reset();
    model_driver_reset();
    forget_once_runs();
    coroutine *processes[PROCESSES_MAX];
    int count = the_settings.processes;
    for (int i = 0; i < count; i++) {
        clients[i] = (client){.process = {.number = i + 1}};
        processes[i] = coroutine_start(&clients[i].process, "a process", run_process, &clients[i]);
    }
    for (int i = 0; i < count; i++) {
        coroutine_join(processes[i]);
    }
    check_store_is_empty();
    for (int i = 0; i < count; i++) {
        close_store(&clients[i]);
    }
    return NULL;
}
