/* Test vectors for what is stored in etcd, and for what is parsed. */
#include "etcd_fixture.h"
#include "stores/etcd/connection.h"
#include "stores/etcd/layout.h"

#define SLICE(literal) ((slice){sizeof(literal) - 1, (uint8_t *)(literal)})
#define assert_key(key, literal) assert_true(same_slice(key_slice(&(key)), SLICE(literal)))

CASE(keys_match_their_vectors, 0)
{
    etcd_key key;
    key_of_entry("team:42", "00ff", 7, &key);
    assert_key(key, "team:42/onelock-00ff-7");
    key_of_entry("/a b/\xff%/", "00ff", UINT64_MAX, &key);
    assert_key(key, "/a b/\xff%//onelock-00ff-18446744073709551615");
    key_of_tombstone("a/b", "00ff", 7, &key);
    assert_key(key, "a/b\0onelock-ended-00ff-7");
    key_of_record("a/b", &key);
    assert_key(key, "a/b\0onelock-result");

    key_range range;
    range_of_queue("a", &range);
    assert_key(range.start, "a/");
    assert_key(range.end, "a0");
    range_of_prefix("a\xff", &range);
    assert_key(range.start, "a\xff");
    assert_key(range.end, "b");
    range_of_prefix("\xff", &range);
    assert_key(range.end, "\0");
    range_of_prefix("", &range);
    assert_key(range.start, "\0");
    assert_key(range.end, "\0");
}

CASE(a_key_is_in_one_queue_at_most, 0)
{
    assert_int_equal(queue_name_length(SLICE("a/694d7")), 1);
    assert_int_equal(queue_name_length(SLICE("a/b/694d7")), 3);
    assert_int_equal(queue_name_length(SLICE("a//694d7")), 2);
    assert_int_equal(queue_name_length(SLICE("a/b\0onelock-result")), 0);
    assert_int_equal(queue_name_length(SLICE("a")), 0);
    assert_int_equal(queue_name_length((slice){0}), 0);
    assert_int_equal(creator_of(SLICE("a/onelock-00ff-7")), CREATOR_ONELOCK);
    assert_int_equal(creator_of(SLICE("a/694d7")), CREATOR_ETCD_CLIENT);
    assert_int_equal(creator_of(SLICE("a/onelock-00ff-7/config")), CREATOR_UNKNOWN);
    assert_int_equal(creator_of(SLICE("a/")), CREATOR_UNKNOWN);
}

CASE(values_match_their_vectors, 0)
{
    char written[ENTRY_VALUE_SIZE];
    slice value = entry_value_write(written, 1700000000123,
                                    &(handle_identity){.pid = 42, .host_name = "web1"}, "nightly report");
    assert_true(same_slice(value, SLICE("onelock:1 1700000000123 42 web1 nightly report")));
    int64_t since_ms;
    holder read;
    assert_true(entry_value_parse(value, &since_ms, &read));
    assert_int_equal(since_ms, 1700000000123);
    assert_int_equal(read.pid, 42);
    assert_string_equal(read.host, "web1");
    assert_string_equal(read.label, "nightly report");
    for (size_t size = 0; size <= strlen("onelock:1 1700000000123 42"); size++) {
        assert_false(entry_value_parse((slice){size, value.data}, &since_ms, &read));
    }
    const char *damaged[] = {"onelock:2 1 2 h l", "onelock:1 -1 2 h l", "onelock:1 9999999999999999999 2 h l",
                             TEXT("onelock:1 1 2 %065d l", 0), TEXT("onelock:1 1 2 h %0129d", 0)};
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        assert_false(entry_value_parse((slice){strlen(damaged[i]), (uint8_t *)damaged[i]}, &since_ms, &read));
    }

    int64_t keep_ms;
    assert_int_equal(record_header_write(written, 500), 14);
    assert_string_equal(written, "onelock:1 500\n");
    assert_int_equal(record_header_parse(SLICE("onelock:1 500\nrest"), &keep_ms), 14);
    assert_int_equal(keep_ms, 500);
    assert_int_equal(record_header_parse(SLICE("onelock:1 500"), &keep_ms), 0);
}

CASE(frames_are_whole_partial_or_refused, 0)
{
    Pb__Grant grant = PB__GRANT__INIT;
    grant.ttl = 31;
    buffer frames = {0};
    assert_true(frame_append(&frames, &grant.base));
    assert_true(same_slice((slice){frames.size, (uint8_t *)frames.bytes}, SLICE("\0\0\0\0\2\x08\x1f")));
    slice message;
    for (size_t size = 0; size < frames.size; size++) {
        assert_int_equal(frame_parse(frames.bytes, size, &message), FRAME_PARTIAL);
    }
    assert_true(frame_append(&frames, &grant.base));
    assert_int_equal(frame_parse(frames.bytes, frames.size, &message), FRAME_WHOLE);
    assert_true(same_slice(message, SLICE("\x08\x1f")));
    buffer_free(&frames);
    assert_int_equal(frame_parse("\0\1\0\0\1", 5, &message), FRAME_TOO_LARGE);
    assert_int_equal(frame_parse("<html>", 6, &message), FRAME_MALFORMED);
}
