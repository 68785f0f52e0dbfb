/* Keys with characters that layout 1 escapes and Curator does not. The peer plays both Curator and a version
 * of onelock without aliases. */
#include "stores/zookeeper/layout.h"
#include "zookeeper_peer.h"

/* With a full-width colon. */
#define KEY                                                                                                  \
    "team\xef\xbc\x9a"                                                                                       \
    "42"
#define ESCAPED_NODE ZOOKEEPER_ROOT "/team%EF%BC%9A42"
#define ALIAS_NODE ZOOKEEPER_ROOT "/" KEY

static text peer_join(const char *parent)
{
    if (!peer_exists(parent)) {
        peer_create(parent, "", ZOO_PERSISTENT);
    }
    return peer_create(TEXT("%s/_c_ffffffff-ffff-4fff-bfff-ffffffffffff-lock-", parent), "10.0.0.1",
                       ZOO_EPHEMERAL_SEQUENTIAL);
}

static onelock_store *open_with_peer(const char *options)
{
    peer_connect();
    onelock_store *store = open_store(options);
    EXPECT(ONELOCK_OK, probe(store, "root"));
    return store;
}

CASE(a_key_keeps_its_name_exactly_where_the_server_allows_that, 0)
{
    /* The characters on each side of every boundary. */
    static const char *const characters[] = {"\x1f",
                                             " ",
                                             "~",
                                             "\x7f",
                                             "\xc2\x9f",
                                             "\xc2\xa0",
                                             "\xed\x9f\xbf",
                                             "\xee\x80\x80",
                                             "\xef\xa3\xbf",
                                             "\xef\xa4\x80",
                                             "\xef\xbf\xaf",
                                             "\xef\xbf\xb0",
                                             "\xef\xbf\xbf",
                                             "\xf0\x90\x80\x80"};
    onelock_store *store = open_with_peer("");
    for (size_t i = 0; i < COUNT_OF(characters); i++) {
        const char *key = TEXT("a%sb", characters[i]);
        bool allowed = peer_may_create(TEXT(ZOOKEEPER_ROOT "/trial-%s", key));
        assert_int_equal(has_alias(key) || strcmp(node_name_of(key).text, key) == 0, allowed);
        onelock_lock *lock = hold(store, key);
        assert_true(!allowed || peer_count_children(TEXT(ZOOKEEPER_ROOT "/%s", key)) == 1);
        release(lock);
    }
    assert_false(has_alias(KEY "/") || has_alias(KEY "%") || has_alias(KEY "\x01") || has_alias("\xef\xbc"));
    EXPECT(ONELOCK_OK,
           probe(open_url(TEXT("zookeeper://127.0.0.1:%d/a%%EF%%BC%%9A", the_port), NULL), "key"));
    peer_close();
}

CASE(a_hold_has_an_entry_under_both_names_and_leaves_none_behind, 0)
{
    onelock_store *store = open_with_peer(SHORT_TTL);
    onelock_lock *lock = hold(store, KEY);
    assert_true(peer_count_children(ESCAPED_NODE) == 1 && peer_count_children(ALIAS_NODE) == 1);
    onelock_info info = inspect(store, KEY);
    assert_true(info.held && !info.foreign && info.waiters == 0 && info.token == onelock_token(lock));
    assert_int_equal(count_listed(store, "", 0), 1);
    release(lock);
    assert_int_equal(peer_count_children(ESCAPED_NODE), 0);
    EVENTUALLY(!peer_exists(ALIAS_NODE));

    lock = hold(store, KEY);
    EXPECT(ONELOCK_OK, onelock_break(store, KEY, 0, NULL, &error));
    assert_true(peer_count_children(ESCAPED_NODE) == 0 && peer_count_children(ALIAS_NODE) == 0);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));

    lock = hold(store, KEY);
    peer_delete(TEXT(ALIAS_NODE "/%s", peer_only_child(ALIAS_NODE).bytes));
    EVENTUALLY(!onelock_held(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    peer_close();
}

CASE(a_holder_under_either_name_keeps_the_key_busy, 0)
{
    static outcome wait;
    const char *parents[] = {ALIAS_NODE, ESCAPED_NODE};
    onelock_store *store = open_with_peer("");
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        text theirs = peer_join(parents[i]);
        EXPECT(ONELOCK_BUSY, probe(store, KEY));
        assert_int_equal(peer_count_children(ESCAPED_NODE) + peer_count_children(ALIAS_NODE), 1);
        assert_int_equal(count_listed(store, "", ONELOCK_FORCE), 1);
        start_wait(store, KEY, &wait);
        EVENTUALLY(peer_count_children(parents[i]) == 2);
        onelock_info info = inspect(store, KEY);
        assert_true(info.held && info.foreign && info.waiters == 1);
        EXPECT(ONELOCK_DENIED, onelock_break(store, KEY, 0, NULL, &error));
        assert_int_equal(wait.calls, 0);
        EXPECT(ONELOCK_OK, onelock_break(store, KEY, ONELOCK_FORCE, NULL, &error));
        assert_false(peer_exists(theirs.bytes));
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        release(wait.lock);
    }
    peer_close();
}

CASE(a_waiter_that_loses_one_node_gives_up_the_other, 0)
{
    static outcome waits[2];
    onelock_store *store = open_with_peer(SHORT_TTL);
    text theirs = peer_join(ALIAS_NODE);
    start_wait(store, KEY, &waits[0]);
    EVENTUALLY(peer_count_children(ALIAS_NODE) == 2);
    text first = peer_only_child(ESCAPED_NODE);
    start_wait(open_store(""), KEY, &waits[1]);
    EVENTUALLY(peer_count_children(ESCAPED_NODE) == 2);
    /* As `break` of a version without aliases does. The two waiters are now ahead of each other. */
    peer_delete(TEXT("%s/%s", ESCAPED_NODE, first.bytes));
    peer_delete(theirs.bytes);
    for (size_t i = COUNT_OF(waits); i-- > 0;) {
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        release(waits[i].lock);
    }
    peer_close();
}

CASE(a_lost_reply_about_the_alias_leaves_no_node, 0)
{
    relay *relay;
    onelock_store *store = open_relayed("", &relay);
    relay_drop_reply_to(relay, KEY);
    onelock_lock *lock = hold_when_free(store, KEY);
    relay_drop_reply_to(relay, KEY);
    onelock_release(lock, NULL);
    assert_int_equal(relay_caught(relay), 2);
    release(hold_when_free(open_store(""), KEY));
}
