/* Each scenario runs on a new handle with its first allocation failing, then its second, and so on to its
 * last. Every call must work or say why not, the handle must serve afterwards, and its close must free
 * all. */
#include "faults/allocation_failure.h"
#include "harness/runner.h"

#include <onelock/jobs.h>
#include <onelock/ticket.h>

#define OPTIONS "ttl=2s&prefix=shop:"

enum {
    LONG_FAILURE_MS = 10
};

typedef struct scenario {
    onelock_store *store;
    onelock_store *contender;
    const char *key; /* new each time, so that no round waits for what the last one abandoned */
    onelock_error error;
} scenario;

/* True if the call ended as it does with memory to spare. Otherwise it must have blamed memory. */
static bool ended_as(scenario *scenario, onelock_status usual, onelock_status status)
{
    const char *message = scenario->error.message;
    bool blames_memory =
        status == ONELOCK_EXHAUSTED && (strstr(message, "memory") || strstr(message, "thread"));
    /* A connection is given up when there is no memory for its reply. */
    bool blames_connection = status == ONELOCK_UNAVAILABLE || status == ONELOCK_UNKNOWN;
    bool excused = allocation_has_failed() && (blames_memory || blames_connection);
    if (status != usual && !excused) {
        STOP("%s: %s in place of %s: %s", scenario->key, onelock_status_name(status),
             onelock_status_name(usual), message);
    }
    return status == usual;
}

static bool worked(scenario *scenario, onelock_status status)
{
    return ended_as(scenario, ONELOCK_OK, status);
}

static void ignore_event(const onelock_event *event, void *data)
{
    (void)event;
    (void)data;
}

static bool run_scenario(void (*act)(scenario *scenario), size_t nth, int lasts_ms)
{
    static unsigned round;
    allocations_track(true);
    scenario scenario = {.key = TEXT("round:%u", ++round)};
    scenario.store = open_url(store_url(OPTIONS).bytes, ONELOCK_CONFIG(.on_event = ignore_event));
    scenario.contender = the_backend->abilities & SHARED ? open_store(OPTIONS) : scenario.store;
    allocation_failures_begin(nth, lasts_ms);
    act(&scenario);
    bool has_failed = allocation_failures_end();
    release(hold_when_free(scenario.store, scenario.key));
    close_store(scenario.contender == scenario.store ? NULL : scenario.contender);
    close_store(scenario.store);
    for (int64_t give_up = now_ms() + TEST_TIMEOUT_MS; allocations_unfreed() > 0; usleep(1000)) {
        if (now_ms() > give_up) {
            STOP("%zu blocks leaked when allocation %zu failed", allocations_unfreed(), nth);
        }
    }
    allocations_track(false);
    return has_failed;
}

static void fail_each_allocation(void (*act)(scenario *scenario))
{
    /* With no failure, so that every module that the scenario needs is loaded. */
    run_scenario(act, SIZE_MAX, 0);
    for (int lasts_ms = 0; lasts_ms <= LONG_FAILURE_MS; lasts_ms += LONG_FAILURE_MS) {
        size_t nth = 1;
        while (run_scenario(act, nth, lasts_ms)) {
            nth++;
        }
        REQUIRE(nth > 1);
        print_message("%zu allocations\n", nth - 1);
    }
}

#define SCENARIO(name, needs)                                                                                \
    static void act_##name(scenario *scenario);                                                              \
    CASE(name, needs)                                                                                        \
    {                                                                                                        \
        fail_each_allocation(act_##name);                                                                    \
    }                                                                                                        \
    static void act_##name(scenario *scenario)

SCENARIO(opening_and_examining, 0)
{
    onelock_store *store;
    onelock_checkup *checkup;
    if (worked(scenario, onelock_open(store_url(OPTIONS).bytes, NULL, &store, &scenario->error))) {
        REQUIRE(worked(scenario, onelock_examine(store, &checkup, &scenario->error)) == (checkup != NULL));
        onelock_checkup_free(checkup);
    }
    onelock_close(store);
}

SCENARIO(holding_several_keys, 0)
{
    const char *keys[] = {scenario->key, TEXT("another %s", scenario->key), scenario->key};
    onelock_lock *lock;
    onelock_lock *second;
    const onelock_options *options = ONELOCK_OPTIONS(.label = "label", .owner = "owner", .reentrant = true);
    if (worked(scenario, onelock_acquire_all(scenario->store, keys, COUNT_OF(keys), options, &lock,
                                             &scenario->error))) {
        ended_as(scenario, ONELOCK_BUSY,
                 onelock_acquire(scenario->contender, scenario->key, NULL, &second, &scenario->error));
        worked(scenario, onelock_acquire(scenario->store, scenario->key, options, &second, &scenario->error));
        worked(scenario, onelock_release(second, &scenario->error));
    }
    worked(scenario, onelock_release(lock, &scenario->error));
}

static bool is_waiting(scenario *scenario)
{
    onelock_report *report;
    bool waits =
        !worked(scenario, onelock_inspect(scenario->store, scenario->key, &report, &scenario->error)) ||
        onelock_report_at(report, 0)->waiters > 0;
    onelock_report_free(report);
    return waits;
}

SCENARIO(handing_over_in_the_background, 0)
{
    static outcome wait;
    static outcome released;
    wait.calls = released.calls = 0;
    onelock_lock *lock = NULL;
    onelock_options options = {sizeof options, .wait_ms = TEST_TIMEOUT_MS};
    onelock_error *error = &scenario->error;
    bool waits = worked(scenario, onelock_canceller_new(&options.canceller, error)) &&
                 worked(scenario, onelock_acquire(scenario->store, scenario->key, NULL, &lock, error)) &&
                 worked(scenario, onelock_acquire_async(scenario->contender, &scenario->key, 1, &options,
                                                        record_outcome, &wait, error));
    onelock_canceller_free(options.canceller);
    EVENTUALLY(!waits || allocation_has_failed() || (usleep(5000), is_waiting(scenario)));
    if (lock && worked(scenario, onelock_release_async(lock, NULL, record_outcome, &released, error))) {
        await_outcome(&released);
        *error = released.result;
        worked(scenario, error->status);
    } else {
        worked(scenario, onelock_release(lock, error));
    }
    if (waits) {
        await_outcome(&wait);
        *error = wait.result;
        worked(scenario, error->status);
        worked(scenario, onelock_release(wait.lock, error));
    }
}

SCENARIO(sharing, SHARED_LOCKS)
{
    onelock_store *stores[] = {scenario->store, scenario->contender};
    onelock_lock *locks[2];
    for (size_t i = 0; i < 2; i++) {
        worked(scenario, onelock_acquire(stores[i], scenario->key, ONELOCK_OPTIONS(.permits = 2), &locks[i],
                                         &scenario->error));
    }
    for (size_t i = 0; i < 2; i++) {
        worked(scenario, onelock_release(locks[i], &scenario->error));
    }
}

SCENARIO(listing_and_breaking, 0)
{
    onelock_lock *lock;
    if (!worked(scenario,
                onelock_acquire(scenario->contender, scenario->key, NULL, &lock, &scenario->error))) {
        return;
    }
    onelock_report *report = NULL;
    if (onelock_store_features(scenario->store) & ONELOCK_LISTS &&
        worked(scenario, onelock_list(scenario->store, scenario->key, 0, &report, &scenario->error))) {
        REQUIRE(onelock_report_count(report) == 1 || the_backend->abilities & NATIVE_SQL);
    }
    onelock_report_free(report);
    if (worked(scenario, onelock_break(scenario->store, scenario->key, 0, NULL, &scenario->error))) {
        ended_as(scenario, ONELOCK_LOST, onelock_release(lock, &scenario->error));
    } else {
        onelock_release(lock, NULL);
    }
}

SCENARIO(using_a_ticket, OUTLIVES_CONNECTION)
{
    onelock_error *error = &scenario->error;
    onelock_lock *lock;
    char *ticket = NULL;
    if (onelock_store_features(scenario->store) & ONELOCK_TICKETS &&
        worked(scenario, onelock_acquire(scenario->store, scenario->key, NULL, &lock, error)) &&
        worked(scenario, onelock_detach(lock, 60000, &ticket, error))) {
        worked(scenario, onelock_ticket_extend(scenario->contender, ticket, 60000, error));
        worked(scenario, onelock_ticket_release(scenario->contender, ticket, error));
    }
    free(ticket);
    EVENTUALLY(worked(scenario, onelock_break(scenario->store, scenario->key, 0, NULL, error)));
}

static bool give_a_result(const onelock_lock *lock, onelock_result *result, void *runs)
{
    (void)lock;
    ++*(int *)runs;
    onelock_result_append(result, "first ", 6);
    onelock_result_append(result, "and second", 10);
    return true;
}

SCENARIO(running_once, 0)
{
    onelock_store *stores[] = {scenario->store, scenario->contender};
    int runs = 0;
    for (size_t i = 0; i < 2; i++) {
        onelock_result *result;
        bool done = worked(scenario, onelock_once(stores[i], scenario->key,
                                                  ONELOCK_ONCE_OPTIONS(.fingerprint = "print"), give_a_result,
                                                  &runs, &result, &scenario->error));
        REQUIRE(!done || runs == 1);
        assert_string_equal(onelock_result_bytes(result, NULL),
                            onelock_result_kept(result) ? "first and second" : "");
        onelock_result_free(result);
        if (!done) {
            break;
        }
    }
    EVENTUALLY(worked(scenario, onelock_forget(scenario->store, scenario->key, NULL, &scenario->error)));
}

static onelock_status do_job(const onelock_job *job, void *runs, onelock_error *error)
{
    (void)error;
    *(atomic_int *)runs += strcmp(job->payload, "payload") == 0;
    return ONELOCK_OK;
}

static void count_job(const onelock_job *job, void *count)
{
    (void)job;
    ++*(int *)count;
}

static void dispatch_a_job(scenario *scenario)
{
    const onelock_new_job *job =
        ONELOCK_NEW_JOB(.type = scenario->key, .payload = "payload", .payload_size = 7);
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.most_workers = 1, .max_backoff_ms = 10, .rest_ms = 10, .drain = true);
    onelock_dispatcher *dispatcher = NULL;
    onelock_error *error = &scenario->error;
    atomic_int runs = 0;
    int done = 0;
    if (worked(scenario, onelock_jobs_add(scenario->store, job, 1, NULL, error)) &&
        worked(scenario, onelock_dispatcher_new(scenario->store, options, &dispatcher, error)) &&
        worked(scenario, onelock_dispatcher_handle(dispatcher, scenario->key, do_job, &runs, error)) &&
        worked(scenario, onelock_dispatcher_run(dispatcher, error)) &&
        worked(scenario, onelock_jobs_list(scenario->store, scenario->key, ONELOCK_JOB_DONE, count_job, &done,
                                           error))) {
        REQUIRE(runs == 1 && done == 1);
    }
    onelock_dispatcher_free(dispatcher);
}

CASE(dispatching_a_job, 0)
{
    if (the_backend != &file_backend && !(the_backend->abilities & (NATIVE_SQL | TABLE_SQL))) {
        skip();
    }
    fail_each_allocation(dispatch_a_job);
}
