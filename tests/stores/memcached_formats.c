/* Test vectors for what is stored in memcached, and for what is parsed. */
#include "harness/runner.h"
#include "stores/memcached/layout.h"
#include "stores/memcached/reply.h"

#define SIZED(literal) (literal), sizeof(literal) - 1

CASE(keys_match_their_vectors, 0)
{
    char longest[ITEM_KEY_MAX + 2] = "";
    memset(longest, 'k', ITEM_KEY_MAX);
    const char *plain[] = {"team:42", "caf\xc3\xa9\xff", "onelock", "{a}/%", longest};
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        assert_string_equal(item_key_of(ITEM_LOCK, plain[i]).text, plain[i]);
    }
    longest[ITEM_KEY_MAX] = 'k';
    assert_string_equal(item_key_of(ITEM_LOCK, longest).text,
                        "onelock:1:k:3b8059c637939a483bdc7beef09f11b566581be6d14e25083b3041b77717de02");
    assert_string_equal(item_key_of(ITEM_LOCK, "a b").text,
                        "onelock:1:k:c8687a08aa5d6ed2044328fa6a697ab8e96dc34291e8c2034ae8c38e6fcc6d65");
    assert_string_equal(item_key_of(ITEM_LOCK, "onelock:1:k:").text,
                        "onelock:1:k:53ef2a9f0a40e314440fd670d720a17dede98162cf9969caa61c1692309b0c00");
    assert_string_equal(item_key_of(ITEM_WAITERS, "team:42").text,
                        "onelock:1:w:6ccdcad717babcff748ddcb8d9efb0e27588503f05bad0009fff2463bf613fdc");
    assert_string_equal(item_key_of(ITEM_RECORD, "team:42").text,
                        "onelock:1:r:6ccdcad717babcff748ddcb8d9efb0e27588503f05bad0009fff2463bf613fdc");
}

CASE(a_locks_value_matches_its_vector, 0)
{
    static const char vector[] = "onelock:1 00ff:7 99 0 1700000000 42 web1 nightly report";
    char bytes[LOCK_VALUE_SIZE];
    lock_value value = {"00ff:7", 99, 0, 1700000000, {SIZED("42 web1 nightly report")}};
    assert_true(cursor_equals(lock_value_format(&value, bytes), vector));
    value = (lock_value){0};
    assert_true(lock_value_parse(SIZED(vector), &value));
    assert_true(cursor_equals(lock_value_format(&value, bytes), vector));
    for (size_t size = 0; size < strlen(vector) - strlen("web1 nightly report"); size++) {
        assert_false(lock_value_parse(vector, size, &value));
    }
    static const char guard[] = "onelock:1  0 1700000030 0 0  ";
    assert_true(cursor_equals(lock_value_format(&(lock_value){.guarded_until = 1700000030}, bytes), guard));
    assert_true(lock_value_parse(SIZED(guard), &value) && !*value.claim);
}

CASE(a_list_of_waiters_drops_the_expired_and_is_bounded, 0)
{
    static waiter_list list;
    waiter_list_parse((cursor){SIZED("onelock:1 100 old:1\n130 own:1\njunk\n120 live:1\n")}, "own:1", 100,
                      &list);
    assert_true(cursor_equals((cursor){list.bytes, list.size}, "onelock:1 120 live:1\n"));
    assert_int_equal(list.own_until, 130);
    while (waiter_list_add(&list, TEXT("%0*d", CLAIM_ID_SIZE - 1, 0), INT64_MAX)) {
        REQUIRE(list.size < sizeof list.bytes);
    }
    assert_int_equal(list.count, WAITERS_MAX);
}

CASE(a_reply_is_read_only_when_it_is_whole, 0)
{
    static const char value[] = "VA 4 c77 t30\r\na\r\nb\r\n";
    reply reply;
    for (size_t size = 0; size < strlen(value); size++) {
        assert_int_equal(reply_parse(value, size, &reply), 0);
    }
    assert_int_equal(reply_parse(SIZED(value), &reply), strlen(value));
    assert_true(reply.kind == REPLY_VALUE && reply.cas == 77 && reply.seconds_left == 30);
    assert_true(cursor_equals(reply.body, "a\r\nb"));
    assert_int_equal(reply_parse(SIZED("HD t-1\r\nEN\r\n"), &reply), 8);
    assert_int_equal(reply.seconds_left, -1);
    assert_int_equal(reply_parse(SIZED("STAT pid 1\r\nSTAT time 5\r\nEND\r\n"), &reply), 30);
    assert_true(cursor_equals(reply_statistic(&reply, "time"), "5"));

    const char *foreign[] = {"HTTP/1.1 400\r\n", "-ERR\r\n", "VA x\r\n", "VA 1\r\nabc", "VA 9999999999\r\n"};
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        assert_int_equal(reply_parse(foreign[i], strlen(foreign[i]), &reply), -1);
    }
}
