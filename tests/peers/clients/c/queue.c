/* The loop that people write by hand: claim a batch, and mark it as done. It has no renewal or retry. */
#include "queue.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS_IN_INSERT = 1000
};

static const database *the_database;

void column_add(column *column, const char *value)
{
    size_t space = sizeof column->text - column->length;
    size_t length =
        (size_t)snprintf(column->text + column->length, space, column->count ? ",%s" : "%s", value);
    if (length >= space) {
        errx(1, "too many rows");
    }
    column->length += length;
    column->count++;
}

static column *emptied(column *column)
{
    column->count = 0;
    column->length = 0;
    return column;
}

/* Gives the first number of the result. */
static int64_t run(const char *start, const char *list, const char *end)
{
    static column rows;
    static char statement[sizeof rows.text + 128];
    snprintf(statement, sizeof statement, "%s%s%s", start, list, end);
    the_database->run(statement, emptied(&rows));
    return rows.count ? strtoll(rows.text, NULL, 10) : 0;
}

void bare_queue_open(const database *database)
{
    the_database = database;
    for (const char *const *statement = database->schema; *statement; statement++) {
        run(*statement, "", "");
    }
}

static void add(int64_t count)
{
    static column values;
    for (; count > 0; count -= values.count) {
        for (emptied(&values); values.count < count && values.count < ROWS_IN_INSERT;) {
            column_add(&values, "('')");
        }
        run("INSERT INTO bare_jobs (payload) VALUES ", values.text, "");
    }
    run(the_database->analyze, "", "");
}

static int64_t work(int64_t count, int64_t batch)
{
    static column ids;
    int64_t ran = 0;
    for (; ran < count; ran += ids.count) {
        the_database->claim(batch, emptied(&ids));
        if (ids.count == 0) {
            errx(1, "the queue is empty");
        }
        run("UPDATE bare_jobs SET state = 3 WHERE id IN (", ids.text, ")");
    }
    return ran;
}

static int64_t count_done(void)
{
    return run("SELECT count(*) FROM bare_jobs WHERE state = 3", "", "");
}

const queue bare_queue = {add, work, count_done};
