/* Test vectors for what is stored in etcd, and for what is parsed. */
#include "etcd_cases.h"
#include "stores/etcd/frames.h"
#include "stores/etcd/layout.h"

#define SLICE(literal) ((slice){sizeof(literal) - 1, (uint8_t *)(literal)})
#define assert_key(key, literal) assert_true(same_slice(key_slice(&(key)), SLICE(literal)))

CASE(keys_match_their_vectors, 0)
{
    etcd_key key;
    key_of_place("team:42", "00ff", 7, &key);
    assert_key(key, "team:42/onelock-00ff-7");
    key_of_place("/a b/\xff%/", "00ff", UINT64_MAX, &key);
    assert_key(key, "/a b/\xff%//onelock-00ff-18446744073709551615");
    key_of_tombstone("a/b", "00ff", 7, &key);
    assert_key(key, "a/b\0onelock-ended-00ff-7");
    key_of_record("a/b", &key);
    assert_key(key, "a/b\0onelock-result");

    key_span span;
    span_of_line("a", &span);
    assert_key(span.start, "a/");
    assert_key(span.end, "a0");
    span_of_prefix("a\xff", &span);
    assert_key(span.start, "a\xff");
    assert_key(span.end, "b");
    span_of_prefix("\xff", &span);
    assert_key(span.end, "\0");
    span_of_prefix("", &span);
    assert_key(span.start, "\0");
    assert_key(span.end, "\0");
}

CASE(a_key_stands_in_one_line_at_most, 0)
{
    assert_int_equal(line_name_length(SLICE("a/694d7")), 1);
    assert_int_equal(line_name_length(SLICE("a/b/694d7")), 3);
    assert_int_equal(line_name_length(SLICE("a//694d7")), 2);
    assert_int_equal(line_name_length(SLICE("a/b\0onelock-result")), 0);
    assert_int_equal(line_name_length(SLICE("a")), 0);
    assert_int_equal(line_name_length((slice){0}), 0);
    assert_int_equal(maker_of(SLICE("a/onelock-00ff-7")), MADE_BY_ONELOCK);
    assert_int_equal(maker_of(SLICE("a/694d7")), MADE_BY_ETCD_CLIENT);
    assert_int_equal(maker_of(SLICE("a/onelock-00ff-7/config")), MADE_BY_UNKNOWN);
    assert_int_equal(maker_of(SLICE("a/")), MADE_BY_UNKNOWN);
}

CASE(values_match_their_vectors, 0)
{
    char written[HOLDER_SIZE];
    slice value = holder_format(&(holder){1700000000123, 42, "web1", "nightly report"}, written);
    assert_true(same_slice(value, SLICE("onelock:1 1700000000123 42 web1 nightly report")));
    holder read;
    assert_true(value_parse(value.data, value.len, &read));
    assert_int_equal(read.since_ms, 1700000000123);
    assert_int_equal(read.pid, 42);
    assert_string_equal(read.host, "web1");
    assert_string_equal(read.label, "nightly report");
    for (size_t size = 0; size < value.len - strlen(read.label); size++) {
        assert_false(value_parse(value.data, size, &(holder){0}));
    }
    const char *damaged[] = {"onelock:2 1 2 h l", "onelock:1 -1 2 h l", "onelock:1 9999999999999999999 2 h l",
                             TEXT("onelock:1 1 2 %065d l", 0), TEXT("onelock:1 1 2 h %0129d", 0)};
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        assert_false(value_parse((const uint8_t *)damaged[i], strlen(damaged[i]), &read));
    }

    int64_t keep_ms;
    assert_int_equal(record_header_format(500, written), 14);
    assert_string_equal(written, "onelock:1 500\n");
    assert_int_equal(record_header_parse((const uint8_t *)"onelock:1 500\nrest", 18, &keep_ms), 14);
    assert_int_equal(keep_ms, 500);
    assert_int_equal(record_header_parse((const uint8_t *)"onelock:1 500\n", 13, &keep_ms), 0);
}

CASE(frames_are_whole_partial_or_refused, 0)
{
    Pb__Grant grant = PB__GRANT__INIT;
    grant.ttl = 31;
    buffer frames = {0};
    assert_true(frame_append(&frames, &grant.base));
    assert_true(same_slice((slice){frames.size, frames.bytes}, SLICE("\0\0\0\0\2\x08\x1f")));
    slice message;
    for (size_t size = 0; size < frames.size; size++) {
        assert_int_equal(frame_parse(frames.bytes, size, &message), FRAME_PARTIAL);
    }
    assert_true(frame_append(&frames, &grant.base));
    assert_int_equal(frame_parse(frames.bytes, frames.size, &message), FRAME_WHOLE);
    assert_true(same_slice(message, SLICE("\x08\x1f")));
    frames_free(&frames);
    assert_int_equal(frame_parse((const uint8_t *)"\0\1\0\0\1", 5, &message), FRAME_TOO_LARGE);
    assert_int_equal(frame_parse((const uint8_t *)"<html>", 6, &message), FRAME_MALFORMED);
}
