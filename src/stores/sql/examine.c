/* What in a database's deployment would break a promise. */
#include "base/error.h"
#include "stores/sql/store.h"

#include <stdio.h>

typedef struct facts {
    driver_checkup *checkup;
    bool several_writers;
    bool lazy_commits;
    bool replicas;
    bool replicas_confirm;
} facts;

static void read_fact(const char *const *cells, void *data)
{
    facts *facts = data;
    const char *name = cells[0];
    bool on = strcmp(cells[1], "ON") == 0;
    if (strcmp(name, "server") == 0) {
        snprintf(facts->checkup->server, sizeof facts->checkup->server, "%s", cells[1]);
    }
    facts->several_writers |=
        on ? strcmp(name, "wsrep_on") == 0 : strcmp(name, "group_replication_single_primary_mode") == 0;
    facts->lazy_commits |= strcmp(name, "lazy_commits") == 0;
    facts->replicas |= strcmp(name, "replicas") == 0;
    facts->replicas_confirm |= on && strstr(name, "semi_sync");
}

static void judge_native(const session *session, const facts *facts)
{
    driver_checkup *checkup = facts->checkup;
    if (session->link->pooled) {
        checkup_warn(checkup,
                     "a connection pooler stands in between, and would pass a native lock to another "
                     "client: connect to the server itself, or add ?method=table");
    }
    if (facts->several_writers) {
        checkup_warn(checkup,
                     "the server is one of a Galera or multi-primary cluster, whose nodes do not share "
                     "GET_LOCK: add ?method=table, and send every client to the same node");
    }
    /* wait_timeout is in seconds. */
    if (the_dialect.kind == DATABASE_MYSQL) {
        checkup->lease = (checkup->lease + SECOND - 1) / SECOND * SECOND;
    }
}

static void judge_table(const facts *facts)
{
    driver_checkup *checkup = facts->checkup;
    bool mysql = the_dialect.kind == DATABASE_MYSQL;
    if (facts->several_writers) {
        checkup_warn(checkup,
                     "the server is one of a Galera or multi-primary cluster, whose nodes have their own "
                     "row locks and clocks: send every client to the same node");
    }
    if (facts->lazy_commits) {
        checkup_warn(checkup,
                     "commits do not wait for the disk, so a crash can forget a lock and let a second "
                     "holder in: set %s",
                     mysql ? "innodb_flush_log_at_trx_commit = 1" : "fsync and synchronous_commit on");
    }
    if (facts->replicas && !facts->replicas_confirm) {
        checkup_warn(checkup,
                     "replicas do not confirm commits, so a failover can forget a lock and let a second "
                     "holder in: %s, or fence with the token",
                     mysql ? "turn on semi-synchronous replication" : "set synchronous_standby_names");
    }
}

static void judge_rights(const sql_store *store, session *session, driver_checkup *checkup)
{
    onelock_error why;
    onelock_status status =
        session_ask(session, &(sql_query){.statement = SQL_TRY_RESULTS}, clock_now() + store->timeout, &why);
    if (session->outcome == SQL_NO_TABLE) {
        status = session_ask(session, &(sql_query){.statement = SQL_TRY_CREATE}, clock_now() + store->timeout,
                             &why);
    }
    if (status == ONELOCK_DENIED) {
        checkup_warn(checkup,
                     "the account lacks rights that run-once needs (%.200s): have an administrator run what "
                     "`onelock schema` prints, and grant SELECT, INSERT, UPDATE and DELETE on those tables",
                     why.message);
    } else if (status == ONELOCK_INVALID) {
        checkup_warn(checkup, "run-once and jobs will not work: %.300s", why.message);
    }
}

onelock_status sql_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    const sql_store *store = handle;
    facts facts = {.checkup = checkup};
    session session;
    onelock_status status = session_open(&session, store->settings, clock_now() + store->timeout, error);
    if (status == ONELOCK_OK) {
        status = session_ask(&session, &(sql_query){SQL_FACTS, .read_row = read_fact, .data = &facts},
                             clock_now() + store->timeout, error);
    }
    if (status == ONELOCK_OK && session.read_only) {
        checkup_warn(checkup,
                     "the server is read-only, as a replica is, and grants no lock: name the primary");
    } else if (status == ONELOCK_OK) {
        if (store->method == &native_method) {
            judge_native(&session, &facts);
        } else {
            judge_table(&facts);
        }
        judge_rights(store, &session, checkup);
    }
    session_close(&session);
    return status;
}
