/* Jobs under a server's settings, and on a server that is not the primary. */
#include "jobs/fixture.h"
#include "stores/sql_cases.h"
#include "transaction/client.h"

#define JOB ONELOCK_NEW_JOB(.type = "t")

static onelock_status fail_first(const onelock_job *job, void *data, onelock_error *error)
{
    return job->attempt > 1 ? succeed(job, data, error) : ONELOCK_FAILED;
}

static void count_job(const onelock_job *job, void *count)
{
    (void)job;
    ++*(int *)count;
}

static void add_each_way(onelock_store *store)
{
    client own = client_connect(the_port);
    client_ask(&own, by_dialect("SET character_set_results = utf16", "SET client_encoding = 'LATIN1'"));
    const onelock_new_job *unique = ONELOCK_NEW_JOB(.type = "t", .unique_key = "u", .delay_ms = 1);
    onelock_receipt receipts[3];
    client_ask(&own, "START TRANSACTION");
    EXPECT(ONELOCK_OK, client_add(&own, store, JOB, &receipts[0], &error));
    EXPECT(ONELOCK_OK, client_add(&own, store, unique, &receipts[1], &error));
    EXPECT(ONELOCK_OK, client_add(&own, store, unique, &receipts[2], &error));
    assert_string_equal(client_ask(&own, "COMMIT").bytes, "");
    client_close(&own);
    REQUIRE(receipts[0].added && receipts[1].added && !receipts[2].added && receipts[2].id == receipts[1].id);
    assert_int_equal(show(store, receipts[0].id).job.id, receipts[0].id);
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, unique, 1, &receipts[2], &error));
    REQUIRE(!receipts[2].added && receipts[2].id == receipts[1].id);
    int64_t id = add(store, JOB);
    EXPECT(ONELOCK_OK, onelock_jobs_cancel(store, id, &error));
    EXPECT(ONELOCK_OK, onelock_jobs_retry(store, id, &error));
}

/* Runs each statement of jobs. */
static void use_jobs(void)
{
    onelock_store *store = open_queue("");
    add_each_way(store);
    EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "t", true, &error));
    REQUIRE(counts_of(store, "t").paused);
    EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "t", false, &error));
    int listed = 0;
    EXPECT(ONELOCK_OK, onelock_jobs_list(store, "t", ONELOCK_JOB_ANY, count_job, &listed, &error));
    assert_int_equal(listed, 3);
    fixture *fixture = fixture_open(
        store, ONELOCK_DISPATCHER_OPTIONS(.retry_ms = 1, .keep_ms = 1, .rest_ms = 10), fail_first);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == 3 && counts_of(store, "t").done == 0);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
    assert_int_equal(fixture->events[ONELOCK_DISPATCH_STORE_ERROR], 0);
    close_store(store);
}

CASE(jobs_run_under_each_of_mysqls_settings, MYSQL_DIALECT)
{
    bool is_mariadb = strcmp(the_backend->name, "mariadb") == 0;
    const char *isolation = is_mariadb ? "tx_isolation" : "transaction_isolation";
    const char *const settings[][2] = {
        {"sql_safe_updates", "1"},
        {"sql_mode", "''"},
        {"sql_mode", "'ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY,NO_UNSIGNED_SUBTRACTION'"},
        {"sql_mode", is_mariadb ? "'ORACLE,EMPTY_STRING_IS_NULL'" : "'HIGH_NOT_PRECEDENCE'"},
        {"autocommit", "0"},
        {isolation, "'SERIALIZABLE'"},
        {isolation, "'READ-UNCOMMITTED'"},
        {"sql_select_limit", "0"},
        {"max_join_size", "2"},
        {"auto_increment_increment", "7"},
        {"completion_type", "'CHAIN'"},
        {"max_prepared_stmt_count", "0"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        print_message("%s = %s\n", settings[i][0], settings[i][1]);
        sql_text("SET @before = @@global.%s", settings[i][0]);
        sql_text("SET GLOBAL %s = %s", settings[i][0], settings[i][1]);
        use_jobs();
        sql_text("SET GLOBAL %s = @before", settings[i][0]);
    }
}

CASE(jobs_run_under_postgresqls_settings, POSTGRES_DIALECT | NATIVE_SQL)
{
    const char *const settings[] = {"default_transaction_isolation = 'serializable'",
                                    "default_transaction_deferrable = on",
                                    "bytea_output = 'escape'",
                                    "standard_conforming_strings = off",
                                    "transform_null_equals = on",
                                    "array_nulls = off",
                                    "extra_float_digits = -15",
                                    "quote_all_identifiers = on",
                                    "plan_cache_mode = force_custom_plan",
                                    "DateStyle = 'German'"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        sql_text("ALTER USER " SQL_USER " SET %s", settings[i]);
    }
    use_jobs();
    sql_text("ALTER USER " SQL_USER " RESET ALL");
}

#define EXPECT_READ_ONLY(call) EXPECT_CAUSE(ONELOCK_UNAVAILABLE, "server is read-only", call)

CASE(a_demoted_server_does_nothing_with_jobs_even_for_an_account_with_all_rights, NATIVE_SQL)
{
    add_text(open_queue(""), "other", "");
    const char *account = TEXT("%s:" SQL_PASSWORD, superuser());
    onelock_store *store = open_url(url_as(account, "127.0.0.1", queue_options("").bytes).bytes, NULL);
    client own = client_connect_to("127.0.0.1", superuser(), SQL_DATABASE);
    int64_t running = add(store, JOB);
    fixture *fixture = fixture_open(
        store, ONELOCK_DISPATCHER_OPTIONS(.most_workers = 1, .max_backoff_ms = 100), wait_for_latch);
    EVENTUALLY(fixture->running == 1);
    int64_t waiting = add(store, JOB);

    set_server_read_only(true);
    EXPECT_READ_ONLY(onelock_jobs_add(store, JOB, 1, NULL, &error));
    EXPECT_READ_ONLY(client_add(&own, store, JOB, NULL, &error));
    EXPECT_READ_ONLY(onelock_jobs_count(store, "t", ignore_counts, NULL, &error));
    EXPECT_READ_ONLY(onelock_jobs_list(store, "t", ONELOCK_JOB_ANY, count_job, &(int){0}, &error));
    EXPECT_READ_ONLY(onelock_jobs_show(store, waiting, count_job, &(int){0}, &error));
    EXPECT_READ_ONLY(onelock_jobs_cancel(store, waiting, &error));
    EXPECT_READ_ONLY(onelock_jobs_pause(store, "t", true, &error));
    client_close(&own);
    fixture->latch_open = true;
    EVENTUALLY(fixture->running == 0);
    int errors = fixture->events[ONELOCK_DISPATCH_STORE_ERROR];
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_STORE_ERROR] >= errors + 3);
    assert_int_equal(sql_number("SELECT state FROM onelock_jobs_v1 WHERE id = %lld", (long long)running),
                     ONELOCK_JOB_RUNNING);
    assert_int_equal(fixture->runs, 1);
    EVENTUALLY(connections_of(superuser()) <= on_postgres());

    set_server_read_only(false);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == 2);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
}

CASE(a_read_only_transaction_is_not_taken_for_a_demotion, NATIVE_SQL)
{
    onelock_store *store = open_queue("");
    client own = client_connect(the_port);
    client_ask(&own, "START TRANSACTION READ ONLY");
    EXPECT_CAUSE(ONELOCK_INVALID, "transaction is read-only", client_add(&own, store, JOB, NULL, &error));
    client_close(&own);
    if (on_postgres()) {
        add(store, JOB);
        onelock_store *reader =
            open_store(queue_options("options=-c%20default_transaction_read_only%3Don").bytes);
        assert_int_equal(counts_of(reader, "t").due, 1);
    }
}
