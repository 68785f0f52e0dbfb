/* The tables and results directories in the store's directory, and who uses them. */
#ifndef ONELOCK_STORES_FILE_SURVEY_H
#define ONELOCK_STORES_FILE_SURVEY_H

#include "stores/file/table.h"

#define TABLE_PREFIX "table-"
#define RESULTS_PREFIX "results-"

typedef struct table_name {
    char text[sizeof TABLE_PREFIX + BOOT_ID_LENGTH];
} table_name;

/* Values of a table's `machine`, each of which names a results directory. */
typedef struct machine_list {
    uint64_t *items;
    size_t count;
} machine_list;

/* A name is "" where there is no such table. */
typedef struct survey {
    table_name in_use;       /* by a process on this kernel */
    table_name also_in_use;  /* likewise, and it is another file */
    table_name unknown_user; /* on FUSE: in use, on this kernel or on another */
    table_name unreadable;   /* written since this kernel started, so it may be in use */
    table_name newest;       /* of this host's tables, the one with the highest ticket */
    uint64_t last_ticket;    /* that ticket */
    uint64_t machine;        /* for a new table, so that results stay in one directory */
    machine_list results;    /* this host's results directories */
    bool has_other_names;
    bool unlisted; /* the directory may not be read */
} survey;

/* `table` has its `clock_offsets` and `system`. If it is open, it counts as `in_use`, and `machine` is not
 * set. Free `results.items` afterwards. Returns 0 or an errno value. */
int survey_take(survey *survey, const table *table, const char *directory);

/* Removes a name of this host's unless a process uses the table by that name. */
void remove_unused_name(const table *table, const char *directory, const char *name);

/* Does so for all names but that of the open table. */
void remove_unused_names(const table *table, const char *directory);

#endif
