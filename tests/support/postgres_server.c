#include "support/postgres_server.h"

#include "stores/postgres/lock_key.h"
#include "support/process.h"

#include <signal.h>

static pid_t server;
static pid_t pooler;
static int pooler_port;
static PGconn *admin;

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

static PGconn *try_admin(const char *database)
{
    return try_connect(the_sql_server.socket.bytes, the_sql_server.port, "postgres", database);
}

PGconn *postgres_connect_user(int port)
{
    PGconn *connection = try_connect("127.0.0.1", port, SQL_USER, SQL_DATABASE);
    REQUIRE(connection);
    return connection;
}

PGconn *postgres_connect_admin(void)
{
    PGconn *connection = try_admin(SQL_DATABASE);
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

static text ask(const char *statement)
{
    return postgres_text(admin, statement);
}

static text path_of(const char *name)
{
    text path;
    format_text(&path, "%s/%s", server_directory("postgres").bytes, name);
    return path;
}

/* Without fsync: what is written outlives a killed server, which is all that tests do. */
static void launch(const char *database)
{
    /* clang-format off */
    server = server_start((const char *[]){
        TEXT("%s/postgres", POSTGRES_BINDIR), "-D", path_of("data").bytes, "-h", "127.0.0.1",
        "-p", TEXT("%d", the_sql_server.port), "-k", the_sql_server.socket.bytes, "--ssl=on",
        sql_servers_sync ? "--fsync=on" : "--fsync=off",
        /* A server that is stopping may wait this long for a new client that has stalled. */
        "--authentication_timeout=10s",
        "--dynamic_shared_memory_type=mmap", TEXT("--ssl_cert_file=%s", tls_file("server.crt").bytes),
        TEXT("--ssl_key_file=%s", tls_file("server.key").bytes), NULL});
    /* clang-format on */
    EVENTUALLY(server_runs(server) && (admin = try_admin(database)));
    ask("SET client_min_messages = error");
}

static int start(void)
{
    the_sql_server = (sql_server){.scheme = "postgres", .socket = server_directory("postgres"), .ask = ask};
    server_prepare((const char *[]){TEXT("%s/initdb", POSTGRES_BINDIR), "-D", path_of("data").bytes,
                                    "--no-sync", "--username=postgres", "--auth-local=trust",
                                    "--auth-host=scram-sha-256", "--encoding=UTF8", "--locale=C", NULL});
    close(listen_on_free_port(&the_sql_server.port));
    launch("postgres");
    ask("CREATE USER " SQL_USER " PASSWORD '" SQL_PASSWORD "'");
    ask("CREATE DATABASE " SQL_DATABASE " OWNER " SQL_USER);
    PQfinish(admin);
    admin = postgres_connect_admin();
    ask("SET client_min_messages = error");
    return the_sql_server.port;
}

static void write_file(const char *path, const char *content)
{
    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(content, file) >= 0 && fclose(file) == 0);
}

int pgbouncer_port(void)
{
    if (pooler) {
        return pooler_port;
    }
    close(listen_on_free_port(&pooler_port));
    write_file(path_of("users.txt").bytes, "\"" SQL_USER "\" \"" SQL_PASSWORD "\"\n");
    /* Few server connections, taken in turn, so that a client's statements really land on different ones. */
    write_file(path_of("pgbouncer.ini").bytes,
               TEXT("[databases]\n" SQL_DATABASE " = host=127.0.0.1 port=%d\n"
                    "[pgbouncer]\n"
                    "listen_addr = 127.0.0.1\n"
                    "listen_port = %d\n"
                    "unix_socket_dir =\n"
                    "auth_type = scram-sha-256\n"
                    "auth_file = %s\n"
                    "pool_mode = transaction\n"
                    "default_pool_size = 4\n"
                    "min_pool_size = 2\n"
                    "server_round_robin = 1\n"
                    "server_login_retry = 0\n",
                    the_sql_server.port, pooler_port, path_of("users.txt").bytes));
    pooler = server_start((const char *[]){"pgbouncer", path_of("pgbouncer.ini").bytes, NULL});
    PGconn *connection = NULL;
    EVENTUALLY(server_runs(pooler) &&
               (connection = try_connect("127.0.0.1", pooler_port, SQL_USER, SQL_DATABASE)));
    PQfinish(connection);
    return pooler_port;
}

static int start_behind_pooler(void)
{
    start();
    return pgbouncer_port();
}

/* QUIT is a crash that also ends the server's children. */
static void crash(void)
{
    PQfinish(admin);
    process_end(server, SIGQUIT);
}

static void stop(void)
{
    if (pooler) {
        process_end(pooler, SIGKILL);
        pooler = 0;
    }
    crash();
}

static void restart(bool keep_data)
{
    if (!keep_data) {
        ask("DROP TABLE IF EXISTS onelock_leases_v1");
    }
    crash();
    launch(SQL_DATABASE);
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

/* The rows of the dead, and those that bar late requests, do not count: they go at a later sweep. */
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
    .on_wire = advisory_key,
    .most_holds = NATIVE_HOLDS_MAX,
    .most_waits = NATIVE_WAITS_MAX,
};

#define TABLE .stop = stop, .url = table_url, .restart = restart, .leftovers = count_leases

const backend postgres_table_backend = {"postgres-table", TABLE_ABILITIES | POSTGRES_DIALECT | WAKES, start,
                                        TABLE};
const backend pgbouncer_table_backend = {"pgbouncer-table", TABLE_ABILITIES | POSTGRES_DIALECT,
                                         start_behind_pooler, TABLE};
