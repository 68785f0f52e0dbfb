/* Many processes, and the stated limits, on a server with its default settings. */
#include "stores/sql_cases.h"

#include <fcntl.h>
#include <sys/wait.h>

enum {
    DUPLICATES = 200
};

static pid_t duplicates[DUPLICATES];
static int duplicates_output;

static long long waiter_count(void)
{
    return is_native() ? (long long)the_backend->leftovers() - 1
                       : sql_number("SELECT COUNT(*) FROM onelock_leases_v1 WHERE mode = 'w'");
}

static bool application_can_connect(void)
{
    void *connections[10];
    size_t count = 0;
    while (count < COUNT_OF(connections) && (connections[count] = the_sql_server.try_connect())) {
        count++;
    }
    for (size_t i = 0; i < count; i++) {
        the_sql_server.disconnect(connections[i]);
    }
    return count == COUNT_OF(connections);
}

static void start_duplicates(void)
{
    /* The socket needs no password, whose check is most of what a connection to PostgreSQL costs. */
    text url =
        url_as(SQL_USER ":" SQL_PASSWORD, "",
               TEXT("%s=%s&%s", by_dialect("socket", "host"), the_sql_server.socket.bytes, method_option()));
    for (size_t i = 0; i < DUPLICATES; i++) {
        duplicates[i] = process_start((const char *[]){COMMAND_PATH, "once", "--store", url.bytes, "-w",
                                                       "120", "key", "--", "echo", "again", NULL},
                                      duplicates_output);
        /* A burst of connections is refused by any server. This case checks that waiting does not fill the
         * server. */
        EVENTUALLY(i % 10 != 0 || application_can_connect());
    }
    EVENTUALLY(waiter_count() >= 10);
    for (int i = 0; i < 5; i++) {
        usleep(200 * 1000);
        EVENTUALLY(application_can_connect());
    }
}

CASE(more_duplicates_than_connections_get_the_result_and_leave_the_application_some, 0)
{
    const char *path = TEXT("%s/output", scratch_directory());
    duplicates_output = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    EXPECT(ONELOCK_OK, once_calling(open_store(""), "key", start_duplicates, &error));
    for (size_t i = 0; i < DUPLICATES; i++) {
        assert_int_equal(process_end(duplicates[i], 0), 0);
    }
    char output[DUPLICATES * sizeof "again"];
    assert_int_equal(pread(duplicates_output, output, sizeof output, 0), DUPLICATES * strlen("done"));
    assert_null(memchr(output, 'a', DUPLICATES * strlen("done")));
    close(duplicates_output);
}

static const char *const *most_keys(const char *start)
{
    static char texts[ONELOCK_KEYS_MAX][ONELOCK_KEY_MAX + 1];
    static const char *keys[ONELOCK_KEYS_MAX];
    for (size_t i = 0; i < ONELOCK_KEYS_MAX; i++) {
        snprintf(texts[i], sizeof *texts, "%s%0*zu", start, (int)(ONELOCK_KEY_MAX - strlen(start)), i);
        keys[i] = texts[i];
    }
    return keys;
}

CASE(the_most_keys_of_the_greatest_length_are_held_together, 0)
{
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(open_store("timeout=60s"), most_keys("k"), ONELOCK_KEYS_MAX,
                                           ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock, &error));
    release(lock);
}

CASE(handles_together_leave_half_of_the_servers_lock_table, NATIVE_SQL | POSTGRES_DIALECT)
{
    onelock_lock *locks[16] = {NULL};
    onelock_error failure = {0};
    size_t count = 0;
    while (count < COUNT_OF(locks) &&
           onelock_acquire_all(open_store("timeout=10s"), most_keys(TEXT("%zu:", count)), ONELOCK_KEYS_MAX,
                               ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &locks[count],
                               &failure) == ONELOCK_OK) {
        count++;
    }
    EXPECT(ONELOCK_EXHAUSTED, failure.status);
    assert_contains(failure.message, "max_locks_per_transaction, or add method=table");
    assert_int_equal(count, 3);
    EXPECT(ONELOCK_OK, probe(open_store(""), "key"));
    while (count > 0) {
        release(locks[--count]);
    }
}

/* Most of the holders are rows that the test adds, since each take counts all the earlier ones. */
CASE(the_most_permits_are_granted_renewed_and_listed, TABLE_SQL)
{
    static onelock_lock *locks[20];
    const onelock_options *options = ONELOCK_OPTIONS(.permits = ONELOCK_PERMITS_MAX);
    onelock_store *store = open_store("ttl=8s");
    EXPECT(ONELOCK_OK, probe(store, "key"));
    const char *digits =
        "(SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 "
        "UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)";
    sql_text("INSERT INTO onelock_leases_v1 (name, slot, owner, mode, room, since_us, expires_us) "
             "SELECT 'key', CAST(CONCAT('z', a.n, b.n, c.n, d.n) AS %1$s), 'o', 'p', %2$d, 0, %3$lld "
             "FROM %4$s a, %4$s b, %4$s c, %4$s d LIMIT %5$zu",
             by_dialect("BINARY", "bytea"), ONELOCK_PERMITS_MAX, (time(NULL) + 3600) * 1000000LL, digits,
             ONELOCK_PERMITS_MAX - COUNT_OF(locks));
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        locks[i] = hold_with(store, "key", options);
    }
    onelock_lock *extra;
    EXPECT(ONELOCK_BUSY, onelock_acquire(store, "key", options, &extra, &error));
    assert_int_equal(inspect(store, "key").holders, ONELOCK_PERMITS_MAX);
    assert_int_equal(count_listed(store, "", 0), 1);
    EVENTUALLY(sql_number("SELECT COUNT(*) FROM onelock_leases_v1 WHERE owner <> 'o' AND expires_us > "
                          "since_us + 8500000") == COUNT_OF(locks));
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        release(locks[i]);
    }
    EXPECT(ONELOCK_OK, onelock_break(store, "key", 0, NULL, &error));
}
