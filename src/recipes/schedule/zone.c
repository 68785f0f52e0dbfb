#include "recipes/schedule/zone.h"

#include "base/clock.h"
#include "base/error.h"

#include <limits.h>
#include <onelock/schedule.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_DIRECTORY "/usr/share/zoneinfo"

enum {
    FILE_SIZE_MAX = 65536,
    HEADER_SIZE = 44,
    COUNTS_AT = 20,
    TYPE_SIZE = 6
};

/* The counts of a header, in their order. */
enum {
    UT_FLAGS,
    STANDARD_FLAGS,
    LEAP_SECONDS,
    TRANSITIONS,
    TYPES,
    NAME_BYTES,
    COUNTS
};

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) {
        number = number << 8 | (unsigned char)bytes[i];
    }
    return number;
}

static int64_t transition_time(const zone *zone, size_t index)
{
    return (int64_t)big_endian(zone->times + 8 * index, 8);
}

static int64_t type_offset(const zone *zone, size_t type)
{
    return (int32_t)big_endian(zone->types + TYPE_SIZE * type, 4);
}

/* Reads a header, and moves past it and its data. Returns the data, or NULL. */
static const char *read_block(cursor *file, size_t time_size, uint64_t counts[COUNTS])
{
    if (file->left < HEADER_SIZE || memcmp(file->at, "TZif", 4) != 0) {
        return NULL;
    }
    for (size_t i = 0; i < COUNTS; i++) {
        counts[i] = big_endian(file->at + COUNTS_AT + 4 * i, 4);
    }
    cursor_advance(file, HEADER_SIZE);
    uint64_t size = counts[TRANSITIONS] * (time_size + 1) + counts[TYPES] * TYPE_SIZE + counts[NAME_BYTES] +
                    counts[LEAP_SECONDS] * (time_size + 4) + counts[STANDARD_FLAGS] + counts[UT_FLAGS];
    if (size > file->left) {
        return NULL;
    }
    const char *data = file->at;
    cursor_advance(file, size);
    return data;
}

/* The file has its data twice: with 32-bit times for old readers, and then with 64-bit times. */
bool zone_parse(zone *zone, cursor file)
{
    uint64_t counts[COUNTS];
    if (!read_block(&file, 4, counts) || !(zone->times = read_block(&file, 8, counts)) ||
        counts[LEAP_SECONDS] > 0 || counts[TYPES] == 0) {
        return false;
    }
    zone->transition_count = counts[TRANSITIONS];
    zone->type_indexes = zone->times + 8 * zone->transition_count;
    zone->types = zone->type_indexes + zone->transition_count;
    for (size_t i = 0; i < zone->transition_count; i++) {
        if ((unsigned char)zone->type_indexes[i] >= counts[TYPES] ||
            (i > 0 && transition_time(zone, i) <= transition_time(zone, i - 1))) {
            return false;
        }
    }
    return cursor_skip(&file, "\n") && zone_rule_parse(cursor_field(&file, '\n'), &zone->rule);
}

static onelock_status describe_unknown(const char *name, const char *directory, onelock_error *error)
{
    return error_set(
        error, ONELOCK_INVALID,
        "there is no time zone \"%.64s\" in %.200s: write a name such as Europe/Berlin, with its "
        "capitals, and check that tzdata is installed",
        name, directory);
}

onelock_status zone_load(zone *zone, const char *name, onelock_error *error)
{
    *zone = (struct zone){0};
    if (strcasecmp(name, "UTC") == 0) {
        return ONELOCK_OK;
    }
    const char *directory = secure_getenv("TZDIR");
    directory = directory && *directory ? directory : DEFAULT_DIRECTORY;
    if (strcmp(name, "localtime") == 0) {
        return error_set(error, ONELOCK_INVALID, "localtime differs between hosts: name the time zone");
    }
    if (*name == '/' || strchr(name, '.') || strlen(name) > ONELOCK_ZONE_MAX) {
        return describe_unknown(name, directory, error);
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    if (!(zone->file = malloc(FILE_SIZE_MAX))) {
        return error_no_memory(error);
    }
    FILE *stream = fopen(path, "re");
    size_t size = stream ? fread(zone->file, 1, FILE_SIZE_MAX, stream) : 0;
    int failure = !stream || ferror(stream) ? errno : 0;
    if (stream) {
        fclose(stream);
    }
    if (failure == ENOENT || failure == ENOTDIR || failure == EISDIR) {
        return describe_unknown(name, directory, error);
    }
    if (failure) {
        return error_system(error, failure, "cannot read %.300s", path);
    }
    return zone_parse(zone, (cursor){zone->file, size})
               ? ONELOCK_OK
               : error_set(error, ONELOCK_INVALID, "%.300s is not a time zone file, or counts leap seconds",
                           path);
}

void zone_free(zone *zone)
{
    free(zone->file);
}

zone_period zone_period_at(const zone *zone, int64_t time)
{
    size_t passed = 0; /* how many transitions are at or before `time` */
    for (size_t end = zone->transition_count; passed < end;) {
        size_t middle = passed + (end - passed) / 2;
        if (transition_time(zone, middle) <= time) {
            passed = middle + 1;
        } else {
            end = middle;
        }
    }
    int64_t start = passed ? transition_time(zone, passed - 1) : INT64_MIN;
    if (passed == zone->transition_count) {
        zone_period period = zone_rule_period_at(&zone->rule, time);
        period.start = later(period.start, start);
        return period;
    }
    size_t type = passed ? (unsigned char)zone->type_indexes[passed - 1] : 0;
    return (zone_period){start, transition_time(zone, passed), type_offset(zone, type)};
}
