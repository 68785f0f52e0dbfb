/* Transactions under locks, on the caller's own connection. */
#include "servers/postgres_server.h"
#include "transaction/client.h"

#include <sys/socket.h>

#define WITH ONELOCK_TRANSACTION_OPTIONS
#define ADD_ONE "UPDATE tally SET n = n + 1 WHERE id = 1"

static client first;
static client second;

static void reset(void)
{
    if (first.mysql || first.postgres) {
        client_close(&first);
        client_close(&second);
    }
    first = client_connect(the_sql_server.port);
    second = client_connect(the_sql_server.port);
    client_ask(&first, on_postgres() ? "SET client_min_messages = error" : "DO 0");
    client_ask(&first, "CREATE TABLE IF NOT EXISTS tally (id INT PRIMARY KEY, n INT)");
    client_ask(&first, "DELETE FROM tally");
    assert_string_equal(client_ask(&first, "INSERT INTO tally VALUES (1, 0), (2, 0)").bytes, "");
}

static long long tally(void)
{
    return sql_number("SELECT n FROM tally WHERE id = 1");
}

static onelock_ending add_and_end(client *client, void *ending)
{
    client_ask(client, ADD_ONE);
    return *(onelock_ending *)ending;
}

/* Runs the statements whatever they give, and asks for a commit. */
static onelock_ending run_all(client *client, void *statements)
{
    for (const char **statement = statements; *statement; statement++) {
        client_ask(client, *statement);
    }
    return ONELOCK_END_COMMIT;
}

#define STATEMENTS(...) run_all, ((const char *[]){__VA_ARGS__, NULL})
#define ENDING(ending) add_and_end, (&(onelock_ending){ending})
#define TRY(client, options) client_try(client, options, &error)

CASE(the_function_can_commit_roll_back_or_stop, 0)
{
    reset();
    EXPECT(ONELOCK_OK, client_transact(&first, WITH(.key = "a"), ENDING(ONELOCK_END_COMMIT), &error));
    assert_int_equal(first.state, ONELOCK_GOT_KEYS);
    EXPECT(ONELOCK_FAILED, client_transact(&second, WITH(.key = "a"), ENDING(ONELOCK_END_ROLLBACK), &error));
    assert_int_equal(tally(), 1);
    EXPECT(ONELOCK_STOPPED, client_transact(&first, WITH(.key = "a"), ENDING(ONELOCK_END_STOP), &error));
    assert_int_equal(tally(), 2);
    EXPECT(ONELOCK_INVALID, TRY(&first, NULL));
    EXPECT(ONELOCK_INVALID, TRY(&first, WITH(.key = "")));
    EXPECT(ONELOCK_INVALID, TRY(&first, WITH(.row = "r", .stripes = 4)));
}

static onelock_ending fail_in_sql(client *client, void *data)
{
    (void)data;
    client_ask(client, ADD_ONE);
    return *client_ask(client, "INSERT INTO tally VALUES (1, 0)").bytes ? ONELOCK_END_ROLLBACK
                                                                        : ONELOCK_END_COMMIT;
}

CASE(failed_sql_rolls_back_and_leaves_the_connection_usable, 0)
{
    reset();
    EXPECT(ONELOCK_FAILED, client_transact(&first, WITH(.key = "a"), fail_in_sql, NULL, &error));
    assert_false(first.state & ONELOCK_DISCARD);
    assert_string_equal(client_ask(&first, "SELECT n FROM tally WHERE id = 1").bytes, "0");
    EXPECT(ONELOCK_OK, TRY(&second, WITH(.key = "a")));
    EXPECT(ONELOCK_UNKNOWN, client_transact(&first, WITH(.key = "a"), STATEMENTS(ADD_ONE, "COMMIT"), &error));
    EXPECT(ONELOCK_OK, TRY(&second, WITH(.key = "a")));
}

static const char *const odd_keys[] = {"Apply", "'; DROP TABLE tally; --", "\xff\xf0\x9f\x94\x92", "plain",
                                       "plain"};

static onelock_ending expect_store_kept_out(client *client, void *store)
{
    bool busy = client->state == ONELOCK_GOT_KEYS && probe(store, "apply") == ONELOCK_OK;
    for (size_t i = 0; i < COUNT_OF(odd_keys); i++) {
        busy &= probe(store, odd_keys[i]) == ONELOCK_BUSY;
    }
    return busy ? ONELOCK_END_COMMIT : ONELOCK_END_ROLLBACK;
}

CASE(named_locks_are_all_or_none_and_exclude_the_native_store, 0)
{
    reset();
    onelock_store *store = open_store("prefix=shop:");
    const onelock_transaction_options *all =
        WITH(.keys = odd_keys, .key_count = COUNT_OF(odd_keys), .prefix = "shop:", .wait_ms = 1200);
    EXPECT(ONELOCK_OK, client_transact(&first, all, expect_store_kept_out, store, &error));
    onelock_lock *lock = hold(store, "plain");
    int64_t began = now_ms();
    EXPECT(ONELOCK_BUSY, TRY(&first, all));
    assert_true(now_ms() - began >= 1200);
    EXPECT(ONELOCK_OK, probe(store, "Apply"));
    release(lock);
}

typedef struct second_try {
    const onelock_transaction_options *options;
    onelock_status expected;
} second_try;

static onelock_ending try_second(client *client, void *data)
{
    (void)client;
    const second_try *try = data;
    return client_try(&second, try->options, NULL) == try->expected ? ONELOCK_END_COMMIT
                                                                    : ONELOCK_END_ROLLBACK;
}

#define WHILE_HOLDING(held, tried, expected)                                                                 \
    EXPECT(ONELOCK_OK, client_transact(&first, held, try_second, &(second_try){tried, expected}, &error))

CASE(a_missing_or_disabled_row_is_never_a_lock, 0)
{
    reset();
    onelock_store *store = open_store("");
    const char *row = "it's a \\row";
    sql_text("DROP TABLE IF EXISTS onelock_rows_v1");
    EXPECT(ONELOCK_NO_ROW, TRY(&first, WITH(.row = row)));
    EXPECT(ONELOCK_OK, TRY(&first, WITH(.key = "a", .row = row)));
    EXPECT(ONELOCK_OK, onelock_rows_add(store, row, 0, NULL, &error));
    EXPECT(ONELOCK_NO_ROW, TRY(&first, WITH(.key = "a", .row = "other", .insist_on_row = true)));
    WHILE_HOLDING(WITH(.row = row), WITH(.row = row), ONELOCK_BUSY);
    assert_int_equal(first.state, ONELOCK_GOT_ROW);
    WHILE_HOLDING(WITH(.key = "a", .row = row), WITH(.key = "b", .row = row, .wait_ms = 1100), ONELOCK_BUSY);
    assert_int_equal(first.state, ONELOCK_GOT_KEYS | ONELOCK_GOT_ROW);

    EXPECT(ONELOCK_OK, onelock_rows_enable(store, row, 0, false, &error));
    EXPECT(ONELOCK_ROW_DISABLED, TRY(&first, WITH(.row = row)));
    EXPECT(ONELOCK_ROW_DISABLED, TRY(&first, WITH(.key = "a", .row = row, .insist_on_row = true)));
    WHILE_HOLDING(WITH(.key = "a", .row = row), WITH(.key = "b", .row = row), ONELOCK_OK);
    WHILE_HOLDING(WITH(.key = "a", .row = row), WITH(.key = "a"), ONELOCK_BUSY);
    assert_int_equal(first.state, ONELOCK_GOT_KEYS);
}

CASE(stripe_keys_map_to_the_expected_rows, 0)
{
    reset();
    EXPECT(ONELOCK_OK, onelock_rows_add(open_store(""), "member", 100, NULL, &error));
    const char *vectors[][2] = {{"42", "member#37"}, {"abc", "member#74"}, {"site_42", "member#93"}};
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        WHILE_HOLDING(WITH(.row = "member", .stripes = 100, .stripe_key = vectors[i][0]),
                      WITH(.row = vectors[i][1]), ONELOCK_BUSY);
    }
}

static onelock_ending read_then_write(client *client, void *data)
{
    (void)data;
    text seen = client_ask(client, "SELECT count(*) FROM tally");
    return *client_ask(client, TEXT("INSERT INTO tally VALUES (%s + 1, 0)", seen.bytes)).bytes
               ? ONELOCK_END_ROLLBACK
               : ONELOCK_END_COMMIT;
}

typedef struct crowd {
    client clients[4];
    bool by_row;
} crowd;

static bool add_rows(size_t index, void *data)
{
    crowd *crowd = data;
    const char *keys[] = {index % 2 ? "a" : "b", index % 2 ? "b" : "a"};
    const onelock_transaction_options *options =
        crowd->by_row ? WITH(.row = "tally", .wait_ms = TEST_TIMEOUT_MS)
                      : WITH(.keys = keys, .key_count = 2, .wait_ms = TEST_TIMEOUT_MS);
    bool passed = true;
    for (int i = 0; i < 25; i++) {
        passed &= client_transact(&crowd->clients[index], options, read_then_write, NULL, NULL) == ONELOCK_OK;
    }
    return passed;
}

CASE(each_holder_sees_the_last_ones_commit_at_any_isolation_level, 0)
{
    EXPECT(ONELOCK_OK, onelock_rows_add(open_store(""), "tally", 0, NULL, &error));
    for (int round = 0; round < 4; round++) {
        reset();
        crowd crowd = {.by_row = round % 2};
        bool pooled = on_postgres() && round < 2;
        for (size_t i = 0; i < COUNT_OF(crowd.clients); i++) {
            crowd.clients[i] = client_connect(pooled ? pgbouncer_port() : the_sql_server.port);
            if (!pooled) {
                client_ask(&crowd.clients[i], TEXT("SET SESSION %s TRANSACTION ISOLATION LEVEL %s",
                                                   on_postgres() ? "CHARACTERISTICS AS" : "",
                                                   round < 2 ? "READ COMMITTED" : "REPEATABLE READ"));
            }
        }
        on_threads(COUNT_OF(crowd.clients), add_rows, &crowd);
        assert_int_equal(sql_number("SELECT count(*) FROM tally"), 2 + 4 * 25);
        EXPECT(ONELOCK_OK, TRY(&first, WITH(.key = "a")));
        for (size_t i = 0; i < COUNT_OF(crowd.clients); i++) {
            client_close(&crowd.clients[i]);
        }
    }
}

static onelock_ending lose_a_race(client *client, void *data)
{
    (void)data;
    client_ask(client, "SELECT n FROM tally");
    client_ask(&second, ADD_ONE);
    return *client_ask(client, ADD_ONE).bytes ? ONELOCK_END_ROLLBACK : ONELOCK_END_COMMIT;
}

/* It is the default from MariaDB 11.6, and MySQL lacks it. */
CASE(snapshot_isolation_shows_the_last_commit_and_its_conflicts_are_worth_retrying, 0)
{
    const char *isolate = on_postgres() ? "SET default_transaction_isolation = 'repeatable read'"
                                        : "SET innodb_snapshot_isolation = ON";
    reset();
    if (*client_ask(&first, isolate).bytes) {
        skip();
    }
    EXPECT(ONELOCK_OK, onelock_rows_add(open_store(""), "tally", 0, NULL, &error));
    crowd crowd = {.by_row = true};
    for (size_t i = 0; i < COUNT_OF(crowd.clients); i++) {
        crowd.clients[i] = client_connect(the_sql_server.port);
        client_ask(&crowd.clients[i], isolate);
    }
    on_threads(COUNT_OF(crowd.clients), add_rows, &crowd);
    for (size_t i = 0; i < COUNT_OF(crowd.clients); i++) {
        client_close(&crowd.clients[i]);
    }
    EXPECT(ONELOCK_DEADLOCK, client_transact(&first, WITH(.row = "tally"), lose_a_race, NULL, &error));
}

static text settings(client *client)
{
    return client_ask(
        client,
        on_postgres()
            ? "SELECT concat_ws(' ', current_setting('lock_timeout'), current_setting('statement_timeout'), "
              "current_setting('idle_in_transaction_session_timeout'))"
            : "SELECT CONCAT_WS(' ', @@autocommit, @@wait_timeout, @@innodb_lock_wait_timeout "
              "/*M! , @@max_statement_time */ /*!50708 , @@max_execution_time */)");
}

static onelock_ending read_row_wait_timeout(client *client, void *seen)
{
    *(text *)seen = client_ask(client, on_postgres() ? "SHOW lock_timeout"
                                                     : "SELECT CONCAT(@@innodb_lock_wait_timeout, 's')");
    return ONELOCK_END_COMMIT;
}

CASE(a_pooled_connection_is_left_as_it_was_found, 0)
{
    reset();
    EXPECT(ONELOCK_OK, onelock_rows_add(open_store(""), "tally", 0, NULL, &error));
    client_ask(&first, on_postgres() ? "SET lock_timeout = '7s'; SET statement_timeout = '1min'"
                                     : "SET innodb_lock_wait_timeout = 7, wait_timeout = 999");
    text before = settings(&first);
    assert_string_not_equal(before.bytes, "error");
    text seen;
    EXPECT(ONELOCK_OK,
           client_transact(&first, WITH(.key = "a", .row = "tally", .wait_ms = 5000, .max_hold_ms = 9000),
                           read_row_wait_timeout, &seen, &error));
    assert_string_equal(seen.bytes, "7s");
    assert_string_equal(settings(&first).bytes, before.bytes);

    client_ask(&first, "BEGIN");
    client_ask(&first, ADD_ONE);
    EXPECT(ONELOCK_INVALID, TRY(&first, WITH(.key = "a")));
    assert_int_equal(first.state, 0);
    assert_int_equal(tally(), 0);
    client_ask(&first, "COMMIT");
    assert_int_equal(tally(), 1);
}

static onelock_ending stay_until_lock_is_lost(client *client, void *overtaken)
{
    client_ask(client, ADD_ONE);
    *(bool *)overtaken =
        client_try(&second, WITH(.key = "a", .wait_ms = TEST_TIMEOUT_MS), NULL) == ONELOCK_OK;
    client_ask(client, ADD_ONE);
    client_ask(client, ADD_ONE);
    return ONELOCK_END_COMMIT;
}

CASE(a_function_that_overruns_is_rolled_back_while_it_is_stuck, 0)
{
    reset();
    if (first.mysql) {
        mysql_options(first.mysql, MYSQL_OPT_RECONNECT, &(my_bool){1});
    }
    bool overtaken = false;
    EXPECT(ONELOCK_LOST, client_transact(&first, WITH(.key = "a", .max_hold_ms = 300),
                                         stay_until_lock_is_lost, &overtaken, &error));
    assert_true(overtaken && first.state & ONELOCK_DISCARD);
    assert_int_equal(tally(), 0);

    reset();
    EXPECT(ONELOCK_LOST,
           client_transact(&first, WITH(.key = "a", .max_hold_ms = 300),
                           STATEMENTS(ADD_ONE, on_postgres() ? "SELECT pg_sleep(600)" : "SELECT SLEEP(600)"),
                           &error));
    EXPECT(ONELOCK_OK, TRY(&second, WITH(.key = "a", .wait_ms = TEST_TIMEOUT_MS)));
    assert_int_equal(tally(), 0);
}

static onelock_ending add_and_stall(client *client, void *relay)
{
    client_ask(client, ADD_ONE);
    relay_set(relay, RELAY_STALL);
    return stay_until_lock_is_lost(client, &(bool){false});
}

CASE(a_lost_reply_gives_the_status_of_its_step, 0)
{
    reset();
    relay *relay = relay_start(the_sql_server.port);
    client relayed = client_connect(relay_port(relay));
    /* On MySQL, turning autocommit on is the commit. */
    relay_drop_reply_to(relay, on_postgres() || on_mariadb() ? "COMMIT" : "'ON'");
    EXPECT(ONELOCK_UNKNOWN, client_transact(&relayed, WITH(.key = "a"), ENDING(ONELOCK_END_COMMIT), &error));
    assert_true(relayed.state & ONELOCK_DISCARD);
    assert_int_equal(tally(), 1);
    EXPECT(ONELOCK_UNAVAILABLE, TRY(&relayed, WITH(.key = "a")));
    client_close(&relayed);

    relayed = client_connect(relay_port(relay));
    relay_drop_reply_to(relay, "UPDATE tally");
    EXPECT(ONELOCK_UNAVAILABLE, client_transact(&relayed, WITH(.key = "a", .wait_ms = TEST_TIMEOUT_MS),
                                                ENDING(ONELOCK_END_COMMIT), &error));
    client_close(&relayed);

    /* The shutdown never reaches the server, so the server must enforce max_hold by itself. */
    relayed = client_connect(relay_port(relay));
    client silent = client_connect(relay_port(relay));
    EXPECT(ONELOCK_LOST,
           client_transact(&relayed, WITH(.key = "a", .wait_ms = TEST_TIMEOUT_MS, .max_hold_ms = 500),
                           add_and_stall, relay, &error));
    EXPECT(ONELOCK_OK, TRY(&second, WITH(.key = "a")));
    EXPECT(ONELOCK_UNAVAILABLE, TRY(&silent, WITH(.key = "a", .timeout_ms = 100)));
    assert_int_equal(tally(), 1);
    client_close(&relayed);
    client_close(&silent);
    relay_stop(relay);
}

static size_t round_trips_at_work;

static onelock_ending note_round_trips(client *client, void *relay)
{
    (void)client;
    round_trips_at_work = relay_round_trips(relay);
    return ONELOCK_END_COMMIT;
}

CASE(a_free_key_takes_few_round_trips, 0)
{
    relay *relay = relay_start(the_sql_server.port);
    client relayed = client_connect(relay_port(relay));
    size_t before = relay_round_trips(relay);
    EXPECT(ONELOCK_OK, client_transact(&relayed, WITH(.key = "a"), note_round_trips, relay, &error));
    assert_int_equal(round_trips_at_work - before, on_postgres() ? 1 : 2);
    /* On loopback, MySQL's reply to the commit can come before the pipelined statement is sent. */
    size_t expected = on_postgres() ? 2 : 4;
    assert_in_range(relay_round_trips(relay) - before, expected, expected + !(on_postgres() || on_mariadb()));
    client other = client_connect(the_port);
    EXPECT(ONELOCK_OK, client_try(&other, WITH(.key = "a"), &error));
    client_close(&other);
    client_close(&relayed);
    relay_stop(relay);
}

static long long count_waiters(void)
{
    return sql_number("%s", on_postgres() ? "SELECT count(*) FROM pg_locks WHERE NOT granted"
                                          : "SELECT COUNT(*) FROM information_schema.PROCESSLIST "
                                            "WHERE STATE = 'User lock'");
}

static void *wait_for_the_key(void *client)
{
    client_try(client, WITH(.key = "a", .wait_ms = ONELOCK_FOREVER, .max_hold_ms = 500), NULL);
    return NULL;
}

CASE(max_hold_ends_a_hold_that_is_granted_to_a_waiter_that_was_cut_off, 0)
{
    reset();
    static client waiter;
    relay *relay = relay_start(the_sql_server.port);
    waiter = client_connect(relay_port(relay));
    onelock_lock *lock = hold(open_store(""), "a");
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, wait_for_the_key, &waiter) == 0);
    EVENTUALLY(count_waiters() == 1);
    relay_set(relay, RELAY_STALL);
    release(lock);
    EVENTUALLY(count_waiters() == 0);
    onelock_status status = client_try(&second, WITH(.key = "a", .wait_ms = TEST_TIMEOUT_MS), NULL);
    relay_stop(relay);
    pthread_join(thread, NULL);
    client_close(&waiter);
    assert_int_equal(status, ONELOCK_OK);
}

static pthread_barrier_t both_hold_a_row;

static onelock_ending update_both(client *client, void *data)
{
    (void)data;
    int own = client == &first ? 1 : 2;
    client_ask(client, TEXT("UPDATE tally SET n = n + 1 WHERE id = %d", own));
    pthread_barrier_wait(&both_hold_a_row);
    return *client_ask(client, TEXT("UPDATE tally SET n = n + 1 WHERE id = %d", 3 - own)).bytes
               ? ONELOCK_END_ROLLBACK
               : ONELOCK_END_COMMIT;
}

static bool update_in_opposite_order(size_t index, void *statuses)
{
    client *client = index ? &second : &first;
    ((onelock_status *)statuses)[index] =
        client_transact(client, WITH(.key = index ? "b" : "a"), update_both, NULL, NULL);
    return !(client->state & ONELOCK_DISCARD);
}

CASE(a_deadlock_is_worth_retrying, 0)
{
    reset();
    onelock_status statuses[2];
    pthread_barrier_init(&both_hold_a_row, NULL, 2);
    on_threads(2, update_in_opposite_order, statuses);
    assert_int_equal(statuses[0] + statuses[1], ONELOCK_OK + ONELOCK_DEADLOCK);
    assert_int_equal(tally(), 1);
}

CASE(the_loan_example_has_duplicates_only_without_onelock, 0)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    const char *port = TEXT("%d", the_sql_server.port);
    const char *url = TEXT("postgres://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%s/" SQL_DATABASE, port);
    const char *program = TEXT(BIN_DIRECTORY "/loan_application_%s", the_sql_server.scheme);
    setenv("MYSQL_PWD", SQL_PASSWORD, 1);
    pid_t example = process_start(
        on_postgres() ? (const char *[]){program, url, NULL}
                      : (const char *[]){program, "127.0.0.1", port, SQL_USER, SQL_DATABASE, NULL},
        ends[1]);
    unsetenv("MYSQL_PWD");
    close(ends[1]);
    char output[1024] = "";
    REQUIRE(recv(ends[0], output, sizeof output - 1, MSG_WAITALL) > 0);
    close(ends[0]);
    assert_int_equal(process_end(example, 0), 0);
    print_message("%s", output);
    char *guarded = strstr(output, "onelock's");
    REQUIRE(guarded);
    assert_contains(guarded, "100 open,  700 turned down,   0 members with duplicates");
    *guarded = '\0';
    assert_null(strstr(output, " 0 members with duplicates"));
}
