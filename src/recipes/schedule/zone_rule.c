/* Rules such as "CET-1CEST,M3.5.0,M10.5.0/3". */
#include "recipes/schedule/zone.h"

#include <time.h>

static bool skip_name(cursor *text)
{
    if (cursor_skip(text, "<")) {
        return cursor_field(text, '>').left > 0;
    }
    size_t before = text->left;
    while (text->left && (*text->at | 0x20) >= 'a' && (*text->at | 0x20) <= 'z') {
        cursor_advance(text, 1);
    }
    return text->left < before;
}

static bool read_number(cursor *text, int64_t least, int64_t most, int64_t *number)
{
    return cursor_number(text, number) && *number >= least && *number <= most;
}

/* [+-]HOURS[:MINUTES[:SECONDS]] */
static bool read_time(cursor *text, int64_t *time)
{
    int64_t sign = cursor_skip(text, "+") || !cursor_skip(text, "-") ? 1 : -1;
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;
    bool valid = read_number(text, 0, 167, &hours) &&
                 (!cursor_skip(text, ":") || read_number(text, 0, 59, &minutes)) &&
                 (!cursor_skip(text, ":") || read_number(text, 0, 59, &seconds));
    *time = valid ? sign * (hours * HOUR_S + minutes * MINUTE_S + seconds) : 0;
    return valid;
}

/* POSIX counts offsets westwards. */
static bool read_offset(cursor *text, int64_t *offset)
{
    bool valid = read_time(text, offset);
    *offset = -*offset;
    return valid;
}

static bool read_date(cursor *text, rule_date *date)
{
    *date = (rule_date){'D', .seconds = 2 * HOUR_S};
    bool valid = cursor_skip(text, ",");
    if (cursor_skip(text, "M")) {
        date->form = 'M';
        valid = valid && read_number(text, 1, 12, &date->month) && cursor_skip(text, ".") &&
                read_number(text, 1, 5, &date->week) && cursor_skip(text, ".") &&
                read_number(text, 0, 6, &date->day);
    } else {
        date->form = cursor_skip(text, "J") ? 'J' : 'D';
        valid = valid && read_number(text, date->form == 'J', 365, &date->day);
    }
    return valid && (!cursor_skip(text, "/") || read_time(text, &date->seconds));
}

bool zone_rule_parse(cursor text, zone_rule *rule)
{
    *rule = (zone_rule){0};
    if (!skip_name(&text) || !read_offset(&text, &rule->standard_offset)) {
        return false;
    }
    rule->has_daylight = text.left > 0;
    rule->daylight_offset = rule->standard_offset + HOUR_S;
    return !rule->has_daylight ||
           (skip_name(&text) && text.left &&
            (*text.at == ',' || read_offset(&text, &rule->daylight_offset)) &&
            read_date(&text, &rule->daylight_starts) && read_date(&text, &rule->daylight_ends) && !text.left);
}

/* Days since 1970. `month` counts from 0, and may be 12. */
static int64_t first_day_of(int tm_year, int64_t month)
{
    return timegm(&(struct tm){.tm_year = tm_year, .tm_mon = (int)month, .tm_mday = 1}) / DAY_S;
}

static int64_t day_of(const rule_date *date, int tm_year)
{
    if (date->form == 'D') {
        return first_day_of(tm_year, 0) + date->day;
    }
    if (date->form == 'J') {
        const int64_t march_first = 60;
        return date->day < march_first ? first_day_of(tm_year, 0) + date->day - 1
                                       : first_day_of(tm_year, 2) + date->day - march_first;
    }
    int64_t first = first_day_of(tm_year, date->month - 1);
    int64_t weekday = (first % 7 + 11) % 7; /* 1970 began on a Thursday */
    int64_t day = first + (date->day - weekday + 7) % 7 + 7 * (date->week - 1);
    return day < first_day_of(tm_year, date->month) ? day : day - 7;
}

static void apply_transition(zone_period *period, int64_t time, int64_t transition, int64_t new_offset)
{
    if (transition <= time && transition >= period->start) {
        period->start = transition;
        period->offset = new_offset;
    } else if (transition > time && transition < period->end) {
        period->end = transition;
    }
}

zone_period zone_rule_period_at(const zone_rule *rule, int64_t time)
{
    zone_period period = {INT64_MIN, INT64_MAX, rule->standard_offset};
    struct tm parts;
    if (!rule->has_daylight || !gmtime_r(&(time_t){time}, &parts)) {
        return period;
    }
    for (int year = parts.tm_year - 1; year <= parts.tm_year + 1; year++) {
        int64_t starts = day_of(&rule->daylight_starts, year) * DAY_S + rule->daylight_starts.seconds;
        int64_t ends = day_of(&rule->daylight_ends, year) * DAY_S + rule->daylight_ends.seconds;
        apply_transition(&period, time, starts - rule->standard_offset, rule->daylight_offset);
        apply_transition(&period, time, ends - rule->daylight_offset, rule->standard_offset);
    }
    return period;
}
