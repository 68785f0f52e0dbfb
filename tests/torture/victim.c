#include "torture/victim.h"

#include "harness/process.h"

#include <signal.h>
#include <sys/wait.h>

#define HOST "127.0.0.1:"

text arena_path(void)
{
    text path;
    format_text(&path, "%s/arena", scratch_directory());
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

/* Before each server that the URL names, and each that those send clients to. Ports have five digits. */
static void put_relay_in_the_way(victim *victim)
{
    int ports[16] = {0};
    size_t count = 0;
    for (char *at = victim->url.bytes; (at = strstr(at, HOST));) {
        count = add_port(ports, count, (int)strtol(at + strlen(HOST), &at, 10));
    }
    for (const int *member = victim->backend->members; member && *member; member++) {
        count = add_port(ports, count, *member);
    }
    victim->relay = relay_start_before(ports[0], ports + 1);
    for (char *at = victim->url.bytes; (at = strstr(at, HOST));) {
        at += strlen(HOST);
        memcpy(at, TEXT("%d", relay_port_before(victim->relay, (int)strtol(at, NULL, 10))), 5);
    }
}

static void launch(victim *victim)
{
    victim->seat->lingering = 0;
    victim->pid =
        process_start((const char *[]){CLIENT_PATH, arena_path().bytes, victim->url.bytes,
                                       TEXT("%u", victim->number), TEXT("%u", victim->threads),
                                       TEXT("%u", random_index(&victim->random_state, INT32_MAX)), NULL},
                      -1);
}

void victim_check(const victim *victim)
{
    int status;
    if (victim->pid && waitpid(victim->pid, &status, WNOHANG) != 0) {
        STOP("client %u ended by itself, with wait status %#x", victim->number, status);
    }
}

static void kill_process(victim *victim)
{
    victim_check(victim);
    process_end(victim->pid, SIGKILL);
    victim->pid = 0;
}

void victim_start(victim *victim)
{
    if (victim->backend->abilities & NETWORKED) {
        put_relay_in_the_way(victim);
    }
    launch(victim);
}

void victim_stop(victim *victim)
{
    kill_process(victim);
    if (victim->relay) {
        relay_stop(victim->relay);
    }
}

static void freeze(victim *victim)
{
    process_freeze(victim->pid);
}

static void thaw(victim *victim)
{
    process_thaw(victim->pid);
}

static void cut(victim *victim)
{
    relay_set(victim->relay, RELAY_CUT);
}

static void stall(victim *victim)
{
    relay_set(victim->relay, RELAY_STALL);
}

static void delay(victim *victim)
{
    relay_delay(victim->relay, 10 + (int)random_index(&victim->random_state, TIMEOUT_MS));
}

static void drop_replies(victim *victim)
{
    relay_drop_all_replies(victim->relay, true);
}

static void hold_back(victim *victim)
{
    relay_hold_back_all(victim->relay);
}

static void mend_link(victim *victim)
{
    relay_deliver(victim->relay);
    relay_drop_all_replies(victim->relay, false);
    relay_delay(victim->relay, 0);
    relay_set(victim->relay, RELAY_FORWARD);
}

const client_fault client_faults[] = {
    {"kill", kill_process, launch, .ends_process = true},
    {"freeze", freeze, thaw, .needs = 0},
    {"cut", cut, mend_link, NETWORKED, .ends_connections = true},
    {"drop-replies", drop_replies, mend_link, NETWORKED, .ends_connections = true},
    {"stall", stall, mend_link, .needs = NETWORKED},
    {"delay", delay, mend_link, .needs = NETWORKED},
    {"deliver-late", hold_back, mend_link, .needs = NETWORKED},
    {0},
};
