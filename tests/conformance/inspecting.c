/* Inspecting, listing, breaking and the event hook. */
#include "harness/runner.h"

CASE(inspecting_tells_who_holds_and_how_many_wait, SHOWS_HOLDER)
{
    static outcome waits[2];
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    assert_false(inspect(contender, "key").held);
    int64_t before = time(NULL);
    onelock_lock *lock = hold_with(store, "key", ONELOCK_OPTIONS(.label = "nightly report\n%s"));
    start_wait(contender, "key", &waits[0]);
    start_wait(contender, "key", &waits[1]);
    await_waiters(contender, "key", 2);

    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_inspect(contender, "key", &report, &error));
    const onelock_info *info = onelock_report_at(report, 0);
    char host[256];
    gethostname(host, sizeof host);
    assert_true(info->held && !info->foreign);
    assert_string_equal(info->key, "key");
    assert_string_equal(info->host, host);
    assert_string_equal(info->label, "nightly report\n%s");
    assert_int_equal(info->pid, getpid());
    assert_int_equal(info->token, onelock_token(lock));
    assert_in_range(info->since_ms / 1000, before - 1, time(NULL) + 1);
    assert_null(onelock_report_at(report, 1));
    onelock_report_free(report);
    release(lock);
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        release(waits[i].lock);
    }
}

/* Each claim as "LABEL ", if its host, process and time are right. */
static text claims_of(onelock_store *store, bool holding, int64_t not_before)
{
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_inspect(store, "key", &report, &error));
    const onelock_info *info = onelock_report_at(report, 0);
    char host[256];
    gethostname(host, sizeof host);
    text labels = {""};
    char *end = labels.bytes;
    for (size_t i = 0; i < (holding ? info->holding_count : info->waiting_count); i++) {
        const onelock_claim *claim = (holding ? info->holding : info->waiting)[i];
        int64_t since = claim->since_ms / 1000;
        if (strcmp(claim->host, host) == 0 && claim->pid == getpid() && since >= not_before - 2 &&
            since <= time(NULL) + 1) {
            end += sprintf(end, "%s ", claim->label);
        }
    }
    onelock_report_free(report);
    return labels;
}

static bool names_both(text labels, const char *first, const char *second)
{
    return strlen(labels.bytes) == strlen(first) + strlen(second) + 2 && strstr(labels.bytes, first) &&
           strstr(labels.bytes, second);
}

static int64_t waiting_since(onelock_store *store)
{
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_inspect(store, "key", &report, &error));
    const onelock_info *info = onelock_report_at(report, 0);
    int64_t since_ms = info->waiting_count ? info->waiting[0]->since_ms : 0;
    onelock_report_free(report);
    return since_ms;
}

CASE(inspecting_names_the_holder_and_each_waiter, 0)
{
    static outcome waits[2];
    int64_t before = time(NULL);
    onelock_store *store = open_store("");
    onelock_lock *lock = hold_with(store, "key", ONELOCK_OPTIONS(.label = "holder"));
    onelock_store *other = the_backend->abilities & SHARED ? open_store(SHORT_TTL) : store;
    start_acquire(other, "key", ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .label = "far\n1 'x'"),
                  &waits[0]);
    EVENTUALLY(strcmp(claims_of(store, false, before).bytes, "far\n1 'x' ") == 0);
    int64_t since_ms = waiting_since(store);
    start_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .label = "near"), &waits[1]);
    assert_true(names_both(claims_of(store, false, before), "far\n1 'x'", "near"));
    EVENTUALLY(strcmp(claims_of(store, true, before).bytes, "holder ") == 0);
    /* The start of a wait stays when its entry is renewed. */
    THROUGHOUT(SHORT_TTL_MS, waiting_since(store) <= since_ms + 500 + the_backend->granularity_ms);
    release(lock);
    EVENTUALLY(waits[0].calls || waits[1].calls);
    size_t first = waits[0].calls ? 0 : 1;
    EVENTUALLY(strcmp(claims_of(store, true, before).bytes, first ? "near " : "far\n1 'x' ") == 0 &&
               strcmp(claims_of(store, false, before).bytes, first ? "far\n1 'x' " : "near ") == 0);
    release(waits[first].lock);
    EXPECT(ONELOCK_OK, await_outcome(&waits[!first]));
    release(waits[!first].lock);
}

CASE(inspecting_names_each_shared_holder, SHARED_LOCKS)
{
    int64_t before = time(NULL);
    onelock_store *store = open_store("");
    onelock_lock *first = hold_with(store, "key", ONELOCK_OPTIONS(.label = "one", .shared = true));
    onelock_lock *second =
        hold_with(open_contender(store), "key", ONELOCK_OPTIONS(.label = "two", .shared = true));
    assert_true(names_both(claims_of(store, true, before), "one", "two"));
    release(first);
    release(second);
}

static text listed(onelock_store *store, const char *prefix)
{
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_list(store, prefix, 0, &report, &error));
    text keys = {""};
    char *end = keys.bytes;
    for (size_t i = 0; i < onelock_report_count(report); i++) {
        end += sprintf(end, "%s ", onelock_report_at(report, i)->key);
    }
    onelock_report_free(report);
    return keys;
}

CASE(listing_takes_its_prefix_as_text, 0)
{
    onelock_store *store = open_store("prefix=[app]");
    if (!(onelock_store_features(store) & ONELOCK_LISTS)) {
        skip();
    }
    onelock_lock *lock;
    const char *keys[] = {"user:2", "user:1", "team:1", "u*", "u_", "u%", "u\\"};
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, COUNT_OF(keys), NULL, &lock, &error));
    if (the_backend->abilities & NATIVE_SQL) {
        EVENTUALLY(count_listed(store, "", 0) == COUNT_OF(keys));
    }
    assert_string_equal(listed(store, "user:").bytes, "user:1 user:2 ");
    for (size_t i = 2; i < COUNT_OF(keys); i++) {
        assert_string_equal(listed(store, keys[i]).bytes, TEXT("%s ", keys[i]));
    }
    assert_string_equal(listed(store, "User").bytes, "");
    release(lock);
    assert_string_equal(listed(store, "").bytes, "");
}

CASE(breaking_tells_the_holder_and_lets_the_waiter_in, 0)
{
    static outcome loss;
    static outcome wait;
    onelock_store *store = open_store("ttl=6s");
    onelock_store *contender = open_contender(store);
    bool broken = true;
    EXPECT(ONELOCK_OK, onelock_break(contender, "key", 0, &broken, &error));
    assert_false(broken);
    onelock_lock *lock =
        hold_with(store, "key", ONELOCK_OPTIONS(.on_lost = record_outcome, .on_lost_data = &loss));
    start_wait(contender, "key", &wait);
    await_waiters(contender, "key", 1);
    int64_t began = now_ms();
    EXPECT(ONELOCK_OK, onelock_break(contender, "key", 0, &broken, &error));
    assert_true(broken);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    EXPECT(ONELOCK_LOST, await_outcome(&loss));
    assert_in_range(now_ms() - began, 0, 6000 / 3 + 3000);
    assert_true(onelock_token(wait.lock) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(wait.lock);
}

CASE(a_release_finds_out_about_a_break, 0)
{
    onelock_store *store = open_store("ttl=1h");
    onelock_lock *lock = hold(store, "key");
    EXPECT(ONELOCK_OK, onelock_break(open_contender(store), "key", 0, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
}

typedef struct event_log {
    atomic_size_t count;
    onelock_event events[8];
} event_log;

static void write_down(const onelock_event *event, void *data)
{
    event_log *event_log = data;
    if (strcmp(event->key, "key") == 0 && event_log->count < COUNT_OF(event_log->events)) {
        event_log->events[event_log->count] = *event;
        event_log->count++;
    }
}

CASE(the_hook_hears_of_each_event_with_its_times, 0)
{
    static event_log event_log;
    onelock_store *store =
        open_url(store_url("").bytes, ONELOCK_CONFIG(.on_event = write_down, .on_event_data = &event_log));
    onelock_lock *lock = hold(store, "key");
    onelock_lock *second;
    EXPECT(ONELOCK_BUSY, onelock_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = 30), &second, &error));
    EXPECT(ONELOCK_OK, onelock_break(store, "key", 0, NULL, &error));
    EVENTUALLY(event_log.count == 3);
    uint64_t token = onelock_token(lock);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));

    const onelock_event_kind kinds[] = {ONELOCK_EVENT_GRANTED, ONELOCK_EVENT_BUSY, ONELOCK_EVENT_LOST,
                                        ONELOCK_EVENT_RELEASED};
    assert_int_equal(event_log.count, COUNT_OF(kinds));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_int_equal(event_log.events[i].kind, kinds[i]);
        assert_int_equal(event_log.events[i].token, kinds[i] == ONELOCK_EVENT_BUSY ? 0 : token);
    }
    assert_true(event_log.events[1].wait_us >= 30000);
    assert_true(event_log.events[2].hold_us >= 30000);
    assert_true(event_log.events[3].hold_us >= event_log.events[2].hold_us);
}

static atomic_int hooks_running;

static void dawdle(const onelock_event *event, void *data)
{
    (void)event;
    (void)data;
    hooks_running++;
    usleep(100000);
    hooks_running--;
}

static bool be_refused_or_close(size_t index, void *store)
{
    if (index == 0) {
        return probe(store, "key") == ONELOCK_BUSY;
    }
    EVENTUALLY(hooks_running == 1);
    close_store(store);
    return hooks_running == 0;
}

CASE(a_close_waits_for_the_hook, SHARED)
{
    onelock_lock *lock = hold(open_store(""), "key");
    on_threads(2, be_refused_or_close, open_url(store_url("").bytes, ONELOCK_CONFIG(.on_event = dawdle)));
    release(lock);
}

static void count_event(const onelock_event *event, void *counts)
{
    bool names_key = event->key_count == 1 && strcmp(event->key, "key") == 0;
    bool has_cause = event->status == ONELOCK_UNAVAILABLE && *event->message;
    bool is_whole = event->kind == ONELOCK_EVENT_RENEWAL_FAILED
                        ? names_key && has_cause
                        : event->kind != ONELOCK_EVENT_REPLAYED || names_key;
    ((atomic_int *)counts)[event->kind] += is_whole;
}

CASE(the_hook_hears_of_a_failed_renewal_and_the_end_of_an_outage, NETWORKED | OUTLIVES_CONNECTION)
{
    static atomic_int counts[ONELOCK_EVENT_REPLAYED + 1];
    relay *relay;
    open_relayed("", &relay);
    const char *url = TEXT("%stimeout=1s", the_backend->url(relay_port(relay)).bytes);
    onelock_store *store = open_url(url, ONELOCK_CONFIG(.on_event = count_event, .on_event_data = counts));
    onelock_lock *lock = hold(store, "key");
    relay_set(relay, RELAY_CUT);
    EVENTUALLY(onelock_renew(lock, NULL) == ONELOCK_UNAVAILABLE);
    EXPECT(ONELOCK_UNAVAILABLE, onelock_renew(lock, &error));
    EVENTUALLY(counts[ONELOCK_EVENT_OUTAGE] == 1 && counts[ONELOCK_EVENT_RENEWAL_FAILED] == 1);
    assert_int_equal(counts[ONELOCK_EVENT_RECOVERED], 0);
    relay_set(relay, RELAY_FORWARD);
    EVENTUALLY(onelock_renew(lock, NULL) == ONELOCK_OK);
    EVENTUALLY(counts[ONELOCK_EVENT_RECOVERED] == counts[ONELOCK_EVENT_OUTAGE]);
    release(lock);
}

static bool succeed(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)result, (void)data;
    return true;
}

CASE(the_hook_hears_of_a_replayed_result, 0)
{
    static atomic_int counts[ONELOCK_EVENT_REPLAYED + 1];
    onelock_store *store = open_url(store_url("prefix=replayed:").bytes,
                                    ONELOCK_CONFIG(.on_event = count_event, .on_event_data = counts));
    for (int replays = 0; replays < 3; replays++) {
        EXPECT(ONELOCK_OK, onelock_once(store, "key", NULL, succeed, NULL, NULL, &error));
        assert_int_equal(counts[ONELOCK_EVENT_REPLAYED], replays);
    }
    EXPECT(ONELOCK_OK, onelock_forget(store, "key", NULL, &error));
}
