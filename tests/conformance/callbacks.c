/* The application's callbacks may be slow, or close the store. */
#include "harness/runner.h"

enum {
    CALLBACKS_AT_ONCE = 8
};

static atomic_int blocked;
static atomic_bool may_return;

static void block(onelock_lock *lock, const onelock_error *result, void *data)
{
    (void)result, (void)data;
    blocked++;
    for (int64_t end = now_ms() + 3 * TEST_TIMEOUT_MS; !may_return && now_ms() < end;) {
        usleep(1000);
    }
    onelock_release(lock, NULL);
    blocked--;
}

static void occupy_callback_threads(onelock_store *store)
{
    may_return = false;
    for (int i = 0; i < CALLBACKS_AT_ONCE; i++) {
        const char *key = TEXT("slow:%d", i);
        EXPECT(ONELOCK_OK, onelock_acquire_async(store, &key, 1, NULL, block, NULL, &error));
    }
    EVENTUALLY(blocked == CALLBACKS_AT_ONCE);
}

static void free_callback_threads(void)
{
    assert_int_equal(blocked, CALLBACKS_AT_ONCE);
    may_return = true;
    EVENTUALLY(blocked == 0);
}

static bool do_nothing(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)result, (void)data;
    return true;
}

static onelock_finding find_nothing(onelock_result *result, void *data)
{
    (void)result, (void)data;
    return ONELOCK_NOT_DONE;
}

CASE(slow_callbacks_delay_no_run_once_call_and_no_loss_notice, 0)
{
    static outcome loss;
    onelock_store *store = open_store("");
    occupy_callback_threads(store);
    const onelock_once_options *options = ONELOCK_ONCE_OPTIONS(.wait_ms = 100, .probe = find_nothing);
    onelock_lock *lock = hold(store, "key");
    EXPECT(ONELOCK_BUSY, onelock_once(store, "key", options, do_nothing, NULL, NULL, &error));
    release(lock);
    EXPECT(ONELOCK_OK, onelock_once(store, "key", options, do_nothing, NULL, NULL, &error));
    EXPECT(ONELOCK_OK, onelock_forget(store, "key", NULL, &error));

    lock = hold_with(store, "key",
                     ONELOCK_OPTIONS(.max_hold_ms = 1, .on_lost = record_outcome, .on_lost_data = &loss));
    EXPECT(ONELOCK_LOST, await_outcome(&loss));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    free_callback_threads();
}

CASE(slow_callbacks_keep_no_key_of_an_asynchronous_call, 0)
{
    static const char *const keys[] = {"a", "b", "c"};
    static outcome refusal;
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, COUNT_OF(keys), NULL, &lock, &error));
    occupy_callback_threads(store);
    EXPECT(ONELOCK_OK, onelock_release_async(lock, NULL, NULL, NULL, &error));
    release(hold_when_free(contender, "a"));

    /* It takes "a", waits for "b" in vain, and must give "a" back. */
    lock = hold_when_free(contender, "b");
    EXPECT(ONELOCK_OK, onelock_acquire_async(store, keys, COUNT_OF(keys), ONELOCK_OPTIONS(.wait_ms = 100),
                                             record_outcome, &refusal, &error));
    release(hold_when_free(store, "a"));
    free_callback_threads();
    EXPECT(ONELOCK_BUSY, await_outcome(&refusal));
    release(lock);
}

static atomic_int closes;

static void close_and_release(onelock_lock *lock, const onelock_error *result, void *store)
{
    (void)result;
    onelock_close(store);
    onelock_release(lock, NULL);
    closes++;
}

static void close_at_grant(const onelock_event *event, void *store)
{
    if (event->kind == ONELOCK_EVENT_GRANTED) {
        onelock_close(*(onelock_store **)store);
    }
}

CASE(each_kind_of_callback_may_close_the_store, 0)
{
    static const char *const keys[] = {"a", "b"};
    onelock_store *store;
    onelock_lock *lock;
    text url = store_url("");
    EXPECT(ONELOCK_OK, onelock_open(url.bytes, NULL, &store, &error));
    EXPECT(ONELOCK_OK, onelock_acquire_async(store, keys, 2, NULL, close_and_release, store, &error));
    EVENTUALLY(closes == 1);

    EXPECT(ONELOCK_OK, onelock_open(url.bytes, NULL, &store, &error));
    hold_with(store, "c",
              ONELOCK_OPTIONS(.max_hold_ms = 1, .on_lost = close_and_release, .on_lost_data = store));
    EVENTUALLY(closes == 2);

    EXPECT(ONELOCK_OK,
           onelock_open(url.bytes, ONELOCK_CONFIG(.on_event = close_at_grant, .on_event_data = &store),
                        &store, &error));
    lock = hold(store, "d");
    assert_false(onelock_held(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
}

static void close_at_outage(const onelock_event *event, void *store)
{
    if (event->kind == ONELOCK_EVENT_OUTAGE) {
        EVENTUALLY(*(_Atomic(onelock_store *) *)store);
        onelock_close(atomic_exchange((_Atomic(onelock_store *) *)store, NULL));
    }
}

CASE(the_hook_may_close_the_store_at_an_outage, NETWORKED)
{
    static _Atomic(onelock_store *) to_close;
    relay *relay;
    open_relayed("", &relay);
    relay_set(relay, RELAY_CUT);
    onelock_store *store;
    EXPECT(ONELOCK_OK, onelock_open(TEXT("%stimeout=200ms", the_backend->url(relay_port(relay)).bytes),
                                    ONELOCK_CONFIG(.on_event = close_at_outage, .on_event_data = &to_close),
                                    &store, &error));
    EXPECT(ONELOCK_UNAVAILABLE, onelock_forget(store, "key", NULL, &error));
    to_close = store;
    EVENTUALLY(!to_close);
}
