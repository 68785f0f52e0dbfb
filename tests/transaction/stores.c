/* Transactions that name the store whose locks they take. */
#include "stores/sql_cases.h"
#include "transaction/client.h"

#define WITH ONELOCK_TRANSACTION_OPTIONS

CASE(a_store_gives_the_keys_its_prefix, 0)
{
    client own = client_connect(the_port);
    onelock_store *store = open_store("prefix=shop:");
    onelock_lock *lock = hold(store, "b");
    EXPECT(
        ONELOCK_BUSY,
        client_try(&own, WITH(.store = store, .keys = (const char *[]){"b", "a"}, .key_count = 2), &error));
    EXPECT(ONELOCK_BUSY, client_try(&own, WITH(.store = store, .key = "b", .prefix = "shop:"), &error));
    EXPECT_CAUSE(ONELOCK_INVALID, "\"shop:\"",
                 client_try(&own, WITH(.store = store, .key = "b", .prefix = ""), &error));
    release(lock);
    EXPECT(ONELOCK_OK, client_try(&own, WITH(.store = store, .key = "b"), &error));
    assert_int_equal(own.state, ONELOCK_GOT_KEYS);
    client_close(&own);
}

CASE(a_store_whose_locks_would_not_be_excluded_is_refused, 0)
{
    client own = client_connect(the_port);
    onelock_store *table = open_store("method=table");
    EXPECT(ONELOCK_OK, onelock_rows_add(table, "shared", 0, NULL, &error));
    EXPECT_CAUSE(ONELOCK_INVALID, "method=table", client_try(&own, WITH(.store = table, .key = "a"), &error));
    EXPECT(ONELOCK_OK, client_try(&own, WITH(.store = table, .row = "shared"), &error));
    EXPECT_CAUSE(ONELOCK_INVALID, "memory",
                 client_try(&own, WITH(.store = open_url("memory://", NULL), .key = "a"), &error));
    onelock_store *other_kind = open_url(by_dialect("postgres://127.0.0.1/db", "mysql://127.0.0.1/db"), NULL);
    EXPECT(ONELOCK_INVALID, client_try(&own, WITH(.store = other_kind, .key = "a"), &error));
    assert_int_equal(own.state, 0);
    client_close(&own);

    sql_text("CREATE DATABASE elsewhere");
    own = client_connect_to("127.0.0.1", superuser(), "elsewhere");
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "a");
    /* MySQL's named locks belong to the whole server. */
    EXPECT(on_postgres() ? ONELOCK_INVALID : ONELOCK_BUSY,
           client_try(&own, WITH(.store = store, .key = "a"), &error));
    EXPECT_CAUSE(ONELOCK_INVALID, "\"elsewhere\"",
                 client_try(&own, WITH(.store = store, .row = "shared"), &error));
    release(lock);
    client_close(&own);
}

CASE(a_store_gives_the_row_its_schema, POSTGRES_DIALECT)
{
    onelock_store *store = open_store("");
    EXPECT(ONELOCK_OK, onelock_rows_add(store, "shared", 0, NULL, &error));
    client holder = client_connect(the_port);
    client own = client_connect(the_port);
    assert_string_equal(client_ask(&own, "CREATE SCHEMA tenant; SET search_path = tenant;"
                                         "CREATE TABLE onelock_rows_v1 AS TABLE public.onelock_rows_v1")
                            .bytes,
                        "");
    client_ask(&holder, "BEGIN; SELECT 1 FROM onelock_rows_v1 FOR UPDATE");
    EXPECT(ONELOCK_BUSY, client_try(&own, WITH(.store = store, .row = "shared"), &error));
    client_ask(&holder, "COMMIT");
    EXPECT(ONELOCK_OK, client_try(&own, WITH(.store = store, .row = "shared"), &error));
    client_close(&holder);
    client_close(&own);
    sql_text("DROP SCHEMA tenant CASCADE");
}

CASE(the_row_is_in_the_urls_schema, POSTGRES_DIALECT)
{
    onelock_store *store = open_store("schema=My%20Rows");
    EXPECT(ONELOCK_OK, onelock_rows_add(open_store(""), "public", 0, NULL, &error));
    client own = client_connect(the_port);
    EXPECT(ONELOCK_NO_ROW, client_try(&own, WITH(.store = store, .row = "public"), &error));
    EXPECT(ONELOCK_OK, onelock_rows_add(store, "own", 0, NULL, &error));
    EXPECT(ONELOCK_OK, client_try(&own, WITH(.store = store, .row = "own"), &error));
    client_close(&own);
    sql_text("DROP SCHEMA \"My Rows\" CASCADE");
}

CASE(a_job_is_added_in_a_schema_whose_name_has_a_semicolon, POSTGRES_DIALECT)
{
    client own = client_connect(the_port);
    EXPECT(ONELOCK_OK,
           client_add(&own, open_store("schema=a%3Bb"), ONELOCK_NEW_JOB(.type = "t"), NULL, &error));
    client_close(&own);
    assert_int_equal(sql_number("SELECT count(*) FROM \"a;b\".onelock_jobs_v1"), 1);
    sql_text("DROP SCHEMA \"a;b\" CASCADE");
}
