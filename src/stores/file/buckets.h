/* The directories that hold run-once records: DIR/results-MACHINE/SHELF/HASH.TICKET.EXPIRES, format 1.
 *
 * No file name is ever used twice, so a process that is frozen between seeing a file and removing it cannot
 * remove a newer one. */
#ifndef ONELOCK_STORES_FILE_SHELF_H
#define ONELOCK_STORES_FILE_SHELF_H

#include "stores/file/survey.h"

#include <limits.h>

enum {
    SHELVES = 256,
    DRAFTS = SHELVES, /* one more, for files that are being written */
    HASH_DIGITS = 32,
    RECORD_NAME_SIZE = 80,
    FOUND_MAX = 16
};

/* A store's results directories. New records go to that of `machine`. The others were made when the host had
 * another name, and are read until they are empty. */
typedef struct results {
    const char *directory; /* the store's */
    uint64_t machine;
    machine_list all; /* may or may not have `machine` */
} results;

typedef struct shelf_path {
    char text[PATH_MAX + 48 + RECORD_NAME_SIZE];
} shelf_path;

typedef struct found_file {
    uint64_t machine;
    char name[RECORD_NAME_SIZE];
} found_file;

/* A name's files that have not expired, the newest first. There is one, but for crashes and races. */
typedef struct found_files {
    size_t count;
    found_file files[FOUND_MAX];
} found_files;

shelf_path results_path_of(const results *results, uint64_t machine);

/* `file` may be "". */
shelf_path shelf_path_of(const results *results, uint64_t machine, unsigned shelf, const char *file);

/* Removes the shelf's expired files, and finds those of `hash`, in each results directory. Returns 0 or an
 * errno value. */
int shelf_search(const results *results, unsigned shelf, const char *hash, found_files *found);

/* Returns 0 or an errno value. An empty shelf may be swept away again at any time. */
int shelf_make(const results *results, unsigned shelf);

/* Does a few milliseconds of sweeping, if no process has just done so. */
void results_sweep(const results *results, const table *table);

/* The Unix time in milliseconds that a file's name ends with. */
int64_t expiry_of(const char *file);

#endif
