#include "torture/subject.h"

#include "faults/partition.h"
#include "harness/process.h"
#include "torture/arena.h"

static const subject *chosen;
nanos excuses_end;

void restart_servers(random_state *random_state)
{
    (void)random_state;
    chosen->backend->restart(true);
}

void wipe_servers(random_state *random_state)
{
    (void)random_state;
    chosen->backend->restart(false);
}

void let_time_pass(random_state *random_state)
{
    usleep(1000 * (100 + random_index(random_state, LEASE_MS * 3 / 2)));
}

void freeze_server(pid_t pid, random_state *random_state)
{
    process_freeze(pid);
    let_time_pass(random_state);
    process_thaw(pid);
}

void isolate_server(pid_t pid, random_state *random_state)
{
    network_cut(&pid, 1);
    /* Up to three leases, so that the others may have expired its clients' locks. */
    let_time_pass(random_state);
    let_time_pass(random_state);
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
