/* Collecting what a store says of its locks. */
#ifndef ONELOCK_CORE_REPORT_H
#define ONELOCK_CORE_REPORT_H

#include "driver/driver.h"

/* Each item is one block of memory, which the list owns. */
typedef struct item_list {
    size_t count;
    size_t capacity;
    void **items;
} item_list;

struct onelock_report {
    driver_sink sink;
    size_t prefix_length; /* cut from each name, to leave the key */
    bool out_of_memory;
    item_list entries; /* of onelock_info */
    item_list holding; /* of onelock_claim */
    item_list waiting;
};

/* Only a report about one key collects its holders and waiters. NULL when out of memory. */
onelock_report *report_new(size_t prefix_length, bool is_for_one_key);

/* Sorts the entries and removes repeats. Gives a report's one key its holders and waiters. */
void report_finish(onelock_report *report);

#endif
