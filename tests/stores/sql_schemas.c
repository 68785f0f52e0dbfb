/* On PostgreSQL, the same URL is the same lock: schemas, default databases and libpq's environment. */
#include "harness/checkup.h"
#include "servers/postgres_server.h"
#include "stores/sql_cases.h"

#include <onelock/jobs.h>
#include <onelock/sql.h>

#define ONCE_ON_POSTGRES (NATIVE_SQL | POSTGRES_DIALECT)

/* The variable is set while the handle is opened. No library thread runs then. */
static onelock_status open_with(const char *variable, const char *value, const char *url,
                                onelock_store **store, onelock_error *error)
{
    REQUIRE(setenv(variable, value, 1) == 0);
    onelock_status status = onelock_open(url, NULL, store, error);
    REQUIRE(unsetenv(variable) == 0);
    return status;
}

static long long tables_in(const char *schema)
{
    return sql_number(
        "SELECT count(*) FROM pg_tables WHERE schemaname = $$%s$$ AND tablename LIKE 'onelock%%'", schema);
}

static void add_role_with_schema(const char *name)
{
    add_guest(name);
    sql_text("CREATE SCHEMA AUTHORIZATION %s", name);
}

static onelock_store *open_as(const char *name, const char *options)
{
    return open_url(guest_url(name, options).bytes, NULL);
}

static onelock_status do_job(const onelock_job *job, void *runs, onelock_error *error)
{
    (void)job;
    (void)error;
    ++*(atomic_int *)runs;
    return ONELOCK_OK;
}

static void use_every_table(onelock_store *store)
{
    assert_string_equal(once_with(store, "kept", "first").bytes, "first");
    EXPECT(ONELOCK_OK, onelock_rows_add(store, "row", 0, NULL, &error));
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "mail"), 1, NULL, &error));
    atomic_int runs = 0;
    onelock_dispatcher *dispatcher;
    EXPECT(ONELOCK_OK,
           onelock_dispatcher_new(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true), &dispatcher, &error));
    EXPECT(ONELOCK_OK, onelock_dispatcher_handle(dispatcher, "mail", do_job, &runs, &error));
    EXPECT(ONELOCK_OK, onelock_dispatcher_run(dispatcher, &error));
    onelock_dispatcher_free(dispatcher);
    assert_int_equal(runs, 1);
}

CASE(a_schema_has_all_the_tables_and_its_name_is_never_read_as_sql, POSTGRES_DIALECT)
{
    static outcome wait;
    const char *name = "My \"a\"; b's $1\\ caf\xc3\xa9 \xf0\x9f\x94\x92";
    const char *option = "schema=My%20%22a%22%3B%20b%27s%20%241%5C%20caf%C3%A9%20%F0%9F%94%92";
    drop_tables();
    onelock_store *store = open_store(option);
    use_every_table(store);
    assert_int_equal(tables_in(name), is_native() ? 4 : 5);
    assert_int_equal(tables_in("public"), 0);
    assert_contains(findings_of(store_url(option).bytes).identity, TEXT("schema=%s\n", name));

    onelock_lock *lock = hold(store, "key");
    /* Native locks belong to the database. */
    EXPECT(is_native() ? ONELOCK_BUSY : ONELOCK_OK, probe(open_store(""), "key"));
    assert_string_equal(once_with(open_store(""), "kept", "second").bytes, "second");
    start_wait(open_store(option), "key", &wait);
    await_waiters(store, "key", 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    sql_text("DROP SCHEMA \"My \"\"a\"\"; b's $1\\ caf\xc3\xa9 \xf0\x9f\x94\x92\" CASCADE");
    drop_tables();
}

CASE(the_printed_schema_is_the_urls_and_outlives_the_handle, ONCE_ON_POSTGRES)
{
    const char *sql;
    onelock_store *store = open_store("schema=Locks");
    EXPECT(ONELOCK_OK, onelock_schema(store, &sql, &error));
    close_store(store);
    postgres_text(the_sql_server.node->admin, sql);
    assert_int_equal(tables_in("Locks"), 7);
    add_guest("tenant");
    assert_contains(
        expect_acquire_failure(
            open_url(url_as("tenant:" GUEST_PASSWORD, "127.0.0.1", "method=table&schema=absent").bytes, NULL),
            ONELOCK_DENIED)
            .message,
        "onelock schema");
    sql_text(
        "GRANT USAGE ON SCHEMA \"Locks\" TO tenant; GRANT ALL ON ALL TABLES IN SCHEMA \"Locks\" TO tenant");
    use_every_table(open_as("tenant", "schema=Locks"));
    sql_text("DROP SCHEMA \"Locks\" CASCADE");
}

CASE(a_bad_schema_is_refused, ONCE_ON_POSTGRES)
{
    const char *bad[] = {"", "pg_temp", TEXT("%064d", 1), "%FF", "%C0%A2"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        expect_try_error(ONELOCK_INVALID, "schema", store_url(TEXT("schema=%s", bad[i])).bytes);
    }
}

CASE(roles_with_their_own_schemas_share_tables_or_are_refused, POSTGRES_DIALECT)
{
    drop_tables();
    add_role_with_schema("web");
    add_role_with_schema("cron");
    assert_string_equal(once_with(open_as("web", ""), "kept", "web").bytes, "web");
    assert_true(tables_in("web") > 0);
    onelock_store *others[] = {open_as("cron", ""), open_store("")};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        onelock_error failure;
        EXPECT(ONELOCK_INVALID, try_once(others[i], "kept", &failure));
        assert_contains(failure.message, "schema=web");
        EXPECT(is_native() ? ONELOCK_OK : ONELOCK_INVALID, probe(others[i], "key"));
        EXPECT(ONELOCK_INVALID,
               onelock_jobs_add(others[i], ONELOCK_NEW_JOB(.type = "mail"), 1, NULL, &error));
    }
    assert_true(warns_of(guest_url("cron", "").bytes, "schema=web"));
    assert_int_equal(tables_in("cron") + tables_in("public"), 0);

    sql_text("GRANT web TO cron");
    assert_string_equal(once_with(open_as("cron", "schema=web"), "kept", "cron").bytes, "web");

    /* Where both have tables already, the older ones keep working. */
    assert_string_equal(once_with(open_as("cron", "schema=cron"), "kept", "cron").bytes, "cron");
    EXPECT(ONELOCK_INVALID, try_once(open_as("cron", ""), "kept", &error));
    assert_string_equal(once_with(open_as("web", ""), "kept", "again").bytes, "web");
    assert_true(warns_of(guest_url("web", "").bytes, "\"cron\" has onelock tables too"));

    /* An explicit search_path is followed. */
    sql_text("ALTER USER cron SET search_path = cron");
    assert_string_equal(once_with(open_as("cron", ""), "kept", "again").bytes, "cron");
    sql_text("DROP SCHEMA web, cron CASCADE");
}

static bool run_once_or_be_refused(size_t index, void *stores)
{
    onelock_status status = try_once(((onelock_store **)stores)[index], TEXT("key:%zu", index), NULL);
    return status == ONELOCK_OK || status == ONELOCK_INVALID;
}

CASE(roles_that_start_together_make_one_table, ONCE_ON_POSTGRES)
{
    const char *names[] = {"north", "south", "east", "west"};
    drop_tables();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        add_role_with_schema(names[i]);
    }
    for (int round = 0; round < 3; round++) {
        onelock_store *stores[COUNT_OF(names)];
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            stores[i] = open_as(names[i], "");
            assert_false(inspect(stores[i], "key").held);
        }
        on_threads(COUNT_OF(names), run_once_or_be_refused, stores);
        const char *made = "FROM pg_tables WHERE tablename = 'onelock_results_v1'";
        assert_int_equal(sql_number("SELECT count(*) %s", made), 1);
        sql_text("DROP TABLE %s.onelock_results_v1", sql_text("SELECT schemaname %s", made).bytes);
    }
}

CASE(a_role_with_its_own_schema_uses_the_tables_in_public, ONCE_ON_POSTGRES)
{
    drop_tables();
    once_with(open_store(""), "kept", "public");
    add_role_with_schema("late");
    sql_text("GRANT ALL ON onelock_results_v1 TO late");
    assert_string_equal(once_with(open_as("late", ""), "kept", "late").bytes, "public");
    drop_tables();
}

CASE(a_search_path_from_the_environment_creates_no_second_set_of_tables, ONCE_ON_POSTGRES)
{
    onelock_store *moved;
    sql_text("CREATE SCHEMA moved AUTHORIZATION " SQL_USER);
    for (int moved_first = 0; moved_first < 2; moved_first++) {
        drop_tables();
        EXPECT(ONELOCK_OK,
               open_with("PGOPTIONS", "-c search_path=moved", store_url("").bytes, &moved, &error));
        onelock_store *plain = open_store("");
        onelock_status first = try_once(moved_first ? moved : plain, "kept", NULL);
        onelock_status second = try_once(moved_first ? plain : moved, "kept", NULL);
        close_store(plain);
        onelock_close(moved);
        EXPECT(ONELOCK_OK, first);
        EXPECT(ONELOCK_INVALID, second);
        assert_int_equal(tables_in("moved"), moved_first);
    }
    sql_text("DROP SCHEMA moved CASCADE");
}

CASE(the_environment_cannot_move_a_url_that_names_a_host, ONCE_ON_POSTGRES)
{
    const char *services = TEXT("%s/services", scratch_directory());
    FILE *file = fopen(services, "we");
    REQUIRE(file && fputs("[other]\nhostaddr=127.0.0.2\n", file) >= 0 && fclose(file) == 0);
    REQUIRE(setenv("PGSERVICEFILE", services, 1) == 0);
    const char *variables[][2] = {
        {"PGHOSTADDR", "127.0.0.2"}, {"PGPORT", "6432"}, {"PGDATABASE", "other"}, {"PGSERVICE", "other"}};
    onelock_store *store;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        onelock_error failure;
        EXPECT(ONELOCK_INVALID,
               open_with(variables[i][0], variables[i][1], "postgres://127.0.0.1", &store, &failure));
        assert_contains(failure.message, variables[i][0]);
        EXPECT(ONELOCK_OK, open_with(variables[i][0], variables[i][1], store_url("hostaddr=127.0.0.1").bytes,
                                     &store, &error));
        onelock_close(store);
    }
    REQUIRE(unsetenv("PGSERVICEFILE") == 0);
}

CASE(a_url_with_no_host_uses_the_environment_at_the_time_of_the_open, ONCE_ON_POSTGRES)
{
    onelock_store *store;
    const char *url =
        TEXT("postgres://" SQL_USER ":" SQL_PASSWORD "@/" SQL_DATABASE "?port=%d", the_sql_server.port);
    EXPECT(ONELOCK_OK, open_with("PGHOST", "127.0.0.1", url, &store, &error));
    onelock_checkup *checkup;
    EXPECT(ONELOCK_OK, onelock_examine(store, &checkup, &error));
    assert_contains(checkup->warnings[0], "PGHOST");
    onelock_checkup_free(checkup);
    onelock_lock *lock = hold(store, "key");
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    release(lock);
    onelock_close(store);
}

CASE(a_url_with_no_database_serves_one_role, ONCE_ON_POSTGRES)
{
    const char *names[] = {"older", "newer"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        add_guest(names[i]);
        sql_text("CREATE DATABASE %s OWNER %s", names[i], names[i]);
    }
    const char *older = TEXT("postgres://older:" GUEST_PASSWORD "@127.0.0.1:%d", the_port);
    const char *newer = TEXT("postgres://newer:" GUEST_PASSWORD "@127.0.0.1:%d", the_port);
    EXPECT(ONELOCK_OK, probe(open_url(older, NULL), "key"));
    assert_contains(findings_of(older).identity, "database=older\n");
    assert_true(warns_of(older, "names no database"));
    expect_try_error(ONELOCK_INVALID, "names no database", newer);
    EXPECT(ONELOCK_OK, probe(open_url(TEXT("%s/newer", newer), NULL), "key"));
}
