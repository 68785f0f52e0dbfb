/* Calendar schedules and their history. tests/cli/test_schedule.py has the cases that need time to pass. */
#include "harness/runner.h"

#include <onelock/schedule.h>

/* Once a year, about six months from now, so that no scheduled time comes during a case. */
static text distant_cron;

__attribute__((constructor)) static void choose_cron(void)
{
    struct tm now;
    gmtime_r(&(time_t){time(NULL)}, &now);
    format_text(&distant_cron, "0 0 1 %d *", (now.tm_mon + 6) % 12 + 1);
}

static onelock_schedule *new_schedule(onelock_store *store, const char *key, int32_t attempts)
{
    onelock_schedule *schedule;
    const onelock_schedule_options *options =
        ONELOCK_SCHEDULE_OPTIONS(.cron = distant_cron.bytes, .attempts = attempts);
    EXPECT(ONELOCK_OK, onelock_schedule_new(store, key, options, &schedule, &error));
    return schedule;
}

/* Returns the attempt that it ran, or 0 for a skip. */
static int run_due(onelock_store *store, const char *key, int32_t attempts, int exit_status,
                   const char *message)
{
    onelock_schedule *schedule = new_schedule(store, key, attempts);
    const onelock_run *run;
    EXPECT(ONELOCK_OK, onelock_schedule_start_due(schedule, &run, &error));
    int attempt = run ? run->attempt : 0;
    if (run) {
        EXPECT(ONELOCK_OK, onelock_schedule_finish(schedule, exit_status, message, &error));
    }
    onelock_schedule_free(schedule);
    return attempt;
}

/* Appends "KEY: STATE ATTEMPT, ...;". */
static void summarize(const onelock_history *history, void *summary)
{
    char *end = strchr(((text *)summary)->bytes, '\0');
    end += sprintf(end, "%s:", history->key);
    for (size_t i = 0; i < history->run_count; i++) {
        end += sprintf(end, " %s %d", onelock_run_state_name(history->runs[i]->state),
                       history->runs[i]->attempt);
    }
    stpcpy(end, ";");
}

static text summary_of(onelock_store *store, const char *key)
{
    text summary = {""};
    EXPECT(ONELOCK_OK, onelock_histories(store, key, summarize, &summary, &error));
    return summary;
}

static void forget_history(const onelock_history *history, void *store)
{
    EXPECT(ONELOCK_OK, onelock_forget(store, history->key, NULL, &error));
}

/* A case must leave the store empty. */
static void forget_schedules(onelock_store *store)
{
    EXPECT(ONELOCK_OK, onelock_histories(store, NULL, forget_history, store, &error));
    EXPECT(ONELOCK_OK, onelock_forget(store, "onelock:1:schedules", NULL, &error));
}

/* A prefix has an index of its own. */
static onelock_store *open_with_prefix(const char *prefix)
{
    return open_store(TEXT("prefix=%s:", prefix));
}

typedef struct hosts {
    onelock_store *stores[4];
    atomic_int runs;
    atomic_int skips;
} hosts;

static bool run_or_skip(size_t index, void *data)
{
    hosts *hosts = data;
    onelock_schedule *schedule = new_schedule(hosts->stores[index % COUNT_OF(hosts->stores)], "race", 1);
    const onelock_run *run;
    bool worked = onelock_schedule_start_due(schedule, &run, NULL) == ONELOCK_OK;
    *(run ? &hosts->runs : &hosts->skips) += 1;
    /* The others must skip while the run is still going. */
    for (int64_t give_up = now_ms() + TEST_TIMEOUT_MS; run && hosts->skips < 19 && worked; usleep(1000)) {
        worked = now_ms() < give_up;
    }
    worked &= !run || onelock_schedule_finish(schedule, 1, NULL, NULL) == ONELOCK_OK;
    onelock_schedule_free(schedule);
    return worked;
}

CASE(a_scheduled_time_runs_on_one_of_twenty_callers, 0)
{
    hosts hosts = {.stores = {open_store("")}};
    for (size_t i = 1; i < COUNT_OF(hosts.stores); i++) {
        hosts.stores[i] = open_contender(hosts.stores[0]);
    }
    on_threads(20, run_or_skip, &hosts);
    assert_int_equal(hosts.runs, 1);
    assert_int_equal(run_due(hosts.stores[0], "race", 1, 0, NULL), 0);
    forget_schedules(hosts.stores[0]);
}

typedef struct standby {
    onelock_store *store;
    onelock_schedule *first;
    bool first_dies;
} standby;

static bool fail_or_take_over(size_t index, void *data)
{
    standby *standby = data;
    if (index == 0) {
        return run_due(standby->store, "standby", 3, 0, NULL) == 2;
    }
    await_waiters(standby->store, "standby", 1);
    bool finished =
        standby->first_dies || onelock_schedule_finish(standby->first, 3, NULL, NULL) == ONELOCK_OK;
    onelock_schedule_free(standby->first);
    return finished;
}

CASE(a_standby_takes_over_a_scheduled_run_that_fails_or_is_interrupted, 0)
{
    onelock_store *store = open_store("");
    for (int dies = 0; dies < 2; dies++) {
        standby standby = {open_contender(store), new_schedule(store, "standby", 3), dies};
        const onelock_run *run;
        EXPECT(ONELOCK_OK, onelock_schedule_start_due(standby.first, &run, &error));
        assert_string_equal(summary_of(store, "standby").bytes, "standby: running 1;");
        on_threads(2, fail_or_take_over, &standby);
        assert_string_equal(summary_of(store, "standby").bytes,
                            dies ? "standby: succeeded 2 interrupted 1;" : "standby: succeeded 2 failed 1;");
        assert_int_equal(run_due(store, "standby", 3, 0, NULL), 0);
        forget_schedules(store);
    }
}

CASE(a_scheduled_run_that_is_given_back_uses_no_attempt, 0)
{
    onelock_store *store = open_store("");
    onelock_schedule *schedule = new_schedule(store, "back", 1);
    const onelock_run *run;
    EXPECT(ONELOCK_OK, onelock_schedule_start_due(schedule, &run, &error));
    EXPECT(ONELOCK_OK, onelock_schedule_give_back(schedule, 127, NULL, &error));
    assert_string_equal(summary_of(store, "back").bytes, "back: not started 1;");
    EXPECT(ONELOCK_OK, onelock_schedule_start_due(schedule, &run, &error));
    onelock_schedule_free(schedule);
    assert_string_equal(summary_of(store, "back").bytes, "back: interrupted 1;");
    assert_int_equal(run_due(store, "back", 1, 0, NULL), 0);
    forget_schedules(store);
}

static void check_full_history(const onelock_history *history, void *checked)
{
    char host[256];
    gethostname(host, sizeof host);
    const onelock_run *run = history->runs[0];
    assert_int_equal(history->run_count, ONELOCK_RUNS_MAX);
    assert_string_equal(history->cron, distant_cron.bytes);
    assert_in_range(history->now_ms / 1000, time(NULL) - 30, time(NULL) + 1);
    assert_in_range(history->succeeded_ms, run->started_ms, history->now_ms + 3000);
    assert_true(run->scheduled_ms < run->started_ms && history->next_ms > history->now_ms);
    assert_true(run->attempt == 22 && run->exit_status == 0 && run->duration_ms >= 0 && run->pid == getpid());
    assert_string_equal(run->host, host);
    assert_int_equal(strlen(run->message), ONELOCK_RUN_MESSAGE_MAX - 1);
    assert_memory_equal(run->message, "é", 2);
    assert_string_equal(history->runs[1]->message, "line\n%s 'x'");
    assert_int_equal(history->runs[1]->exit_status, 200);
    *(bool *)checked = true;
}

CASE(a_schedules_history_has_its_last_twenty_runs, 0)
{
    onelock_store *store = open_store("");
    for (int attempt = 1; attempt <= 21; attempt++) {
        assert_int_equal(run_due(store, "full", 22, 200, "line\n%s 'x'"), attempt);
    }
    char message[4000];
    char *end = message;
    while (end < message + sizeof message - 4) {
        end = stpcpy(end, "é");
    }
    stpcpy(end, "!");
    assert_int_equal(run_due(store, "full", 22, 0, message), 22);
    bool checked = false;
    EXPECT(ONELOCK_OK, onelock_histories(store, "full", check_full_history, &checked, &error));
    assert_true(checked);
    forget_schedules(store);
}

CASE(the_schedules_of_a_prefix_are_listed_in_order, 0)
{
    onelock_store *store = open_with_prefix("listed");
    assert_string_equal(summary_of(store, NULL).bytes, "");
    run_due(store, "b", 1, 0, NULL);
    run_due(store, "c", 1, 0, NULL);
    run_due(store, "a/ä", 1, 1, NULL);
    onelock_store *other = open_with_prefix("other");
    run_due(other, "d", 1, 0, NULL);
    EXPECT(ONELOCK_OK, onelock_forget(store, "c", NULL, &error));
    assert_string_equal(summary_of(store, NULL).bytes, "a/ä: failed 1;b: succeeded 1;");
    forget_schedules(store);
    forget_schedules(other);
}

static bool do_nothing(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)result, (void)data;
    return true;
}

CASE(a_key_has_a_schedule_or_a_kept_result_but_not_both, 0)
{
    onelock_store *store = open_with_prefix("kinds");
    run_due(store, "schedule", 1, 1, NULL);
    EXPECT(ONELOCK_MISMATCH, onelock_once(store, "schedule", NULL, do_nothing, NULL, NULL, &error));
    EXPECT(ONELOCK_OK, onelock_once(store, "result", NULL, do_nothing, NULL, NULL, &error));
    onelock_schedule *schedule = new_schedule(store, "result", 1);
    EXPECT(ONELOCK_MISMATCH, onelock_schedule_start_due(schedule, &(const onelock_run *){0}, &error));
    onelock_schedule_free(schedule);

    /* A run with every_ms counts for the scheduled time before it. */
    const onelock_once_options *hourly = ONELOCK_ONCE_OPTIONS(.every_ms = 3600000);
    EXPECT(ONELOCK_OK, onelock_once(store, "every", hourly, do_nothing, NULL, NULL, &error));
    assert_int_equal(run_due(store, "every", 1, 0, NULL), 0);
    forget_schedules(store);
    EXPECT(ONELOCK_OK, onelock_forget(store, "result", NULL, &error));
    EXPECT(ONELOCK_OK, onelock_forget(store, "every", NULL, &error));
}

CASE(a_scheduled_time_is_not_lost_with_the_reply_to_its_start, NETWORKED)
{
    relay *relay;
    onelock_store *store = open_relayed("prefix=dropped:", &relay);
    run_due(store, "first", 1, 0, NULL);
    bool is_hex = the_backend->abilities & MYSQL_DIALECT;
    relay_drop_reply_to(relay, is_hex ? "6f6e656c6f636b312063" : "onelock1 c");
    assert_int_equal(run_due(store, "key", 1, 0, NULL), 1);
    assert_int_equal(relay_caught(relay), 1);
    assert_string_equal(summary_of(store, "key").bytes, "key: succeeded 1;");
    forget_schedules(store);
}

typedef struct waiting {
    onelock_store *store;
    onelock_schedule *schedule;
    onelock_canceller *canceller;
} waiting;

static bool wait_or_end_the_wait(size_t index, void *data)
{
    waiting *waiting = data;
    if (index == 0) {
        return onelock_schedule_start_next(waiting->schedule, &(const onelock_run *){0}, NULL) ==
               ONELOCK_CANCELLED;
    }
    EVENTUALLY(strcmp(summary_of(waiting->store, NULL).bytes, "key:;") == 0);
    if (waiting->canceller) {
        onelock_cancel(waiting->canceller);
    } else {
        close_store(waiting->store);
    }
    return true;
}

CASE(a_new_schedule_waits_for_its_next_time_until_a_cancel_or_close, 0)
{
    for (int cancels = 0; cancels < 2; cancels++) {
        waiting waiting = {.store = open_with_prefix(cancels ? "cancelled" : "closed")};
        EXPECT(ONELOCK_OK, cancels ? onelock_canceller_new(&waiting.canceller, &error) : ONELOCK_OK);
        const onelock_schedule_options *options =
            ONELOCK_SCHEDULE_OPTIONS(.cron = distant_cron.bytes, .canceller = waiting.canceller);
        EXPECT(ONELOCK_OK, onelock_schedule_new(waiting.store, "key", options, &waiting.schedule, &error));
        on_threads(2, wait_or_end_the_wait, &waiting);
        onelock_canceller_free(waiting.canceller);
        onelock_schedule_free(waiting.schedule);
        forget_schedules(open_with_prefix(cancels ? "cancelled" : "closed"));
    }
}
