/* A time zone's file. */
#include "recipes/schedule/zone.h"
#include "fuzz/fuzz.h"

FUZZ(input)
{
    zone zone = {0};
    if (!zone_parse(&zone, input)) {
        return;
    }
    /* From 1970 to about 2100. */
    for (int64_t time = 0; time < 4000000000; time += 99999999) {
        zone_period period = zone_period_at(&zone, time);
        ENSURE(period.start <= time && time < period.end);
    }
}
