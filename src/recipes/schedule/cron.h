/* A cron expression and its time zone. */
#ifndef ONELOCK_RECIPES_SCHEDULE_CRON_H
#define ONELOCK_RECIPES_SCHEDULE_CRON_H

#include "recipes/schedule/zone.h"

#include <onelock/schedule.h>

typedef enum cron_field {
    FIELD_MINUTE,
    FIELD_HOUR,
    FIELD_DAY,
    FIELD_MONTH,
    FIELD_WEEKDAY,
    FIELD_COUNT
} cron_field;

struct onelock_cron {
    uint64_t values[FIELD_COUNT]; /* a bit for each value that matches */
    bool starts_with_star[FIELD_COUNT];
    zone zone;
    char expression[ONELOCK_CRON_MAX + 1]; /* with one space between its fields */
    char zone_name[ONELOCK_ZONE_MAX + 1];
};

/* The scheduled times after `after_ms`, up to and including `until_ms`. */
onelock_missed cron_times_between(const onelock_cron *cron, int64_t after_ms, int64_t until_ms);

#endif
