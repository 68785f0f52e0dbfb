/* bench [--into DIRECTORY] [PART...] */
#include "bench.h"
#include "harness/peer.h"
#include "servers/etcd_cluster.h"
#include "servers/sql_server.h"
#include "servers/zookeeper_server.h"

#include <sys/stat.h>

typedef struct part {
    const char *work;
    const backend *backend;
    void (*run)(const target *target);
} part;

static const part parts[] = {
    {"threads-1ms", &redis_backend, one_key_on_redis},
    {"contended-1ms", &redis_backend, contended_on_redis},
    {"keys-1ms", &redis_backend, many_keys_on_redis},
    {"alone-1ms", &redis_backend, alone_on_server},
    {"threads-1ms", &postgres_backend, one_key_on_database},
    {"threads-1ms", &mariadb_backend, one_key_on_database},
    {"distant-50ms", &redis_backend, distant_store},
    {"distant-50ms", &postgres_backend, distant_store},
    {"distant-50ms", &postgres_table_backend, distant_store},
    {"distant-50ms", &mariadb_backend, distant_store},
    {"distant-50ms", &mariadb_table_backend, distant_store},
    {"distant-50ms", &etcd_backend, distant_store},
    {"distant-50ms", &zookeeper_backend, distant_store},
    {"distant-50ms", &memcached_backend, distant_store},
    {"alone", &redis_backend, alone_on_server},
    {"contended", &redis_backend, contended_on_redis},
    {"keys", &redis_backend, many_keys_on_redis},
    {"threads", &redis_backend, one_key_on_redis},
    {"python", &redis_backend, python_on_redis},
    {"java", &redis_backend, java_on_redis},
    {"java", &mariadb_backend, java_on_database},
    {"java", &postgres_backend, java_on_database},
    {"alone", &zookeeper_backend, alone_on_server},
    {"contended", &zookeeper_backend, contended_on_store},
    {"alone", &etcd_backend, alone_on_server},
    {"contended", &etcd_backend, contended_on_store},
    {"alone", &memcached_backend, alone_on_server},
    {"alone", &mariadb_backend, alone_on_server},
    {"contended", &mariadb_backend, contended_on_store},
    {"alone", &mariadb_table_backend, alone_on_server},
    {"alone", &mysql_backend, alone_on_server},
    {"contended", &mysql_backend, contended_on_store},
    {"alone", &mysql_table_backend, alone_on_server},
    {"alone", &postgres_backend, alone_on_server},
    {"contended", &postgres_backend, contended_on_store},
    {"alone", &postgres_table_backend, alone_on_server},
    {"alone", &file_backend, alone_in_file},
    {"contended", &file_backend, contended_on_store},
    {"alone", &memory_backend, alone_in_memory},
    {"keys", &memory_backend, threads_in_memory},
    {"command", &file_backend, command_on_file},
    {"command", &etcd_backend, command_on_etcd},
    {"holding", &memory_backend, holding_some},
    {"holding", &file_backend, holding_some},
    {"holding", &redis_backend, holding_some},
    {"growth-calls", &memory_backend, growth_of_open_calls},
    {"growth-holders", &redis_backend, growth_of_holders},
    {"growth-holders", &file_backend, growth_of_holders},
    {"growth-holds", &file_backend, growth_of_holds},
    {"growth-results", &file_backend, growth_of_results},
    {"idle", &file_backend, idle_waiters},
    {"renewal", &redis_backend, holding_many},
    {"trips", &redis_backend, round_trips_to_server},
    {"trips", &mariadb_backend, round_trips_to_server},
    {"trips", &postgres_backend, round_trips_to_server},
    {"waits", &mariadb_backend, free_key_during_waits},
    {"waits", &postgres_backend, free_key_during_waits},
    {"transaction", &mariadb_backend, transaction_on_database},
    {"transaction", &mysql_backend, transaction_on_database},
    {"transaction", &postgres_backend, transaction_on_database},
    {"jobs", &file_backend, jobs_on_database},
    {"jobs", &mariadb_backend, jobs_on_database},
    {"jobs", &mysql_backend, jobs_on_database},
    {"jobs", &postgres_backend, jobs_on_database},
    {"python-jobs", &postgres_backend, python_jobs_on_postgres},
    {"once", &redis_backend, once_on_server},
    {"once", &memcached_backend, once_on_server},
    {"once", &mariadb_backend, once_on_server},
    {"once", &postgres_backend, once_on_server},
};

static const char *title_of(const backend *backend)
{
    static const char *const titles[][2] = {
        {"memory", "memory://"},    {"file", "file://"},
        {"redis", "Redis"},         {"zookeeper", "ZooKeeper"},
        {"mariadb", "MariaDB"},     {"mariadb-table", "MariaDB with lease rows"},
        {"postgres", "PostgreSQL"}, {"postgres-table", "PostgreSQL with lease rows"},
        {"mysql", "MySQL"},         {"mysql-table", "MySQL with lease rows"},
    };
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        if (strcmp(titles[i][0], backend->name) == 0) {
            return titles[i][1];
        }
    }
    return backend->name;
}

/* As in contended-1ms. 0 if the name has none. */
static int delay_of(const char *work)
{
    const char *dash = strrchr(work, '-');
    return (int)strtol(dash ? dash + 1 : work, NULL, 10);
}

/* Each part has a new server, so that it measures the same when it is run alone. */
static void run_part(const part *part)
{
    const backend *backend = part->backend;
    int delay_ms = delay_of(part->work);
    const char *store_name = title_of(backend);
    target target = {backend, store_name,
                     delay_ms ? TEXT("%s, %d ms away", store_name, delay_ms) : store_name, delay_ms,
                     .server_port = backend->start()};
    target.port = target.server_port;
    delay_relay *relay = delay_ms ? delay_relay_start(target.server_port, delay_ms, &target.port) : NULL;
    current_section = delay_ms == 0 ? SECTION_LOCAL : delay_ms == 1 ? SECTION_NEAR : SECTION_DISTANT;
    target.url = backend->url(target.port);
    target.address = peer_address(backend, target.port);
    part->run(&target);
    if (relay) {
        delay_relay_stop(relay);
    }
    backend->stop();
    remove_tree(scratch_directory());
    REQUIRE(mkdir(scratch_directory(), 0700) == 0 && chmod(scratch_directory(), 0755) == 0);
}

static text name_of(const part *part)
{
    text name;
    format_text(&name, "%s.%s", part->work, part->backend->name);
    return name;
}

static bool is_named(const part *part, const char *word)
{
    return strcmp(word, part->work) == 0 || strcmp(word, part->backend->name) == 0 ||
           strcmp(word, name_of(part).bytes) == 0 || (strcmp(word, "network") == 0 && delay_of(part->work));
}

static int print_usage(const char *word)
{
    fprintf(stderr,
            "bench: there is no part named %s\nUsage: bench [--into DIRECTORY] [PART...]\n"
            "A part is one of these names, or the text before or after its dot. \"network\" is all that end "
            "in ms.\n",
            word);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        fprintf(stderr, "  %s\n", name_of(&parts[i]).bytes);
    }
    return 2;
}

/* These parts fill one line of the page together, so a run of only some would drop the others' figures. */
static void choose_whole_lines(bool *chosen)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        bool shares_line = parts[i].run == distant_store || parts[i].run == holding_some;
        for (size_t other = 0; chosen[i] && shares_line && other < COUNT_OF(parts); other++) {
            chosen[other] |= parts[other].run == parts[i].run;
        }
    }
}

int main(int argc, char **argv)
{
    const char *directory = argc > 2 && strcmp(argv[1], "--into") == 0 ? argv[2] : NULL;
    char **words = argv + (directory ? 3 : 1);
    bool chosen[COUNT_OF(parts)] = {0};
    for (char **word = words; *word; word++) {
        bool known = false;
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            chosen[i] |= is_named(&parts[i], *word);
            known |= is_named(&parts[i], *word);
        }
        if (!known) {
            return print_usage(*word);
        }
    }
    choose_whole_lines(chosen);
    if (directory && access(directory, W_OK) != 0) {
        perror(directory);
        return 2;
    }

#ifndef __OPTIMIZE__
    fputs("This build is not optimized, so its figures would mean nothing. Use another build directory: make "
          "bench BUILD=build-bench\n",
          stderr);
    return 2;
#endif

    setvbuf(stdout, NULL, _IOLBF, 0);
    etcd_single.syncs = true;
    sql_servers_sync = true;
    zookeeper_use_real_settings();
    bool keeps_figures = *words != NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (chosen[i] || !*words) {
            int64_t began = now_ms();
            run_part(&parts[i]);
            /* After each part, so that a failure loses no earlier figures. */
            if (directory) {
                write_page(directory, keeps_figures);
                keeps_figures = true;
            }
            printf("%s took %.0f s\n", name_of(&parts[i]).bytes, (double)(now_ms() - began) / 1000);
        }
    }
    print_summary();
    if (directory) {
        printf("\nThe figures are in %s/performance.md\n", directory);
    }
    return 0;
}
