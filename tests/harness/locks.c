/* Short forms of the library's calls, which fail the case when they fail. */
#include "harness/runner.h"

onelock_lock *hold_with(onelock_store *store, const char *key, const onelock_options *options)
{
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire(store, key, options, &lock, &error));
    return lock;
}

onelock_lock *hold(onelock_store *store, const char *key)
{
    return hold_with(store, key, NULL);
}

onelock_lock *hold_when_free(onelock_store *store, const char *key)
{
    return hold_with(store, key, ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS));
}

void release(onelock_lock *lock)
{
    EXPECT(ONELOCK_OK, onelock_release(lock, &error));
}

onelock_status probe(onelock_store *store, const char *key)
{
    onelock_lock *lock;
    onelock_status status = onelock_acquire(store, key, NULL, &lock, NULL);
    return status == ONELOCK_OK ? onelock_release(lock, NULL) : status;
}

onelock_info inspect(onelock_store *store, const char *key)
{
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_inspect(store, key, &report, &error));
    REQUIRE(onelock_report_count(report) == 1);
    onelock_info info = *onelock_report_at(report, 0);
    onelock_report_free(report);
    info.key = info.host = info.label = NULL;
    return info;
}

text error_of_try(onelock_store *store, const char *key, onelock_status expected)
{
    onelock_lock *lock;
    onelock_error why;
    onelock_status status = onelock_acquire(store, key, NULL, &lock, &why);
    if (status != expected) {
        STOP("%s, not %s: %s", onelock_status_name(status), onelock_status_name(expected), why.message);
    }
    text message;
    format_text(&message, "%s", why.message);
    return message;
}

size_t count_listed(onelock_store *store, const char *prefix, unsigned flags)
{
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_list(store, prefix, flags, &report, &error));
    size_t count = onelock_report_count(report);
    onelock_report_free(report);
    return count;
}

void expect_try_error(onelock_status status, const char *part, const char *url)
{
    onelock_store *store;
    onelock_lock *lock = NULL;
    onelock_error error;
    if (onelock_open(url, NULL, &store, &error) == ONELOCK_OK) {
        onelock_acquire(store, "key", NULL, &lock, &error);
        onelock_release(lock, NULL);
        onelock_close(store);
    }
    if (error.status != status || !strstr(error.message, part) || strstr(error.message, "secret")) {
        STOP("%s gave %s: %s", url, onelock_status_name(error.status), error.message);
    }
}

void await_waiters(onelock_store *store, const char *key, size_t count)
{
    EVENTUALLY(inspect(store, key).waiters == count);
}

bool waits_in_store(size_t keys)
{
    return !the_backend->max_waits || keys <= the_backend->max_waits;
}

text encoded_key(const char *key)
{
    text plain;
    format_text(&plain, "%s", key);
    return the_backend->encoded_key ? the_backend->encoded_key(key) : plain;
}

void record_outcome(onelock_lock *lock, const onelock_error *result, void *data)
{
    outcome *outcome = data;
    outcome->lock = lock;
    outcome->result = *result;
    outcome->calls++;
}

void start_acquire(onelock_store *store, const char *key, const onelock_options *options, outcome *outcome)
{
    outcome->calls = 0;
    EXPECT(ONELOCK_OK, onelock_acquire_async(store, &key, 1, options, record_outcome, outcome, &error));
}

void start_wait(onelock_store *store, const char *key, outcome *outcome)
{
    start_acquire(store, key, ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER), outcome);
}

onelock_status await_outcome(outcome *outcome)
{
    EVENTUALLY(outcome->calls > 0);
    REQUIRE(outcome->calls == 1);
    return outcome->result.status;
}

typedef struct worker {
    pthread_t thread;
    size_t index;
    bool (*run)(size_t index, void *data);
    void *data;
    bool passed;
} worker;

static void *work(void *argument)
{
    worker *worker = argument;
    worker->passed = worker->run(worker->index, worker->data);
    return NULL;
}

void on_threads(size_t count, bool (*run)(size_t index, void *data), void *data)
{
    worker workers[64];
    REQUIRE(count <= COUNT_OF(workers));
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){.index = i, .run = run, .data = data};
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        passed += workers[i].passed;
    }
    assert_int_equal(passed, count);
}
