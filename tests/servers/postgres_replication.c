/* Replication between two PostgreSQL servers, for sql_replicas.c. */
#include "harness/process.h"
#include "servers/postgres_server.h"
#include "servers/sql_replicas.h"

enum {
    WRITERS_TIMEOUT_MS = 1000
};

static text run(const sql_node *node, const char *statement)
{
    return postgres_text(node->admin, statement);
}

static bool is_true(const sql_node *node, const char *condition)
{
    return *run(node, TEXT("SELECT %s", condition)).bytes == 't';
}

static void create(sql_node *primary, sql_node *replica)
{
    static const char *const options[] = {"--wal_keep_size=128MB", "--wal_retrieve_retry_interval=50ms",
                                          NULL};
    primary->options = replica->options = options;
    postgres_node_create(primary);
    close(listen_on_free_port(&replica->port));
}

/* A transaction that began earlier can still write, so it gets a moment and is then ended. A native waiter's
 * transaction writes nothing, so it is left alone. */
static void demote(sql_node *primary)
{
    postgres_configure(primary, "default_transaction_read_only", "on");
    const char *writers =
        TEXT("FROM pg_stat_activity WHERE usename = '" SQL_USER "' AND xact_start < '%s' "
             "AND NOT (application_name LIKE '%%onelock:1:%%' AND query LIKE '%%pg_advisory_lock%%')",
             run(primary, "SELECT now()").bytes);
    int64_t deadline = now_ms() + WRITERS_TIMEOUT_MS;
    EVENTUALLY(is_true(
        primary, TEXT("count(%s) = 0 %s", now_ms() < deadline ? "*" : "pg_terminate_backend(pid)", writers)));
}

static void catch_up(sql_node *replica, sql_node *primary)
{
    text position = run(primary, "SELECT pg_current_wal_flush_lsn()");
    EVENTUALLY(is_true(replica, TEXT("pg_last_wal_replay_lsn() >= '%s'", position.bytes)));
}

static void promote(sql_node *replica)
{
    postgres_configure(replica, "synchronous_standby_names", NULL);
    run(replica, "SELECT pg_promote(false)");
    EVENTUALLY(!is_true(replica, "pg_is_in_recovery()"));
}

/* From a new copy, since the two servers have diverged. */
static void follow(sql_node *replica, sql_node *primary)
{
    if (replica->pid) {
        postgres_node_kill(replica);
    }
    const char *data = TEXT("%s/data", replica->directory.bytes);
    remove_tree(data);
    server_prepare((const char *[]){postgres_program("pg_basebackup").bytes, "-D", data, "-h",
                                    primary->directory.bytes, "-p", TEXT("%d", primary->port), "-U",
                                    "postgres", "--checkpoint=fast", "--no-sync", "--no-manifest",
                                    "--write-recovery-conf", NULL});
    postgres_node_launch(replica);
    EVENTUALLY(is_true(primary, "count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming'"));
    if (sql_replica_confirms) {
        postgres_configure(primary, "synchronous_standby_names", "*");
        EVENTUALLY(is_true(primary, "count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'"));
    }
    catch_up(replica, primary);
}

const replication postgres_replication = {
    create, postgres_node_select, postgres_node_kill, demote, catch_up, promote, follow};
