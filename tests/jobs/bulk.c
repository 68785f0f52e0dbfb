/* Counting, listing and changing more jobs than one page has. */
#include "jobs/fixture.h"

static void count_in_order(const onelock_job *job, void *data)
{
    int64_t *seen = data; /* how many, and the last id */
    REQUIRE(job->id > seen[1]);
    seen[0]++;
    seen[1] = job->id;
}

CASE(jobs_are_changed_in_bulk_by_type_and_state, 0)
{
    onelock_store *neighbour = open_queue("");
    add_text(neighbour, "t", "");
    onelock_store *store = open_queue("timeout=20s");
    add_many(store, "other", 2);
    add_many(store, "t", 4500);
    int64_t count;
    EXPECT(ONELOCK_OK, onelock_jobs_purge(store, NULL, ONELOCK_JOB_ANY, &count, &error));
    assert_int_equal(count, 0);
    EXPECT(ONELOCK_OK, onelock_jobs_cancel_all(store, "t", ONELOCK_JOB_ANY, &count, &error));
    assert_true(count == 4500 && counts_of(store, "t").cancelled == 4500 &&
                counts_of(store, "other").due == 2);
    int64_t seen[2] = {0};
    EXPECT(ONELOCK_OK, onelock_jobs_list(store, NULL, ONELOCK_JOB_CANCELLED, count_in_order, seen, &error));
    assert_int_equal(seen[0], 4500);
    EXPECT(ONELOCK_OK, onelock_jobs_retry_all(store, "t", ONELOCK_JOB_ANY, &count, &error));
    assert_int_equal(count, 0);
    EXPECT(ONELOCK_OK, onelock_jobs_retry_all(store, "t", ONELOCK_JOB_CANCELLED, &count, &error));
    assert_true(count == 4500 && counts_of(store, "t").due == 4500);
    EXPECT(ONELOCK_INVALID, onelock_jobs_purge(store, NULL, ONELOCK_JOB_RUNNING, &count, &error));
    EXPECT(ONELOCK_OK, onelock_jobs_purge(store, NULL, ONELOCK_JOB_WAITING, &count, &error));
    assert_true(count == 4502 && counts_of(store, "t").due == 0 && counts_of(neighbour, "t").due == 1);
}

CASE(counts_add_up_across_pages, 0)
{
    if (the_backend != &file_backend) {
        skip(); /* the sum is made in the library, and this store adds fastest */
    }
    onelock_store *store = open_queue("");
    add_many(store, "b", 20001);
    add_many(store, "a", 3);
    EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "b", true, &error));
    assert_true(counts_of(store, "b").due == 20001 && counts_of(store, "b").paused &&
                counts_of(store, "a").due == 3);
    EXPECT(ONELOCK_OK, onelock_jobs_purge(store, NULL, ONELOCK_JOB_WAITING, NULL, &error));
}

CASE(by_default_a_job_is_claimed_only_for_an_idle_worker, 0)
{
    onelock_store *store = open_queue("");
    add_many(store, "t", 8);
    fixture *busy = fixture_open(store, NULL, wait_for_latch);
    EVENTUALLY(busy->running == 5);
    fixture *idle = fixture_open(open_store(queue_options("").bytes), NULL, succeed);
    EVENTUALLY(counts_of(store, "t").done == 3);
    busy->latch_open = true;
    EXPECT(ONELOCK_OK, fixture_stop(idle, ONELOCK_FOREVER));
    EXPECT(ONELOCK_OK, fixture_stop(busy, ONELOCK_FOREVER));
}
