#include "harness/load.h"

enum {
    WORKERS_MAX = 8,
    GRANTS_BETWEEN_FAULTS = 10
};

typedef struct worker {
    pthread_t thread;
    onelock_store *store;
    onelock_lock *steady; /* held throughout */
    int64_t lease_ms;     /* as the store granted it */
    atomic_int grants;
} worker;

static struct {
    size_t count;
    worker workers[WORKERS_MAX];
    atomic_bool stopping;
    atomic_int inside;
    _Atomic uint64_t last_token;
    atomic_int faults;
} load;

static void *contend(void *data)
{
    worker *worker = data;
    for (int64_t end = now_ms() + 6 * TEST_TIMEOUT_MS; !load.stopping && now_ms() < end;) {
        onelock_lock *lock;
        onelock_error why;
        if (onelock_acquire(worker->store, "counter", ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock,
                            &why) != ONELOCK_OK) {
            print_error("%s\n", why.message);
            load.faults++;
            break;
        }
        uint64_t token = onelock_token(lock);
        load.faults += load.inside++ != 0 || atomic_exchange(&load.last_token, token) >= token;
        usleep(10000);
        load.inside--;
        /* A release may go unanswered, and is then made later. */
        if (onelock_release(lock, &why) == ONELOCK_LOST) {
            print_error("%s\n", why.message);
            load.faults++;
        }
        worker->grants++;
    }
    return NULL;
}

void load_add(onelock_store *store)
{
    REQUIRE(load.count < WORKERS_MAX);
    if (load.count == 0) {
        load.faults = 0;
    }
    worker *worker = &load.workers[load.count];
    worker->store = store;
    worker->steady = hold_when_free(store, TEXT("steady:%zu", load.count));
    worker->lease_ms = onelock_remaining_ms(worker->steady);
    REQUIRE(pthread_create(&worker->thread, NULL, contend, worker) == 0);
    load.count++;
}

void load_await_progress(void)
{
    int64_t began = now_ms();
    for (worker *worker = load.workers; worker < load.workers + load.count; worker++) {
        int enough = worker->grants + GRANTS_BETWEEN_FAULTS;
        EVENTUALLY(worker->grants >= enough);
        EVENTUALLY(now_ms() + onelock_remaining_ms(worker->steady) > began + worker->lease_ms ||
                   !onelock_held(worker->steady));
        assert_true(onelock_held(worker->steady));
    }
}

size_t load_end_threads(void)
{
    size_t count = load.count;
    load.stopping = true;
    while (load.count > 0) {
        pthread_join(load.workers[--load.count].thread, NULL);
    }
    load.stopping = false;
    load.last_token = 0;
    return count;
}

void load_stop(void)
{
    size_t count = load_end_threads();
    assert_int_equal(load.faults, 0);
    for (size_t i = 0; i < count; i++) {
        onelock_lock *steady = load.workers[i].steady;
        onelock_store *contender = load.workers[(i + 1) % count].store;
        assert_int_equal(inspect(contender, TEXT("steady:%zu", i)).token, onelock_token(steady));
        release(steady);
    }
}
