/* Which locks a URL means, and what in the database's deployment would break a promise. */
#include "base/error.h"
#include "net/peer_address.h"
#include "stores/sql/pooler.h"
#include "stores/sql/store.h"
#include "stores/sql/tables.h"

#include <stdio.h>

/* Each is the value of a row of SQL_READ_FACTS and its kind; "" if there was none. */
typedef enum fact {
    SERVER,
    DATABASE,
    SCHEMA,
    GALERA,
    SINGLE_PRIMARY,
    LAZY_COMMITS,
    LOCAL_COMMITS,
    BINARY_LOG,
    REPLICAS,
    REPLICAS_CONFIRM,
    REPLICATING,
    OLD_TRANSACTION,
    HIDDEN_TRANSACTION,
    EXPOSED_TO,
    JOB_TABLE,
    SMALL_PACKETS,
    STATEMENT_LOG,
    FACT_COUNT
} fact;

static const struct {
    const char *name;
    fact fact;
} fact_rows[] = {
    {"server", SERVER},
    {"database", DATABASE},
    {"schema", SCHEMA},
    {"wsrep_on", GALERA},
    {"group_replication_single_primary_mode", SINGLE_PRIMARY},
    {"async_commits", LAZY_COMMITS},
    {"local_commits", LOCAL_COMMITS},
    {"binary_log", BINARY_LOG},
    {"replicas", REPLICAS},
    {"Slaves_connected", REPLICAS},
    {"replicas_confirm", REPLICAS_CONFIRM},
    {"Rpl_semi_sync_master_status", REPLICAS_CONFIRM},
    {"Rpl_semi_sync_source_status", REPLICAS_CONFIRM},
    {"replicating", REPLICATING},
    {"Slaves_running", REPLICATING},
    {"old_transaction", OLD_TRANSACTION},
    {"hidden_transaction", HIDDEN_TRANSACTION},
    {"exposed_to", EXPOSED_TO},
    {"job_table", JOB_TABLE},
    {"small_packets", SMALL_PACKETS},
    {"statement_log", STATEMENT_LOG},
};

typedef struct examination {
    sql_store *store;
    driver_checkup *checkup;
    session session;
    char facts[FACT_COUNT][256];
} examination;

static void read_fact(const char *const *cells, void *data)
{
    examination *exam = data;
    for (size_t i = 0; i < sizeof fact_rows / sizeof *fact_rows; i++) {
        char *value = exam->facts[fact_rows[i].fact];
        if (strcmp(cells[0], fact_rows[i].name) == 0 && !*value) {
            snprintf(value, sizeof *exam->facts, "%s", cells[1]);
        }
    }
}

static bool is_on(const examination *exam, fact which)
{
    return strcmp(exam->facts[which], "ON") == 0 || cell_number(exam->facts[which]) > 0;
}

static nanos next_deadline(const examination *exam)
{
    return clock_now() + exam->store->timeout;
}

static onelock_status ask(examination *exam, sql_statement statement, onelock_error *error)
{
    sql_query query = {statement, .read_row = read_fact, .data = exam};
    return session_ask(&exam->session, &query, next_deadline(exam), error);
}

static bool is_native(const examination *exam)
{
    return exam->store->method == &native_method;
}

static bool is_mysql(void)
{
    return the_dialect.kind == DATABASE_MYSQL;
}

/* ---- Which locks are meant ---- */

static void judge_locations(const examination *exam, const table_location *locations)
{
    onelock_error why;
    const char *other = NULL;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        if (table_check_location(locations, i, &why) != ONELOCK_OK) {
            checkup_warn(exam->checkup, "what needs a table is refused: %s", why.message);
            return;
        }
        other = *locations[i].other ? locations[i].other : other;
    }
    if (other && !exam->store->schema) {
        checkup_warn(exam->checkup,
                     "the schema \"%s\" has onelock tables too, and its clients share no lease row, result "
                     "or job with "
                     "this one: add schema= to every URL, to say which is meant",
                     other);
    }
}

/* Where the tables are, or else where they would be created. */
static void identify_schema(examination *exam)
{
    table_location locations[TABLE_COUNT];
    onelock_error why;
    if (tables_locate(&exam->session, locations, next_deadline(exam), &why) != ONELOCK_OK) {
        checkup_skip(exam->checkup, "which schema has the tables, because: %.300s", why.message);
        return;
    }
    char list[TABLE_COUNT * (SCHEMA_LENGTH_MAX + sizeof ", ")] = "";
    char *end = list;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        bool is_new = *locations[i].ours;
        for (size_t j = 0; j < i; j++) {
            is_new &= strcmp(locations[j].ours, locations[i].ours) != 0;
        }
        end = is_new ? stpcpy(stpcpy(end, end > list ? ", " : ""), locations[i].ours) : end;
    }
    checkup_identify(exam->checkup, "schema", "%s", *list ? list : exam->facts[SCHEMA]);
    judge_locations(exam, locations);
}

static void identify(examination *exam)
{
    driver_checkup *checkup = exam->checkup;
    const sql_scope *scope = &exam->store->settings->scope;
    snprintf(checkup->server, sizeof checkup->server, "%.127s", exam->facts[SERVER]);
    checkup_identify(checkup, "address", "%s", peer_address_of(exam->session.link->fd).text);
    checkup->has_job_table = is_on(exam, JOB_TABLE);
    checkup_identify(checkup, "database", "%s", exam->facts[DATABASE]);
    if (!is_mysql()) {
        identify_schema(exam);
    }
    checkup_identify(checkup, "method", "%s", is_native(exam) ? "native" : "table");
    snprintf(checkup->excludes, sizeof checkup->excludes, "all hosts that use this %s",
             is_native(exam) ? is_mysql() ? "server, in any database, with the native method"
                                          : "database, in any schema, with the native method"
             : is_mysql()    ? "database with method=table"
                             : "database and schema with method=table");
    if (scope->from_environment) {
        checkup_warn(
            checkup,
            "the environment (%s, or a service file) decides which locks this URL means, and a client with "
            "another environment may get others: put the host, port, database and schema in the URL",
            scope->from_environment);
    }
    onelock_error why;
    if (session_check_database(&exam->session, next_deadline(exam), &why) == ONELOCK_INVALID) {
        checkup_warn(checkup, "%s", why.message);
    } else if (scope->has_default_database) {
        checkup_warn(checkup,
                     "the URL names no database, so it is the role's own, and another role would get other "
                     "locks: name one, as in postgres://HOST/DATABASE");
    }
}

/* ---- Hazards ---- */

static void judge_method(examination *exam)
{
    driver_checkup *checkup = exam->checkup;
    if (is_on(exam, GALERA) || strcmp(exam->facts[SINGLE_PRIMARY], "OFF") == 0) {
        checkup_warn(
            checkup,
            "the server is one of a Galera or multi-primary cluster, whose nodes %s to the same node",
            is_native(exam) ? "do not share GET_LOCK: add ?method=table, and send every client"
                            : "have their own row locks and clocks: send every client");
    }
    if (!is_native(exam)) {
        return;
    }
    onelock_error why;
    onelock_status status =
        exam->session.link->pooled ? pooler_check(&exam->session, next_deadline(exam), &why) : ONELOCK_OK;
    if (status == ONELOCK_UNSUPPORTED) {
        checkup_warn(checkup,
                     "a connection pooler stands in between, and would pass a native lock to another "
                     "client: connect to the server itself, or add ?method=table");
    } else if (status != ONELOCK_OK) {
        checkup_skip(checkup,
                     "whether the pooler would pass a native lock to another client, because: %.300s",
                     why.message);
    }
    /* wait_timeout is in seconds. */
    if (is_mysql()) {
        checkup->lease = (checkup->lease + SECOND - 1) / SECOND * SECOND;
    }
}

/* MySQL itself shows its replication only to accounts with more rights. */
static void find_replication(examination *exam)
{
    onelock_error why;
    if (!is_mysql() || *exam->facts[REPLICAS]) {
        return;
    }
    if (is_on(exam, BINARY_LOG) && ask(exam, SQL_FIND_REPLICAS, &why) != ONELOCK_OK &&
        !is_on(exam, REPLICAS_CONFIRM)) {
        checkup_skip(exam->checkup, "whether there are replicas that do not confirm commits, because: %.300s",
                     why.message);
    }
    if (ask(exam, SQL_FIND_SOURCE, &why) != ONELOCK_OK) {
        checkup_skip(exam->checkup, "whether the server is a replica that takes writes, because: %.300s",
                     why.message);
    }
}

static void judge_durability(examination *exam)
{
    driver_checkup *checkup = exam->checkup;
    const char *loss = is_native(exam) ? "forget a result or a job, so that work runs twice or never"
                                       : "forget a lock, a result or a job, and let a second holder in";
    find_replication(exam);
    if (is_on(exam, REPLICATING)) {
        checkup_warn(
            checkup,
            "the server replicates from another and also takes writes, so both grant locks. If it is a "
            "replica: set %s there, and name the primary",
            is_mysql() ? "read_only" : "default_transaction_read_only");
    }
    if (is_on(exam, LAZY_COMMITS)) {
        checkup_warn(checkup, "commits do not wait for the disk, so a crash can %s: set %s", loss,
                     is_mysql() ? "innodb_flush_log_at_trx_commit = 1" : "fsync and synchronous_commit on");
    }
    if (is_on(exam, STATEMENT_LOG) && (checkup->has_job_table || !is_native(exam))) {
        checkup_warn(checkup,
                     "binlog_format is STATEMENT, so a replica's copy of onelock's tables can differ "
                     "from this one: set it to MIXED or ROW");
    }
    if (is_on(exam, LOCAL_COMMITS)) {
        checkup_warn(
            checkup,
            "synchronous_commit is local, so commits wait for no replica, and a failover can %s: set it on",
            loss);
    }
    if (is_on(exam, REPLICAS) && !is_on(exam, REPLICAS_CONFIRM)) {
        checkup_warn(checkup, "replicas do not confirm commits, so a failover can %s: %s", loss,
                     is_mysql() ? "turn on semi-synchronous replication" : "set synchronous_standby_names");
    }
}

static void judge_load(examination *exam)
{
    driver_checkup *checkup = exam->checkup;
    connection_use use;
    onelock_error why;
    if (count_connections(ask_on_session, &exam->session, &use, next_deadline(exam), &why) != ONELOCK_OK) {
        checkup_skip(checkup, "how many connections are left, because: %.300s", why.message);
    } else if (!has_room_for_waiter(use)) {
        checkup_warn(
            checkup,
            "few connections are left: %lld of the %s's %lld are in use. Waiters may poll slowly and get "
            "a key in no order, and new clients may be refused: raise the limit",
            (long long)use.used, use.limit_name, (long long)use.limit);
    }
    if (exam->session.link->pooled) {
        checkup_skip(checkup, "how many connections the pooler or proxy has left, because it does not tell");
    }
    if (is_on(exam, SMALL_PACKETS)) {
        checkup_warn(checkup,
                     "max_allowed_packet is below 2M, so large results and payloads are refused: raise it");
    }
    if (*exam->facts[OLD_TRANSACTION]) {
        checkup_warn(
            checkup,
            "an old transaction is open (%s), so VACUUM cannot remove dead rows, and jobs and lease rows "
            "get slower: end it",
            exam->facts[OLD_TRANSACTION]);
    } else if (is_on(exam, HIDDEN_TRANSACTION)) {
        checkup_skip(checkup,
                     "whether another role has an old transaction open, which slows jobs, because this role "
                     "lacks pg_read_all_stats");
    }
}

static void judge_rights(examination *exam)
{
    driver_checkup *checkup = exam->checkup;
    session *session = &exam->session;
    if (*exam->facts[EXPOSED_TO]) {
        checkup_warn(
            checkup,
            "the role %s has or will get rights on onelock's tables, so an API such as Supabase's would let "
            "its users read results and add jobs: use a schema= that the API does not serve, or revoke them",
            exam->facts[EXPOSED_TO]);
    }
    onelock_error why;
    onelock_status status = ask(exam, SQL_CHECK_RECORD_RIGHTS, &why);
    if (session->outcome == SQL_NO_TABLE) {
        status = tables_try_creation(session, next_deadline(exam), &why);
    }
    if (status == ONELOCK_DENIED) {
        checkup_warn(checkup,
                     "the account lacks rights that run-once needs (%.200s): have an administrator run what "
                     "`onelock schema` prints, and grant SELECT, INSERT, UPDATE and DELETE on those tables",
                     why.message);
    } else if (status == ONELOCK_INVALID) {
        checkup_warn(checkup, "run-once and jobs will not work: %.300s", why.message);
    } else if (status != ONELOCK_OK) {
        checkup_skip(checkup, "whether the account has the rights that run-once needs, because: %.300s",
                     why.message);
    }
}

onelock_status sql_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    examination exam = {handle, .checkup = checkup};
    onelock_status status = session_open_any(&exam.session, exam.store, next_deadline(&exam), error);
    if (status == ONELOCK_OK && (status = ask(&exam, SQL_READ_FACTS, error)) == ONELOCK_OK) {
        identify(&exam);
    }
    if (status == ONELOCK_OK && exam.session.read_only) {
        checkup_warn(checkup,
                     "the server is read-only, as a replica is, and grants no lock: name the primary");
        checkup_skip(checkup,
                     "the primary's settings and the account's rights, because the server is read-only");
    } else if (status == ONELOCK_OK) {
        judge_method(&exam);
        judge_durability(&exam);
        judge_load(&exam);
        judge_rights(&exam);
    }
    session_close(&exam.session);
    return status;
}
