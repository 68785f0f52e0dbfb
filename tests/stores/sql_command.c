/* The command on the SQL stores: schema, rows, doctor, and what status shows of a native lock. */
#include "servers/mysql_server.h"
#include "servers/postgres_server.h"
#include "stores/sql_cases.h"

#include <onelock/sql.h>
#include <sys/wait.h>

typedef struct printed {
    char bytes[8192];
} printed;

/* Runs `onelock ARGUMENTS`, as a shell reads them. Returns both of its outputs. */
static printed run_on(const char *url, int expected_status, const char *arguments)
{
    FILE *output = popen(TEXT("'%s' --store '%s' %s 2>&1", COMMAND_PATH, url, arguments), "re");
    REQUIRE(output);
    printed out;
    out.bytes[fread(out.bytes, 1, sizeof out.bytes - 1, output)] = '\0';
    int status = pclose(output);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != expected_status) {
        STOP("onelock %s ended with %#x: %s", arguments, (unsigned)status, out.bytes);
    }
    return out;
}

static void expect_output(const char *arguments, const char *expected)
{
    printed out = run_on(store_url("prefix=ignored:").bytes, 0, arguments);
    assert_string_equal(out.bytes, expected);
}

static void expect_usage_error(const char *arguments, const char *cause)
{
    printed out = run_on(store_url("").bytes, 64, arguments);
    assert_contains(out.bytes, cause);
}

CASE(rows_are_added_listed_and_switched, 0)
{
    sql_text("DROP TABLE IF EXISTS onelock_rows_v1");
    expect_output("rows ls --json", "[]\n");
    expect_output("rows add apply --remark \"it's caf\xc3\xa9\"", "");
    expect_output("rows add Apply", "");
    expect_output("rows disable apply", "");
    expect_output("rows add apply", "");
    expect_output("rows ls --json",
                  "[{\"name\": \"Apply\", \"remark\": null, \"enabled\": true}, "
                  "{\"name\": \"apply\", \"remark\": \"it's caf\\u00E9\", \"enabled\": false}]\n");
    expect_output("rows enable apply", "");
    expect_output("rows add apply --remark loans", "");
    expect_output("rows ls a", "NAME                              STATE     REMARK\n"
                               "apply                             enabled   loans\n");
    expect_output("rows ls %", "");
    assert_int_equal(sql_number("SELECT COUNT(*) FROM onelock_rows_v1 WHERE name = 'apply' AND enabled"), 1);
}

CASE(stripes_are_switched_all_or_none, 0)
{
    sql_text("DROP TABLE IF EXISTS onelock_rows_v1");
    expect_output("rows add member --stripes 3", "");
    expect_usage_error("rows disable member --stripes 4", "lacks 1 of those 4");
    expect_usage_error("rows disable member", "no lock row");
    expect_output("rows disable member --stripes 2", "");
    expect_output("rows ls", "NAME                              STATE     REMARK\n"
                             "member#0                          disabled  -\n"
                             "member#1                          disabled  -\n"
                             "member#2                          enabled   -\n");
}

static void count_disabled(const onelock_row *row, void *count)
{
    *(size_t *)count += !row->enabled;
}

CASE(the_most_stripes_of_the_longest_name_work, EACH_SERVER)
{
    onelock_store *store = open_store("timeout=20s");
    const char *name = TEXT("%0507d", 1);
    EXPECT(ONELOCK_INVALID, onelock_rows_add(store, TEXT("%s0", name), ONELOCK_STRIPES_MAX, NULL, &error));
    EXPECT(ONELOCK_INVALID, onelock_rows_add(store, "name", ONELOCK_STRIPES_MAX + 1, NULL, &error));
    EXPECT(ONELOCK_OK, onelock_rows_add(store, name, ONELOCK_STRIPES_MAX, NULL, &error));
    EXPECT(ONELOCK_OK, onelock_rows_enable(store, name, ONELOCK_STRIPES_MAX, false, &error));
    size_t count = 0;
    EXPECT(ONELOCK_OK, onelock_rows_list(store, name, count_disabled, &count, &error));
    assert_int_equal(count, ONELOCK_STRIPES_MAX);
}

CASE(wrong_uses_of_rows_are_refused_with_the_cause, EACH_SERVER)
{
    expect_usage_error("rows", "rows needs");
    expect_usage_error("rows remove a", "add, ls, enable or disable");
    expect_usage_error("rows add", "needs a name");
    expect_usage_error("rows add ''", "1 to 512 bytes");
    expect_usage_error("rows add a --stripes 0", "1 to 4096");
    expect_usage_error("rows add a --json", "takes no --json");
    expect_usage_error("rows enable a --remark b", "takes no --remark");
    expect_usage_error("rows ls --stripes 2", "takes no --stripes");
    expect_usage_error("rows add a --remark \"$(printf %01025d 0)\"", "1024 bytes");
    expect_usage_error("rows add a --remark '\xff'", by_dialect(" string", "invalid byte sequence"));
    expect_usage_error("rows ls --store memory://", "has no tables");
    expect_usage_error("schema --store memory://", "has no tables");
}

CASE(the_schema_serves_an_account_that_may_not_create_tables, EACH_SERVER)
{
    drop_tables();
    add_guest("clerk");
    const char *grant =
        by_dialect("GRANT SELECT, INSERT, UPDATE, DELETE ON " SQL_DATABASE ".* TO clerk",
                   "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO clerk");
    sql_text("%s", grant);
    text url = url_as("clerk:" GUEST_PASSWORD, "127.0.0.1", "method=table");
    printed out = run_on(url.bytes, 77, "run key -- true");
    assert_contains(out.bytes, "onelock schema");
    out = run_on(url.bytes, 77, "rows add apply");
    assert_contains(out.bytes, "onelock schema");

    out = run_on(url.bytes, 0, "schema");
    for (char *statement = out.bytes, *end; (end = strstr(statement, ";\n")); statement = end + 1) {
        sql_text("%.*s", (int)(end - statement), statement);
    }
    sql_text("%s", grant);
    assert_string_equal(run_on(url.bytes, 0, "run key -- true").bytes, "");
    assert_string_equal(run_on(url.bytes, 0, "rows add apply").bytes, "");
    assert_string_equal(run_on(url.bytes, 0, "once key -- echo kept").bytes, "kept\n");
    run_on(url.bytes, 0, "jobs add mail");
    run_on(url.bytes, 0, "jobs work --drain mail -- true");
    drop_tables();
}

CASE(expired_results_are_swept_by_later_calls, 0)
{
    expect_output("once old --keep 1ms -- true", "");
    const char *count = "SELECT COUNT(*) FROM onelock_results_v1 WHERE name = 'ignored:old'";
    EVENTUALLY((expect_output("once new --keep 1ms -- true", ""), sql_number("%s", count) == 0));
}

CASE(status_gives_a_native_locks_connection, NATIVE_SQL)
{
    onelock_store *store = open_store("describe=off");
    onelock_lock *lock = hold(store, "ignored:key");
    long long id = inspect(store, "ignored:key").connection;
    printed out = run_on(store_url("").bytes, 0, "status ignored:key");
    assert_contains(out.bytes, TEXT("held\n  through  database connection %lld\n  process  unknown", id));
    out = run_on(store_url("").bytes, 0, "status --json ignored:key");
    assert_contains(out.bytes, TEXT("\"connection\": %lld,", id));
    run_on(store_url("").bytes, 75, "run -w 50ms ignored:key -- true");
    expect_output("break key", "key: broken\n");
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
}

CASE(the_doctor_names_the_server_and_the_lease_that_it_grants, 0)
{
    printed out = run_on(store_url("ttl=4500ms").bytes, 0, "doctor");
    bool whole_seconds = (the_backend->abilities & NATIVE_SQL) && (the_backend->abilities & MYSQL_DIALECT);
    assert_contains(out.bytes, whole_seconds ? "lease       5.0s" : "lease       4.5s");
    assert_contains(out.bytes, sql_text("SELECT %s", by_dialect("SUBSTRING_INDEX(VERSION(), '-', 1)",
                                                                "split_part(version(), ' ', 2)"))
                                   .bytes);
}

CASE(the_doctor_warns_of_missing_rights, EACH_SERVER)
{
    add_guest("visitor");
    printed out = run_on(url_as("visitor:" GUEST_PASSWORD, "127.0.0.1", "").bytes, 0, "doctor");
    assert_contains(out.bytes, "lacks rights");
    out = run_on(url_as("visitor:" GUEST_PASSWORD, "127.0.0.1", "method=table").bytes, 77, "doctor");
    assert_contains(out.bytes, "does not work");
}

CASE(the_doctor_warns_of_a_url_without_a_database, NATIVE_SQL | MYSQL_DIALECT)
{
    const char *url = TEXT("mysql://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%d?ssl-mode=disabled", the_port);
    assert_contains(run_on(url, 0, "doctor").bytes, "mysql://HOST/DATABASE");
}

CASE(the_doctor_warns_of_a_pooler, NATIVE_SQL | POSTGRES_DIALECT)
{
    const char *url =
        TEXT("postgres://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%d/" SQL_DATABASE, pgbouncer_port());
    assert_contains(run_on(url, 64, "doctor").bytes, "Warning: a connection pooler");
}

CASE(the_doctor_warns_of_galera, NATIVE_SQL | MYSQL_DIALECT)
{
    if (!mysql_restart_in_galera()) {
        skip();
    }
    /* Some versions refuse GET_LOCK there, and others grant it on the one node. */
    printed out = run_on(store_url("").bytes, 0, "doctor 2>&1; true");
    the_backend->restart(true);
    assert_contains(out.bytes, "Warning: the server is one of a Galera");
}
