/* The parsers of channel messages and error replies. */
#include "harness/runner.h"
#include "stores/redis/errors.h"
#include "stores/redis/layout.h"

CASE(a_notification_is_parsed_whole_or_not_at_all, 0)
{
    redis_notification parsed;
    assert_true(parse_notification("offer 7 2 1700000000000001  a key", &parsed));
    assert_true(parsed.kind == NOTIFY_OFFER && parsed.serial == 7 && parsed.round == 2 &&
                parsed.number == 1700000000000001);
    assert_true(cursor_equals(parsed.key, " a key"));
    assert_true(parse_notification("drop 7 0 0 key", &parsed) && parsed.kind == NOTIFY_DROP);
    const char *wrong[] = {"",
                           "0",
                           "offer",
                           "offer 7 2 key",
                           "offer 7 2 -1 key",
                           "offer 7 4294967296 1 key",
                           "offer 7 2 99999999999999999999 key",
                           "wake 7 2 65536 key",
                           "wake 7 2 5",
                           "sleep 7 2 5 key"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(parse_notification(wrong[i], &parsed));
    }
}

CASE(a_redirection_may_have_any_host_or_none, 0)
{
    address to;
    assert_true(parse_redirection("MOVED 3999 ::1:6381", &to) && to.port == 6381);
    assert_string_equal(to.host, "::1");
    assert_true(parse_redirection("ASK 0 :6380", &to) && to.port == 6380 && !*to.host);
    const char *wrong[] = {"",
                           "MOVED ",
                           "MOVED 1 host",
                           "MOVED host:1",
                           "ASK 1 host:65536",
                           "ERR 1 host:1",
                           TEXT("MOVED 1 %0256d:1", 0)};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(parse_redirection(wrong[i], &to));
    }
}

CASE(the_cause_of_a_scripts_error_is_found_in_each_versions_format, 0)
{
    const char *sha1 = TEXT("%040d", 0);
    const char *errors[] = {
        TEXT("ERR Error running script (call to f_%s): @user_script:12: @user_script: 12: -READONLY No. ",
             sha1),
        TEXT("READONLY No. script: %s, on @user_script:12.", sha1),
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        error_parts parts = parse_error(errors[i]);
        assert_true(cursor_equals(parts.cause, "READONLY No.") && parts.script_line == 12);
    }
    assert_true(cursor_equals(parse_error("ERR unknown, with args beginning with: 'user_script:1: x'").cause,
                              "ERR unknown"));
    const char *script = "local a\nredis.call('hset', a)\nredis.call('a') redis.call('b')";
    assert_true(cursor_equals(command_on_line(script, 2), "hset"));
    for (unsigned line = 0; line < 5; line++) {
        assert_int_equal(command_on_line(script, line).left > 0, line == 2);
    }
}
