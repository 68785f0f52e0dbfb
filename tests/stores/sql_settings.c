/* A server's settings change no result. */
#include "harness/checkup.h"
#include "servers/mysql_server.h"
#include "stores/sql_cases.h"

#include <onelock/sql.h>

typedef struct setting {
    const char *name;
    const char *value;
} setting;

static const setting mysql_settings[] = {
    {"sql_safe_updates", "1"},
    {"sql_select_limit", "0"},
    {"max_join_size", "1"},
    {"sql_auto_is_null", "1"},
    {"autocommit", "0"},
    {"completion_type", "'RELEASE'"},
    {"sql_mode",
     "'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,HIGH_NOT_PRECEDENCE,ONLY_FULL_GROUP_BY'"},
    {"div_precision_increment", "0"},
    {"time_zone", "'-11:00'"},
    {"wait_timeout", "1"},
    {"lock_wait_timeout", "1"},
    {"init_connect", "'SET NAMES latin1; SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE'"},
    {NULL, NULL}};

static const setting postgres_settings[] = {{"default_transaction_isolation", "serializable"},
                                            {"statement_timeout", "1s"},
                                            {"lock_timeout", "1ms"},
                                            {"idle_session_timeout", "1s"},
                                            {"idle_in_transaction_session_timeout", "1ms"},
                                            {"transaction_timeout", "1s"},
                                            {"bytea_output", "escape"},
                                            {"standard_conforming_strings", "off"},
                                            {"timezone", "Pacific/Apia"},
                                            {"datestyle", "German"},
                                            {"intervalstyle", "sql_standard"},
                                            {"extra_float_digits", "-15"},
                                            {"client_encoding", "LATIN1"},
                                            {"client_min_messages", "debug5"},
                                            {"quote_all_identifiers", "on"},
                                            {NULL, NULL}};

static void apply_settings(bool unusual)
{
    for (const setting *each = is_postgres() ? postgres_settings : mysql_settings; each->name; each++) {
        if (!is_postgres()) {
            sql_text("SET GLOBAL %s = %s", each->name, unusual ? each->value : "DEFAULT");
        } else if (unusual && sql_number("SELECT count(current_setting('%s', true))", each->name)) {
            sql_text("ALTER USER unusual SET %s = '%s'", each->name, each->value);
        }
    }
    if (!is_postgres()) {
        bool is_mariadb = strstr(the_backend->name, "mariadb");
        sql_text("SET GLOBAL %s = %s", is_mariadb ? "max_statement_time" : "max_execution_time",
                 !unusual     ? "0"
                 : is_mariadb ? "1"
                              : "1000");
    }
}

static void keep_remark(const onelock_row *row, void *remark)
{
    format_text(remark, "%s", row->remark);
}

static long long first_connection(void)
{
    return sql_number(
        "%s",
        by_dialect("SELECT MIN(ID) FROM information_schema.PROCESSLIST WHERE USER = 'unusual'",
                   "SELECT pid FROM pg_stat_activity WHERE usename = 'unusual' ORDER BY backend_start"));
}

CASE(unusual_settings_change_nothing, 0)
{
    static outcome wait;
    drop_tables();
    add_limited_account("unusual", 50);
    if (is_postgres()) {
        /* A role may end only its own connections. */
        sql_text("ALTER USER unusual RESET role");
    }
    apply_settings(true);
    text url = guest_url("unusual", "");
    onelock_store *store = open_url(url.bytes, NULL);
    onelock_store *contender = open_url(url.bytes, NULL);
    onelock_lock *lock = hold(store, "a\\'b");
    long long connection = first_connection();
    uint64_t token = onelock_token(lock);
    assert_in_range(token / 1000000, time(NULL) - TEST_TIMEOUT_MS / 1000, time(NULL) + 1);
    start_wait(contender, "a\\'b", &wait);
    await_waiters(contender, "a\\'b", 1);
    /* Past each timeout, the holder has its connection and the waiter is still queued. */
    THROUGHOUT(1200, inspect(contender, "a\\'b").waiters == 1);
    assert_int_equal(first_connection(), connection);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    assert_true(onelock_token(wait.lock) > token);
    assert_true(is_native() || count_listed(store, "", 0) == 1);
    EXPECT(ONELOCK_OK, onelock_break(store, "a\\'b", 0, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_release(wait.lock, &error));

    assert_string_equal(once_with(store, "kept", "\\x\xff'").bytes, "\\x\xff'");
    assert_string_equal(once_with(contender, "kept", "again").bytes, "\\x\xff'");
    bool forgotten;
    EXPECT(ONELOCK_OK, onelock_forget(contender, "kept", &forgotten, &error));
    assert_true(forgotten);
    text remark = {""};
    EXPECT(ONELOCK_OK, onelock_rows_add(store, "row", 2, "\xe9\x94\x81", &error));
    EXPECT(ONELOCK_OK, onelock_rows_enable(store, "row", 2, false, &error));
    EXPECT(ONELOCK_OK, onelock_rows_list(store, "", keep_remark, &remark, &error));
    assert_string_equal(remark.bytes, "\xe9\x94\x81");
    assert_contains(findings_of(url.bytes).identity, "database=" SQL_DATABASE "\n");
    apply_settings(false);
    drop_tables();
}

CASE(a_native_result_is_stored_with_statement_based_logging, NATIVE_SQL | MYSQL_DIALECT)
{
    mysql_restart_with((const char *[]){"--log-bin=binlog", "--binlog-format=STATEMENT", NULL});
    onelock_error stored;
    try_once(open_store(""), "logged", &stored);
    the_backend->restart(true);
    assert_string_equal(stored.message, "");
}
