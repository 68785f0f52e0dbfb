/* Transactions under one key on MySQL and MariaDB, where a driver that knows its state saves statements. */
#include "faults/relay.h"
#include "stores/sql_cases.h"
#include "transaction/binding.h"

#include <pthread.h>

#define ONE_KEY ONELOCK_TRANSACTION_OPTIONS(.key = "a")
#define WRITE "INSERT INTO notes VALUES (1)"

static onelock_ending write_a_note(client *client, void *data)
{
    (void)data;
    return *client_ask(client, WRITE).bytes ? ONELOCK_END_ROLLBACK : ONELOCK_END_COMMIT;
}

static void clear_notes(void)
{
    sql_text("CREATE TABLE IF NOT EXISTS notes (n INT)");
    sql_text("DELETE FROM notes");
}

static client connect_with(bool autocommit)
{
    clear_notes();
    client own = client_connect(the_port);
    assert_string_equal(client_ask(&own, TEXT("SET autocommit = %d", autocommit)).bytes, "");
    return own;
}

static void expect_clean_and_close(client *own, bool autocommit, long long notes)
{
    assert_false(own->state & ONELOCK_DISCARD);
    assert_int_equal(sql_number("SELECT IS_FREE_LOCK('a')"), 1);
    assert_int_equal(sql_number("SELECT COUNT(*) FROM notes"), notes);
    assert_string_equal(client_ask(own, "SELECT @@autocommit + 0").bytes, autocommit ? "1" : "0");
    /* No write may be left uncommitted. */
    client_ask(own, "COMMIT");
    assert_int_equal(sql_number("SELECT COUNT(*) FROM notes"), notes);
    client_close(own);
}

static size_t count_statements(bool autocommit, driver_kind kind)
{
    binding binding = {connect_with(autocommit), kind, .work = write_a_note};
    size_t count = 0;
    const onelock_sql_step *step = binding_start(&binding, ONE_KEY);
    for (; step->action != ONELOCK_SQL_DONE; step = binding_advance(&binding, step, 1)) {
        count += step->action != ONELOCK_SQL_WORK;
    }
    EXPECT(ONELOCK_OK, binding_finish(&binding, step, &error));
    expect_clean_and_close(&binding.client, autocommit, 1);
    return count;
}

CASE(a_right_hint_takes_few_statements_and_a_wrong_one_costs_one_more, MYSQL_DIALECT)
{
    for (int autocommit = 0; autocommit < 2; autocommit++) {
        size_t without_hint = count_statements(autocommit, (driver_kind){0});
        assert_int_equal(without_hint, on_mariadb() ? 4 : 8);
        assert_int_equal(
            count_statements(autocommit, (driver_kind){.says_idle = true, .begins = !autocommit}),
            on_mariadb() ? 4 : 5);
        assert_int_equal(count_statements(autocommit, (driver_kind){.says_idle = true, .begins = autocommit}),
                         without_hint + 1);
    }
}

CASE(an_open_transaction_is_refused_although_the_driver_says_idle, MYSQL_DIALECT)
{
    for (int autocommit = 0; autocommit < 2; autocommit++) {
        binding binding = {
            connect_with(autocommit), {.says_idle = true, .begins = !autocommit}, .work = write_a_note};
        client_ask(&binding.client, "BEGIN");
        client_ask(&binding.client, WRITE);
        EXPECT_CAUSE(ONELOCK_INVALID, "already in a transaction",
                     binding_finish(&binding, binding_start(&binding, ONE_KEY), &error));
        assert_int_equal(sql_number("SELECT COUNT(*) FROM notes"), 0);
        client_ask(&binding.client, "COMMIT");
        expect_clean_and_close(&binding.client, autocommit, 1);
    }
}

static onelock_ending end_then_write(client *client, void *statement)
{
    client_ask(client, statement);
    client_ask(client, "BEGIN");
    return write_a_note(client, NULL);
}

CASE(a_write_after_the_function_ended_the_transaction_is_rolled_back, MYSQL_DIALECT)
{
    static char endings[][24] = {"COMMIT", "ROLLBACK", "SET autocommit = 1"};
    for (size_t i = 0; i < 2 * COUNT_OF(endings); i++) {
        client own = connect_with(i % 2);
        EXPECT_CAUSE(ONELOCK_UNKNOWN, "ended while the function ran",
                     client_transact(&own, ONE_KEY, end_then_write, endings[i / 2], &error));
        expect_clean_and_close(&own, i % 2, 0);
    }
}

static onelock_ending write_and_be_killed(client *client, void *data)
{
    write_a_note(client, data);
    sql_text("KILL %lu", mysql_thread_id(client->mysql));
    EVENTUALLY(sql_number("SELECT IS_FREE_LOCK('a')") == 1);
    return ONELOCK_END_COMMIT;
}

static onelock_ending leave_a_result_unread(client *client, void *data)
{
    write_a_note(client, data);
    mysql_query(client->mysql, "SELECT 1");
    return ONELOCK_END_COMMIT;
}

CASE(a_commit_that_cannot_be_sent_is_not_unknown, MYSQL_DIALECT)
{
    client_fn *const functions[] = {write_and_be_killed, leave_a_result_unread};
    const onelock_status expected[] = {ONELOCK_UNAVAILABLE, ONELOCK_FAILED};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        client own = connect_with(true);
        EXPECT(expected[i], client_transact(&own, ONE_KEY, functions[i], NULL, &error));
        assert_true(own.state & ONELOCK_DISCARD);
        EVENTUALLY(sql_number("SELECT IS_FREE_LOCK('a')") == 1);
        assert_int_equal(sql_number("SELECT COUNT(*) FROM notes"), 0);
        client_close(&own);
    }
}

static onelock_ending expect_no_write(client *client, void *data)
{
    return write_a_note(client, data) == ONELOCK_END_ROLLBACK ? ONELOCK_END_COMMIT : ONELOCK_END_ROLLBACK;
}

CASE(the_callers_set_transaction_applies_to_one_call, MYSQL_DIALECT)
{
    client own = connect_with(true);
    assert_string_equal(client_ask(&own, "SET TRANSACTION READ ONLY").bytes, "");
    EXPECT(ONELOCK_OK, client_transact(&own, ONE_KEY, expect_no_write, NULL, &error));
    EXPECT(ONELOCK_OK, client_transact(&own, ONE_KEY, write_a_note, NULL, &error));
    expect_clean_and_close(&own, true, 1);
}

static onelock_ending see_a_new_note(client *client, void *sees)
{
    text before = client_ask(client, "SELECT COUNT(*) FROM notes");
    sql_text(WRITE);
    *(bool *)sees = strcmp(client_ask(client, "SELECT COUNT(*) FROM notes").bytes, before.bytes) != 0;
    return ONELOCK_END_COMMIT;
}

CASE(the_callers_isolation_level_for_one_transaction_applies_to_one_call, MYSQL_DIALECT)
{
    client own = connect_with(true);
    client_ask(&own, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    client_ask(&own, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    for (int call = 0; call < 2; call++) {
        bool sees = false;
        EXPECT(ONELOCK_OK, client_transact(&own, ONE_KEY, see_a_new_note, &sees, &error));
        assert_int_equal(sees, call == 0);
    }
    expect_clean_and_close(&own, true, 2);
}

/* If the server called GET_LOCK twice in a statement that fails, a release between the two calls would leave
 * the lock with a connection that does not know it. */
CASE(a_busy_key_is_tried_once_in_the_first_statement, MYSQL_DIALECT)
{
    client holder = connect_with(true);
    client_ask(&holder, "DO GET_LOCK('a', 0)");
    binding binding = {connect_with(true), {.says_idle = true}, .work = write_a_note};
    const onelock_sql_step *step = binding_start(&binding, ONE_KEY);
    const char *call = strstr(step->text, "GET_LOCK(");
    REQUIRE(call);
    const char *counting =
        TEXT("%.*s0 * (@tries := @tries + 1) + %s", (int)(call - step->text), step->text, call);
    client_ask(&binding.client, "SET @tries = 0");
    assert_string_equal(client_ask(&binding.client, counting).bytes, "error");
    assert_string_equal(client_ask(&binding.client, "SELECT @tries").bytes, "1");
    EXPECT(ONELOCK_BUSY, binding_finish(&binding, step, &error));
    client_ask(&holder, "DO RELEASE_LOCK('a')");
    client_close(&holder);
    expect_clean_and_close(&binding.client, true, 0);
}

static onelock_ending write_and_block_commits(client *own, void *blocker)
{
    write_a_note(own, NULL);
    assert_string_equal(client_ask(blocker, "FLUSH TABLES WITH READ LOCK").bytes, "");
    return ONELOCK_END_COMMIT;
}

CASE(a_commit_that_fails_on_the_server_is_reported_and_rolled_back, MYSQL_DIALECT)
{
    client own = connect_with(true);
    client blocker = client_connect_to("127.0.0.1", superuser(), SQL_DATABASE);
    client_ask(&own, "SET lock_wait_timeout = 1");
    onelock_status status = client_transact(&own, ONE_KEY, write_and_block_commits, &blocker, NULL);
    client_ask(&blocker, "UNLOCK TABLES");
    client_close(&blocker);
    assert_int_equal(status, ONELOCK_UNKNOWN);
    expect_clean_and_close(&own, true, 0);
}

static void skip_unless_mysql(void)
{
    if (on_mariadb()) {
        skip();
    }
}

typedef struct blocked_commit {
    client own;
    client blocker;
    onelock_status status;
} blocked_commit;

static void *transact_with_blocked_commit(void *argument)
{
    blocked_commit *test = argument;
    test->status = client_transact(&test->own, ONE_KEY, write_and_block_commits, &test->blocker, NULL);
    return NULL;
}

CASE(the_release_is_sent_before_the_commits_reply_and_runs_after_the_commit, MYSQL_DIALECT)
{
    skip_unless_mysql();
    clear_notes();
    relay *relay = relay_start(the_sql_server.port);
    blocked_commit test = {client_connect(relay_port(relay)),
                           client_connect_to("127.0.0.1", superuser(), SQL_DATABASE), ONELOCK_FAILED};
    relay_hold_back(relay, "RELEASE_LOCK");
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, transact_with_blocked_commit, &test) == 0);
    EVENTUALLY(relay_caught(relay) == 1);
    relay_deliver(relay);
    EVENTUALLY(sql_number("SELECT COUNT(*) FROM information_schema.PROCESSLIST "
                          "WHERE STATE = 'Waiting for commit lock'") == 1);
    assert_int_equal(sql_number("SELECT IS_FREE_LOCK('a')"), 0);
    client_ask(&test.blocker, "UNLOCK TABLES");
    REQUIRE(pthread_join(thread, NULL) == 0);
    assert_int_equal(test.status, ONELOCK_OK);
    client_close(&test.blocker);
    expect_clean_and_close(&test.own, true, 1);
    relay_stop(relay);
}

/* Returns whether a step had a `next_text`. */
static bool offers_pipelining(uint64_t id_offset, const char *version)
{
    binding binding = {connect_with(true), {.says_idle = true}, .work = write_a_note};
    onelock_sql_connection connection = binding_describe(&binding);
    connection.connection_id = mysql_thread_id(binding.client.mysql) + id_offset;
    connection.server_version = version;
    EXPECT(ONELOCK_OK, onelock_sql_transaction(&connection, ONE_KEY, &binding.call, &error));
    bool offered = false;
    const onelock_sql_step *step = onelock_sql_next(binding.call, NULL);
    for (; step->action != ONELOCK_SQL_DONE; step = binding_advance(&binding, step, 1)) {
        offered |= step->next_text != NULL;
    }
    EXPECT(ONELOCK_OK, binding_finish(&binding, step, &error));
    expect_clean_and_close(&binding.client, true, 1);
    return offered;
}

CASE(nothing_is_pipelined_through_a_proxy_or_before_mysql_8, MYSQL_DIALECT)
{
    skip_unless_mysql();
    assert_true(offers_pipelining(0, "8.0.23"));
    assert_false(offers_pipelining(1, "8.0.23"));
    assert_false(offers_pipelining(0, "5.7.12"));
}

CASE(a_compressed_connection_works, MYSQL_DIALECT)
{
    clear_notes();
    client own = {.mysql = mysql_init(NULL)};
    REQUIRE(mysql_real_connect(own.mysql, "127.0.0.1", superuser(), SQL_PASSWORD, SQL_DATABASE,
                               (unsigned)the_port, NULL, CLIENT_COMPRESS));
    REQUIRE(own.mysql->net.compress);
    EXPECT(ONELOCK_OK, client_transact(&own, ONE_KEY, write_a_note, NULL, &error));
    expect_clean_and_close(&own, true, 1);
}

static onelock_ending write_and_make_read_only(client *client, void *data)
{
    write_a_note(client, data);
    set_server_read_only(true);
    return ONELOCK_END_COMMIT;
}

/* The server lets this account commit, so only onelock's check keeps the write out. */
CASE(the_statement_after_a_refused_commit_commits_nothing, MYSQL_DIALECT)
{
    clear_notes();
    client own = client_connect_to("127.0.0.1", superuser(), SQL_DATABASE);
    onelock_status status = client_transact(&own, ONE_KEY, write_and_make_read_only, NULL, NULL);
    set_server_read_only(false);
    assert_int_equal(status, ONELOCK_UNAVAILABLE);
    assert_int_equal(sql_number("SELECT COUNT(*) FROM notes"), 0);
    assert_int_equal(sql_number("SELECT IS_FREE_LOCK('a')"), 1);
    assert_string_equal(client_ask(&own, "SELECT @@autocommit + 0").bytes, "1");
    client_close(&own);
}
