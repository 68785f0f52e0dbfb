/* Running work once, step by step. */
#include "harness/runner.h"

typedef struct stepper {
    onelock_once_call *call;
    onelock_step *step;
    atomic_bool woken;
} stepper;

static void wake(void *data)
{
    ((stepper *)data)->woken = true;
}

static void begin(stepper *stepper, onelock_store *store, const onelock_once_options *options)
{
    stepper->woken = false;
    EXPECT(ONELOCK_OK, onelock_once_begin(store, "order", options, wake, stepper, &stepper->call, &error));
}

static onelock_step_kind step_past_waits(stepper *stepper)
{
    while ((stepper->step = onelock_once_step(stepper->call))->kind == ONELOCK_STEP_WAIT) {
        if (stepper->step->wait_ms == ONELOCK_FOREVER) {
            EVENTUALLY(atomic_exchange(&stepper->woken, false));
        }
    }
    return stepper->step->kind;
}

static void begin_work(stepper *stepper, onelock_store *store, const onelock_once_options *options)
{
    begin(stepper, store, options);
    assert_int_equal(step_past_waits(stepper), ONELOCK_STEP_WORK);
    assert_true(onelock_held(stepper->step->lock));
}

static void answer(stepper *stepper, const char *text)
{
    onelock_result_append(stepper->step->result, text, strlen(text));
    stepper->step->outcome = ONELOCK_DONE;
}

static void expect_answer(stepper *stepper, const char *expected)
{
    onelock_result *result;
    assert_int_equal(step_past_waits(stepper), ONELOCK_STEP_END);
    EXPECT(ONELOCK_OK, onelock_once_end(stepper->call, &result, &error));
    assert_string_equal(onelock_result_bytes(result, NULL), expected);
    onelock_result_free(result);
}

CASE(once_steps_lead_a_winner_and_its_duplicates_on_one_thread, 0)
{
    static stepper winner;
    static stepper prober;
    static stepper duplicates[100];
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    begin_work(&winner, store, NULL);
    for (size_t i = 0; i < COUNT_OF(duplicates); i++) {
        begin(&duplicates[i], contender, NULL);
        assert_int_equal(onelock_once_step(duplicates[i].call)->kind, ONELOCK_STEP_WAIT);
    }
    EXPECT(ONELOCK_CANCELLED, onelock_once_end(duplicates[0].call, NULL, &error));

    begin(&prober, contender, ONELOCK_ONCE_OPTIONS(.probe_interval_ms = 1));
    assert_int_equal(step_past_waits(&prober), ONELOCK_STEP_PROBE);
    answer(&prober, "found");
    expect_answer(&prober, "found");

    answer(&winner, "first");
    expect_answer(&winner, "first");
    for (size_t i = 1; i < COUNT_OF(duplicates); i++) {
        expect_answer(&duplicates[i], "first");
    }
    EXPECT(ONELOCK_OK, onelock_forget(store, "order", NULL, &error));
}

CASE(once_steps_that_end_early_keep_the_last_outcome, 0)
{
    static stepper caller;
    onelock_store *store = open_store("");
    const onelock_once_options *careful = ONELOCK_ONCE_OPTIONS(.at_most_once = true);
    begin(&caller, store, careful);
    EXPECT(ONELOCK_CANCELLED, onelock_once_end(caller.call, NULL, &error));

    begin_work(&caller, store, careful);
    EXPECT(ONELOCK_FAILED, onelock_once_end(caller.call, NULL, &error));

    begin_work(&caller, store, careful);
    caller.step->outcome = ONELOCK_CANNOT_TELL;
    EXPECT(ONELOCK_FAILED, onelock_once_end(caller.call, NULL, &error));
    begin(&caller, store, careful);
    assert_int_equal(step_past_waits(&caller), ONELOCK_STEP_END);
    EXPECT(ONELOCK_UNKNOWN, onelock_once_end(caller.call, NULL, &error));
    EXPECT(ONELOCK_OK, onelock_forget(store, "order", NULL, &error));

    begin_work(&caller, store, careful);
    answer(&caller, "done");
    EXPECT(ONELOCK_OK, onelock_once_end(caller.call, NULL, &error));
    begin(&caller, store, careful);
    expect_answer(&caller, "done");
    EXPECT(ONELOCK_OK, onelock_forget(store, "order", NULL, &error));
}
