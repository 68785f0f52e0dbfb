/* Sentinels that disagree, or cannot be reached. Each is configured with its answer, and they
 * cannot exchange messages. */
#include "harness/runner.h"
#include "servers/redis_node.h"
#include "stores/redis_account.h"

enum {
    A,
    B,
    C,
    SENTINELS
};

static redis_node old_primary;
static redis_node new_primary;
static redis_node sentinels[SENTINELS];

static void stop_all(void)
{
    for (size_t i = 0; i < SENTINELS; i++) {
        node_discard(&sentinels[i]);
    }
    node_discard(&old_primary);
    node_discard(&new_primary);
}

/* Sentinels exchange messages with PUBLISH, so this keeps them apart. */
#define NO_GOSSIP "user default on nopass ~* &* +@all -publish\n"

static void start_sentinel(size_t index, const redis_node *primary, int epoch, const char *more)
{
    redis_node *sentinel = &sentinels[index];
    node_kill(sentinel);
    char *end = sentinel->settings.bytes;
    end += sprintf(end,
                   NO_GOSSIP "sentinel myid %040zu\nsentinel monitor name 127.0.0.1 %d 3\n"
                             "sentinel config-epoch name %d\n%s",
                   index, primary->port, epoch, more);
    for (size_t i = 0; i < SENTINELS; i++) {
        if (i != index) {
            end += sprintf(end, "sentinel known-sentinel name 127.0.0.1 %d %040zu\n", sentinels[i].port, i);
        }
    }
    node_start(sentinel);
}

static void start_all(void)
{
    stop_all();
    format_text(&old_primary.settings, NO_GOSSIP);
    format_text(&new_primary.settings, NO_GOSSIP);
    node_start(&old_primary);
    node_start(&new_primary);
    for (size_t i = 0; i < SENTINELS; i++) {
        sentinels[i].kind = REDIS_SENTINEL;
        node_choose_ports(&sentinels[i]);
    }
    for (size_t i = 0; i < SENTINELS; i++) {
        start_sentinel(i, &old_primary, 0, "");
    }
}

/* `listed` has a letter for each sentinel of the URL. A lower-case letter gives it by another name. */
static text url_listing(const char *listed, const char *options)
{
    text url;
    char *end = stpcpy(url.bytes, "redis+sentinel://");
    for (; *listed; listed++) {
        bool by_name = *listed >= 'a';
        end += sprintf(end, "%s:%d%s", by_name ? "localhost" : "127.0.0.1",
                       sentinels[*listed - (by_name ? 'a' : 'A')].port, listed[1] ? "," : "");
    }
    sprintf(end, "/name?%s", options);
    return url;
}

static bool grants_on(onelock_store *store, redis_node *primary)
{
    onelock_lock *lock = NULL;
    bool is_there = onelock_acquire(store, "probe", NULL, &lock, NULL) == ONELOCK_OK &&
                    node_number(primary, "EXISTS probe") == 1;
    onelock_release(lock, NULL);
    return is_there;
}

static bool url_leads_to(const char *listed, redis_node *primary)
{
    return grants_on(open_url(url_listing(listed, "").bytes, NULL), primary);
}

CASE(all_clients_follow_the_majority_and_holders_on_the_old_primary_are_notified, 0)
{
    const char *lists[] = {"ABC", "CBA", "A", "aA"};
    onelock_store *stores[COUNT_OF(lists)];
    onelock_lock *locks[COUNT_OF(lists)];
    start_all();
    onelock_store *idle = open_url(url_listing("ABC", "timeout=1s").bytes, NULL);
    EVENTUALLY(grants_on(idle, &old_primary));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        stores[i] = open_url(url_listing(lists[i], "ttl=6s&timeout=1s").bytes, NULL);
        locks[i] = hold_when_free(stores[i], lists[i]);
    }
    start_sentinel(B, &new_primary, 1, "");
    start_sentinel(C, &new_primary, 1, "");
    int64_t changed_ms = now_ms();
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        EVENTUALLY(!onelock_held(locks[i]));
        /* Promise 4 gives 3 s. */
        assert_in_range(now_ms() - changed_ms, 0, 4000);
    }
    assert_false(grants_on(idle, &old_primary));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        EXPECT(ONELOCK_LOST, onelock_release(locks[i], &error));
        EVENTUALLY(grants_on(stores[i], &new_primary));
        assert_true(url_leads_to(lists[i], &new_primary));
    }
    findings found = findings_of(url_listing("A", "").bytes);
    assert_contains(found.warnings, "1 of 3 sentinels name another primary");
    assert_contains(found.identity,
                    TEXT("address=127.0.0.1:%d\ndatabase=0\nprimary=name\n", new_primary.port));
    stop_all();
}

CASE(without_a_majority_the_highest_epoch_wins_and_a_tie_is_refused, 0)
{
    start_all();
    start_sentinel(B, &new_primary, 1, "");
    assert_true(url_leads_to("BAC", &old_primary));
    node_kill(&sentinels[C]);
    assert_true(url_leads_to("ABC", &new_primary) && url_leads_to("A", &new_primary));
    start_sentinel(B, &new_primary, 0, "");
    expect_try_error(ONELOCK_UNAVAILABLE, "name different primaries", url_listing("ABC", "").bytes);
    stop_all();
}

CASE(a_minority_does_not_switch_a_handle_back_to_the_old_primary, 0)
{
    start_all();
    start_sentinel(B, &new_primary, 1, "");
    start_sentinel(C, &new_primary, 1, "");
    onelock_store *store = open_url(url_listing("ABC", "timeout=1s").bytes, NULL);
    EVENTUALLY(grants_on(store, &new_primary));
    node_kill(&sentinels[B]);
    node_kill(&sentinels[C]);
    THROUGHOUT(700, !grants_on(store, &old_primary));
    assert_true(grants_on(store, &new_primary));
    assert_true(warns_of(url_listing("ABC", "").bytes, "only 1 of 3 sentinels answer"));
    stop_all();
}

static bool sees_down(size_t index, const char *instances)
{
    return node_reply_has(&sentinels[index], "s_down", "SENTINEL %s name", instances);
}

/* The client is on the old primary's side of the partition. */
CASE(a_sentinel_that_has_lost_the_others_and_a_replica_is_not_followed, 0)
{
    start_all();
    node_kill(&sentinels[B]);
    node_kill(&sentinels[C]);
    node_kill(&new_primary);
    start_sentinel(A, &old_primary, 0, "sentinel down-after-milliseconds name 100\n");
    EVENTUALLY(sees_down(A, "sentinels"));
    assert_true(url_leads_to("ABC", &old_primary));
    start_sentinel(
        A, &old_primary, 0,
        TEXT("sentinel down-after-milliseconds name 100\nsentinel known-replica name 127.0.0.1 %d\n",
             new_primary.port));
    EVENTUALLY(sees_down(A, "sentinels") && sees_down(A, "replicas"));
    expect_try_error(ONELOCK_UNAVAILABLE, "1 of 3 sentinels answered", url_listing("A", "").bytes);
    start_sentinel(B, &old_primary, 0, "");
    assert_true(url_leads_to("A", &old_primary));
    stop_all();
}

CASE(silent_sentinels_outside_the_url_do_not_make_it_fail, 0)
{
    start_all();
    process_freeze(sentinels[B].pid);
    process_freeze(sentinels[C].pid);
    assert_true(url_leads_to("A", &old_primary));
    stop_all();
}

CASE(an_account_that_may_only_ask_for_the_address_counts_the_urls_sentinels, 0)
{
    start_all();
    start_sentinel(B, &new_primary, 1, "");
    start_sentinel(C, &new_primary, 1, "");
    for (size_t i = 0; i < SENTINELS; i++) {
        node_text(&sentinels[i], "ACL SETUSER asker on >secret +sentinel|get-master-addr-by-name");
    }
    text url = url_listing("ABC", "sentinel_username=asker&sentinel_password=secret");
    assert_true(grants_on(open_url(url.bytes, NULL), &new_primary));
    assert_contains(findings_of(url.bytes).unchecked, "whether the URL lists every sentinel");
    stop_all();
}
