#include "race.h"

#include <math.h>

enum {
    WARM_MS = 300,
    JVM_WARM_MS = 5000,
    WARM_MOST_MS = 12000
};

static const struct {
    const backend *backend;
    const char *name;
    const char *client;
    role role;
    int warm_ms;
} rivals[] = {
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

void race_enter(race *race, team entrant, size_t size)
{
    REQUIRE(race->count < ROWS_MAX && size <= PROCESSES_MAX);
    team *team = &race->teams[race->count++];
    *team = entrant;
    team->size = size;
    const text *address = team->role == OURS ? &race->venue->url : &race->venue->address;
    peers_start(team->members, size, team->client, address->bytes);
}

static void enter_rivals(race *race, role role, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        if (rivals[i].backend == race->venue->backend && rivals[i].role == role) {
            race_enter(race, (team){rivals[i].name, rivals[i].client, role, .warm_ms = rivals[i].warm_ms},
                       size);
        }
    }
}

void race_enter_all(race *race, size_t size)
{
    race_enter(race, (team){"onelock", "onelock", .role = OURS}, size);
    enter_rivals(race, PEER, size);
}

void race_enter_bare(race *race)
{
    enter_rivals(race, BARE, 1);
}

/* Each client has a key of its own, since some leave a queue or a node behind. */
static void run_team(team *team, load load)
{
    load.key = TEXT("%s:%s", load.key, team->client);
    long long lost = peers_run(team->members, team->size, load);
    if (lost) {
        STOP("%s lost %lld updates of the counter", team->name, lost);
    }
}

void race_warm(race *race, load load)
{
    for (team *team = race->teams; team < race->teams + race->count; team++) {
        /* Processes that share the cores take longer to compile. */
        load.ms = team->warm_ms ? team->warm_ms + team->warm_ms * ((int)team->size - 1) / 4 : WARM_MS;
        load.ms = load.ms < WARM_MOST_MS ? load.ms : WARM_MOST_MS;
        run_team(team, load);
    }
}

static void note_round(const team *team, load load, row *row)
{
    double grants = 0;
    double least = INFINITY;
    double most = 0;
    double worst_us = 0;
    for (const peer *member = team->members; member < team->members + team->size; member++) {
        grants += (double)member->grants;
        least = fmin(least, (double)member->grants);
        most = fmax(most, (double)member->grants);
        worst_us = fmax(worst_us, (double)member->worst_wait_us);
    }
    double rate = grants * 1000 / load.ms;
    series_add(&row->columns[SPEED], team->size == 1 && load.threads == 1 ? 1e6 / rate : rate);
    series_add(&row->columns[WORST_WAIT], worst_us / 1000);
    series_add(&row->columns[FAIRNESS], most > 0 ? least / most : 0);
}

table *race_run(race *race, const char *title, load load, int rounds)
{
    table *table =
        table_new(title, load.work_us        ? COLUMNS(RATE_COLUMN, "Worst wait, ms", "Least ÷ most served")
                         : load.threads == 1 ? COLUMNS(TIME_COLUMN)
                                             : COLUMNS(RATE_COLUMN));
    for (size_t i = 0; i < race->count; i++) {
        table_add(table, race->teams[i].name);
        table->charted |= race->teams[i].role == PEER;
    }
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < race->count; i++) {
            run_team(&race->teams[i], load);
            note_round(&race->teams[i], load, &table->rows[i]);
        }
    }
    table_show(table);
    return table;
}

const row *best_peer(const race *race, const table *table)
{
    bool lower_is_better = strcmp(table->columns[SPEED], TIME_COLUMN) == 0;
    const row *found = NULL;
    for (size_t i = 0; i < race->count; i++) {
        const row *row = &table->rows[i];
        if (race->teams[i].role == PEER &&
            (!found || (median(row->columns) < median(found->columns)) == lower_is_better)) {
            found = row;
        }
    }
    return found;
}

const row *row_of(const race *race, const table *table, const char *client)
{
    for (size_t i = 0; i < race->count; i++) {
        if (strcmp(race->teams[i].client, client) == 0) {
            return &table->rows[i];
        }
    }
    STOP("%s is not in the race", client);
}

void race_end(race *race)
{
    for (size_t i = 0; i < race->count; i++) {
        peers_end(race->teams[i].members, race->teams[i].size);
    }
    race->count = 0;
}
