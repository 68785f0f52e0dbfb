/* torture_runner DEPLOYMENT SEED GRANTS FAULTS: injects faults into clients and servers until both numbers
 * are reached, and prints the history for check.py, which describes its lines. */
#include "faults/partition.h"
#include "harness/process.h"
#include "torture/client_process.h"

#include <inttypes.h>

enum {
    FAULTY_CLIENTS_MAX = 3,
    PLANNED_FAULTS_MAX = 32,
    SKIPPED = 77, /* as an exit status */
    STARVED_AFTER_MS = 3 * TEST_TIMEOUT_MS,
    SERVERS = -1 /* in place of a slot */
};

/* Each fault is one of the two. */
typedef struct planned_fault {
    const client_fault *on_client;
    const server_fault *on_server;
    bool outlasts_lease;
} planned_fault;

typedef struct active_fault {
    const client_fault *fault; /* NULL once it is healed */
    nanos began;
    nanos ends;
} active_fault;

static const deployment *the_deployment;
static shared_memory *shared;
static random_state rng;
static size_t slot_count;
static client_process clients[SLOTS_MAX];
static active_fault active_faults[SLOTS_MAX];
static nanos servers_up_since;

static void print_fault(const char *name, int slot, nanos began, nanos ended, unsigned drops)
{
    printf("fault %s %d %" PRId64 " %" PRId64 " %d %d\n", name, slot, began, ended, !!(drops & DROPS_LOCKS),
           !!(drops & DROPS_RESULTS));
    fflush(stdout);
}

static void heal(size_t slot)
{
    const client_fault *fault = active_faults[slot].fault;
    unsigned abilities = the_deployment->backend->abilities;
    unsigned drops = fault->ends_connections && abilities & NATIVE_SQL ? DROPS_LOCKS
                     : fault->ends_process && !(abilities & SHARED)    ? DROPS_RESULTS
                                                                       : 0;
    fault->heal(&clients[slot]);
    print_fault(fault->name, (int)slot, active_faults[slot].began, clock_now(), drops);
    active_faults[slot] = (active_fault){.ends = clock_now()};
    shared->slots[slot].keeps_holds = false;
}

static bool has_recovered(size_t slot)
{
    nanos since = later(active_faults[slot].ends, servers_up_since);
    return !active_faults[slot].fault && shared->slots[slot].last_served > since;
}

/* Heals what is due, and returns how many clients have not recovered yet. */
static size_t update_clients(void)
{
    size_t recovering = 0;
    for (size_t slot = 0; slot < slot_count; slot++) {
        client_check(&clients[slot]);
        if (active_faults[slot].fault && clock_now() >= active_faults[slot].ends) {
            heal(slot);
        }
        recovering += !has_recovered(slot);
        if (!has_recovered(slot) &&
            clock_now() > later(active_faults[slot].ends, servers_up_since) + from_ms(STARVED_AFTER_MS)) {
            shared->slots[slot].prints_errors = true;
            usleep(4000 * TIMEOUT_MS);
            STOP("client %zu gets no more grants", slot);
        }
    }
    return recovering;
}

static void run_for(int64_t ms)
{
    for (int64_t end = now_ms() + ms; now_ms() < end; usleep(5000)) {
        update_clients();
    }
}

/* Picks a client that has recovered. Usually it is made to hold a lock; otherwise the fault hits its
 * requests. */
static size_t pick_slot(void)
{
    size_t slot = random_index(&rng, slot_count);
    bool as_holder = random_index(&rng, 4) > 0;
    while (update_clients() >= (slot_count > 1 ? FAULTY_CLIENTS_MAX : 1)) {
        usleep(5000);
    }
    while (!has_recovered(slot)) {
        slot = (slot + 1) % slot_count;
    }
    shared->slots[slot].keeps_holds = as_holder;
    for (int64_t end = now_ms() + 200; as_holder && !shared->slots[slot].holding_threads && now_ms() < end;) {
        usleep(500);
    }
    return slot;
}

static void inject_client_fault(const planned_fault *planned)
{
    int64_t longest_lease_ms = LEASE_MS + the_deployment->backend->granularity_ms;
    int64_t ms = planned->outlasts_lease ? longest_lease_ms + random_index(&rng, LEASE_MS / 2)
                                         : random_index(&rng, LEASE_MS / 2);
    size_t slot = pick_slot();
    nanos now = clock_now();
    active_faults[slot] =
        (active_fault){planned->on_client, now, planned->on_client->ends_process ? now : now + from_ms(ms)};
    planned->on_client->inject(&clients[slot]);
}

static void inject_server_fault(const server_fault *fault)
{
    size_t slot = pick_slot();
    nanos began = clock_now();
    drops_end = NEVER;
    fault->inject(&rng);
    print_fault(fault->name, SERVERS, began, earlier(drops_end, clock_now()), fault->drops);
    servers_up_since = clock_now();
    /* Long enough to catch a holder that is never told. */
    run_for(shared->slots[slot].keeps_holds ? LEASE_MS * 3 / 4 : 0);
    shared->slots[slot].keeps_holds = false;
}

/* Every fault comes once before any comes again, so that a short run has them all. */
static planned_fault next_fault(void)
{
    static planned_fault remaining[PLANNED_FAULTS_MAX];
    static size_t count;
    if (count == 0) {
        for (const client_fault *fault = client_faults; fault->name; fault++) {
            if (!(fault->needs & ~the_deployment->backend->abilities)) {
                remaining[count++] = (planned_fault){fault, .outlasts_lease = false};
                remaining[count++] = (planned_fault){fault, .outlasts_lease = true};
            }
        }
        /* A deployment that exists for its partitions has fewer kinds of fault, and so more of each. */
        for (int copies = the_deployment->partitions ? 3 : 1; copies > 0; copies--) {
            for (size_t i = 0; i < SERVER_FAULTS_MAX && the_deployment->faults[i].name; i++) {
                remaining[count++] = (planned_fault){.on_server = &the_deployment->faults[i]};
            }
        }
    }
    planned_fault *picked = &remaining[random_index(&rng, count)];
    planned_fault chosen = *picked;
    *picked = remaining[--count];
    return chosen;
}

static void pause_clients(void)
{
    while (update_clients() > 0) {
        usleep(5000);
    }
    shared->over = true;
    for (size_t slot = 0; slot < slot_count; slot++) {
        EVENTUALLY(
            (client_check(&clients[slot]), shared->slots[slot].paused_threads == (int)clients[slot].threads));
    }
}

static size_t count_unobtainable(onelock_store *store)
{
    size_t count = 0;
    for (unsigned key = 0; key < LOCK_KEYS; key++) {
        onelock_lock *lock;
        count += onelock_acquire(store, KEY_NAME(key), NULL, &lock, NULL) != ONELOCK_OK;
        onelock_release(lock, NULL);
    }
    return count;
}

/* With the clients' handles still open, since closing them would clean up. */
static size_t count_left_behind(onelock_store *store)
{
    for (unsigned key = LOCK_KEYS; key <= LOCK_KEYS + shared->once_calls / CALLS_FOR_EACH_ONCE_KEY; key++) {
        EVENTUALLY(onelock_forget(store, KEY_NAME(key), NULL, NULL) == ONELOCK_OK);
    }
    size_t (*leftovers)(void) = the_deployment->backend->leftovers;
    for (int64_t end = now_ms() + TEST_TIMEOUT_MS;; usleep(100000)) {
        size_t count = leftovers ? leftovers() : 0;
        count = count ? count : count_unobtainable(store);
        if (count == 0 || now_ms() > end) {
            return count;
        }
    }
}

static void print_entries(void)
{
    static const char *const words[] = {NULL, "exclusive", "shared", "permit", "run", "only-run", "answer"};
    for (const entry *entry = shared->entries; entry <= shared->entries + shared->entry_count; entry++) {
        if (entry->kind != ENTRY_UNFINISHED) {
            printf("%s %u %u %" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64 " %u %" PRId64 "\n",
                   words[entry->kind], entry->key, entry->slot, entry->asked, entry->granted, entry->sure,
                   entry->token, entry->wrote, entry->finished);
        }
    }
}

static onelock_store *set_up(void)
{
    if (the_deployment->prepare) {
        the_deployment->prepare();
    }
    const backend *backend = the_deployment->backend;
    text url;
    format_text(&url, "%s%s", backend->url(backend->start()).bytes,
                the_deployment->options ? the_deployment->options : "");
    shared = shared_memory_map(shared_memory_path().bytes);
    slot_count = backend->abilities & SHARED ? SLOTS_MAX : 1;
    for (unsigned slot = 0; slot < slot_count; slot++) {
        clients[slot] = (client_process){backend,
                                         &shared->slots[slot],
                                         slot,
                                         THREADS_IN_ALL / (unsigned)slot_count,
                                         random_from_seed(random_index(&rng, INT32_MAX)),
                                         .url = url};
        client_start(&clients[slot]);
    }
    servers_up_since = clock_now();
    onelock_store *store;
    EXPECT(ONELOCK_OK, onelock_open(url.bytes, NULL, &store, &error));
    printf("config %" PRId64 " %" PRId64 " %d %d\n", from_ms(LEASE_MS), from_ms(TIMEOUT_MS), PERMITS,
           !!(onelock_store_features(store) & ONELOCK_GUARDS_RESULTS));
    return store;
}

int main(int argc, char **argv)
{
    the_deployment = argc == 5 ? deployment_named(argv[1]) : NULL;
    if (!the_deployment) {
        fprintf(stderr, "Usage: %s DEPLOYMENT SEED GRANTS FAULTS, with a deployment of deployment.c\n",
                argv[0]);
        return 2;
    }
    if (the_deployment->partitions && !network_make_private()) {
        fprintf(stderr, "%s is skipped: a partition needs root, and network namespaces\n", argv[1]);
        return SKIPPED;
    }
    rng = random_from_seed(strtoull(argv[2], NULL, 10));
    unsigned long grants = strtoul(argv[3], NULL, 10);
    unsigned long faults = strtoul(argv[4], NULL, 10);
    onelock_store *store = set_up();
    for (unsigned long injected = 0; injected < faults || shared->grants < grants; injected++) {
        /* The faults are spread out while the grants lag behind them. */
        bool lagging = shared->grants * faults < grants * injected;
        run_for(100 + random_index(&rng, 500) + (lagging ? 1000 : 0));
        planned_fault planned = next_fault();
        if (planned.on_client) {
            inject_client_fault(&planned);
        } else {
            inject_server_fault(planned.on_server);
        }
    }
    pause_clients();
    print_entries();
    printf("left %zu\n", count_left_behind(store));
    onelock_close(store);
    for (size_t slot = 0; slot < slot_count; slot++) {
        client_stop(&clients[slot]);
    }
    the_deployment->backend->stop();
    return 0;
}
