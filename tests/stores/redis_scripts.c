/* The scripts, against the rules of servers that only resemble Redis. */
#include "harness/runner.h"
#include "servers/redis_server.h"
#include "stores/redis/scripts.h"

#include <regex.h>

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    REQUIRE(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) == 0);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* From the opening parenthesis to the one that closes it. */
static text arguments_at(const char *open)
{
    int length = 1;
    for (int depth = 1; depth > 0; length++) {
        REQUIRE(open[length]);
        depth += (open[length] == '(') - (open[length] == ')');
    }
    text arguments;
    format_text(&arguments, "%.*s", length, open);
    return arguments;
}

/* Aliyun's cluster reads a script's text to find its keys. */
CASE(each_command_and_key_in_a_script_is_literal_and_no_call_is_nested, 0)
{
    const script *scripts[] = {&script_take, &script_renew, &script_release, &script_inspect, &script_break,
                               &script_get,  &script_put,   &script_forget,  &script_detach};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        size_t count = 0;
        assert_false(matches("redis\\.p?call[^(]", scripts[i]->source));
        for (const char *at = scripts[i]->source; (at = strstr(at, "call(")); at++, count++) {
            text arguments = arguments_at(at + strlen("call"));
            bool has_no_key = matches("^\\('(time|info|pubsub|publish|spublish)'", arguments.bytes);
            if (strstr(arguments.bytes, "call(") ||
                !(has_no_key || matches("^\\('[a-z]+', KEYS\\[[1-5]][,)]", arguments.bytes))) {
                STOP("not accepted: %s", arguments.bytes);
            }
        }
        assert_true(count > 0);
    }
}

CASE(a_renewal_returns_a_limit_between_its_token_and_the_next, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    uint64_t token = onelock_token(lock);
    long long limit =
        redis_number("EVAL %s 1 key %s 30000", script_renew.source, redis_text("HKEYS key").bytes);
    release(lock);
    lock = hold(store, "key");
    assert_in_range(limit, token + 1, onelock_token(lock));
    release(lock);
}

/* Simulates Dragonfly or Valkey. The clock is fixed, and undeclared keys are refused. */
static const char simulation[] = "local real = redis\n"
                                 "local _G = {dragonfly = %s}\n"
                                 "local keyless = {info = true, pubsub = true, publish = true}\n"
                                 "local function guard(run) return function(command, key, ...)\n"
                                 "    if command == 'time' then return {%s} end\n"
                                 "    local declared = keyless[command]\n"
                                 "    for _, each in ipairs(KEYS) do declared = declared or each == key end\n"
                                 "    assert(declared, 'undeclared key')\n"
                                 "    return run(command, key, ...)\n"
                                 "end end\n"
                                 "local redis = {call = guard(real.call), pcall = guard(real.pcall),\n"
                                 "               VALKEY_VERSION_NUM = %d}\n"
                                 "local result = (function() %s\nend)()\n"
                                 "return tonumber(result) or result";

typedef struct variant {
    const char *global;
    const char *time;
    int valkey_version;
} variant;

static long long run_script(variant variant, const script *script, const char *const arguments[4])
{
    char *source;
    REQUIRE(asprintf(&source, simulation, variant.global, variant.time, variant.valkey_version,
                     script->source) > 0);
    long long result = arguments[2] ? redis_number("EVAL %s 5 k q p e f %s %s %s %s", source, arguments[0],
                                                   arguments[1], arguments[2], arguments[3])
                       : arguments[1]
                           ? redis_number("EVAL %s 5 k q p e f %s %s", source, arguments[0], arguments[1])
                           : redis_number("EVAL %s 5 k q p e f %s", source, arguments[0]);
    free(source);
    return result;
}

CASE(tokens_rise_on_a_clock_of_whole_milliseconds, 0)
{
    /* Old versions give integers, and new ones text. */
    const variant variants[] = {{"nil", "1800000000, 7000", 0}, {"{}", "'1800000000', '7000'", 0}};
    for (const variant *each = variants; each < variants + COUNT_OF(variants); each++) {
        /* The clock that expires keys does move, so the key with the last token is made to last. */
        redis_number("SADD e other");
        redis_number("PEXPIRE e 600000");
        long long token = 1800000000007000;
        for (int serial = 1; serial <= 3; serial++, token++) {
            const char *take[] = {TEXT("a:%d", serial), "1 host ", "30000", "1 - x"};
            assert_int_equal(run_script(*each, &script_take, take), token);
            const char *field = TEXT("onelock:1:x:a:%d %lld 1 host ", serial, token);
            assert_int_equal(run_script(*each, &script_renew, (const char *[4]){field, "30000"}),
                             1800000000007000);
            if (serial == 3) {
                run_script(*each, &script_take, (const char *[]){"b:1", "1 host ", "30000", "1 0 x"});
            }
            assert_int_equal(run_script(*each, &script_release, (const char *[4]){field}), 1);
        }
        assert_int_equal(run_script(*each, &script_inspect, (const char *[4]){""}), 7 + 3);
        assert_int_equal(run_script(*each, &script_break, (const char *[4]){"0"}), token);
        assert_int_equal(redis_number("SCARD e"), 2);
        redis_number("DEL e");
        run_script(*each, &script_take, (const char *[]){"c:1", "1 host ", "30000", "1 - s"});
        assert_in_range(redis_number("PTTL e") + 2, 0, 102);
        assert_int_not_equal(redis_number("PTTL e"), -1);
        redis_number("DEL k e");
    }
}

static long long run_on_valkey(int micros, const script *script, const char *const arguments[4])
{
    return run_script((variant){"nil", TEXT("'1800000000', '%d'", micros), 0x090100}, script, arguments);
}

static long long take_on_valkey(int micros, const char *claim, const char *parameters)
{
    long long token =
        run_on_valkey(micros, &script_take, (const char *[]){claim, "1 host ", "30000", parameters});
    return token % 1000000;
}

#define FIELD(claim, micros) TEXT("onelock:1:x:%s 1800000000%06d 1 host ", claim, micros)

CASE(tokens_rise_on_a_clock_that_steps_back_by_a_millisecond, 0)
{
    assert_int_equal(take_on_valkey(7000, "a:1", "1 - x"), 7000);
    run_on_valkey(8001, &script_release, (const char *[4]){FIELD("a:1", 7000)});
    assert_int_equal(redis_number("EXISTS k e"), 0);

    assert_int_equal(take_on_valkey(9000, "a:2", "1 - x"), 9000);
    /* The clock that expires keys does move, so the key with the last token is made to last. */
    redis_number("SADD e other");
    redis_number("PEXPIRE e 600000");
    run_on_valkey(9100, &script_release, (const char *[]){FIELD("a:2", 9000), "0", "5", "-"});
    assert_int_equal(take_on_valkey(8200, "a:3", "1 - x"), 9000 + 5 + 1);

    take_on_valkey(8300, "b:1", "1 0 x");
    run_on_valkey(8400, &script_release, (const char *[4]){FIELD("a:3", 9006)});
    assert_int_equal(run_on_valkey(8500, &script_break, (const char *[4]){"0"}) % 1000000, 9007);
    assert_int_equal(take_on_valkey(8600, "a:4", "1 - x"), 8500 + 1000 + 1);
    redis_number("DEL k e");
}
