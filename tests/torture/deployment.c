#include "torture/deployment.h"

#include "faults/partition.h"
#include "harness/process.h"
#include "torture/shared_memory.h"

static const deployment *chosen;
nanos drops_end;

void restart_servers(random_state *rng)
{
    (void)rng;
    chosen->backend->restart(true);
}

void wipe_servers(random_state *rng)
{
    (void)rng;
    chosen->backend->restart(false);
}

void sleep_random(random_state *rng)
{
    usleep(1000 * (100 + random_index(rng, LEASE_MS * 3 / 2)));
}

void freeze_server(pid_t pid, random_state *rng)
{
    process_freeze(pid);
    sleep_random(rng);
    process_thaw(pid);
}

void isolate_server(pid_t pid, random_state *rng)
{
    network_cut(&pid, 1);
    /* Up to three leases, so that the others may have expired its clients' locks. */
    sleep_random(rng);
    sleep_random(rng);
    network_heal();
}

static const deployment simple_deployments[] = {
    {"memory", .backend = &memory_backend},
    {"file", &file_backend, .faults = {{"wipe", wipe_servers, DROPS_ALL}}},
    {"memcached", &memcached_backend, .faults = {{"wipe", wipe_servers, DROPS_ALL}}},
    {0},
};

const deployment *deployment_named(const char *name)
{
    static const deployment *const families[] = {simple_deployments, redis_deployments, sql_deployments,
                                                 quorum_deployments};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (chosen = families[i]; chosen->name; chosen++) {
            if (strcmp(chosen->name, name) == 0) {
                return chosen;
            }
        }
    }
    return NULL;
}
