/* Stands in for the allocator, to fail and to count the allocations of the library and its modules. Those of
 * the stores' client libraries are left alone: some abort when one fails. */
#ifndef ONELOCK_TESTS_FAULTS_ALLOCATION_FAILURE_H
#define ONELOCK_TESTS_FAULTS_ALLOCATION_FAILURE_H

#include <stdbool.h>
#include <stddef.h>

/* While it is on, allocations are remembered until they are freed. It covers the modules loaded so far. */
void allocations_track(bool watches);
size_t allocations_unfreed(void);

/* Fails the nth allocation from now, counting from 1, and all that follow it within `lasts_ms`. */
void allocation_failures_begin(size_t nth, int lasts_ms);

bool allocation_has_failed(void);

/* Returns whether an allocation was failed. */
bool allocation_failures_end(void);

#endif
