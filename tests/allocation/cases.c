/* Each scene is played on a new handle with its first allocation failing, then its second, and so on to its
 * last. Every call must work or say why not, the handle must serve afterwards, and its close must free all.
 */
#include "faults/allocation_failure.h"
#include "harness/runner.h"

#include <onelock/jobs.h>

#define OPTIONS "ttl=2s&prefix=shop:"

enum {
    LONG_FAILURE_MS = 10
};

typedef struct scene {
    onelock_store *store;
    onelock_store *rival;
    const char *key; /* new each time, so that no round waits for what the last one abandoned */
    onelock_error error;
} scene;

/* True if the call ended as it does with memory to spare. Otherwise it must have blamed memory. */
static bool went(scene *scene, onelock_status usual, onelock_status status)
{
    const char *message = scene->error.message;
    bool blames_memory =
        status == ONELOCK_EXHAUSTED && (strstr(message, "memory") || strstr(message, "thread"));
    /* A connection is given up when there is no memory for its reply. */
    bool blames_link = status == ONELOCK_UNAVAILABLE || status == ONELOCK_UNKNOWN;
    bool excused = allocation_has_failed() && (blames_memory || blames_link);
    if (status != usual && !excused) {
        STOP("%s: %s in place of %s: %s", scene->key, onelock_status_name(status), onelock_status_name(usual),
             message);
    }
    return status == usual;
}

static bool worked(scene *scene, onelock_status status)
{
    return went(scene, ONELOCK_OK, status);
}

static void ignore_event(const onelock_event *event, void *data)
{
    (void)event;
    (void)data;
}

static bool play(void (*act)(scene *scene), size_t nth, int lasts_ms)
{
    static unsigned round;
    allocations_track(true);
    scene scene = {.key = TEXT("round:%u", ++round)};
    scene.store = open_url(store_url(OPTIONS).bytes, ONELOCK_CONFIG(.on_event = ignore_event));
    scene.rival = the_backend->abilities & SHARED ? open_store(OPTIONS) : scene.store;
    allocation_failures_begin(nth, lasts_ms);
    act(&scene);
    bool struck = allocation_failures_end();
    release(hold_when_free(scene.store, scene.key));
    close_store(scene.rival == scene.store ? NULL : scene.rival);
    close_store(scene.store);
    for (int64_t give_up = now_ms() + TEST_TIMEOUT_MS; allocations_unfreed() > 0; usleep(1000)) {
        if (now_ms() > give_up) {
            STOP("%zu blocks leaked when allocation %zu failed", allocations_unfreed(), nth);
        }
    }
    allocations_track(false);
    return struck;
}

static void starve(void (*act)(scene *scene))
{
    /* With no failure, so that every module that the scene needs is loaded. */
    play(act, SIZE_MAX, 0);
    for (int lasts_ms = 0; lasts_ms <= LONG_FAILURE_MS; lasts_ms += LONG_FAILURE_MS) {
        size_t nth = 1;
        while (play(act, nth, lasts_ms)) {
            nth++;
        }
        REQUIRE(nth > 1);
        print_message("%zu allocations\n", nth - 1);
    }
}

#define SCENE(name, needs)                                                                                   \
    static void act_##name(scene *scene);                                                                    \
    CASE(name, needs)                                                                                        \
    {                                                                                                        \
        starve(act_##name);                                                                                  \
    }                                                                                                        \
    static void act_##name(scene *scene)

SCENE(opening_and_examining, 0)
{
    onelock_store *store;
    onelock_checkup *checkup;
    if (worked(scene, onelock_open(store_url(OPTIONS).bytes, NULL, &store, &scene->error))) {
        REQUIRE(worked(scene, onelock_examine(store, &checkup, &scene->error)) == (checkup != NULL));
        onelock_checkup_free(checkup);
    }
    onelock_close(store);
}

SCENE(holding_several_keys, 0)
{
    const char *keys[] = {scene->key, TEXT("another %s", scene->key), scene->key};
    onelock_lock *lock;
    onelock_lock *second;
    const onelock_options *options = ONELOCK_OPTIONS(.label = "label", .owner = "owner", .reentrant = true);
    if (worked(scene,
               onelock_acquire_all(scene->store, keys, COUNT_OF(keys), options, &lock, &scene->error))) {
        went(scene, ONELOCK_BUSY, onelock_acquire(scene->rival, scene->key, NULL, &second, &scene->error));
        worked(scene, onelock_acquire(scene->store, scene->key, options, &second, &scene->error));
        worked(scene, onelock_release(second, &scene->error));
    }
    worked(scene, onelock_release(lock, &scene->error));
}

static bool is_waiting(scene *scene)
{
    onelock_report *report;
    bool waits = !worked(scene, onelock_inspect(scene->store, scene->key, &report, &scene->error)) ||
                 onelock_report_at(report, 0)->waiters > 0;
    onelock_report_free(report);
    return waits;
}

SCENE(handing_over_in_the_background, 0)
{
    static outcome wait;
    static outcome released;
    wait.calls = released.calls = 0;
    onelock_lock *lock = NULL;
    onelock_options options = {sizeof options, .wait_ms = TEST_TIMEOUT_MS};
    onelock_error *error = &scene->error;
    bool waits = worked(scene, onelock_canceller_new(&options.canceller, error)) &&
                 worked(scene, onelock_acquire(scene->store, scene->key, NULL, &lock, error)) &&
                 worked(scene, onelock_acquire_async(scene->rival, &scene->key, 1, &options, note_outcome,
                                                     &wait, error));
    onelock_canceller_free(options.canceller);
    EVENTUALLY(!waits || allocation_has_failed() || (usleep(5000), is_waiting(scene)));
    if (lock && worked(scene, onelock_release_async(lock, NULL, note_outcome, &released, error))) {
        await_outcome(&released);
        *error = released.result;
        worked(scene, error->status);
    } else {
        worked(scene, onelock_release(lock, error));
    }
    if (waits) {
        await_outcome(&wait);
        *error = wait.result;
        worked(scene, error->status);
        worked(scene, onelock_release(wait.lock, error));
    }
}

SCENE(sharing, SHARES)
{
    onelock_store *stores[] = {scene->store, scene->rival};
    onelock_lock *locks[2];
    for (size_t i = 0; i < 2; i++) {
        worked(scene, onelock_acquire(stores[i], scene->key, ONELOCK_OPTIONS(.permits = 2), &locks[i],
                                      &scene->error));
    }
    for (size_t i = 0; i < 2; i++) {
        worked(scene, onelock_release(locks[i], &scene->error));
    }
}

SCENE(listing_and_breaking, 0)
{
    onelock_lock *lock;
    if (!worked(scene, onelock_acquire(scene->rival, scene->key, NULL, &lock, &scene->error))) {
        return;
    }
    onelock_report *report = NULL;
    if (onelock_store_features(scene->store) & ONELOCK_LISTS &&
        worked(scene, onelock_list(scene->store, scene->key, 0, &report, &scene->error))) {
        REQUIRE(onelock_report_count(report) == 1);
    }
    onelock_report_free(report);
    if (worked(scene, onelock_break(scene->store, scene->key, 0, NULL, &scene->error))) {
        went(scene, ONELOCK_LOST, onelock_release(lock, &scene->error));
    } else {
        onelock_release(lock, NULL);
    }
}

static bool give_a_result(const onelock_lock *lock, onelock_result *result, void *runs)
{
    (void)lock;
    ++*(int *)runs;
    onelock_result_append(result, "first ", 6);
    onelock_result_append(result, "and second", 10);
    return true;
}

SCENE(running_once, 0)
{
    onelock_store *stores[] = {scene->store, scene->rival};
    int runs = 0;
    for (size_t i = 0; i < 2; i++) {
        onelock_result *result;
        bool done =
            worked(scene, onelock_once(stores[i], scene->key, ONELOCK_ONCE_OPTIONS(.fingerprint = "print"),
                                       give_a_result, &runs, &result, &scene->error));
        REQUIRE(!done || runs == 1);
        assert_string_equal(onelock_result_bytes(result, NULL),
                            onelock_result_kept(result) ? "first and second" : "");
        onelock_result_free(result);
        if (!done) {
            break;
        }
    }
    EVENTUALLY(worked(scene, onelock_forget(scene->store, scene->key, NULL, &scene->error)));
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

static void dispatch_a_job(scene *scene)
{
    const onelock_new_job *job = ONELOCK_NEW_JOB(.type = scene->key, .payload = "payload", .payload_size = 7);
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.most_workers = 1, .max_backoff_ms = 10, .rest_ms = 10, .drain = true);
    onelock_dispatcher *dispatcher = NULL;
    onelock_error *error = &scene->error;
    atomic_int runs = 0;
    int done = 0;
    if (worked(scene, onelock_jobs_add(scene->store, job, 1, NULL, error)) &&
        worked(scene, onelock_dispatcher_new(scene->store, options, &dispatcher, error)) &&
        worked(scene, onelock_dispatcher_handle(dispatcher, scene->key, do_job, &runs, error)) &&
        worked(scene, onelock_dispatcher_run(dispatcher, error)) &&
        worked(scene,
               onelock_jobs_list(scene->store, scene->key, ONELOCK_JOB_DONE, count_job, &done, error))) {
        REQUIRE(runs == 1 && done == 1);
    }
    onelock_dispatcher_free(dispatcher);
}

CASE(dispatching_a_job, 0)
{
    if (the_backend != &file_backend && !(the_backend->abilities & (NATIVE_SQL | TABLE_SQL))) {
        skip();
    }
    starve(dispatch_a_job);
}
