/* The parts that need no store: schedules, timers, durations and URLs. */
#include "base/buffer.h"
#include "base/timer_heap.h"
#include "base/url.h"
#include "base/yield_pause.h"
#include "core/claim_timing.h"
#include "driver/driver.h"
#include "harness/check.h"

#define START (1000 * SECOND)

static intervals usual_intervals(void)
{
    return intervals_for(30 * SECOND, 3 * SECOND, false);
}

static void start_holding(claim_timing *timing, const intervals *intervals)
{
    *timing = (struct claim_timing){.confirm_by = NEVER, .limit = NEVER};
    assert_true(timing_grant(timing, intervals, START, START + SECOND));
}

static void a_lease_counts_from_before_its_request(void **state)
{
    (void)state;
    intervals intervals = usual_intervals();
    claim_timing held;
    start_holding(&held, &intervals);
    assert_in_range(timing_remaining(&held, START + SECOND), 28 * SECOND, 29 * SECOND - 1);
    nanos due;
    assert_int_equal(timing_next_action(&held, CLAIM_HELD, START + SECOND, &due), ACTION_NONE);
    assert_in_range(due - START, 6 * SECOND, 10 * SECOND);
    assert_int_equal(timing_next_action(&held, CLAIM_HELD, due, &due), ACTION_RENEW);
    held.renewal_pending = true;
    assert_int_equal(timing_next_action(&held, CLAIM_HELD, START + 20 * SECOND, &due), ACTION_NONE);
    assert_true(due < START + intervals.lease);
    assert_int_equal(timing_next_action(&held, CLAIM_HELD, due, &due), ACTION_EXPIRE_LEASE);
}

static void lost_is_final(void **state)
{
    (void)state;
    intervals intervals = usual_intervals();
    claim_timing held;
    start_holding(&held, &intervals);
    assert_int_equal(timing_remaining(&held, START + intervals.lease), 0);
    timing_renewed(&held, &intervals, START + 20 * SECOND, START + 21 * SECOND);
    assert_int_equal(timing_remaining(&held, START + 22 * SECOND), 0);
}

static void a_demoted_server_leaves_a_third_of_the_lease_and_the_timeout(void **state)
{
    (void)state;
    intervals intervals = intervals_for(30 * SECOND, 3 * SECOND, false);
    claim_timing held = {.limit = NEVER};
    assert_true(timing_grant(&held, &intervals, START, START));
    timing_demoted(&held, &intervals);
    assert_in_range(timing_remaining(&held, START), 12 * SECOND, 13 * SECOND);
    timing_renewed(&held, &intervals, START + 10 * SECOND, START + 10 * SECOND);
    assert_int_equal(timing_remaining(&held, START + 10 * SECOND), intervals.safe_lease);
}

static void a_nearly_spent_lease_is_no_grant(void **state)
{
    (void)state;
    intervals intervals = usual_intervals();
    claim_timing asking = {0};
    assert_false(timing_grant(&asking, &intervals, START, START + 16 * SECOND));
}

static void retries_back_off_to_a_cap(void **state)
{
    (void)state;
    intervals intervals = usual_intervals();
    claim_timing asking = {0};
    nanos pause = 0;
    for (int i = 0; i < 100; i++) {
        timing_failed(&asking, &intervals, START);
        assert_in_range(asking.next_request - START, pause, intervals.max_backoff);
        pause = asking.next_request - START;
    }
    assert_int_equal(pause, intervals.max_backoff);
}

static void timers_give_the_earliest_first(void **state)
{
    (void)state;
    timer all[100];
    timer_heap queue = {0};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i].due = NEVER;
    }
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        timer *moved = step % 3 == 0 && queue.first ? queue.first : &all[rand_r(&seed) % 100];
        timer_heap_set(&queue, moved, rand_r(&seed) % 4 ? rand_r(&seed) % 1000 : NEVER);
        nanos earliest = NEVER;
        for (size_t i = 0; i < COUNT_OF(all); i++) {
            earliest = earlier(earliest, all[i].due);
        }
        assert_int_equal(queue.first ? queue.first->due : NEVER, earliest);
    }
}

static void durations_are_read_as_people_write_them(void **state)
{
    (void)state;
    const struct {
        const char *text;
        int64_t ms;
    } good[] = {{"500ms", 500},    {"2s", 2000},       {"5m", 300000}, {"1h", 3600000},
                {"7d", 604800000}, {"1.5", 1500},      {".5", 500},    {"0", 0},
                {"0.0001", 1},     {"1h30m", 5400000}, {" 2 S ", 2000}};
    int64_t ms;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        EXPECT(ONELOCK_OK, onelock_parse_duration(good[i].text, &ms, &error));
        assert_int_equal(ms, good[i].ms);
    }
    const char *bad[] = {
        "", "s", "-1", "1x", "1,5", "1e3", "nan", "1h30", "1..2", "3651d", "99999999999999999999999d"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        EXPECT(ONELOCK_INVALID, onelock_parse_duration(bad[i], &ms, &error));
    }
}

static void a_url_is_taken_apart(void **state)
{
    (void)state;
    url url;
    EXPECT(ONELOCK_OK,
           url_parse(" Redis://me:p@ss%2F#@one:1,[::1]/a%20b?ttl=2s&prefix=x%26\r\n", &url, &error));
    assert_string_equal(url.scheme, "redis");
    assert_string_equal(url.user, "me");
    assert_string_equal(url.password, "p@ss/#");
    assert_int_equal(url.host_count, 2);
    assert_int_equal(url.hosts[0].port, 1);
    assert_string_equal(url.hosts[1].name, "::1");
    assert_string_equal(url.path, "/a b");
    assert_string_equal(url_get(&url, "prefix"), "x&");
    assert_string_equal(url.shown, "redis://one:1,[::1]/a%20b");
    url_free(&url);
}

static void a_bad_url_is_explained_without_its_password(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"", "empty"},
        {"/var/locks", "scheme"},
        {"gopher://:secret@host", "gopher"},
        {"memory://host", "no host"},
        {"memory://?colour=red", "colour"},
        {"memory://?ttl=soon", "soon"},
        {"memory://?ttl=1ms", "100ms"},
        {"memory://?ttl=1s&ttl=2s", "twice"},
        {"file://relative/path", "three slashes"},
        {"redis://:secret@host:0", "port"},
        {"redis://:secret@host/zero", "database"},
        {"redis://:secret@a,b", "one host"},
        {"redis://:secret%@host", "%25"},
        {"redis://:secret/secret@host", "%2F"},
        {"redis://me:secret?secret@host", "%3F"},
        {"redis://host?password=secret&secret", "%26"},
        {"redis://host?password_file=/nonexistent", "/nonexistent"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        onelock_store *store;
        onelock_error error;
        assert_int_equal(onelock_open(cases[i][0], NULL, &store, &error), ONELOCK_INVALID);
        assert_contains(error.message, cases[i][1]);
        assert_null(strstr(error.message, "secret"));
        assert_null(store);
    }
}

static void option_structs_of_other_versions_work(void **state)
{
    (void)state;
    onelock_store *store;
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_open("memory://", NULL, &store, &error));
    struct {
        onelock_options known;
        int64_t added;
    } newer = {.known.size = sizeof newer, .added = 1};
    EXPECT(ONELOCK_UNSUPPORTED, onelock_acquire(store, "key", &newer.known, &lock, &error));
    newer.known = (onelock_options){.size = offsetof(onelock_options, max_hold_ms), .max_hold_ms = -1};
    EXPECT(ONELOCK_OK, onelock_acquire(store, "key", &newer.known, &lock, &error));
    EXPECT(ONELOCK_OK, onelock_release(lock, &error));
    onelock_close(store);
}

static void a_driver_that_lacks_a_method_is_refused(void **state)
{
    (void)state;
    driver empty = {.reach = REACH_NETWORK, .options = (const char *const[]){NULL}};
    onelock_error error;
    assert_int_equal(driver_validate(&empty, "new", &error), ONELOCK_UNSUPPORTED);
    assert_contains(error.message, "the new driver lacks `open`");
}

static void a_buffer_grows_and_keeps_its_bytes(void **state)
{
    (void)state;
    buffer text = {0};
    for (int i = 0; i < 1000; i++) {
        assert_true(buffer_append_number(&text, i % 10));
    }
    buffer_consume(&text, 997);
    assert_true(buffer_append_text(&text, "!"));
    assert_string_equal(text.bytes, "789!");
    assert_null(buffer_reserve(&text, SIZE_MAX));
    assert_false(buffer_append_text(&text, "lost"));
    buffer_free(&text);
}

static void slow_yields_start_a_pause_that_grows_while_they_go_on(void **state)
{
    (void)state;
    const nanos slice = 3 * MILLISECOND;
    yield_pause pause = {0};
    yield_record(&pause, START, START + slice, 300);
    assert_false(yield_is_paused(&pause, START + slice));
    for (int thread = 0; thread < 10; thread++) {
        yield_record(&pause, START, START + slice, 10);
    }
    assert_true(yield_is_paused(&pause, START + slice));
    assert_false(yield_is_paused(&pause, START + slice + YIELD_PAUSE_MIN));
    for (int repeat = 0; repeat < 5; repeat++) {
        yield_record(&pause, pause.end, pause.end + slice, 10);
    }
    assert_int_equal(pause.length, YIELD_PAUSE_MAX);
    yield_record(&pause, pause.end + YIELD_PAUSE_MAX, pause.end + YIELD_PAUSE_MAX + slice, 10);
    assert_int_equal(pause.length, YIELD_PAUSE_MIN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lease_counts_from_before_its_request),
        cmocka_unit_test(lost_is_final),
        cmocka_unit_test(a_demoted_server_leaves_a_third_of_the_lease_and_the_timeout),
        cmocka_unit_test(a_nearly_spent_lease_is_no_grant),
        cmocka_unit_test(retries_back_off_to_a_cap),
        cmocka_unit_test(timers_give_the_earliest_first),
        cmocka_unit_test(durations_are_read_as_people_write_them),
        cmocka_unit_test(a_driver_that_lacks_a_method_is_refused),
        cmocka_unit_test(a_buffer_grows_and_keeps_its_bytes),
        cmocka_unit_test(slow_yields_start_a_pause_that_grows_while_they_go_on),
        cmocka_unit_test(a_url_is_taken_apart),
        cmocka_unit_test(a_bad_url_is_explained_without_its_password),
        cmocka_unit_test(option_structs_of_other_versions_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
