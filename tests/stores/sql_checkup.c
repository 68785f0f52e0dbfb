/* The checkup of the SQL stores. */
#include "harness/checkup.h"
#include "servers/postgres_server.h"
#include "stores/sql_cases.h"

#define ONCE_ON_POSTGRES (NATIVE_SQL | POSTGRES_DIALECT)

CASE(the_identity_is_what_is_in_effect, 0)
{
    text url = url_as(SQL_USER ":" SQL_PASSWORD, "localhost", TEXT("%s&prefix=p:", method_option()));
    assert_string_equal(findings_of(url.bytes).identity,
                        TEXT("address=127.0.0.1:%d\ndatabase=" SQL_DATABASE "\n%s%s\nprefix=p:\n",
                             the_sql_server.port, by_dialect("", "schema=public\n"), method_option()));
    const char *socket =
        TEXT("%s://" SQL_USER ":" SQL_PASSWORD "@:%d/" SQL_DATABASE "?%s=%s", the_sql_server.scheme,
             the_sql_server.port, by_dialect("socket", "host"), the_sql_server.socket.bytes);
    assert_contains(findings_of(socket).identity, TEXT("address=%s", the_sql_server.socket.bytes));
}

/* The tests' servers do not wait for the disk. */
CASE(lazy_commits_are_the_only_warning_under_either_method, 0)
{
    assert_sole_warning(findings_of(store_url("").bytes), is_native() ? "forget a result" : "forget a lock");
}

CASE(local_commits_are_a_warning, ONCE_ON_POSTGRES)
{
    assert_true(
        warns_of(store_url("options=-c%20synchronous_commit%3Dlocal").bytes, "synchronous_commit is local"));
}

CASE(an_old_transaction_is_a_warning_and_a_hidden_one_is_unchecked, ONCE_ON_POSTGRES)
{
    PGconn *other = postgres_connect_admin();
    postgres_text(other, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    findings found = findings_of(store_url("").bytes);
    assert_contains(found.unchecked, "old transaction");
    assert_null(strstr(found.warnings, "old transaction"));
    sql_text("DO $$ BEGIN FOR i IN 0..10001 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$");
    assert_true(
        warns_of(store_url("").bytes, TEXT("old transaction is open (of process %d)", PQbackendPID(other))));
    postgres_text(other, "ROLLBACK");
    PQfinish(other);
    assert_false(warns_of(store_url("").bytes, "old transaction"));
}

CASE(tables_that_an_api_role_can_use_are_a_warning, ONCE_ON_POSTGRES)
{
    const char *defaults = "ALTER DEFAULT PRIVILEGES FOR ROLE " SQL_USER " IN SCHEMA public";
    drop_tables();
    sql_text("CREATE ROLE anon");
    assert_false(warns_of(store_url("").bytes, "Supabase"));
    sql_text("%s GRANT ALL ON TABLES TO anon", defaults);
    assert_true(warns_of(store_url("").bytes, "Supabase"));
    assert_false(warns_of(store_url("schema=private").bytes, "Supabase"));
    assert_int_equal(sql_number("SELECT count(to_regnamespace('private'))"), 0);
    once_with(open_store(""), "kept", "result");
    sql_text("%s REVOKE ALL ON TABLES FROM anon", defaults);
    assert_true(warns_of(store_url("").bytes, "Supabase"));
    sql_text("ALTER TABLE onelock_results_v1 ENABLE ROW LEVEL SECURITY");
    assert_false(warns_of(store_url("").bytes, "Supabase"));
    drop_tables();
}

CASE(replication_that_the_account_cannot_see_is_unchecked, NATIVE_SQL | MYSQL_DIALECT)
{
    add_admin();
    assert_string_equal(findings_of(guest_url(ADMIN, "").bytes).unchecked, "");
    /* MariaDB shows it to every account. */
    bool is_mariadb = strstr(the_backend->name, "mariadb");
    assert_int_equal(strstr(findings_of(store_url("").bytes).unchecked, "is a replica") == NULL, is_mariadb);
}
