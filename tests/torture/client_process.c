#include "torture/client_process.h"

#include "harness/process.h"

#include <signal.h>
#include <sys/wait.h>

#define HOST "127.0.0.1:"

text shared_memory_path(void)
{
    text path;
    format_text(&path, "%s/shared_memory", scratch_directory());
    return path;
}

static size_t add_port(int *ports, size_t count, int port)
{
    size_t index = 0;
    while (index < count && ports[index] != port) {
        index++;
    }
    ports[index] = port;
    return count + (index == count);
}

/* Puts the relay in front of each server that the URL names, and each that those send clients to. Ports have
 * five digits. */
static void insert_relay(client_process *client)
{
    int ports[16] = {0};
    size_t count = 0;
    for (char *at = client->url.bytes; (at = strstr(at, HOST));) {
        count = add_port(ports, count, (int)strtol(at + strlen(HOST), &at, 10));
    }
    for (const int *member = client->backend->members; member && *member; member++) {
        count = add_port(ports, count, *member);
    }
    client->relay = relay_start_before(ports[0], ports + 1);
    for (char *at = client->url.bytes; (at = strstr(at, HOST));) {
        at += strlen(HOST);
        memcpy(at, TEXT("%d", relay_port_before(client->relay, (int)strtol(at, NULL, 10))), 5);
    }
}

static void launch(client_process *client)
{
    client->slot->holding_threads = 0;
    client->pid = process_start((const char *[]){CLIENT_PATH, shared_memory_path().bytes, client->url.bytes,
                                                 TEXT("%u", client->number), TEXT("%u", client->threads),
                                                 TEXT("%u", random_index(&client->rng, INT32_MAX)), NULL},
                                -1);
}

void client_check(const client_process *client)
{
    int status;
    if (client->pid && waitpid(client->pid, &status, WNOHANG) != 0) {
        STOP("client %u ended by itself, with wait status %#x", client->number, status);
    }
}

static void kill_process(client_process *client)
{
    client_check(client);
    process_end(client->pid, SIGKILL);
    client->pid = 0;
}

void client_start(client_process *client)
{
    if (client->backend->abilities & NETWORKED) {
        insert_relay(client);
    }
    launch(client);
}

void client_stop(client_process *client)
{
    kill_process(client);
    if (client->relay) {
        relay_stop(client->relay);
    }
}

static void freeze(client_process *client)
{
    process_freeze(client->pid);
}

static void thaw(client_process *client)
{
    process_thaw(client->pid);
}

static void cut(client_process *client)
{
    relay_set(client->relay, RELAY_CUT);
}

static void stall(client_process *client)
{
    relay_set(client->relay, RELAY_STALL);
}

static void delay(client_process *client)
{
    relay_delay(client->relay, 10 + (int)random_index(&client->rng, TIMEOUT_MS));
}

static void drop_replies(client_process *client)
{
    relay_drop_all_replies(client->relay, true);
}

static void hold_back(client_process *client)
{
    relay_hold_back_all(client->relay);
}

static void restore_network(client_process *client)
{
    relay_deliver(client->relay);
    relay_drop_all_replies(client->relay, false);
    relay_delay(client->relay, 0);
    relay_set(client->relay, RELAY_FORWARD);
}

const client_fault client_faults[] = {
    {"kill", kill_process, launch, .ends_process = true},
    {"freeze", freeze, thaw, .needs = 0},
    {"cut", cut, restore_network, NETWORKED, .ends_connections = true},
    {"drop-replies", drop_replies, restore_network, NETWORKED, .ends_connections = true},
    {"stall", stall, restore_network, .needs = NETWORKED},
    {"delay", delay, restore_network, .needs = NETWORKED},
    {"deliver-late", hold_back, restore_network, .needs = NETWORKED},
    {0},
};
