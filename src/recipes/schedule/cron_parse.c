/* Reading a cron expression. */
#include "base/error.h"
#include "recipes/schedule/cron.h"

#include <stdio.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"
#define BIT(number) (UINT64_C(1) << (number))

enum {
    LAST_SUNDAY = 7, /* Sunday is both 0 and 7 */
    SHORTEST_NAME = 3
};

typedef struct field_spec {
    const char *name;
    int64_t least;
    int64_t most;
    const char *const *value_names; /* from `least` on, and ended by NULL; or NULL */
} field_spec;

static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const weekdays[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                       "thursday", "friday", "saturday", NULL};

static const field_spec specs[FIELD_COUNT] = {
    {"minute", 0, 59, NULL},
    {"hour", 0, 23, NULL},
    {"day of the month", 1, 31, NULL},
    {"month", 1, 12, months},
    {"day of the week", 0, LAST_SUNDAY, weekdays},
};

static const char *const aliases[][2] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"},
};

static bool read_value(cursor text, const field_spec *spec, int64_t *value)
{
    for (int64_t i = 0; spec->value_names && spec->value_names[i] && text.left >= SHORTEST_NAME; i++) {
        if (strncasecmp(text.at, spec->value_names[i], text.left) == 0) {
            *value = spec->least + i;
            return true;
        }
    }
    return cursor_number(&text, value) && !text.left && *value >= spec->least && *value <= spec->most;
}

/* One item of a list: a star, a value or a range, and perhaps a step. */
static bool read_item(cursor item, const field_spec *spec, uint64_t *values)
{
    bool has_step = memchr(item.at, '/', item.left);
    cursor range = cursor_field(&item, '/');
    int64_t step = 1;
    if (has_step &&
        (!cursor_number(&item, &step) || item.left || step < 1 || step > spec->most - spec->least + 1)) {
        return false;
    }
    int64_t first = spec->least;
    int64_t last = spec->most;
    if (!cursor_equals(range, "*") && !cursor_equals(range, "?")) {
        bool has_last = memchr(range.at, '-', range.left);
        if (!read_value(cursor_field(&range, '-'), spec, &first) ||
            (has_last && !read_value(range, spec, &last))) {
            return false;
        }
        last = has_last || has_step ? last : first;
        last = spec == &specs[FIELD_WEEKDAY] && last == 0 && first > 0 ? LAST_SUNDAY : last;
    }
    for (int64_t value = first; value <= last; value += step) {
        *values |= BIT(value);
    }
    return first <= last;
}

static onelock_status read_field(onelock_cron *cron, cron_field field, cursor text, onelock_error *error)
{
    const field_spec *spec = &specs[field];
    cron->starts_with_star[field] = *text.at == '*' || *text.at == '?';
    bool valid = text.at[text.left - 1] != ',';
    for (cursor rest = text; rest.left && valid;) {
        valid = read_item(cursor_field(&rest, ','), spec, &cron->values[field]);
    }
    if (!valid) {
        return error_set(error, ONELOCK_INVALID,
                         "the schedule's %s cannot be \"%.*s\": write *, values from %d to %d, rising ranges "
                         "such as 1-5, or steps of at most %d such as */2",
                         spec->name, (int)text.left, text.at, (int)spec->least, (int)spec->most,
                         (int)(spec->most - spec->least + 1));
    }
    return ONELOCK_OK;
}

/* Copies the fields with one space between them, and returns how many there are. */
static size_t copy_fields(char *out, const char *text)
{
    size_t count = 0;
    for (text += strspn(text, BLANKS); *text; text += strspn(text, BLANKS)) {
        size_t length = strcspn(text, BLANKS);
        out = mempcpy(count++ ? stpcpy(out, " ") : out, text, length);
        text += length;
    }
    *out = '\0';
    return count;
}

static onelock_status read_expression(onelock_cron *cron, const char *expression, onelock_error *error)
{
    if (strlen(expression) > ONELOCK_CRON_MAX) {
        return error_set(error, ONELOCK_INVALID, "the schedule is longer than %d bytes", ONELOCK_CRON_MAX);
    }
    size_t count = copy_fields(cron->expression, expression);
    for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++) {
        if (strcasecmp(cron->expression, aliases[i][0]) == 0) {
            count = copy_fields(cron->expression, aliases[i][1]);
        }
    }
    if (count != FIELD_COUNT) {
        const char *hint = strstr(expression, "TZ=")  ? "; give the time zone separately"
                           : count == FIELD_COUNT + 1 ? "; there is no field for seconds or a user"
                                                      : "";
        return error_set(error, ONELOCK_INVALID,
                         "a schedule is five fields, such as \"30 2 * * *\", or @hourly, @daily, @weekly, "
                         "@monthly or @yearly, not \"%.100s\"%s",
                         cron->expression, hint);
    }
    cursor text = {cron->expression, strlen(cron->expression)};
    for (cron_field field = 0; field < FIELD_COUNT; field++) {
        if (read_field(cron, field, cursor_field(&text, ' '), error) != ONELOCK_OK) {
            return ONELOCK_INVALID;
        }
    }
    cron->values[FIELD_WEEKDAY] |= cron->values[FIELD_WEEKDAY] >> LAST_SUNDAY;
    /* The zone is still UTC here. */
    return onelock_cron_next(cron, 0) < 0
               ? error_set(error, ONELOCK_INVALID, "the schedule \"%.100s\" names a date that does not exist",
                           cron->expression)
               : ONELOCK_OK;
}

onelock_status onelock_cron_parse(const char *expression, const char *zone, onelock_cron **cron,
                                  onelock_error *error)
{
    if (cron) {
        *cron = NULL;
    }
    if (!cron || !expression) {
        return error_set(error, ONELOCK_INVALID, "the cron expression or the `cron` argument is NULL");
    }
    onelock_cron *made = calloc(1, sizeof *made);
    if (!made) {
        return error_no_memory(error);
    }
    zone = zone ? zone : "UTC";
    onelock_status status = read_expression(made, expression, error);
    if (status != ONELOCK_OK || (status = zone_load(&made->zone, zone, error)) != ONELOCK_OK) {
        onelock_cron_free(made);
        return status;
    }
    snprintf(made->zone_name, sizeof made->zone_name, "%s", made->zone.file ? zone : "UTC");
    *cron = made;
    return error_clear(error);
}

void onelock_cron_free(onelock_cron *cron)
{
    if (cron) {
        zone_free(&cron->zone);
        free(cron);
    }
}
