/* One handle's mapping of the table. */
#ifndef ONELOCK_STORES_FILE_TABLE_H
#define ONELOCK_STORES_FILE_TABLE_H

#include "base/clock.h"
#include "stores/file/layout.h"

#include <onelock.h>
#include <sys/types.h>

typedef struct table {
    table_file *file; /* NULL while it is closed */
    int fd;           /* holds the lock that shows `owner` to be alive */
    uint64_t owner;
    dev_t device;
    ino_t inode;
    nanos clock_offset; /* of this process's time namespace */
} table;

onelock_status table_open(table *table, const char *path, onelock_error *error);
void table_close(table *table);

/* False if the file has been removed, replaced or cut short. Call it before each use of the mapping. */
bool table_is_current(const table *table, const char *path);

/* Makes room for that many rows. Returns 0 or an errno value. */
int table_grow(const table *table, uint32_t rows);

/* A number above all that were drawn before, and close to the Unix time in microseconds. */
uint64_t table_draw(const table *table);

bool table_owner_lives(const table *table, uint64_t owner);

static inline nanos table_now(const table *table)
{
    return clock_now() - table->clock_offset;
}

static inline uint32_t table_rows(const table *table)
{
    uint32_t rows = table->file->rows;
    return rows < ROWS_MAX ? rows : ROWS_MAX;
}

/* Bounded, so that a damaged file cannot send a reader past its end. */
static inline uint32_t table_height(const table *table, uint32_t column)
{
    uint32_t height = table->file->heights[column];
    uint32_t rows = table_rows(table);
    return height < rows ? height : rows;
}

/* Sets a shared counter to at least `least`. */
void raise_to(_Atomic uint32_t *counter, uint32_t least);

#endif
