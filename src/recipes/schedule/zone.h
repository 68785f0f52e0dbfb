/* A time zone from the system's tz database. Times are Unix seconds.
 *
 * The C library can read a zone only through the process's TZ, which a library must not change. So this reads
 * the zone's file, in the TZif format of RFC 8536. */
#ifndef ONELOCK_RECIPES_SCHEDULE_ZONE_H
#define ONELOCK_RECIPES_SCHEDULE_ZONE_H

#include "base/cursor.h"

#include <onelock.h>

enum {
    MINUTE_S = 60,
    HOUR_S = 3600,
    DAY_S = 86400
};

/* A time during which the offset from UTC stays the same. */
typedef struct zone_period {
    int64_t start; /* INT64_MIN for the first */
    int64_t end;   /* not included; INT64_MAX for the last */
    int64_t offset;
} zone_period;

/* ---- zone_rule.c: the rule for the times after a file's last transition, written as POSIX's TZ is ---- */

typedef struct rule_date {
    char form; /* 'M': a month, week and weekday. 'J': a day from 1 that skips February 29. 'D': a day from 0
                */
    int64_t month;
    int64_t week; /* 5 is the last */
    int64_t day;
    int64_t seconds; /* after that day's local midnight */
} rule_date;

typedef struct zone_rule {
    int64_t standard_offset;
    bool has_daylight;
    int64_t daylight_offset;
    rule_date daylight_starts;
    rule_date daylight_ends;
} zone_rule;

bool zone_rule_parse(cursor text, zone_rule *rule);
zone_period zone_rule_period_at(const zone_rule *rule, int64_t time);

/* ---- zone.c ---- */

/* A zeroed struct is UTC. */
typedef struct zone {
    char *file; /* the next three point into it */
    const char *times;
    const char *type_indexes;
    const char *types;
    size_t transition_count;
    zone_rule rule;
} zone;

/* Call zone_free afterwards, whatever it returns. */
onelock_status zone_load(zone *zone, const char *name, onelock_error *error);
void zone_free(zone *zone);

/* `zone` then points into the file's bytes. */
bool zone_parse(zone *zone, cursor file);

zone_period zone_period_at(const zone *zone, int64_t time);

#endif
