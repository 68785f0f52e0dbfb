/* The rows that name the holders and waiters of native locks. */
#include "stores/sql_cases.h"

#define CLAIMS "onelock_claims_v1"

static bool has_claims_table(void)
{
    return sql_number("SELECT COUNT(*) FROM information_schema.tables WHERE table_name = '" CLAIMS "'") > 0;
}

CASE(short_holds_and_inspections_write_nothing, NATIVE_SQL)
{
    drop_tables();
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(open_store("describe=off"), "long");
    int64_t longest = 0;
    for (int64_t end = now_ms() + 1000; now_ms() < end; usleep(5000)) {
        int64_t began = now_ms();
        release(hold(store, "short"));
        longest = now_ms() - began > longest ? now_ms() - began : longest;
    }
    assert_int_equal(count_listed(store, "", 0), 0);
    onelock_info info = inspect(store, "long");
    assert_true(info.held && info.connection && !info.pid);
    release(lock);
    /* On a very busy machine, a short hold may last long enough. */
    assert_true(longest >= 500 || !has_claims_table());
}

CASE(a_description_ends_with_its_hold_or_its_process_and_is_deleted, NATIVE_SQL)
{
    onelock_store *store = open_store("");
    child_client *child = child_start("");
    assert_int_equal(child_call(child, "acquire killed"), ONELOCK_OK);
    EVENTUALLY(inspect(store, "killed").pid == child->pid);
    assert_int_equal(inspect(store, "killed").token, child->token);
    child_kill(child);
    EVENTUALLY(count_listed(store, "", 0) == 0);

    onelock_lock *lock = hold(store, "released");
    EVENTUALLY(count_listed(store, "", 0) == 1);
    release(lock);
    assert_int_equal(count_listed(store, "", 0), 0);
    EVENTUALLY(sql_number("SELECT COUNT(*) FROM " CLAIMS) == 0);
}

CASE(a_write_that_is_blocked_costs_no_lock, NATIVE_SQL)
{
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *lock = hold(store, "first");
    EVENTUALLY(count_listed(store, "", 0) == 1);
    sql_text("%s", by_dialect("LOCK TABLES " CLAIMS " WRITE", "BEGIN; LOCK TABLE " CLAIMS));
    onelock_lock *second = hold(store, "second");
    bool held = true;
    for (int64_t end = now_ms() + 500 + SHORT_TTL_MS + 200; now_ms() < end; usleep(5000)) {
        held &= onelock_held(lock) && onelock_held(second);
    }
    onelock_status released = onelock_release(second, NULL) | onelock_release(lock, NULL);
    close_store(store);
    sql_text("%s", by_dialect("UNLOCK TABLES", "ROLLBACK"));
    assert_true(held && released == ONELOCK_OK);
}

CASE(an_account_with_no_rights_locks_and_inspects_as_before, NATIVE_SQL)
{
    add_guest("undescribed");
    onelock_store *store = open_url(guest_url("undescribed", SHORT_TTL).bytes, NULL);
    onelock_lock *lock = hold(store, "key");
    THROUGHOUT(1000, inspect(store, "key").connection > 0 && onelock_held(lock));
    assert_int_equal(inspect(store, "key").pid, 0);
    release(lock);
}

CASE(a_holder_keeps_no_connection_for_its_description, NATIVE_SQL)
{
    drop_tables();
    add_limited_account("described", 10);
    onelock_lock *lock = hold(open_url(guest_url("described", "").bytes, NULL), "key");
    EVENTUALLY(has_claims_table() && sql_number("SELECT COUNT(*) FROM " CLAIMS) == 1);
    EVENTUALLY(connections_of("described") == 1);
    release(lock);
    drop_tables();
}
