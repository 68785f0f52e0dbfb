/* For `doctor`: which locks a URL means, and what in the deployment would break a promise. */
#include "net/peer_address.h"
#include "stores/sql/store.h"

#include <stdio.h>

enum {
    FACTS_MAX = 24
};

typedef struct checkup_state {
    sql_store *store;
    driver_checkup *report;
    sql_connection *connection;
    size_t fact_count;
    /* The rows of the statements in checkup.sql. Only the first row of each name is kept. */
    struct fact {
        char name[48];
        char value[256];
    } facts[FACTS_MAX];
} checkup_state;

/* "" if the server gave no row of that name. */
static const char *fact(const checkup_state *state, const char *name)
{
    for (size_t i = 0; i < state->fact_count; i++) {
        if (strcmp(state->facts[i].name, name) == 0) {
            return state->facts[i].value;
        }
    }
    return "";
}

static void read_fact(const char *const *cells, void *data)
{
    checkup_state *state = data;
    if (*cells[1] && !*fact(state, cells[0]) && state->fact_count < FACTS_MAX) {
        struct fact *added = &state->facts[state->fact_count++];
        snprintf(added->name, sizeof added->name, "%s", cells[0]);
        snprintf(added->value, sizeof added->value, "%s", cells[1]);
    }
}

static bool is_on(const checkup_state *state, const char *name)
{
    return strcmp(fact(state, name), "ON") == 0 || cell_number(fact(state, name)) > 0;
}

static bool replicas_confirm(const checkup_state *state)
{
    return is_on(state, "replicas_confirm") || is_on(state, "Rpl_semi_sync_master_status") ||
           is_on(state, "Rpl_semi_sync_source_status");
}

static nanos next_deadline(const checkup_state *state)
{
    return clock_now() + state->store->timeout;
}

static onelock_status run(checkup_state *state, sql_statement statement, onelock_error *error)
{
    sql_query query = {statement, .read_row = read_fact, .data = state};
    return connection_run(state->connection, &query, next_deadline(state), error);
}

static bool is_native(const checkup_state *state)
{
    return state->store->method == &native_method;
}

static bool is_mysql(void)
{
    return the_dialect.kind == DATABASE_MYSQL;
}

/* ---- Which locks are meant ---- */

static void check_locations(const checkup_state *state, const table_location *locations)
{
    onelock_error why;
    const char *other = NULL;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        if (tables_check_location(locations, i, &why) != ONELOCK_OK) {
            checkup_warn(state->report, "calls that need a table are refused: %s", why.message);
            return;
        }
        other = *locations[i].other ? locations[i].other : other;
    }
    if (other && !state->store->schema) {
        checkup_warn(state->report,
                     "the schema \"%s\" has onelock tables too, and its clients share no lease row, result "
                     "or job with this one: add schema= to every URL, to say which is meant",
                     other);
    }
}

/* Where the tables are, or else where they would be created. */
static void identify_schema(checkup_state *state)
{
    table_location locations[TABLE_COUNT];
    onelock_error why;
    if (tables_locate(state->connection, locations, next_deadline(state), &why) != ONELOCK_OK) {
        checkup_skip(state->report, "which schema has the tables, because: %.300s", why.message);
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
    checkup_identify(state->report, "schema", "%s", *list ? list : fact(state, "schema"));
    check_locations(state, locations);
}

static void identify(checkup_state *state)
{
    const sql_settings *settings = &state->store->settings;
    snprintf(state->report->server, sizeof state->report->server, "%.127s", fact(state, "server"));
    checkup_identify(state->report, "address", "%s", peer_address_of(state->connection->fd).text);
    state->report->has_job_table = is_on(state, "job_table");
    checkup_identify(state->report, "database", "%s", fact(state, "database"));
    if (!is_mysql()) {
        identify_schema(state);
    }
    checkup_identify(state->report, "method", "%s", is_native(state) ? "native" : "table");
    const char *native_scope = is_mysql() ? "server, in any database," : "database, in any schema,";
    const char *table_scope = is_mysql() ? "database" : "database and schema";
    snprintf(state->report->excludes, sizeof state->report->excludes, "all hosts that use this %s with %s",
             is_native(state) ? native_scope : table_scope,
             is_native(state) ? "the native method" : "method=table");
    if (settings->environment_variable) {
        checkup_warn(
            state->report,
            "the environment (%s, or a service file) decides which locks this URL means, and a client with "
            "another environment may get others: put the host, port, database and schema in the URL",
            settings->environment_variable);
    }
    onelock_error why;
    if (connection_check_database(state->connection, next_deadline(state), &why) == ONELOCK_INVALID) {
        checkup_warn(state->report, "%s", why.message);
    } else if (settings->has_default_database) {
        checkup_warn(state->report,
                     "the URL names no database, so it is the role's own, and another role would get other "
                     "locks: name one, as in postgres://HOST/DATABASE");
    }
}

/* ---- Hazards ---- */

static void check_method(checkup_state *state)
{
    if (is_on(state, "wsrep_on") ||
        strcmp(fact(state, "group_replication_single_primary_mode"), "OFF") == 0) {
        checkup_warn(
            state->report,
            "the server is one of a Galera or multi-primary cluster, whose nodes %s to the same node",
            is_native(state) ? "do not share GET_LOCK: add ?method=table, and send every client"
                             : "have their own row locks and clocks: send every client");
    }
    if (!is_native(state)) {
        return;
    }
    onelock_error why;
    onelock_status status = state->connection->behind_pooler
                                ? pooler_check(state->connection, next_deadline(state), &why)
                                : ONELOCK_OK;
    if (status == ONELOCK_UNSUPPORTED) {
        checkup_warn(state->report,
                     "a connection pooler is in front of the server, and would pass a native lock to another "
                     "client: connect to the server itself, or add ?method=table");
    } else if (status != ONELOCK_OK) {
        checkup_skip(state->report,
                     "whether the pooler would pass a native lock to another client, because: %.300s",
                     why.message);
    }
    /* wait_timeout is in seconds. */
    if (is_mysql()) {
        state->report->lease = (state->report->lease + SECOND - 1) / SECOND * SECOND;
    }
}

/* MySQL, unlike MariaDB, shows its replication only to accounts with more rights. */
static void find_replication(checkup_state *state)
{
    onelock_error why;
    if (!is_mysql() || *fact(state, "Slaves_connected")) {
        return;
    }
    if (is_on(state, "binary_log") && run(state, SQL_FIND_REPLICAS, &why) != ONELOCK_OK &&
        !replicas_confirm(state)) {
        checkup_skip(state->report, "whether there are replicas that do not confirm commits, because: %.300s",
                     why.message);
    }
    if (run(state, SQL_FIND_SOURCE, &why) != ONELOCK_OK) {
        checkup_skip(state->report, "whether the server is a replica that takes writes, because: %.300s",
                     why.message);
    }
}

static void check_durability(checkup_state *state)
{
    const char *loss = is_native(state) ? "forget a result or a job, so that work runs twice or never"
                                        : "forget a lock, a result or a job, and let a second holder in";
    find_replication(state);
    if (is_on(state, "replicating") || is_on(state, "Slaves_running")) {
        checkup_warn(
            state->report,
            "the server replicates from another and also takes writes, so both grant locks. If it is a "
            "replica: set %s there, and name the primary",
            is_mysql() ? "read_only" : "default_transaction_read_only");
    }
    if (is_on(state, "async_commits")) {
        checkup_warn(state->report, "commits do not wait for the disk, so a crash can %s: set %s", loss,
                     is_mysql() ? "innodb_flush_log_at_trx_commit = 1" : "fsync and synchronous_commit on");
    }
    if (is_on(state, "statement_log") && (state->report->has_job_table || !is_native(state))) {
        checkup_warn(state->report,
                     "binlog_format is STATEMENT, so a replica's copy of onelock's tables can differ "
                     "from this one: set it to MIXED or ROW");
    }
    if (is_on(state, "local_commits")) {
        checkup_warn(
            state->report,
            "synchronous_commit is local, so commits wait for no replica, and a failover can %s: set it on",
            loss);
    }
    if ((is_on(state, "replicas") || is_on(state, "Slaves_connected")) && !replicas_confirm(state)) {
        checkup_warn(state->report, "replicas do not confirm commits, so a failover can %s: %s", loss,
                     is_mysql() ? "turn on semi-synchronous replication" : "set synchronous_standby_names");
    }
}

static void check_load(checkup_state *state)
{
    connection_use use;
    onelock_error why;
    if (count_connections(state->store, state->connection, &use, next_deadline(state), &why) != ONELOCK_OK) {
        checkup_skip(state->report, "how many connections are left, because: %.300s", why.message);
    } else if (!has_capacity_for_waiter(use)) {
        checkup_warn(
            state->report,
            "few connections are left: %lld of the %s's %lld are in use. Waiters may poll slowly and get "
            "a key in no order, and new clients may be refused: raise the limit",
            (long long)use.used, use.limit_name, (long long)use.limit);
    }
    if (state->connection->behind_pooler) {
        checkup_skip(state->report,
                     "how many connections the pooler or proxy has left, because it does not tell");
    }
    if (is_on(state, "small_packets")) {
        checkup_warn(state->report,
                     "max_allowed_packet is below 2M, so large results and payloads are refused: raise it");
    }
    if (*fact(state, "old_transaction")) {
        checkup_warn(
            state->report,
            "an old transaction is open (%s), so VACUUM cannot remove dead rows, and jobs and lease rows "
            "get slower: end it",
            fact(state, "old_transaction"));
    } else if (is_on(state, "hidden_transaction")) {
        checkup_skip(state->report,
                     "whether another role has an old transaction open, which slows jobs, because this role "
                     "lacks pg_read_all_stats");
    }
}

static void check_rights(checkup_state *state)
{
    if (*fact(state, "exposed_to")) {
        checkup_warn(
            state->report,
            "the role %s has or will get rights on onelock's tables, so an API such as Supabase's would let "
            "its users read results and add jobs: use a schema= that the API does not serve, or revoke them",
            fact(state, "exposed_to"));
    }
    onelock_error why;
    onelock_status status = run(state, SQL_CHECK_RECORD_RIGHTS, &why);
    if (state->connection->outcome == SQL_NO_TABLE) {
        status = tables_check_create_right(state->connection, next_deadline(state), &why);
    }
    if (status == ONELOCK_DENIED) {
        checkup_warn(state->report,
                     "the account lacks rights that run-once needs (%.200s): have an administrator run what "
                     "`onelock schema` prints, and grant SELECT, INSERT, UPDATE and DELETE on those tables",
                     why.message);
    } else if (status == ONELOCK_INVALID) {
        checkup_warn(state->report, "run-once and jobs will not work: %.300s", why.message);
    } else if (status != ONELOCK_OK) {
        checkup_skip(state->report, "whether the account has the rights that run-once needs, because: %.300s",
                     why.message);
    }
}

static void check_all(checkup_state *state)
{
    identify(state);
    if (state->connection->read_only) {
        checkup_warn(state->report,
                     "the server is read-only, as a replica is, and grants no lock: name the primary");
        checkup_skip(state->report,
                     "the primary's settings and the account's rights, because the server is read-only");
        return;
    }
    check_method(state);
    check_durability(state);
    check_load(state);
    check_rights(state);
}

onelock_status sql_checkup(void *store, driver_checkup *report, onelock_error *error)
{
    checkup_state state = {store, .report = report};
    state.connection = connection_open_any(store, next_deadline(&state), error);
    if (!state.connection) {
        return error->status;
    }
    onelock_status status = run(&state, SQL_READ_FACTS, error);
    if (status == ONELOCK_OK) {
        check_all(&state);
    }
    connection_close(state.connection);
    return status;
}
