#include "servers/mysql_server.h"

#include "harness/process.h"

#include <ctype.h>
#include <signal.h>

static bool is_mariadb;

static text socket_of(const sql_node *node)
{
    text path;
    format_text(&path, "%s/mysql.sock", node->directory.bytes);
    return path;
}

/* NULL if that fails. With no port it uses the node's socket. */
static MYSQL *try_connect(const sql_node *node, const char *user, const char *password, const char *database,
                          int port)
{
    MYSQL *connection = mysql_init(NULL);
    REQUIRE(connection);
    mysql_options(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    if (!mysql_real_connect(connection, port ? "127.0.0.1" : "localhost", user, password, database,
                            (unsigned)port, socket_of(node).bytes, 0)) {
        mysql_close(connection);
        return NULL;
    }
    return connection;
}

static void *try_connect_user(void)
{
    return try_connect(the_sql_server.node, SQL_USER, SQL_PASSWORD, SQL_DATABASE, 0);
}

static void disconnect(void *connection)
{
    mysql_close(connection);
}

MYSQL *mysql_connect_user(int port)
{
    MYSQL *connection = try_connect(the_sql_server.node, SQL_USER, SQL_PASSWORD, SQL_DATABASE, port);
    REQUIRE(connection);
    return connection;
}

MYSQL *mysql_connect_admin(void)
{
    MYSQL *connection = try_connect(the_sql_server.node, "root", NULL, SQL_DATABASE, 0);
    REQUIRE(connection);
    return connection;
}

text mysql_text(MYSQL *connection, const char *statement)
{
    if (mysql_query(connection, statement) != 0) {
        STOP("%s: %s", statement, mysql_error(connection));
    }
    MYSQL_RES *result = mysql_store_result(connection);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    text out;
    format_text(&out, "%s", row && row[0] ? row[0] : "");
    mysql_free_result(result);
    return out;
}

static text run(const char *statement)
{
    return mysql_text(the_sql_server.node->admin, statement);
}

static const char *program(void)
{
    return is_mariadb ? "mariadbd" : MYSQLD;
}

/* The log is written at each commit but not flushed: that outlives a killed server, which is all that tests
 * do. */
#define STORAGE_OPTIONS                                                                                      \
    "--no-defaults", TEXT("--datadir=%s/data", node->directory.bytes),                                       \
        TEXT("--tmpdir=%s", node->directory.bytes), "--innodb-flush-log-at-trx-commit=2",                    \
        "--innodb-doublewrite=0", "--innodb-use-native-aio=0",                                               \
        is_mariadb ? "--innodb-log-file-size=16M" : "--innodb-redo-log-capacity=16M"

static void launch(sql_node *node, const char *database)
{
    /* clang-format off */
    node->pid = sql_node_run(node, (const char *[]){
        program(), STORAGE_OPTIONS, "--bind-address=127.0.0.1", TEXT("--port=%d", node->port),
        TEXT("--socket=%s", socket_of(node).bytes), TEXT("--ssl-cert=%s", tls_file("server.crt").bytes),
        TEXT("--ssl-key=%s", tls_file("server.key").bytes), "--skip-name-resolve", "--skip-log-bin",
        is_mariadb ? "--plugin-load-add=metadata_lock_info" : "--mysqlx=0", NULL});
    /* clang-format on */
    EVENTUALLY(server_runs(node->pid) && (node->admin = try_connect(node, "root", NULL, database, 0)));
}

void mysql_node_launch(sql_node *node)
{
    launch(node, SQL_DATABASE);
}

void mysql_node_kill(sql_node *node)
{
    mysql_close(node->admin);
    process_end(node->pid, SIGKILL);
    node->pid = 0;
}

void mysql_node_select(sql_node *node)
{
    the_sql_server =
        (sql_server){"mysql", node->port, socket_of(node), run, node, try_connect_user, disconnect};
}

void mysql_node_create(sql_node *node, bool mariadb)
{
    is_mariadb = mariadb;
    /* The client library makes the whole process ignore SIGPIPE, which would hide one that onelock causes. */
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    REQUIRE(mysql_library_init(0, NULL, NULL) == 0);
    sigaction(SIGPIPE, &before, NULL);

    if (is_mariadb) {
        server_prepare((const char *[]){"mariadb-install-db", STORAGE_OPTIONS, "--skip-test-db",
                                        "--auth-root-authentication-method=normal", NULL});
    } else {
        server_prepare((const char *[]){program(), STORAGE_OPTIONS, "--initialize-insecure", NULL});
    }
    close(listen_on_free_port(&node->port));
    launch(node, NULL);
    mysql_node_select(node);
    run("SET sql_log_bin = 0");
    run("CREATE DATABASE " SQL_DATABASE " CHARACTER SET utf8mb4");
    run("CREATE USER " SQL_USER " IDENTIFIED BY '" SQL_PASSWORD "'");
    run("GRANT ALL ON " SQL_DATABASE ".* TO " SQL_USER);
    run("USE " SQL_DATABASE);
    if (sql_servers_sync) {
        run("SET GLOBAL innodb_flush_log_at_trx_commit = 1");
    }
    /* So that the account outlives a kill. */
    run("FLUSH TABLES");
    run("FLUSH ENGINE LOGS");
    run("SET sql_log_bin = 1");
}

static int start(bool mariadb)
{
    static sql_node node;
    node.directory = server_directory(mariadb ? "mariadb" : "mysql");
    mysql_node_create(&node, mariadb);
    return node.port;
}

static int start_mariadb(void)
{
    return start(true);
}

static int start_mysql(void)
{
    return start(false);
}

static void stop(void)
{
    mysql_node_kill(the_sql_server.node);
}

static void restart(bool keep_data)
{
    if (!keep_data) {
        run("DROP TABLE IF EXISTS onelock_leases_v1");
    }
    stop();
    mysql_node_launch(the_sql_server.node);
}

void mysql_restart_with(const char *const *options)
{
    sql_node *node = the_sql_server.node;
    run("SHUTDOWN");
    mysql_close(node->admin);
    process_end(node->pid, 0);
    node->options = options;
    mysql_node_launch(node);
    node->options = NULL;
}

bool mysql_restart_in_galera(void)
{
    int port;
    close(listen_on_free_port(&port));
    if (is_mariadb) {
        mysql_restart_with((const char *[]){
            "--wsrep-on", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so", "--binlog-format=ROW",
            "--wsrep-cluster-address=gcomm://", "--wsrep-node-address=127.0.0.1",
            TEXT("--wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:%d;gcache.size=1M", port),
            NULL});
    }
    return is_mariadb;
}

/* In plain text, so that a relay can read the requests. */
static text native_url(int port)
{
    text out;
    format_text(
        &out, "mysql://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%d/" SQL_DATABASE "?ssl-mode=disabled&", port);
    return out;
}

static text table_url(int port)
{
    text out;
    format_text(&out, "%smethod=table&", native_url(port).bytes);
    return out;
}

static text in_hex(const char *key)
{
    text out;
    mysql_hex_string(out.bytes, key, strlen(key));
    for (char *at = out.bytes; *at; at++) {
        *at = (char)tolower(*at);
    }
    return out;
}

/* Locks that are held or waited for, without the two that mark each of a store's connections. */
static size_t count_locks(void)
{
    const char *locks = is_mariadb
                            ? "SELECT TABLE_SCHEMA AS name "
                              "FROM information_schema.METADATA_LOCK_INFO WHERE LOCK_TYPE = 'User lock'"
                            : "SELECT OBJECT_NAME AS name "
                              "FROM performance_schema.metadata_locks WHERE OBJECT_TYPE = 'USER LEVEL LOCK'";
    return (size_t)sql_number("SELECT COUNT(*) + (SELECT COUNT(*) FROM information_schema.PROCESSLIST "
                              "WHERE STATE = 'User lock') FROM (%s) AS locks "
                              "WHERE name NOT LIKE 'onelock:1:%%000000000000%%'",
                              locks);
}

/* Expired rows, and those that reject late takes, do not count: a later sweep deletes them. */
static size_t count_leases(void)
{
    if (!*sql_text("SHOW TABLES LIKE 'onelock_leases_v1'").bytes) {
        return 0;
    }
    return (size_t)sql_number("SELECT COUNT(*) FROM onelock_leases_v1 WHERE mode <> 'e' AND expires_us > "
                              "UNIX_TIMESTAMP(NOW(6)) * 1e6");
}

#define COMMON .stop = stop, .restart = restart, .encoded_key = in_hex
#define NATIVE                                                                                               \
    COMMON, .abilities = NATIVE_ABILITIES | MYSQL_DIALECT, .url = native_url, .leftovers = count_locks,      \
            .max_holds = NATIVE_HOLDS_MAX, .max_waits = NATIVE_WAITS_MAX
#define TABLE                                                                                                \
    COMMON, .abilities = TABLE_ABILITIES | MYSQL_DIALECT, .url = table_url, .leftovers = count_leases

const backend mariadb_backend = {.name = "mariadb", .start = start_mariadb, NATIVE};
const backend mariadb_table_backend = {.name = "mariadb-table", .start = start_mariadb, TABLE};
const backend mysql_backend = {.name = "mysql", .start = start_mysql, NATIVE};
const backend mysql_table_backend = {.name = "mysql-table", .start = start_mysql, TABLE};
