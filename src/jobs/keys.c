/* Jobs with a key, which run one at a time.
 *
 * The key is in a table of its own, and a negative time limit in the job's row says that it has one. A job
 * holds its key by a lease in that table, which is renewed in the same rounds as its claim. It is a separate
 * lease, because a cancelled job has no claim while its handler still runs. One database lock makes the
 * rounds that use keys run one at a time.
 *
 * A job that is claimed while its key is not free is blocked: it waits again, with a due time far in the
 * future. The job that releases the key unblocks the next. Maintenance unblocks any others whose key is free.
 */
#include "base/error.h"
#include "jobs/dispatcher.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    UNBLOCKED_AT_ONCE = 500,
    KEYS_CHECKED_AT_ONCE = 1000,
    /* Sweeps take at most one part in this many of a dispatcher's time. */
    SWEEP_PAUSE_FACTOR = 10
};

/* ---- In a round ---- */

static bool round_uses_keys(const onelock_dispatcher *dispatcher)
{
    const attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        if (attempt->key && attempt->in_round) {
            return true;
        }
    }
    return false;
}

size_t write_key_queries(onelock_dispatcher *dispatcher, sql_query *queries)
{
    sql_value lease = NUMBER(dispatcher->intervals.lease / MILLISECOND);
    if (!round_uses_keys(dispatcher)) {
        return 0;
    }
    size_t count = 0;
    queries[count++] = (sql_query){.statement = SQL_LOCK_JOB_KEYS};
    const attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        if (attempt->key && attempt->phase == PHASE_ENDED) {
            queries[count++] =
                (sql_query){SQL_RELEASE_JOB_KEY, .values = {NUMBER(attempt->job.id), NUMBER(attempt->claim),
                                                            BYTES(attempt->type->name.text)}};
        }
    }
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        if (attempt->key && attempt->in_round && attempt->phase != PHASE_ENDED) {
            queries[count++] =
                (sql_query){attempt->starting ? SQL_TAKE_JOB_KEY : SQL_RENEW_JOB_KEY,
                            .values = {NUMBER(attempt->job.id), NUMBER(attempt->claim), lease}};
        }
    }
    dispatcher->keys.have_been_used = true;
    return count;
}

void read_key_row(onelock_dispatcher *dispatcher, const char *const *cells)
{
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        if (attempt->key && attempt->job.id == cell_number(cells[1]) &&
            attempt->claim == cell_number(cells[2])) {
            snprintf(attempt->key, ONELOCK_KEY_MAX + 1, "%s", without_prefix(dispatcher->store, cells[3]));
        }
    }
}

/* ---- In maintenance ---- */

static onelock_status unblock_jobs(onelock_dispatcher *dispatcher, onelock_error *error)
{
    sql_query *queries = malloc(2 * dispatcher->type_count * sizeof *queries);
    if (!queries) {
        return error_no_memory(error);
    }
    size_t count = 0;
    for (job_type *type = dispatcher->types; type < dispatcher->types + dispatcher->type_count; type++) {
        sql_query query = {SQL_UNBLOCK_JOBS, .values = {BYTES(type->name.text), NUMBER(UNBLOCKED_AT_ONCE)}};
        queries[count++] = query;
        query.statement = SQL_FAIL_JOBS_WITHOUT_KEY;
        queries[count++] = query;
    }
    onelock_status status = queue_transact(&dispatcher->queue, &(sql_query){.statement = SQL_BEGIN_ROUND},
                                           queries, count, count, NULL, error);
    free(queries);
    poll_all_types(dispatcher);
    return status;
}

typedef struct key_page {
    int64_t last_id;
    size_t unused_count;
    int64_t unused[KEYS_CHECKED_AT_ONCE];
} key_page;

static void read_page_row(const char *const *cells, void *data)
{
    key_page *page = data;
    page->last_id = cell_number(cells[0]);
    if (cell_number(cells[1]) == 1 && page->unused_count < KEYS_CHECKED_AT_ONCE) {
        page->unused[page->unused_count++] = page->last_id;
    }
}

/* Deletes the keys of jobs that have been pruned or purged, from the next page of the table. */
static onelock_status delete_unused_keys(onelock_dispatcher *dispatcher, onelock_error *error)
{
    key_page page = {0};
    sql_query find = {SQL_FIND_UNUSED_JOB_KEYS,
                      {NUMBER(dispatcher->keys.checked_to_id), NUMBER(KEYS_CHECKED_AT_ONCE)},
                      read_page_row,
                      .data = &page};
    onelock_status status = queue_read(&dispatcher->queue, &find, error);
    if (status == ONELOCK_OK && page.unused_count > 0) {
        sql_query delete = {SQL_DELETE_JOB_KEYS, .values = {NUMBERS(page.unused, page.unused_count)}};
        status = queue_transact(&dispatcher->queue, &(sql_query){.statement = SQL_BEGIN_ROUND}, &delete, 1, 1,
                                NULL, error);
    }
    if (status == ONELOCK_OK) {
        dispatcher->keys.have_been_used = find.rows == KEYS_CHECKED_AT_ONCE;
        dispatcher->keys.checked_to_id = dispatcher->keys.have_been_used ? page.last_id : 0;
    }
    return status;
}

onelock_status sweep_keys(onelock_dispatcher *dispatcher, bool has_blocked_jobs, onelock_error *error)
{
    nanos began = clock_now();
    if (began < dispatcher->keys.sweep_at) {
        return ONELOCK_OK;
    }
    onelock_status status = has_blocked_jobs ? unblock_jobs(dispatcher, error) : ONELOCK_OK;
    if (status == ONELOCK_OK && dispatcher->keys.have_been_used) {
        status = delete_unused_keys(dispatcher, error);
    }
    dispatcher->keys.sweep_at = began + SWEEP_PAUSE_FACTOR * (clock_now() - began);
    return status;
}
