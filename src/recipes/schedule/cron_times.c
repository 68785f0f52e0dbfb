/* Finding a cron expression's times. A local time is a Unix time plus the zone's offset, in seconds. */
#include "base/clock.h"
#include "recipes/schedule/cron.h"

#define NONE (-1)
#define YEAR_10000 INT64_C(253402300800)

/* The rarest date, February 29 on a given weekday, comes at least every 40 years. */
#define SEARCH_LIMIT (INT64_C(41) * 366 * DAY_S)

enum {
    COUNT_MAX = 100000
};

static bool has_value(const onelock_cron *cron, cron_field field, int value)
{
    return cron->values[field] >> value & 1;
}

static bool matches_date(const onelock_cron *cron, const struct tm *parts)
{
    bool day = has_value(cron, FIELD_DAY, parts->tm_mday);
    bool weekday = has_value(cron, FIELD_WEEKDAY, parts->tm_wday);
    /* As in cron: if both days are restricted, either one is enough. */
    bool needs_both = cron->starts_with_star[FIELD_DAY] || cron->starts_with_star[FIELD_WEEKDAY];
    return has_value(cron, FIELD_MONTH, parts->tm_mon + 1) && (needs_both ? day && weekday : day || weekday);
}

/* The first local time that matches, from `local` on and before `end`. */
static int64_t first_match(const onelock_cron *cron, int64_t local, int64_t end)
{
    local = (later(local, 0) + MINUTE_S - 1) / MINUTE_S * MINUTE_S;
    for (struct tm parts; local < end && gmtime_r(&(time_t){local}, &parts);) {
        int64_t step = !matches_date(cron, &parts)                    ? DAY_S
                       : !has_value(cron, FIELD_HOUR, parts.tm_hour)  ? HOUR_S
                       : !has_value(cron, FIELD_MINUTE, parts.tm_min) ? MINUTE_S
                                                                      : 0;
        if (step == 0) {
            return local;
        }
        local += step - local % step;
    }
    return NONE;
}

/* The first scheduled time from `time` on. */
static int64_t first_time(const onelock_cron *cron, int64_t time)
{
    bool is_fixed = !cron->starts_with_star[FIELD_MINUTE] && !cron->starts_with_star[FIELD_HOUR];
    int64_t limit = earlier(time + SEARCH_LIMIT, YEAR_10000);
    while (time < limit) {
        zone_period period = zone_period_at(&cron->zone, time);
        int64_t local = time + period.offset;
        if (is_fixed && period.start > 0) {
            /* What the wall clock showed when it was changed. */
            int64_t changed_at = period.start + zone_period_at(&cron->zone, period.start - 1).offset;
            if (time == period.start && first_match(cron, changed_at, local) != NONE) {
                return time; /* the change skipped it */
            }
            local = later(local, changed_at); /* the change repeats what is before this */
        }
        time = earlier(period.end, limit);
        int64_t found = first_match(cron, local, time + period.offset);
        if (found != NONE) {
            return found - period.offset;
        }
    }
    return NONE;
}

int64_t onelock_cron_next(const onelock_cron *cron, int64_t ms)
{
    int64_t found = cron ? first_time(cron, ms < 0 ? 0 : ms / 1000 + 1) : NONE;
    return found == NONE ? NONE : found * 1000;
}

int64_t onelock_cron_latest(const onelock_cron *cron, int64_t ms)
{
    if (!cron || ms < 0) {
        return NONE;
    }
    /* A binary search for the last moment from which the first scheduled time is not after `until`. */
    int64_t until = earlier(ms / 1000, YEAR_10000);
    int64_t latest = NONE;
    for (int64_t low = later(until - SEARCH_LIMIT, 0), high = until; low <= high;) {
        int64_t middle = low + (high - low) / 2;
        int64_t found = first_time(cron, middle);
        if (found != NONE && found <= until) {
            latest = found * 1000;
            low = found + 1;
        } else {
            high = middle - 1;
        }
    }
    return latest;
}

onelock_missed cron_times_between(const onelock_cron *cron, int64_t after_ms, int64_t until_ms)
{
    onelock_missed times = {0};
    for (int64_t time = after_ms;
         times.count < COUNT_MAX && (time = onelock_cron_next(cron, time)) != NONE && time <= until_ms;) {
        times.first_ms = times.count++ ? times.first_ms : time;
    }
    times.last_ms = times.count ? onelock_cron_latest(cron, until_ms) : 0;
    return times;
}
