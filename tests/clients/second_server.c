#include "clients/clients.h"
#include "servers/mysql_server.h"
#include "servers/postgres_server.h"

#include <signal.h>

static pid_t server;
static client admin;

static text directory(void)
{
    return server_directory("second");
}

static void stop(void)
{
    if (server) {
        client_close(&admin);
        process_end(server, on_postgres() ? SIGQUIT : SIGKILL);
        server = 0;
    }
}

static bool connect_to_replica(void)
{
    PQfinish(admin.postgres);
    admin = (client){.postgres = PQconnectdb(TEXT("host=%s port=%d user=postgres dbname=" SQL_DATABASE,
                                                  directory().bytes, the_sql_server.port))};
    return PQstatus(admin.postgres) == CONNECTION_OK;
}

static void start_replica(void)
{
    const char *data = TEXT("%s/data", directory().bytes);
    const char *port = TEXT("%d", the_sql_server.port);
    remove_tree(data);
    server_prepare((const char *[]){
        TEXT("%s/pg_basebackup", POSTGRES_BINDIR), "-D", data, "-h", the_sql_server.socket.bytes, "-p", port,
        "-U", "postgres", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest", NULL});
    server = server_start((const char *[]){TEXT("%s/postgres", POSTGRES_BINDIR), "-D", data, "-h",
                                           SECOND_ADDRESS, "-p", port, "-k", directory().bytes, "--fsync=off",
                                           "--dynamic_shared_memory_type=mmap", NULL});
    admin = (client){0};
    EVENTUALLY(server_runs(server) && connect_to_replica());
}

static bool connect_to_mysql(const char *socket)
{
    mysql_close(admin.mysql);
    admin = (client){.mysql = mysql_init(NULL)};
    return mysql_real_connect(admin.mysql, "localhost", "root", NULL, NULL, 0, socket, 0);
}

#define MYSQL_OPTIONS                                                                                        \
    "--no-defaults", TEXT("--datadir=%s/data", directory().bytes), TEXT("--tmpdir=%s", directory().bytes),   \
        "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0", "--innodb-use-native-aio=0",         \
        is_mariadb ? "--innodb-log-file-size=16M" : "--innodb-redo-log-capacity=16M"

static void start_mysql(void)
{
    bool is_mariadb = strcmp(the_backend->name, "mariadb") == 0;
    const char *program = is_mariadb ? "mariadbd" : MYSQLD;
    const char *socket = TEXT("%s/mysql.sock", directory().bytes);
    if (is_mariadb) {
        server_prepare((const char *[]){"mariadb-install-db", MYSQL_OPTIONS, "--skip-test-db",
                                        "--auth-root-authentication-method=normal", NULL});
    } else {
        server_prepare((const char *[]){program, MYSQL_OPTIONS, "--initialize-insecure", NULL});
    }
    server = server_start((const char *[]){
        program, MYSQL_OPTIONS, "--bind-address", SECOND_ADDRESS, TEXT("--port=%d", the_sql_server.port),
        TEXT("--socket=%s", socket), "--skip-name-resolve", "--server-id=2", "--log-bin=log",
        "--binlog-format=STATEMENT", "--sync-binlog=0", "--loose-mysqlx=0", NULL});
    EVENTUALLY(server_runs(server) && connect_to_mysql(socket));
    mysql_text(admin.mysql, "CREATE USER " SQL_USER " IDENTIFIED BY '" SQL_PASSWORD "'");
    mysql_text(admin.mysql, "GRANT ALL ON " SQL_DATABASE ".* TO " SQL_USER);
}

void second_server_start(void)
{
    static bool stops_at_exit;
    if (on_postgres()) {
        stop();
        start_replica();
    } else {
        if (!server) {
            start_mysql();
        }
        mysql_text(admin.mysql, "DROP DATABASE IF EXISTS " SQL_DATABASE);
        mysql_text(admin.mysql, "CREATE DATABASE " SQL_DATABASE);
        mysql_text(admin.mysql, "SET GLOBAL read_only = 1");
    }
    stops_at_exit = stops_at_exit || atexit(stop) == 0;
}

void second_server_promote(void)
{
    text answer = client_ask(&admin, by_dialect("SET GLOBAL read_only = 0", "SELECT pg_promote()"));
    assert_string_equal(answer.bytes, by_dialect("", "t"));
}
