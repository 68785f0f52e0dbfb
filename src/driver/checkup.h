/* What a driver reports of its deployment, for onelock_examine. */
#ifndef ONELOCK_DRIVER_CHECKUP_H
#define ONELOCK_DRIVER_CHECKUP_H

#include "base/clock.h"
#include "base/error.h"

enum {
    CHECKUP_LINES_MAX = 16
};

typedef struct checkup_lines {
    size_t count;
    const char *names[CHECKUP_LINES_MAX];   /* static; only the identity has them */
    onelock_error texts[CHECKUP_LINES_MAX]; /* only `message` is used */
} checkup_lines;

/* The core sets `lease` to the handle's, and `excludes` to the text for a server. The rest starts empty. */
typedef struct driver_checkup {
    char server[128];   /* its product and version */
    char excludes[256]; /* completes "one holder at a time, among ..." */
    nanos lease;        /* how long the store keeps a lock that is not renewed */
    bool has_job_table;
    checkup_lines identity;
    checkup_lines warnings;
    checkup_lines unchecked;
} driver_checkup;

/* NULL if the list is full. */
static inline onelock_error *checkup_add_line(checkup_lines *lines, const char *name)
{
    if (lines->count == CHECKUP_LINES_MAX) {
        return NULL;
    }
    lines->names[lines->count] = name;
    return &lines->texts[lines->count++];
}

#define CHECKUP_LINE(lines, name, ...)                                                                       \
    error_format(checkup_add_line(lines, name), ONELOCK_FAILED, 0, __VA_ARGS__)

/* One setting that decides which lock a key means, with the value in effect. `name` is one word, such as
 * "address", "database", "schema" or "method". The core adds the prefix. */
#define checkup_identify(checkup, name, ...) CHECKUP_LINE(&(checkup)->identity, name, __VA_ARGS__)

/* Says in plain words what would break a promise here, and then the remedy. */
#define checkup_warn(checkup, ...) CHECKUP_LINE(&(checkup)->warnings, NULL, __VA_ARGS__)

/* Completes "Not checked: " with a question that was left open, and the reason. For example: "whether the
 * server evicts keys, because the account may not run INFO". */
#define checkup_skip(checkup, ...) CHECKUP_LINE(&(checkup)->unchecked, NULL, __VA_ARGS__)

#endif
