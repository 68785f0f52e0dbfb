/* Stands in for the allocator, to fail and to count the allocations of the library and its modules. Those of
 * the stores' client libraries are left alone: some abort when one fails. */
#ifndef ONELOCK_TESTS_ALLOCATION_FAMINE_H
#define ONELOCK_TESTS_ALLOCATION_FAMINE_H

#include <stdbool.h>
#include <stddef.h>

/* While it is on, allocations are remembered until they are freed. It covers the modules loaded so far. */
void famine_watch(bool watches);
size_t famine_unfreed(void);

/* Fails the nth allocation from now, counting from 1, and all that follow it within `lasts_ms`. */
void famine_begin(size_t nth, int lasts_ms);

bool famine_has_struck(void);

/* Returns whether it had struck. */
bool famine_end(void);

#endif
