/* Finding the one table that all of a kernel's processes use in a directory. */
#ifndef ONELOCK_STORES_FILE_TABLE_CHOICE_H
#define ONELOCK_STORES_FILE_TABLE_CHOICE_H

#include "stores/file/table.h"

#define TABLE_PREFIX "table-"
#define RESULTS_PREFIX "results-"

typedef struct table_name {
    char text[sizeof TABLE_PREFIX + BOOT_ID_LENGTH];
} table_name;

/* Values of machine_hash, each of which names a results directory. */
typedef struct machine_list {
    uint64_t *items;
    size_t count;
} machine_list;

/* Opens the table. Makes the directory and the table if they are missing. `own` is the name for this
 * process's boot id. Replaces *machines with the list of this host's results directories. */
onelock_status choose_table(table *table, const char *directory, const table_name *own,
                            machine_list *machines, onelock_error *error);

/* ---- directory_scan.c: the tables and results directories, and who uses them ---- */

/* A name is "" if there is no such table. */
typedef struct directory_scan {
    const table *table;
    const char *directory;
    table_name in_use;        /* by a process on this kernel */
    ino_t inode_in_use;       /* the inode of `in_use` */
    table_name also_in_use;   /* a different file, also in use on this kernel */
    table_name unknown_user;  /* on FUSE: in use, on this kernel or on another */
    table_name unreadable;    /* written since this kernel started, so it may be in use */
    table_name newest;        /* of this host's tables, the one with the highest ticket */
    uint64_t last_ticket;     /* that ticket */
    uint64_t machine;         /* for a new table, so that records stay in one directory */
    machine_list machines;    /* one for each of this host's results directories */
    machine_list other_hosts; /* valid only during the scan */
    bool has_other_tables;
    bool listing_denied;
} directory_scan;

/* `table` must have its clock_offsets and file_system. If it is open, it counts as in_use, and `machine` is
 * not chosen. Free machines.items afterwards. */
int scan_directory(directory_scan *scan, const table *table, const char *directory);

/* Unlinks one of this host's tables, unless a process has opened it by that name. */
void unlink_unused_table(const table *table, const char *directory, const char *name);

/* Calls unlink_unused_table for every table name except the open one. */
void unlink_unused_tables(const table *table, const char *directory);

#endif
