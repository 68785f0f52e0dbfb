/* Test vectors for what is stored in ZooKeeper, and for what is parsed. */
#include "harness/runner.h"
#include "stores/zookeeper/four_letter.h"
#include "stores/zookeeper/layout.h"

#define CURSOR(literal) ((cursor){(literal), sizeof(literal) - 1})

CASE(node_names_match_their_vectors, 0)
{
    static const char *const vectors[][2] = {
        {"team:42", "team:42"},
        {"a b{c}*\\", "a b{c}*\\"},
        {"caf\xc3\xa9 \xe9\x94\x81", "caf\xc3\xa9 \xe9\x94\x81"},
        {"...", "..."},
        {".", "%2E"},
        {"..", "%2E%2E"},
        {"/a/b", "%2Fa%2Fb"},
        {"%2F", "%252F"},
        {"%results", "%25results"},
        {"\x01\n\x7f", "%01%0A%7F"},
        {"\xc2\x9f", "%C2%9F"},
        {"caf\xe9", "caf%E9"},
        {"\xc0\xaf", "%C0%AF"},
        {"\xed\xa0\x80", "%ED%A0%80"},
        {"a\xef\xbc\x9a", "a%EF%BC%9A"},
        {"\xef\xbf\xbd", "%EF%BF%BD"},
        {"\xf0\x9f\x94\x92", "%F0%9F%94%92"},
    };
    onelock_store *store = open_store("");
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        assert_string_equal(node_name_of(vectors[i][0]).text, vectors[i][1]);
        char name[NAME_LENGTH_MAX + 1];
        assert_true(node_name_parse((cursor){vectors[i][1], strlen(vectors[i][1])}, name));
        assert_string_equal(name, vectors[i][0]);
        EXPECT(ONELOCK_OK, probe(store, name));
    }
    assert_int_equal(record_bucket_of("team:42"), 0x9f);
    assert_int_equal(record_bucket_of("a/b"), 0x31);
}

CASE(only_a_names_own_encoding_is_read_as_that_name, 0)
{
    const char *others[] = {"",    RESULTS_NODE, "%",     "%2", "%2f",
                            "%41", "%00",        "a%00b", ".",  TEXT("%0641d", 0)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        char name[NAME_LENGTH_MAX + 1];
        assert_false(node_name_parse((cursor){others[i], strlen(others[i])}, name));
    }
}

CASE(entry_names_and_tokens_match_their_vectors, 0)
{
    char prefix[ENTRY_PREFIX_LENGTH + 1];
    entry_prefix((uint64_t[]){0x0123456789abcdef, 0xff00}, 7, prefix);
    assert_string_equal(prefix, "_c_01234567-89ab-cdef-0000-00000000ff07-lock-");
    assert_int_equal(token_of(1700000000123, 0x100000005), 3565158404552916997);
}

CASE(children_are_ordered_by_sequence_number, 0)
{
    node_queue queue = node_queue_parse(CURSOR("a-lock-0000000012\0"
                                               "own-lock-0000000010\0"
                                               "z-lock-0000000003\0"
                                               "m-lock-0000000009\0"),
                                        "own-");
    assert_int_equal(queue.length, 4);
    assert_true(cursor_equals(queue.first, "z-lock-0000000003"));
    assert_true(cursor_equals(queue.ahead, "m-lock-0000000009"));
    assert_int_equal(sequence_of(queue.own), 10);

    queue = node_queue_parse(CURSOR("own-lock-0000000000\0config\0"), "own-");
    assert_true(cursor_equals(queue.first, "config") && cursor_equals(queue.ahead, "config"));
    assert_int_equal(node_queue_parse(CURSOR("own-lock-0000000000\0b-lock-0000000001\0"), "own-").ahead.left,
                     0);
    assert_int_equal(node_queue_parse((cursor){0}, "own-").length, 0);
    assert_int_equal(sequence_of(CURSOR("a-lock--2147483648")), -1);
}

CASE(node_data_matches_its_vectors, 0)
{
    holder holder;
    assert_true(entry_data_parse(CURSOR("onelock:1 42 web1 nightly report"), &holder));
    assert_int_equal(holder.pid, 42);
    assert_string_equal(holder.host, "web1");
    assert_string_equal(holder.label, "nightly report");
    assert_false(entry_data_parse(CURSOR("10.0.0.1"), &holder));
    assert_false(entry_data_parse(CURSOR("onelock:2 42 web1 "), &holder));

    int64_t keep_ms;
    cursor payload;
    assert_true(record_data_parse(CURSOR("onelock:1 5000\na\0\n"), &keep_ms, &payload));
    assert_int_equal(keep_ms, 5000);
    assert_int_equal(payload.left, 3);
    assert_false(record_data_parse(CURSOR("onelock:1 5000"), &keep_ms, &payload));
    assert_false(record_data_parse(CURSOR("onelock:1 99999999999999999999\n"), &keep_ms, &payload));
}

CASE(four_letter_replies_are_read_from_whole_lines, 0)
{
    server_info info = server_parse_info(
        CURSOR("Zookeeper version: 3.8.0-5a02, built on 2022\nZxid: 0x10000001f\nMode: leader\n"));
    assert_string_equal(info.version, "3.8.0");
    assert_int_equal(info.zxid, 0x10000001f);
    assert_true(info.leader && !info.standalone);
    assert_true(server_parse_info(CURSOR("Mode: read-only\n")).lacks_quorum && !info.lacks_quorum);
    assert_int_equal(server_parse_number(CURSOR("tickTime=100\nmaxClientCnxns=60\n"), "maxClientCnxns="), 60);
    assert_int_equal(server_parse_number(CURSOR("maxClientCnxns=6"), "maxClientCnxns="), -1);
    assert_int_equal(server_parse_info(CURSOR("Mode: standalone\nZxid: 0x1")).zxid, -1);
}
