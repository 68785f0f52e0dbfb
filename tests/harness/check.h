/* cmocka, and waiting for conditions. */
#ifndef ONELOCK_TESTS_HARNESS_CHECK_H
#define ONELOCK_TESTS_HARNESS_CHECK_H

#include <onelock.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

/* Far longer than anything takes, even under a sanitizer on a busy machine. */
enum {
    TEST_TIMEOUT_MS = 20000
};

/* NOLINTNEXTLINE(bugprone-sizeof-expression): arrays of pointers are counted too */
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* cmocka does not declare that a failure never returns, which misleads static analysis. */
#define STOP(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), abort())
#define REQUIRE(condition) ((condition) ? (void)0 : STOP("not true: %s", #condition))

#define EVENTUALLY(condition)                                                                                \
    for (int64_t give_up_ = now_ms() + TEST_TIMEOUT_MS; !(condition); usleep(1000))                          \
    (now_ms() < give_up_ ? (void)0 : STOP("never came true: %s", #condition))

/* For what must stay true while leases come and go. */
#define THROUGHOUT(ms, condition)                                                                            \
    for (int64_t end_ = now_ms() + (ms); now_ms() < end_; usleep(5000))                                      \
    REQUIRE(condition)

/* `call` may use `&error`. */
#define EXPECT(expected, call)                                                                               \
    do {                                                                                                     \
        onelock_error error = {0};                                                                           \
        onelock_status got_ = (call);                                                                        \
        if (got_ != (expected)) {                                                                            \
            STOP("%s gave %s: %s", #call, onelock_status_name(got_), error.message);                         \
        }                                                                                                    \
    } while (0)

#define assert_contains(text, part)                                                                          \
    (strstr((text), (part)) ? (void)0 : STOP("\"%s\" lacks \"%s\"", (text), (part)))

static inline int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

typedef struct text {
    char bytes[1024];
} text;

/* A formatted string that lasts to the end of the enclosing block. */
#define TEXT(...) format_text(&(text){{0}}, __VA_ARGS__)

__attribute__((format(printf, 2, 3))) static inline char *format_text(text *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->bytes, sizeof out->bytes, format, arguments);
    va_end(arguments);
    return out->bytes;
}

#endif
