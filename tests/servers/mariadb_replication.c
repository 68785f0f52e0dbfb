/* Replication between two MariaDB servers, for sql_replicas.c. */
#include "harness/process.h"
#include "servers/mysql_server.h"
#include "servers/sql_replicas.h"

/* Both start read-only, as servers that may come back as a replica should. */
#define OPTIONS                                                                                              \
    "--log-bin=binlog", "--binlog-format=ROW", "--log-slave-updates", "--gtid-strict-mode",                  \
        "--skip-slave-start", "--read-only"

static text run(const sql_node *node, const char *statement)
{
    return mysql_text(node->admin, statement);
}

static void create(sql_node *primary, sql_node *replica)
{
    static const char *const options[][8] = {{"--server-id=1", OPTIONS}, {"--server-id=2", OPTIONS}};
    sql_node *nodes[] = {primary, replica};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        nodes[i]->options = options[i];
        mysql_node_create(nodes[i], true);
    }
}

static void demote(sql_node *primary)
{
    run(primary, "SET GLOBAL read_only = 1");
}

static void await_position(const sql_node *replica, const char *position)
{
    if (strcmp(
            run(replica, TEXT("SELECT MASTER_GTID_WAIT('%s', %d)", position, TEST_TIMEOUT_MS / 1000)).bytes,
            "0") != 0) {
        STOP("the replica has not reached %s", position);
    }
}

static void catch_up(sql_node *replica, sql_node *primary)
{
    await_position(replica, run(primary, "SELECT @@gtid_binlog_pos").bytes);
}

static text replica_status(const sql_node *replica, const char *column)
{
    REQUIRE(mysql_query(replica->admin, "SHOW SLAVE STATUS") == 0);
    MYSQL_RES *result = mysql_store_result(replica->admin);
    MYSQL_ROW row = mysql_fetch_row(result);
    text value = {""};
    for (unsigned i = 0; row && i < mysql_num_fields(result); i++) {
        if (row[i] && strcmp(mysql_fetch_field_direct(result, i)->name, column) == 0) {
            format_text(&value, "%s", row[i]);
        }
    }
    mysql_free_result(result);
    return value;
}

static void promote(sql_node *replica)
{
    /* Otherwise the replica would wait for a primary that is down, to tell it that it stops. */
    run(replica, "SET GLOBAL rpl_semi_sync_slave_kill_conn_timeout = 1");
    run(replica, "STOP SLAVE IO_THREAD");
    await_position(replica, replica_status(replica, "Gtid_IO_Pos").bytes);
    run(replica, "STOP SLAVE");
    run(replica, "RESET SLAVE ALL");
    run(replica, "SET GLOBAL read_only = 0");
}

/* A former primary that was killed may have commits that the primary lacks. */
static void copy_data(sql_node *replica, const sql_node *primary)
{
    run(replica, "DROP DATABASE " SQL_DATABASE);
    run(replica, "CREATE DATABASE " SQL_DATABASE " CHARACTER SET utf8mb4");
    run(replica, "USE " SQL_DATABASE);
    run(replica, "RESET MASTER");
    const char *copy =
        "mariadb-dump --no-defaults -uroot -S \"$1/mysql.sock\" --single-transaction --master-data --gtid"
        " --hex-blob " SQL_DATABASE " > \"$2/dump.sql\" && mariadb --no-defaults -uroot"
        " -S \"$2/mysql.sock\" --init-command='SET sql_log_bin = 0' " SQL_DATABASE " < \"$2/dump.sql\"";
    server_prepare(
        (const char *[]){"sh", "-c", copy, "sh", primary->directory.bytes, replica->directory.bytes, NULL});
}

static void follow(sql_node *replica, sql_node *primary)
{
    run(primary, "SET GLOBAL read_only = 0");
    if (replica->pid) {
        run(replica,
            "SET GLOBAL rpl_semi_sync_master_enabled = 0, GLOBAL gtid_slave_pos = @@gtid_binlog_pos");
    } else {
        mysql_node_launch(replica);
        copy_data(replica, primary);
    }
    run(replica, TEXT("SET GLOBAL rpl_semi_sync_slave_enabled = %d", sql_replica_confirms));
    run(replica, TEXT("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', "
                      "MASTER_USE_GTID = slave_pos",
                      primary->port));
    run(replica, "START SLAVE");
    EVENTUALLY(strcmp(replica_status(replica, "Slave_IO_Running").bytes, "Yes") == 0);
    catch_up(replica, primary);
    if (sql_replica_confirms) {
        run(primary,
            "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, "
            "GLOBAL rpl_semi_sync_master_timeout = 3600000, GLOBAL rpl_semi_sync_master_enabled = 1");
        /* For the commits that were not yet waited for. */
        catch_up(replica, primary);
    }
}

const replication mariadb_replication = {create,   mysql_node_select, mysql_node_kill, demote,
                                         catch_up, promote,           follow};
