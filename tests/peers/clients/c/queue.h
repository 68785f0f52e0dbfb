/* A queue of empty jobs, as main.c drives it. */
#ifndef ONELOCK_TESTS_PEERS_CLIENTS_C_QUEUE_H
#define ONELOCK_TESTS_PEERS_CLIENTS_C_QUEUE_H

#include <stddef.h>
#include <stdint.h>

/* Each function ends the program at an error. */
typedef struct queue {
    void (*add)(int64_t count);
    /* Until at least `count` jobs are recorded as done. Gives how many ran. */
    int64_t (*work)(int64_t count, int64_t batch);
    /* All that the database has as done. */
    int64_t (*count_done)(void);
} queue;

extern const queue bare_queue;

/* The first column of a statement's rows, between commas. */
typedef struct column {
    int64_t count;
    size_t length;
    char text[1 << 15];
} column;

void column_add(column *column, const char *value);

/* What the bare queue needs of a database. */
typedef struct database {
    void (*run)(const char *statement, column *rows);
    const char *schema[3];
    const char *analyze;
    /* Marks up to `batch` waiting jobs as running, and gives their ids. */
    void (*claim)(int64_t batch, column *ids);
} database;

/* Makes the table, and makes bare_queue use it. */
void bare_queue_open(const database *database);

#endif
