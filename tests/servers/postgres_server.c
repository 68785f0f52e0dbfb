#include "servers/postgres_server.h"

#include "harness/process.h"
#include "stores/postgres/layout.h"

#include <signal.h>

static pgbouncer pooler;

/* NULL if that fails. */
static PGconn *try_connect(const char *host, int port, const char *user, const char *database)
{
    PGconn *connection = PQconnectdb(
        TEXT("host=%s port=%d user=%s dbname=%s sslmode=disable gssencmode=disable password=" SQL_PASSWORD,
             host, port, user, database));
    if (PQstatus(connection) != CONNECTION_OK) {
        PQfinish(connection);
        return NULL;
    }
    return connection;
}

static PGconn *try_admin(const sql_node *node, const char *database)
{
    return try_connect(node->directory.bytes, node->port, "postgres", database);
}

static void *try_connect_user(void)
{
    return try_connect(the_sql_server.socket.bytes, the_sql_server.port, SQL_USER, SQL_DATABASE);
}

static void disconnect(void *connection)
{
    PQfinish(connection);
}

PGconn *postgres_connect_user(int port)
{
    PGconn *connection = try_connect("127.0.0.1", port, SQL_USER, SQL_DATABASE);
    REQUIRE(connection);
    return connection;
}

PGconn *postgres_connect_admin(void)
{
    PGconn *connection = try_admin(the_sql_server.node, SQL_DATABASE);
    REQUIRE(connection);
    return connection;
}

text postgres_text(PGconn *connection, const char *statement)
{
    PGresult *result = PQexec(connection, statement);
    if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK) {
        STOP("%s: %s", statement, PQerrorMessage(connection));
    }
    text out;
    format_text(&out, "%s", PQntuples(result) > 0 ? PQgetvalue(result, 0, 0) : "");
    PQclear(result);
    return out;
}

static text run(const char *statement)
{
    return postgres_text(the_sql_server.node->admin, statement);
}

static text path_of(const sql_node *node, const char *name)
{
    text path;
    format_text(&path, "%s/%s", node->directory.bytes, name);
    return path;
}

text postgres_program(const char *name)
{
    const char *other = getenv("POSTGRES_BINDIR");
    text path;
    format_text(&path, "%s/%s", other ? other : POSTGRES_BINDIR, name);
    return path;
}

/* Without fsync: what is written outlives a killed server, which is all that tests do. */
static void launch(sql_node *node, const char *database)
{
    /* clang-format off */
    node->pid = sql_node_run(node, (const char *[]){
        postgres_program("postgres").bytes, "-D", path_of(node, "data").bytes, "-h", "127.0.0.1",
        "-p", TEXT("%d", node->port), "-k", node->directory.bytes, "--ssl=on",
        sql_servers_sync ? "--fsync=on" : "--fsync=off",
        /* A server that is stopping may wait this long for a new client that has stalled. */
        "--authentication_timeout=10s",
        "--dynamic_shared_memory_type=mmap", TEXT("--ssl_cert_file=%s", tls_file("server.crt").bytes),
        TEXT("--ssl_key_file=%s", tls_file("server.key").bytes), NULL});
    /* clang-format on */
    EVENTUALLY(server_runs(node->pid) && (node->admin = try_admin(node, database)));
    postgres_text(node->admin, "SET client_min_messages = error");
}

void postgres_node_launch(sql_node *node)
{
    launch(node, SQL_DATABASE);
}

/* QUIT is a crash that also ends the server's children. */
void postgres_node_kill(sql_node *node)
{
    PQfinish(node->admin);
    process_end(node->pid, SIGQUIT);
    node->pid = 0;
}

void postgres_node_select(sql_node *node)
{
    the_sql_server =
        (sql_server){"postgres", node->port, node->directory, run, node, try_connect_user, disconnect};
}

void postgres_node_create(sql_node *node)
{
    server_prepare((const char *[]){postgres_program("initdb").bytes, "-D", path_of(node, "data").bytes,
                                    "--no-sync", "--username=postgres", "--auth-local=trust",
                                    "--auth-host=scram-sha-256", "--encoding=UTF8", "--locale=C", NULL});
    close(listen_on_free_port(&node->port));
    launch(node, "postgres");
    postgres_node_select(node);
    run("CREATE USER " SQL_USER " PASSWORD '" SQL_PASSWORD "'");
    run("CREATE DATABASE " SQL_DATABASE " OWNER " SQL_USER);
    PQfinish(node->admin);
    node->admin = postgres_connect_admin();
    run("SET client_min_messages = error");
}

void postgres_configure(const sql_node *node, const char *name, const char *value)
{
    text loaded = postgres_text(node->admin, "SELECT pg_conf_load_time()");
    postgres_text(node->admin, value ? TEXT("ALTER SYSTEM SET %s = '%s'", name, value)
                                     : TEXT("ALTER SYSTEM RESET %s", name));
    postgres_text(node->admin, "SELECT pg_reload_conf()");
    EVENTUALLY(strcmp(postgres_text(node->admin, "SELECT pg_conf_load_time()").bytes, loaded.bytes) != 0);
    /* The server accepts a connection only when it has told all the others. */
    PQfinish(try_admin(node, SQL_DATABASE));
}

static int start(void)
{
    static sql_node node;
    node.directory = server_directory("postgres");
    postgres_node_create(&node);
    return node.port;
}

static void write_file(const char *path, const char *content)
{
    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(content, file) >= 0 && fclose(file) == 0);
}

static text write_pgbouncer_settings(int port, const char *settings)
{
    text users = path_of(the_sql_server.node, "users.txt");
    text path = path_of(the_sql_server.node, TEXT("pgbouncer-%d.ini", port));
    write_file(users.bytes, "\"" SQL_USER "\" \"" SQL_PASSWORD "\"\n");
    write_file(path.bytes, TEXT("[databases]\n" SQL_DATABASE " = host=127.0.0.1 port=%d\n"
                                "[pgbouncer]\n"
                                "listen_addr = 127.0.0.1\n"
                                "listen_port = %d\n"
                                "unix_socket_dir =\n"
                                "auth_type = scram-sha-256\n"
                                "auth_file = %s\n"
                                "server_login_retry = 0\n"
                                "%s\n",
                                the_sql_server.port, port, users.bytes, settings));
    return path;
}

pgbouncer pgbouncer_start(const char *settings)
{
    pgbouncer started;
    close(listen_on_free_port(&started.port));
    started.pid = server_start(
        (const char *[]){"pgbouncer", write_pgbouncer_settings(started.port, settings).bytes, NULL});
    PGconn *connection = NULL;
    EVENTUALLY(server_runs(started.pid) &&
               (connection = try_connect("127.0.0.1", started.port, SQL_USER, SQL_DATABASE)));
    PQfinish(connection);
    return started;
}

void pgbouncer_reload(pgbouncer running, const char *settings)
{
    write_pgbouncer_settings(running.port, settings);
    REQUIRE(kill(running.pid, SIGHUP) == 0);
}

int pgbouncer_port(void)
{
    if (!pooler.pid) {
        /* Few server connections, taken in turn, so that a client's statements really land on different
         * ones. */
        pooler = pgbouncer_start("pool_mode = transaction\n"
                                 "default_pool_size = 4\n"
                                 "min_pool_size = 2\n"
                                 "server_round_robin = 1");
    }
    return pooler.port;
}

static int start_behind_pooler(void)
{
    start();
    return pgbouncer_port();
}

static void stop(void)
{
    if (pooler.pid) {
        process_end(pooler.pid, SIGKILL);
        pooler.pid = 0;
    }
    postgres_node_kill(the_sql_server.node);
}

static bool pooler_answers(void)
{
    PGconn *connection = try_connect("127.0.0.1", pooler.port, SQL_USER, SQL_DATABASE);
    PGresult *result = PQexec(connection, "SELECT 1");
    bool answers = PQresultStatus(result) == PGRES_TUPLES_OK;
    PQclear(result);
    PQfinish(connection);
    return answers;
}

static void restart(bool keep_data)
{
    if (!keep_data) {
        run("DROP TABLE IF EXISTS onelock_leases_v1");
    }
    postgres_node_kill(the_sql_server.node);
    postgres_node_launch(the_sql_server.node);
    /* A pooler that failed to log in meanwhile refuses its clients until it has succeeded. */
    EVENTUALLY(!pooler.pid || pooler_answers());
}

/* In plain text, so that a relay can read the requests. */
static text native_url(int port)
{
    text out;
    format_text(&out,
                "postgres://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%d/" SQL_DATABASE "?sslmode=disable&",
                port);
    return out;
}

static text table_url(int port)
{
    text out;
    format_text(&out, "%smethod=table&", native_url(port).bytes);
    return out;
}

static text advisory_key(const char *key)
{
    text out;
    format_text(&out, "%lld", (long long)lock_key_of(key));
    return out;
}

/* Held or waited for. */
static size_t count_locks(void)
{
    return (size_t)sql_number("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'");
}

/* Expired rows, and those that reject late takes, do not count: a later sweep deletes them. */
static size_t count_leases(void)
{
    if (!*sql_text("SELECT to_regclass('onelock_leases_v1')").bytes) {
        return 0;
    }
    return (size_t)sql_number("SELECT count(*) FROM onelock_leases_v1 WHERE mode <> 'e' AND expires_us > "
                              "extract(epoch FROM now()) * 1e6");
}

const backend postgres_backend = {
    .name = "postgres",
    .abilities = NATIVE_ABILITIES | POSTGRES_DIALECT,
    .start = start,
    .stop = stop,
    .url = native_url,
    .restart = restart,
    .leftovers = count_locks,
    .encoded_key = advisory_key,
    .max_holds = NATIVE_HOLDS_MAX,
    .max_waits = NATIVE_WAITS_MAX,
};

#define TABLE .stop = stop, .url = table_url, .restart = restart, .leftovers = count_leases

const backend postgres_table_backend = {"postgres-table", TABLE_ABILITIES | POSTGRES_DIALECT | NO_POLLING,
                                        start, TABLE};
const backend pgbouncer_table_backend = {"pgbouncer-table", TABLE_ABILITIES | POSTGRES_DIALECT,
                                         start_behind_pooler, TABLE};
