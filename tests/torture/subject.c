#include "torture/subject.h"

#include "support/network.h"
#include "support/process.h"
#include "torture/arena.h"

static const subject *chosen;
nanos excuses_end;

void restart_servers(dice *dice)
{
    (void)dice;
    chosen->backend->restart(true);
}

void wipe_servers(dice *dice)
{
    (void)dice;
    chosen->backend->restart(false);
}

void let_time_pass(dice *dice)
{
    usleep(1000 * (100 + roll(dice, LEASE_MS * 3 / 2)));
}

void freeze_server(pid_t pid, dice *dice)
{
    process_freeze(pid);
    let_time_pass(dice);
    process_thaw(pid);
}

void isolate_server(pid_t pid, dice *dice)
{
    network_cut(&pid, 1);
    /* Up to three leases, so that the others may have expired its clients' locks. */
    let_time_pass(dice);
    let_time_pass(dice);
    network_heal();
}

static const subject simple_subjects[] = {
    {"memory", .backend = &memory_backend},
    {"file", &file_backend, .faults = {{"wipe", wipe_servers, DROPS_ALL}}},
    {"memcached", &memcached_backend, .faults = {{"wipe", wipe_servers, DROPS_ALL}}},
    {0},
};

const subject *subject_named(const char *name)
{
    static const subject *const families[] = {simple_subjects, redis_subjects, sql_subjects, quorum_subjects};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (chosen = families[i]; chosen->name; chosen++) {
            if (strcmp(chosen->name, name) == 0) {
                return chosen;
            }
        }
    }
    return NULL;
}
