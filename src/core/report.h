/* Collecting what a store says of its locks. */
#ifndef ONELOCK_CORE_REPORT_H
#define ONELOCK_CORE_REPORT_H

#include "driver/driver.h"

struct onelock_report {
    driver_sink sink;
    size_t prefix_length; /* cut from each name, to leave the key */
    bool out_of_memory;
    size_t count;
    size_t capacity;
    onelock_info **entries;
};

onelock_report *report_new(size_t prefix_length);

/* Sorts the entries and removes repeats. */
void report_sort(onelock_report *report);

#endif
