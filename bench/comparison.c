#include "comparison.h"

#include <math.h>

enum {
    WARM_MS = 300,
    JVM_WARM_MS = 5000,
    WARM_MAX_MS = 12000
};

const load one_thread = {"team", 1, .lead_ms = 10, .ms = 80};
const load one_slow_thread = {"team", 1, .lead_ms = 10, .ms = 200};
const load many_keys = {"team", 64, .lead_ms = 100, .ms = 400};

static const struct {
    const backend *backend;
    const char *name;
    const char *client;
    role role;
    int warm_ms;
} other_clients[] = {
    {&redis_backend, "Redisson RLock", "redisson", PEER, JVM_WARM_MS},
    {&redis_backend, "Redisson fair lock", "redisson-fair", PEER, JVM_WARM_MS},
    {&redis_backend, "redsync", "redsync", PEER, 0},
    {&redis_backend, "rueidislock", "rueidislock", PEER, 0},
    {&redis_backend, "redis-py Lock", "redis-py", PEER, 0},
    {&redis_backend, "SET NX, checked delete", "bare-redis", BARE, 0},
    {&zookeeper_backend, "Curator", "curator", PEER, 2 * JVM_WARM_MS},
    {&zookeeper_backend, "create, delete", "bare-zookeeper", BARE, 0},
    {&etcd_backend, "etcd's Go client", "etcd", PEER, 0},
    {&etcd_backend, "put if absent, delete", "bare-etcd", BARE, 0},
    {&memcached_backend, "add, checked delete", "bare-memcached", BARE, 0},
    {&mariadb_backend, "GET_LOCK, RELEASE_LOCK", "bare-mysql", BARE, 0},
    {&mysql_backend, "GET_LOCK, RELEASE_LOCK", "bare-mysql", BARE, 0},
    {&postgres_backend, "advisory lock, unlock", "bare-postgres", BARE, 0},
    {&mariadb_table_backend, "INSERT, checked DELETE", "bare-mysql-table", BARE, 0},
    {&mysql_table_backend, "INSERT, checked DELETE", "bare-mysql-table", BARE, 0},
    {&postgres_table_backend, "INSERT, checked DELETE", "bare-postgres-table", BARE, 0},
};

void comparison_add(comparison *comparison, client_group settings, size_t size)
{
    REQUIRE(comparison->count < ROWS_MAX && size <= PROCESSES_MAX);
    client_group *group = &comparison->groups[comparison->count++];
    *group = settings;
    group->size = size;
    const text *address = group->role == OURS ? &comparison->target->url : &comparison->target->address;
    peers_start(group->processes, size, group->client, address->bytes);
}

static void add_other_clients(comparison *comparison, role role, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(other_clients); i++) {
        if (other_clients[i].backend == comparison->target->backend && other_clients[i].role == role) {
            comparison_add(comparison,
                           (client_group){other_clients[i].name, other_clients[i].client, role,
                                          .warm_ms = other_clients[i].warm_ms},
                           size);
        }
    }
}

void comparison_add_all(comparison *comparison, size_t size)
{
    comparison_add(comparison, (client_group){"onelock", "onelock", .role = OURS}, size);
    add_other_clients(comparison, PEER, size);
}

void comparison_add_bare(comparison *comparison)
{
    add_other_clients(comparison, BARE, 1);
}

/* Each client has a key of its own, since some leave a queue or a node behind. */
static void run_group(client_group *group, load load)
{
    load.key = TEXT("%s:%s", load.key, group->client);
    long long lost = peers_run(group->processes, group->size, load);
    if (lost) {
        STOP("%s lost %lld updates of the counter", group->name, lost);
    }
}

void comparison_warm_up(comparison *comparison, load load)
{
    for (client_group *group = comparison->groups; group < comparison->groups + comparison->count; group++) {
        /* Processes that share the cores take longer to compile. */
        load.ms = group->warm_ms ? group->warm_ms + group->warm_ms * ((int)group->size - 1) / 4 : WARM_MS;
        load.ms = load.ms < WARM_MAX_MS ? load.ms : WARM_MAX_MS;
        run_group(group, load);
    }
}

void comparison_check_exclusion(comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        run_group(&comparison->groups[i], (load){"team", 4, .ms = 200, .work_us = 1000});
    }
}

static void record_round(const client_group *group, load load, row *row)
{
    double grants = 0;
    double least = INFINITY;
    double most = 0;
    double worst_us = 0;
    for (const peer *process = group->processes; process < group->processes + group->size; process++) {
        grants += (double)process->grants;
        least = fmin(least, (double)process->grants);
        most = fmax(most, (double)process->grants);
        worst_us = fmax(worst_us, (double)process->worst_wait_us);
    }
    double rate = grants * 1000 / load.ms;
    series_add(&row->columns[SPEED], group->size == 1 && load.threads == 1 ? 1e6 / rate : rate);
    series_add(&row->columns[WORST_WAIT], worst_us / 1000);
    series_add(&row->columns[FAIRNESS], most > 0 ? least / most : 0);
}

table *comparison_run(comparison *comparison, const char *title, load load, int rounds)
{
    table *table =
        table_new(title, load.work_us        ? COLUMNS(RATE_COLUMN, "Worst wait, ms", "Least ÷ most served")
                         : load.threads == 1 ? COLUMNS(TIME_COLUMN)
                                             : COLUMNS(RATE_COLUMN));
    for (size_t i = 0; i < comparison->count; i++) {
        table_add(table, comparison->groups[i].name);
        table->charted |= comparison->groups[i].role == PEER;
    }
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < comparison->count; i++) {
            run_group(&comparison->groups[i], load);
            record_round(&comparison->groups[i], load, &table->rows[i]);
        }
    }
    table_show(table);
    return table;
}

const row *best_peer(const comparison *comparison, const table *table)
{
    bool lower_is_better = strcmp(table->columns[SPEED], TIME_COLUMN) == 0;
    const row *found = NULL;
    for (size_t i = 0; i < comparison->count; i++) {
        const row *row = &table->rows[i];
        if (comparison->groups[i].role == PEER &&
            (!found || (median(row->columns) < median(found->columns)) == lower_is_better)) {
            found = row;
        }
    }
    return found;
}

const row *row_of(const comparison *comparison, const table *table, const char *client)
{
    for (size_t i = 0; i < comparison->count; i++) {
        if (strcmp(comparison->groups[i].client, client) == 0) {
            return &table->rows[i];
        }
    }
    STOP("%s is not in the comparison", client);
}

void check_speed(const table *table, const row *other, bound bound, double goal)
{
    check_goal(TEXT("%s: %s ÷ %s", table->title.bytes, bound == AT_MOST ? "time" : "grants", other->name),
               ratio(table->rows->columns, other->columns), bound, goal);
}

void comparison_end(comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        peers_end(comparison->groups[i].processes, comparison->groups[i].size);
    }
    comparison->count = 0;
}
