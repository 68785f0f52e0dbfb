/* An add that succeeds has put the whole job in the store's own table. */
#include "jobs/fixture.h"
#include "stores/sql_cases.h"
#include "transaction/client.h"

#define PLAIN_JOB ONELOCK_NEW_JOB(.type = "t", .payload = "a long payload", .payload_size = 14)
#define UNIQUE_JOB                                                                                           \
    ONELOCK_NEW_JOB(.type = "t", .payload = "a long payload", .payload_size = 14, .unique_key = "u")

static void drop_job_table(void)
{
    sql_text("DROP TABLE IF EXISTS onelock_jobs_v1");
}

/* With an empty table that the case may change, and must drop. */
static onelock_store *open_new_table(void)
{
    drop_job_table();
    onelock_store *store = open_queue("");
    assert_int_equal(counts_of(store, "t").due, 0);
    return store;
}

/* With and without a key, on the store's connection and on the application's. */
static void expect_each_add(onelock_store *store, onelock_status expected, const char *cause,
                            const char *setting)
{
    client own = client_connect(the_sql_server.port);
    assert_string_equal(client_ask(&own, setting).bytes, "");
    const onelock_new_job *jobs[] = {PLAIN_JOB, UNIQUE_JOB};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        onelock_receipt receipt;
        EXPECT_CAUSE(expected, cause, onelock_jobs_add(store, jobs[i], 1, &receipt, &error));
        REQUIRE(receipt.id == 0 && !receipt.added);
        client_ask(&own, "BEGIN");
        EXPECT_CAUSE(expected, cause, client_add(&own, store, jobs[i], NULL, &error));
        client_ask(&own, "ROLLBACK");
    }
    client_close(&own);
}

static void set_sequence(long long next)
{
    sql_text("SELECT setval(pg_get_serial_sequence('onelock_jobs_v1', 'id'), %lld, false)", next);
}

static bool add_a_few(size_t index, void *store)
{
    (void)index;
    bool passed = true;
    for (int i = 0; i < 5; i++) {
        passed &= onelock_jobs_add(store, PLAIN_JOB, 1, NULL, NULL) == ONELOCK_OK;
    }
    return passed;
}

CASE(an_id_sequence_that_is_behind_is_advanced, POSTGRES_DIALECT)
{
    onelock_store *store = open_new_table();
    add_many(store, "t", 100);
    /* A free id that is used again would name another job's run-once result. */
    sql_text("DELETE FROM onelock_jobs_v1 WHERE id = 1");
    set_sequence(1);
    REQUIRE(add(open_store(queue_options("").bytes), UNIQUE_JOB) > 100);
    set_sequence(2);
    on_threads(4, add_a_few, store);
    assert_int_equal(counts_of(store, "t").due, 120);

    client own = client_connect(the_port);
    set_sequence(2);
    EXPECT(ONELOCK_OK, client_add(&own, store, PLAIN_JOB, NULL, &error));
    set_sequence(2);
    EXPECT_CAUSE(ONELOCK_DENIED, "sequence is behind", client_add(&own, store, PLAIN_JOB, NULL, &error));
    EXPECT(ONELOCK_OK, client_add(&own, store, PLAIN_JOB, NULL, &error));
    client_close(&own);

    set_sequence(5000);
    REQUIRE(add(open_store(queue_options("").bytes), PLAIN_JOB) >= 5000);
    drop_job_table();
}

CASE(an_account_that_may_not_advance_the_sequence_is_told_how, POSTGRES_DIALECT | NATIVE_SQL)
{
    add_many(open_new_table(), "t", 10);
    add_guest("producer");
    sql_text("GRANT SELECT, INSERT ON onelock_jobs_v1 TO producer");
    onelock_store *store = open_url(url_as("producer:" GUEST_PASSWORD, "127.0.0.1", "").bytes, NULL);
    add(store, PLAIN_JOB);
    set_sequence(1);
    EXPECT_CAUSE(ONELOCK_DENIED, "setval", onelock_jobs_add(store, PLAIN_JOB, 1, NULL, &error));
    EXPECT_CAUSE(ONELOCK_DENIED, "setval", onelock_jobs_add(store, UNIQUE_JOB, 1, NULL, &error));
    drop_job_table();
}

CASE(ids_that_have_run_out_fail_the_add, NETWORKED)
{
    onelock_store *store = open_new_table();
    add_text(store, "t", "");
    sql_text(
        "%s",
        by_dialect("INSERT INTO onelock_jobs_v1 (id, type, payload, postponed, priority, max_attempts, "
                   "limit_ms, added_ms, due_ms) VALUES (9223372036854775807, '', '', 0, 0, 0, 0, 0, 0)",
                   "SELECT setval(pg_get_serial_sequence('onelock_jobs_v1', 'id'), 9223372036854775807)"));
    EXPECT(ONELOCK_EXHAUSTED, onelock_jobs_add(store, PLAIN_JOB, 1, NULL, &error));
    onelock_status status = onelock_jobs_add(store, UNIQUE_JOB, 1, NULL, NULL);
    REQUIRE(status == ONELOCK_EXHAUSTED || status == ONELOCK_INVALID);
    drop_job_table();
}

CASE(a_column_that_is_too_short_fails_the_add_in_any_sql_mode, MYSQL_DIALECT)
{
    onelock_store *store = open_new_table();
    sql_text("ALTER TABLE onelock_jobs_v1 MODIFY payload VARBINARY(8) NOT NULL");
    expect_each_add(store, ONELOCK_INVALID, "column", "SET sql_mode = ''");
    assert_int_equal(counts_of(store, "t").due, 0);
    drop_job_table();
}

CASE(a_trigger_or_row_security_that_drops_the_row_fails_the_add, POSTGRES_DIALECT)
{
    onelock_store *store = open_new_table();
    sql_text(
        "CREATE OR REPLACE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'");
    sql_text("CREATE TRIGGER skipping BEFORE INSERT ON onelock_jobs_v1 FOR EACH ROW EXECUTE FUNCTION skip()");
    expect_each_add(store, ONELOCK_INVALID, "did not store job 1", "SET jit = off");
    sql_text("DROP TRIGGER skipping ON onelock_jobs_v1");
    sql_text("ALTER TABLE onelock_jobs_v1 ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY");
    expect_each_add(store, ONELOCK_DENIED, "row-level security", "SET jit = off");
    drop_job_table();
}

static void run_sqlite(sqlite3 *connection, const char *statement)
{
    REQUIRE(sqlite3_exec(connection, statement, NULL, NULL, NULL) == SQLITE_OK);
}

/* Of the stores with jobs, only file:// has both abilities. */
CASE(in_sqlite_a_dropped_row_or_another_file_fails_the_add, DETECTS_DEATH | SHOWS_HOLDER)
{
    onelock_store *store = open_queue("");
    sqlite3 *own = open_jobs_file(store);
    run_sqlite(own,
               "CREATE TRIGGER skipping BEFORE INSERT ON onelock_jobs_v1 BEGIN SELECT RAISE(IGNORE); END");
    EXPECT_CAUSE(ONELOCK_INVALID, "did not store", onelock_jobs_add(store, PLAIN_JOB, 1, NULL, &error));
    EXPECT_CAUSE(ONELOCK_INVALID, "did not store",
                 onelock_jobs_add_sqlite(store, own, UNIQUE_JOB, 1, NULL, &error));
    run_sqlite(own, "DROP TRIGGER skipping");

    onelock_store *other = open_url(TEXT("file://%s/other", scratch_directory()), NULL);
    sqlite3 *elsewhere = open_jobs_file(other);
    sqlite3 *attaching;
    REQUIRE(sqlite3_open(":memory:", &attaching) == SQLITE_OK);
    const char *attach = TEXT("ATTACH '%s' AS jobs", sqlite3_db_filename(own, "main"));
    run_sqlite(attaching, attach);
    EXPECT(ONELOCK_OK, onelock_jobs_add_sqlite(store, attaching, PLAIN_JOB, 1, NULL, &error));
    EXPECT_CAUSE(ONELOCK_INVALID, "another file",
                 onelock_jobs_add_sqlite(store, elsewhere, PLAIN_JOB, 1, NULL, &error));
    run_sqlite(elsewhere, attach);
    EXPECT_CAUSE(ONELOCK_INVALID, "another file",
                 onelock_jobs_add_sqlite(store, elsewhere, PLAIN_JOB, 1, NULL, &error));
    assert_int_equal(counts_of(store, "t").due, 1);
    sqlite3_close(attaching);
    sqlite3_close(elsewhere);
    sqlite3_close(own);
}

CASE(a_connection_to_another_database_adds_nothing, NATIVE_SQL)
{
    sql_text("CREATE DATABASE elsewhere");
    const char *url = TEXT("%s://%s:" SQL_PASSWORD "@127.0.0.1:%d/elsewhere?timeout=10s",
                           the_sql_server.scheme, superuser(), the_port);
    add_text(open_url(url, NULL), "t", "");
    client own = client_connect_to("127.0.0.1", superuser(), "elsewhere");
    EXPECT_CAUSE(ONELOCK_INVALID, "\"elsewhere\"", client_add(&own, open_queue(""), PLAIN_JOB, NULL, &error));
    assert_string_equal(client_ask(&own, "SELECT count(*) FROM onelock_jobs_v1").bytes, "1");
    client_close(&own);
}

CASE(a_job_reaches_the_stores_schema_whatever_the_connections_search_path, POSTGRES_DIALECT | NATIVE_SQL)
{
    onelock_store *store = open_queue("");
    add_text(store, "t", "");
    client own = client_connect(the_port);
    assert_string_equal(client_ask(&own,
                                   "CREATE SCHEMA tenant; SET search_path = tenant;"
                                   "CREATE TABLE onelock_jobs_v1 (LIKE public.onelock_jobs_v1 INCLUDING ALL)")
                            .bytes,
                        "");
    EXPECT(ONELOCK_OK, client_add(&own, store, PLAIN_JOB, NULL, &error));
    EXPECT(ONELOCK_OK, client_add(&own, store, UNIQUE_JOB, NULL, &error));
    assert_int_equal(counts_of(store, "t").due, 3);
    client_close(&own);
    sql_text("DROP SCHEMA tenant CASCADE");
}

CASE(a_duplicate_that_is_newer_than_the_callers_snapshot_is_found, MYSQL_DIALECT)
{
    onelock_store *store = open_queue("");
    add_text(store, "t", "");
    client own = client_connect(the_port);
    client_ask(&own, "START TRANSACTION WITH CONSISTENT SNAPSHOT");
    int64_t id = add(store, UNIQUE_JOB);
    onelock_receipt receipt;
    EXPECT(ONELOCK_OK, client_add(&own, store, UNIQUE_JOB, &receipt, &error));
    client_close(&own);
    REQUIRE(receipt.id == id && !receipt.added);
}

CASE(an_add_on_the_callers_connection_takes_two_requests_and_with_a_key_three, NATIVE_SQL)
{
    relay *relay;
    open_relayed("", &relay);
    onelock_store *store = open_queue("");
    client own = client_connect(relay_port(relay));
    size_t before = relay_requests(relay);
    EXPECT(ONELOCK_OK, client_add(&own, store, PLAIN_JOB, NULL, &error));
    assert_int_equal(relay_requests(relay) - before, 2);
    EXPECT(ONELOCK_OK, client_add(&own, store, UNIQUE_JOB, NULL, &error));
    assert_int_equal(relay_requests(relay) - before, 5);
    client_close(&own);
}

CASE(the_urls_schema_gets_the_callers_jobs_and_has_its_sequence_advanced, POSTGRES_DIALECT)
{
    add_text(open_queue(""), "t", "");
    const text options = queue_options("schema=My%20Jobs");
    client own = client_connect(the_port);
    EXPECT(ONELOCK_OK, client_add(&own, open_store(options.bytes), PLAIN_JOB, NULL, &error));
    client_close(&own);
    sql_text("SELECT setval(pg_get_serial_sequence('\"My Jobs\".onelock_jobs_v1', 'id'), 1, false)");
    add(open_store(options.bytes), UNIQUE_JOB);
    assert_int_equal(sql_number("SELECT count(*) FROM \"My Jobs\".onelock_jobs_v1"), 2);
    sql_text("DROP SCHEMA \"My Jobs\" CASCADE");
}
