/* What onelock_examine finds at a URL. */
#ifndef ONELOCK_TESTS_HARNESS_CHECKUP_H
#define ONELOCK_TESTS_HARNESS_CHECKUP_H

#include "harness/check.h"

typedef struct findings {
    text server;
    int64_t lease_ms;
    size_t warning_count;
    char warnings[4096]; /* one on each line */
    size_t unchecked_count;
    char unchecked[4096]; /* likewise */
    char identity[4096];  /* NAME=VALUE on each line */
    text excludes;
} findings;

onelock_status checkup_of_url(const char *url, findings *found, onelock_error *error);

/* Whether one of its warnings has `part` in it. */
bool warns_of(const char *url, const char *part);

/* Fails the case unless it can be examined. */
findings findings_of(const char *url);

/* Checks that there is one warning, with `part` in it. */
void assert_sole_warning(findings found, const char *part);

#endif
