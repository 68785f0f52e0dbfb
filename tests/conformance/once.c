/* Running work once. */
#include "harness/runner.h"

typedef struct job {
    const char *answer; /* NULL fails */
    size_t size;        /* 0: that of the text */
    atomic_int runs;
    atomic_int probes;
    _Atomic onelock_finding finding;
    atomic_bool held_up;
} job;

static bool work(const onelock_lock *lock, onelock_result *result, void *data)
{
    job *job = data;
    job->runs += onelock_held(lock);
    for (int64_t end = now_ms() + 3 * TEST_TIMEOUT_MS; job->held_up && now_ms() < end;) {
        usleep(1000);
    }
    const char *answer = job->answer ? job->answer : "half-way";
    onelock_result_append(result, answer, job->size ? job->size : strlen(answer));
    return job->answer;
}

static onelock_finding look(onelock_result *result, void *data)
{
    job *job = data;
    job->probes++;
    onelock_result_append(result, "found", 5);
    return job->finding;
}

/* "ran:RESULT", "replayed:RESULT" or the status's name. */
static text once(onelock_store *store, const onelock_once_options *options, job *job)
{
    onelock_result *result;
    onelock_status status = onelock_once(store, "order", options, work, job, &result, NULL);
    text out;
    if (status == ONELOCK_OK) {
        format_text(&out, "%s:%s", onelock_result_ran(result) ? "ran" : "replayed",
                    (const char *)onelock_result_bytes(result, NULL));
    } else {
        format_text(&out, "%s", onelock_status_name(status));
    }
    onelock_result_free(result);
    return out;
}

#define assert_once(expected, store, options, job)                                                           \
    assert_string_equal(once(store, options, job).bytes, expected)
#define ANSWER(text) (&(job){.answer = (text)})
#define NO_WAIT ONELOCK_ONCE_OPTIONS(.wait_ms = ONELOCK_NO_WAIT)

static bool forget(onelock_store *store)
{
    bool forgotten;
    EXPECT(ONELOCK_OK, onelock_forget(store, "order", &forgotten, &error));
    return forgotten;
}

typedef struct background {
    pthread_t thread;
    onelock_store *store;
    onelock_once_options options;
    job job;
    text outcome;
} background;

static void *call_once(void *data)
{
    background *call = data;
    call->outcome = once(call->store, &call->options, &call->job);
    return NULL;
}

static void begin(background *call, onelock_store *store, const onelock_once_options *options)
{
    call->store = store;
    call->options = *options;
    REQUIRE(pthread_create(&call->thread, NULL, call_once, call) == 0);
}

static void begin_winner(background *call, onelock_store *store, const onelock_once_options *options,
                         const char *answer)
{
    call->job = (job){.answer = answer, .held_up = true};
    begin(call, store, options);
    EVENTUALLY(call->job.runs == 1);
}

static const char *finish(background *call)
{
    call->job.held_up = false;
    pthread_join(call->thread, NULL);
    return call->outcome.bytes;
}

#define PATIENT ONELOCK_ONCE_OPTIONS(.wait_ms = TEST_TIMEOUT_MS)

CASE(once_runs_and_then_replays_until_forgotten, 0)
{
    onelock_store *store = open_store("");
    assert_once("failed", store, NULL, ANSWER(NULL));
    assert_false(forget(store));
    assert_once("ran:first", store, NULL, ANSWER("first"));
    assert_once("replayed:first", open_contender(store), NO_WAIT, ANSWER("second"));
    EXPECT(ONELOCK_OK, probe(store, "order"));
    assert_true(forget(store));
    assert_once("ran:", store, NULL, ANSWER(""));
    assert_once("replayed:", store, NULL, ANSWER("third"));
    forget(store);
}

CASE(once_keeps_a_result_for_its_time_from_completion, 0)
{
    static background winner;
    onelock_store *store = open_store("");
    const onelock_once_options *brief = ONELOCK_ONCE_OPTIONS(.keep_ms = 500);
    begin_winner(&winner, store, brief, "first");
    THROUGHOUT(600, winner.job.runs == 1);
    int64_t finishing = now_ms();
    finish(&winner);
    EVENTUALLY(strcmp(once(store, brief, ANSWER("second")).bytes, "ran:second") == 0);
    assert_true(now_ms() - finishing >= 499);
    forget(store);
}

CASE(once_keeps_any_bytes_up_to_the_limit, 0)
{
    static char bytes[ONELOCK_RESULT_MAX + 1];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (char)(i * 7 + i / 256);
    }
    onelock_store *store = open_store("");
    for (size_t size = ONELOCK_RESULT_MAX; size <= sizeof bytes; size++) {
        job job = {.answer = bytes, .size = size};
        onelock_result *result;
        EXPECT(ONELOCK_OK, onelock_once(store, "order", NULL, work, &job, NULL, &error));
        EXPECT(ONELOCK_OK, onelock_once(open_contender(store), "order", NULL, work, &job, &result, &error));
        size_t kept;
        const void *replayed = onelock_result_bytes(result, &kept);
        assert_int_equal(job.runs, 1);
        assert_int_equal(onelock_result_kept(result), size == ONELOCK_RESULT_MAX);
        assert_int_equal(kept, size == ONELOCK_RESULT_MAX ? size : 0);
        assert_memory_equal(replayed, bytes, kept);
        onelock_result_free(result);
        forget(store);
    }
}

CASE(once_has_duplicates_wait_give_up_or_be_cancelled, 0)
{
    static background winner;
    static background duplicates[3];
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    begin_winner(&winner, store, PATIENT, "first");
    EXPECT(ONELOCK_BUSY, probe(contender, "order"));
    assert_once("busy", store, NO_WAIT, ANSWER("second"));
    assert_once("busy", contender, ONELOCK_ONCE_OPTIONS(.wait_ms = 30), ANSWER("second"));
    onelock_canceller *canceller;
    EXPECT(ONELOCK_OK, onelock_canceller_new(&canceller, &error));
    begin(&duplicates[0], store, PATIENT);
    begin(&duplicates[1], contender, PATIENT);
    begin(&duplicates[2], contender,
          ONELOCK_ONCE_OPTIONS(.wait_ms = ONELOCK_FOREVER, .canceller = canceller));
    await_waiters(contender, "order", contender == store ? 3 : 2);
    onelock_cancel(canceller);
    assert_string_equal(finish(&duplicates[2]), "cancelled");
    onelock_canceller_free(canceller);
    assert_string_equal(finish(&winner), "ran:first");
    assert_string_equal(finish(&duplicates[0]), "replayed:first");
    assert_string_equal(finish(&duplicates[1]), "replayed:first");
    forget(store);
}

typedef struct crowd {
    onelock_store *stores[4];
    atomic_int runs[20];
} crowd;

/* Fails the first time. */
static bool count_run(const onelock_lock *lock, onelock_result *result, void *runs)
{
    (void)lock;
    usleep(500);
    return ++*(atomic_int *)runs > 1 && onelock_result_append(result, "done", 4);
}

static bool duplicate_each(size_t index, void *data)
{
    crowd *crowd = data;
    bool passed = true;
    for (size_t i = 0; i < COUNT_OF(crowd->runs); i++) {
        onelock_result *result;
        onelock_status status = onelock_once(crowd->stores[index % 4], TEXT("order:%zu", i),
                                             ONELOCK_ONCE_OPTIONS(.fingerprint = i % 2 ? "same" : NULL),
                                             count_run, &crowd->runs[i], &result, NULL);
        passed &= status == ONELOCK_FAILED ? onelock_result_ran(result)
                                           : strcmp(onelock_result_bytes(result, NULL), "done") == 0;
        onelock_result_free(result);
    }
    return passed;
}

CASE(once_gives_a_crowd_one_success_for_each_key, 0)
{
    onelock_store *store = open_store("");
    crowd crowd = {.stores = {store, open_contender(store), open_contender(store), open_contender(store)}};
    on_threads(24, duplicate_each, &crowd);
    for (size_t i = 0; i < COUNT_OF(crowd.runs); i++) {
        assert_int_equal(crowd.runs[i], 2);
        EXPECT(ONELOCK_OK, onelock_forget(store, TEXT("order:%zu", i), NULL, &error));
    }
}

CASE(once_refuses_another_fingerprint_during_and_after_the_run, 0)
{
    static background winner;
    onelock_store *store = open_store("");
    const onelock_once_options *ours = ONELOCK_ONCE_OPTIONS(.fingerprint = "amount=5\n");
    const onelock_once_options *theirs =
        ONELOCK_ONCE_OPTIONS(.wait_ms = ONELOCK_FOREVER, .fingerprint = "amount=5");
    assert_once("failed", store, theirs, ANSWER(NULL));
    begin_winner(&winner, store, ours, "first");
    assert_once("mismatch", store, theirs, ANSWER("second"));
    assert_once("mismatch", open_contender(store), theirs, ANSWER("second"));
    assert_string_equal(finish(&winner), "ran:first");
    assert_once("mismatch", store, theirs, ANSWER("second"));
    assert_once("replayed:first", store, ours, ANSWER("second"));
    assert_once("replayed:first", store, NULL, ANSWER("second"));
    forget(store);
}

CASE(once_asks_the_probe_before_running_and_while_waiting, 0)
{
    static background duplicate;
    onelock_store *store = open_store("");
    const onelock_once_options *probing = ONELOCK_ONCE_OPTIONS(.probe = look);
    assert_once("failed", store, probing, (&(job){.answer = "first", .finding = ONELOCK_CANNOT_TELL}));
    /* What a probe finds during a slow acquisition is not stored. */
    assert_once("replayed:found", store,
                ONELOCK_ONCE_OPTIONS(.probe = look, .probe_interval_ms = TEST_TIMEOUT_MS),
                (&(job){.answer = "first", .finding = ONELOCK_DONE}));
    assert_once("replayed:found", store, NULL, ANSWER("second"));
    forget(store);
    assert_once("ran:third", store, probing, ANSWER("third"));
    forget(store);

    onelock_lock *stuck = hold(open_contender(store), "order");
    job counted = {0};
    assert_once(
        "busy", store,
        ONELOCK_ONCE_OPTIONS(.wait_ms = 1000, .probe = look, .probe_interval_ms = 1, .probe_tries = 3),
        &counted);
    assert_int_equal(counted.probes, 3 + 1);
    begin(&duplicate, store, probing);
    EVENTUALLY(duplicate.job.probes >= 2);
    duplicate.job.finding = ONELOCK_DONE;
    assert_string_equal(finish(&duplicate), "replayed:found");
    release(stuck);
}

CASE(once_keeps_what_a_probe_finds_under_the_fingerprint_of_the_run, 0)
{
    static background winner;
    onelock_store *store = open_store("");
    /* It commits, and then loses its lock before it can store the result. */
    begin_winner(&winner, store, ONELOCK_ONCE_OPTIONS(.fingerprint = "A", .max_hold_ms = 500), "first");
    release(hold_when_free(store, "order"));
    assert_string_equal(finish(&winner), "lost");
    job found = {.answer = "again", .finding = ONELOCK_DONE};
    const onelock_once_options *other = ONELOCK_ONCE_OPTIONS(.fingerprint = "B", .probe = look);
    assert_once("mismatch", store, other, &found);
    assert_once("replayed:found", store,
                ONELOCK_ONCE_OPTIONS(.probe = look, .probe_interval_ms = TEST_TIMEOUT_MS), &found);
    assert_once("mismatch", store, other, &found);
    assert_once("replayed:found", store, ONELOCK_ONCE_OPTIONS(.fingerprint = "A"), &found);
    forget(store);
}

CASE(once_gives_a_probing_waiter_no_work_of_another_fingerprint, 0)
{
    static background winner;
    static background waiter;
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "order");
    winner.job = (job){.answer = "first", .held_up = true};
    begin(&winner, store, ONELOCK_ONCE_OPTIONS(.fingerprint = "A"));
    await_waiters(store, "order", 1);
    begin(&waiter, store, ONELOCK_ONCE_OPTIONS(.fingerprint = "B", .probe = look));
    EVENTUALLY(waiter.job.probes > 0);
    release(lock);
    EVENTUALLY(winner.job.runs == 1);
    waiter.job.finding = ONELOCK_DONE;
    assert_string_equal(finish(&waiter), "mismatch");
    assert_string_equal(finish(&winner), "ran:first");
    forget(store);
}

CASE(once_gives_no_result_of_a_probe_while_the_fingerprint_cannot_be_read, NETWORKED)
{
    onelock_store *direct = open_store("");
    assert_once("ran:first", direct, ONELOCK_ONCE_OPTIONS(.fingerprint = "A"), ANSWER("first"));
    relay *relay;
    onelock_store *store = open_relayed("", &relay);
    relay_set(relay, RELAY_CUT);
    job found = {.answer = "again", .finding = ONELOCK_DONE};
    assert_once("unavailable", store, ONELOCK_ONCE_OPTIONS(.fingerprint = "B", .probe = look), &found);
    assert_int_equal(found.probes, 1);
    assert_once("replayed:found", store, ONELOCK_ONCE_OPTIONS(.probe = look), &found);
    forget(direct);
}

CASE(once_keeps_a_stuck_winner_from_overwriting_its_successor, 0)
{
    static background stuck;
    onelock_store *store = open_store("ttl=1h");
    begin_winner(&stuck, store, ONELOCK_ONCE_OPTIONS(.max_hold_ms = 500), "stale");
    assert_once("ran:fresh", open_contender(store), NULL, ANSWER("fresh"));
    assert_string_equal(finish(&stuck), "lost");
    assert_once("replayed:fresh", store, NULL, ANSWER("third"));
    forget(store);

    /* Here the winner does not know of the loss yet, so it is the store that must refuse. */
    onelock_store *contender = open_contender(store);
    begin_winner(&stuck, store, PATIENT, "stale");
    EXPECT(ONELOCK_OK, onelock_break(contender, "order", 0, NULL, &error));
    assert_once("ran:fresh", contender, NULL, ANSWER("fresh"));
    assert_string_equal(finish(&stuck), "lost");
    assert_once("replayed:fresh", store, NULL, ANSWER("third"));
    forget(store);
}

CASE(once_has_one_waiter_take_over_from_a_killed_or_frozen_winner, SHARED)
{
    static background waiters[3];
    onelock_store *store = open_store("");
    for (int frozen = 0; frozen < 2; frozen++) {
        child_client *winner = child_start(SHORT_TTL);
        EXPECT(ONELOCK_OK, child_call(winner, "once order 0"));
        for (size_t i = 0; i < COUNT_OF(waiters); i++) {
            waiters[i].job = (job){.answer = "heir"};
            begin(&waiters[i], open_store(""), PATIENT);
        }
        await_waiters(store, "order", COUNT_OF(waiters));
        frozen ? process_freeze(winner->pid) : child_kill(winner);
        for (size_t i = 0; i < COUNT_OF(waiters); i++) {
            assert_contains(finish(&waiters[i]), ":heir");
        }
        assert_int_equal(waiters[0].job.runs + waiters[1].job.runs + waiters[2].job.runs, 1);
        if (frozen) {
            process_thaw(winner->pid);
            EXPECT(ONELOCK_LOST, child_call(winner, "finish"));
        }
        assert_once("replayed:heir", store, NULL, ANSWER("third"));
        forget(store);
    }
}

CASE(once_is_not_run_by_a_reader_that_slept_through_the_run, SHARED)
{
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "order");
    child_client *reader = child_start(SHORT_TTL);
    child_send(reader, "once order 0");
    /* By now it has read that there is no result. */
    await_waiters(store, "order", 1);
    process_freeze(reader->pid);
    release(lock);
    assert_once("ran:first", store, PATIENT, ANSWER("first"));
    process_thaw(reader->pid);
    EXPECT(ONELOCK_OK, child_reply(reader));
    assert_int_equal(reader->token, 0);
    assert_once("replayed:first", store, NULL, ANSWER("second"));
    forget(store);
}

CASE(once_at_most_is_unknown_for_keep_after_a_long_run_dies, SHARED)
{
    onelock_store *store = open_store("");
    child_client *winner = child_start(SHORT_TTL);
    EXPECT(ONELOCK_OK, child_call(winner, "once-at-most order 2000"));
    THROUGHOUT(2000 + 2 * SHORT_TTL_MS + 200,
               strcmp(once(store, NO_WAIT, ANSWER("second")).bytes, "busy") == 0);
    child_kill(winner);
    assert_once("unknown", store, NULL, ANSWER("second"));
    assert_once("unknown", store, NO_WAIT, ANSWER("second"));
    assert_once("replayed:found", store, ONELOCK_ONCE_OPTIONS(.probe = look),
                &(job){.finding = ONELOCK_DONE});
    EVENTUALLY(strcmp(once(store, NULL, ANSWER("later")).bytes, "ran:later") == 0);
    forget(store);
}

CASE(once_at_most_runs_again_after_a_failure_but_not_after_a_loss, 0)
{
    static background stuck;
    onelock_store *store = open_store("");
    assert_once("failed", store, ONELOCK_ONCE_OPTIONS(.at_most_once = true), ANSWER(NULL));
    begin_winner(&stuck, store, ONELOCK_ONCE_OPTIONS(.max_hold_ms = 500, .at_most_once = true), "stale");
    assert_once("unknown", store, NULL, ANSWER("second"));
    assert_string_equal(finish(&stuck), "lost");
    assert_true(forget(store));
}

CASE(once_every_counts_from_the_start_even_of_a_failure, 0)
{
    onelock_store *store = open_store("");
    const onelock_once_options *hourly = ONELOCK_ONCE_OPTIONS(.every_ms = 3600000);
    int64_t began = now_ms();
    assert_once("failed", store, hourly, ANSWER(NULL));
    assert_once("replayed:", open_contender(store), hourly, ANSWER("second"));
    assert_once("mismatch", store, NULL, ANSWER("unscheduled"));
    EVENTUALLY(
        strcmp(once(store, ONELOCK_ONCE_OPTIONS(.every_ms = 500), ANSWER("third")).bytes, "ran:third") == 0);
    assert_true(now_ms() - began >= 448);
    assert_once("invalid", store, ONELOCK_ONCE_OPTIONS(.keep_ms = 1, .every_ms = 1), ANSWER("fourth"));
    forget(store);
    assert_once("ran:kept", store, NULL, ANSWER("kept"));
    assert_once("mismatch", store, ONELOCK_ONCE_OPTIONS(.every_ms = 1), ANSWER("scheduled"));
    assert_once("replayed:kept", store, NULL, ANSWER("again"));
    forget(store);
}

CASE(once_is_ended_by_a_close, 0)
{
    static background winner;
    static background duplicate;
    onelock_store *store = open_store("");
    begin_winner(&winner, store, PATIENT, "first");
    begin(&duplicate, store, ONELOCK_ONCE_OPTIONS(.probe = look));
    EVENTUALLY(duplicate.job.probes > 0);
    close_store(store);
    assert_string_equal(finish(&duplicate), "cancelled");
    assert_string_equal(finish(&winner), "lost");
}

static size_t count_requests_of_replay(onelock_store *store, relay *relay)
{
    size_t before = relay_requests(relay);
    assert_once("replayed:second", store, NULL, ANSWER("third"));
    return relay_requests(relay) - before;
}

CASE(once_survives_an_outage_and_a_dropped_reply, NETWORKED)
{
    static background call;
    relay *relay;
    onelock_store *store = open_relayed("", &relay);
    relay_set(relay, RELAY_CUT);
    assert_once("unavailable", store, NO_WAIT, ANSWER("first"));
    call.job = (job){.answer = "second", .held_up = true};
    begin(&call, store, PATIENT);
    THROUGHOUT(100, call.job.runs == 0);
    relay_set(relay, RELAY_FORWARD);
    EVENTUALLY(call.job.runs == 1);
    relay_drop_reply_to(relay, encoded_key("order").bytes);
    /* Where the lease is the connection, the lock goes with it. */
    const char *outcome = finish(&call);
    assert_true(strcmp(outcome, "ran:second") == 0 ||
                (the_backend->abilities & DETECTS_DEATH && strcmp(outcome, "lost") == 0));
    assert_int_equal(relay_caught(relay), 1);
    assert_once("replayed:second", store, NULL, ANSWER("third"));

    /* The relay also counts the handle's background requests, such as the cleanup after the dropped reply. */
    EVENTUALLY(count_requests_of_replay(store, relay) == 1 || the_backend->abilities & UNCOUNTABLE_REQUESTS);
    forget(store);
}
