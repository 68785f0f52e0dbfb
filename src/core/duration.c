#include "base/clock.h"
#include "base/error.h"

#include <string.h>
#include <strings.h>

#define DURATION_MAX (3650 * DAY)

static const struct {
    const char *name;
    nanos span;
} units[] = {{"ms", MILLISECOND}, {"s", SECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", DAY}};

static nanos unit_span(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strlen(units[i].name) == length && strncasecmp(units[i].name, name, length) == 0) {
            return units[i].span;
        }
    }
    return 0;
}

/* Reads a number and its unit, without strtod, which follows the locale. -1 if it is neither. */
static nanos read_term(const char **cursor, bool first)
{
    const char *whole = *cursor;
    size_t whole_digits = strspn(whole, "0123456789");
    const char *fraction = whole + whole_digits + (whole[whole_digits] == '.');
    size_t fraction_digits = strspn(fraction, "0123456789");
    const char *unit = fraction + fraction_digits;
    unit += strspn(unit, " ");
    size_t unit_length = strcspn(unit, "0123456789. ");
    *cursor = unit + unit_length + strspn(unit + unit_length, " ");

    bool bare_seconds = first && !*unit;
    nanos span = bare_seconds ? SECOND : unit_span(unit, unit_length);
    if (span == 0 || whole_digits + fraction_digits == 0) {
        return -1;
    }
    nanos total = 0;
    for (size_t i = 0; i < whole_digits; i++) {
        total = total > DURATION_MAX ? total : total * 10 + (whole[i] - '0') * span;
    }
    for (size_t i = 0; i < fraction_digits; i++) {
        span = later(span / 10, 1);
        total += (fraction[i] - '0') * span;
    }
    return total;
}

onelock_status onelock_parse_duration(const char *text, int64_t *ms, onelock_error *error)
{
    if (!text || !ms) {
        return error_set(error, ONELOCK_INVALID, "the `text` or `ms` argument is NULL");
    }
    const char *start = text + strspn(text, " ");
    const char *cursor = start;
    nanos total = 0;
    do {
        nanos term = read_term(&cursor, cursor == start);
        if (term < 0) {
            return error_set(error, ONELOCK_INVALID,
                             "\"%.64s\" is not a duration: write 500ms, 2s, 5m, 1h, 7d or seconds (1.5)",
                             text);
        }
        total += term;
        if (total > DURATION_MAX) {
            return error_set(error, ONELOCK_INVALID, "the duration \"%.64s\" is longer than 3650 days", text);
        }
    } while (*cursor);
    *ms = (total + MILLISECOND - 1) / MILLISECOND;
    return error_clear(error);
}
