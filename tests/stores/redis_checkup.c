#include "stores/redis_checkup.h"

#include "support/stage.h"

#include <dlfcn.h>

onelock_status examine_url(const char *text, driver_checkup *checkup, onelock_error *error)
{
    void *module = dlopen(MODULE_PATH, RTLD_NOW);
    const driver *driver = module ? dlsym(module, DRIVER_SYMBOL) : NULL;
    REQUIRE(driver);
    url url;
    REQUIRE(url_parse(text, &url, error) == ONELOCK_OK);
    driver_setup setup = {&url, url.password, 30 * SECOND, from_ms(PATIENCE_MS), "here", getpid(), NULL};
    void *store;
    REQUIRE(driver->open(&setup, &store, error) == ONELOCK_OK);
    url_free(&url);
    *checkup = (driver_checkup){.lease = setup.lease};
    onelock_status status = driver->examine(store, checkup, error);
    driver->close(store);
    return status;
}

bool warns_of(const char *url, const char *part)
{
    driver_checkup checkup;
    EXPECT(ONELOCK_OK, examine_url(url, &checkup, &error));
    for (size_t i = 0; i < checkup.warning_count; i++) {
        if (strstr(checkup.warnings[i].message, part)) {
            return true;
        }
    }
    return false;
}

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
