#include "stores/redis_account.h"

#include "harness/runner.h"

void add_documented_account(redis_node *node, int commands)
{
    FILE *page = fopen(PAGE_PATH, "re");
    REQUIRE(page);
    for (char line[256]; commands > 0 && fgets(line, sizeof line, page);) {
        if (strncmp(line, "ACL SETUSER", strlen("ACL SETUSER")) == 0) {
            line[strcspn(line, "\n")] = '\0';
            node_text(node, line);
            commands--;
        }
    }
    fclose(page);
    assert_int_equal(commands, 0);
}

static bool give_answer(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    return onelock_result_append(result, "done", 4);
}

static void run_twice_and_forget(onelock_store *store)
{
    for (int call = 0; call < 2; call++) {
        onelock_result *result;
        EXPECT(ONELOCK_OK, onelock_once(store, "order", NULL, give_answer, NULL, &result, &error));
        assert_int_equal(onelock_result_ran(result), call == 0);
        onelock_result_free(result);
    }
    EXPECT(ONELOCK_OK, onelock_forget(store, "order", NULL, &error));
}

void use_every_feature(const char *url)
{
    static outcome wait;
    onelock_store *stores[2];
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        stores[i] = open_url(TEXT("%s&prefix=app:&" SHORT_TTL, url), NULL);
    }
    onelock_lock *lock = hold(stores[0], "key");
    for (size_t turn = 1; turn <= 12; turn++) {
        start_wait(stores[turn % 2], "key", &wait);
        await_waiters(stores[0], "key", 1);
        release(lock);
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        lock = wait.lock;
    }
    onelock_lock *shared = hold_with(stores[1], "shared", ONELOCK_OPTIONS(.shared = true));
    onelock_lock *refused;
    EXPECT(ONELOCK_BUSY, onelock_acquire(stores[1], "key", ONELOCK_OPTIONS(.wait_ms = 20), &refused, &error));
    THROUGHOUT(SHORT_TTL_MS, onelock_held(lock) && onelock_held(shared));
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_list(stores[1], "", 0, &report, &error));
    assert_int_equal(onelock_report_count(report), 2);
    onelock_report_free(report);
    release(shared);
    EXPECT(ONELOCK_OK, onelock_break(stores[1], "key", 0, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    run_twice_and_forget(stores[0]);
    close_store(stores[0]);
    close_store(stores[1]);
}
