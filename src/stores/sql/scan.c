/* Listing by prefix. It is a range of bytes, so that no character of the prefix is special. */
#include "stores/sql/store.h"

#include <stdio.h>
#include <string.h>

enum {
    PAGE_ROWS = 1000
};

typedef struct scan {
    void (*read_row)(const char *const *cells, void *data);
    void *data;
    char next[NAME_LENGTH_MAX + 2];
} scan;

static void pass_row(const char *const *cells, void *data)
{
    scan *scan = data;
    /* The least name above this one, since no name has a NUL. */
    snprintf(scan->next, sizeof scan->next, "%s\x01", cells[0]);
    scan->read_row(cells, scan->data);
}

onelock_status store_scan(sql_store *store, sql_statement statement, const char *prefix,
                          void (*read_row)(const char *const *cells, void *data), void *data,
                          onelock_error *error)
{
    char first[NAME_LENGTH_MAX + 2];
    char last[NAME_LENGTH_MAX + 1] = "";
    memset(last, 0xff, NAME_LENGTH_MAX);
    memcpy(last, prefix, strnlen(prefix, NAME_LENGTH_MAX));
    scan scan = {read_row, data, ""};
    snprintf(scan.next, sizeof scan.next, "%s", prefix);
    sql_query page;
    onelock_status status;
    do {
        memcpy(first, scan.next, sizeof first);
        page =
            (sql_query){statement, {BYTES(first), BYTES(last), NUMBER(PAGE_ROWS)}, pass_row, .data = &scan};
        status = pool_ask(&store->pool, &page, clock_now() + store->timeout, NULL, error);
    } while (status == ONELOCK_OK && page.rows == PAGE_ROWS);
    return status;
}
