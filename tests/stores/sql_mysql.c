/* Cases only for MySQL and MariaDB. */
#include "servers/mysql_server.h"
#include "stores/mysql/layout.h"
#include "stores/sql_cases.h"

CASE(other_clients_get_lock_excludes_both_ways, NATIVE_SQL | MYSQL_DIALECT)
{
    static outcome wait;
    const char *keys[] = {"team:42", "caf\xc3\xa9:\xe9\x94\x81", TEXT("%064d", 7)};
    MYSQL *other = mysql_connect_user(the_port);
    onelock_store *store = open_store("");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        onelock_lock *lock = hold(store, keys[i]);
        assert_string_equal(mysql_text(other, TEXT("SELECT GET_LOCK('%s', 0)", keys[i])).bytes, "0");
        release(lock);
        assert_string_equal(mysql_text(other, TEXT("SELECT GET_LOCK('%s', 0)", keys[i])).bytes, "1");
        EXPECT(ONELOCK_BUSY, probe(store, keys[i]));
        start_wait(store, keys[i], &wait);
        await_waiters(store, keys[i], 1);
        mysql_text(other, TEXT("SELECT RELEASE_LOCK('%s')", keys[i]));
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        release(wait.lock);
    }
    mysql_close(other);
}

CASE(another_clients_get_lock_is_broken_only_by_force, NATIVE_SQL | MYSQL_DIALECT)
{
    MYSQL *other = mysql_connect_user(the_port);
    onelock_store *store = open_store("");
    mysql_text(other, "SELECT GET_LOCK('key', 0)");
    assert_true(inspect(store, "key").foreign);
    assert_int_equal(inspect(store, "key").connection, mysql_thread_id(other));
    EXPECT(ONELOCK_DENIED, onelock_break(store, "key", 0, NULL, &error));
    EXPECT(ONELOCK_BUSY, probe(store, "key"));
    EXPECT(ONELOCK_OK, onelock_break(store, "key", ONELOCK_FORCE, NULL, &error));
    EXPECT(ONELOCK_OK, probe(store, "key"));
    mysql_close(other);
}

CASE(a_hashed_name_can_be_worked_out_in_sql, NATIVE_SQL | MYSQL_DIALECT)
{
    const char *key = TEXT("%0200d", 1);
    onelock_lock *lock = hold(open_store(""), key);
    assert_string_equal(
        sql_text("SELECT IS_FREE_LOCK(CONCAT('onelock:1:', LEFT(SHA2('%s', 256), 54)))", key).bytes, "0");
    release(lock);
}

/* Both servers have the collation that MySQL folds lock names by. */
CASE(exactly_the_characters_that_the_server_lowers_are_hashed, NATIVE_SQL | MYSQL_DIALECT)
{
    MYSQL *admin = mysql_connect_admin();
    REQUIRE(mysql_query(admin,
                        "WITH RECURSIVE b (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM b WHERE n < 255) "
                        "SELECT c, HEX(LOWER(c)) <> HEX(c) FROM ("
                        "  SELECT CONVERT(CHAR(h.n * 256 + l.n USING ucs2) USING utf8mb3) AS c FROM b h, b l"
                        "   WHERE h.n + l.n > 0 AND h.n NOT BETWEEN 216 AND 223) AS every") == 0);
    MYSQL_RES *result = mysql_store_result(admin);
    assert_int_equal(mysql_num_rows(result), 65535 - 2048);
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
        assert_int_equal(strcmp(lock_name_of(row[0], FLAVOR_MYSQL).text, row[0]) != 0, *row[1] == '1');
    }
    mysql_free_result(result);
    mysql_close(admin);
}

CASE(a_read_only_server_gives_no_lock, MYSQL_DIALECT)
{
    sql_text("SET GLOBAL read_only = 1");
    onelock_store *store = open_store("");
    onelock_status status = probe(store, "key");
    sql_text("SET GLOBAL read_only = 0");
    EXPECT(ONELOCK_UNAVAILABLE, status);
    release(hold_when_free(store, "key"));
}
