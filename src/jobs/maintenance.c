/* Once in each poll interval, a dispatcher recovers expired claims and deletes old jobs, for its own
 * types. */
#include "base/error.h"
#include "jobs/dispatcher.h"

#include <stdlib.h>

enum {
    EXPIRED_ROWS = 256,
    PRUNED_ROWS = 1000,
    PRUNED_ROWS_MAX = 10000,
    QUERIES_PER_TYPE = 6
};

typedef struct maintenance {
    onelock_dispatcher *dispatcher;
    struct attempts expired;
    nanos next_expiry; /* from now */
    bool pending;
    bool has_blocked_jobs;
} maintenance;

static void read_row(const char *const *cells, void *data)
{
    maintenance *maintenance = data;
    maintenance->pending |= *cells[JOB_TAG] == 'p';
    maintenance->has_blocked_jobs |= *cells[JOB_TAG] == 'b';
    if (*cells[JOB_TAG] != 'j') {
        return;
    }
    int64_t left_ms = cell_number(cells[JOB_CLAIM_LEFT]);
    attempt *attempt = left_ms > 0 ? NULL : attempt_new(maintenance->dispatcher, cells, 0);
    if (attempt) {
        TAILQ_INSERT_TAIL(&maintenance->expired, attempt, link);
    } else if (left_ms > 0) {
        maintenance->next_expiry = earlier(maintenance->next_expiry, from_ms(left_ms));
    }
}

static void forget_rows(void *data)
{
    attempts_free(&((maintenance *)data)->expired);
}

static size_t write_script(const onelock_dispatcher *dispatcher, bool checks_pending, sql_query *queries)
{
    const onelock_dispatcher_options *options = &dispatcher->options;
    /* Delete at least as fast as this dispatcher finishes jobs. */
    sql_value most =
        NUMBER(earlier(PRUNED_ROWS + (int64_t)dispatcher->ended_since_maintenance, PRUNED_ROWS_MAX));
    sql_query *next = queries;
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        sql_value type = BYTES(dispatcher->types[i].name.text);
        *next++ =
            (sql_query){SQL_FIND_EXPIRING, .values = {type, NUMBER(options->rest_ms), NUMBER(EXPIRED_ROWS)}};
        for (int state = ONELOCK_JOB_DONE; state <= ONELOCK_JOB_CANCELLED; state++) {
            int64_t keep_ms = state == ONELOCK_JOB_FAILED ? options->keep_failed_ms : options->keep_ms;
            *next++ = (sql_query){SQL_PRUNE_JOBS, .values = {type, NUMBER(state), NUMBER(keep_ms), most}};
        }
        *next++ = (sql_query){SQL_FIND_BLOCKED, .values = {type}};
        if (checks_pending) {
            *next++ = (sql_query){SQL_FIND_PENDING, .values = {type}};
        }
    }
    return (size_t)(next - queries);
}

/* If this dispatcher has the job queued, or has its outcome, the next round deals with it. */
static bool is_left_to_round(const onelock_dispatcher *dispatcher, const attempt *expired)
{
    const attempt *own;
    TAILQ_FOREACH (own, &dispatcher->attempts, link) {
        if (own->job.id == expired->job.id && own->phase != PHASE_RUNNING) {
            return true;
        }
    }
    return false;
}

onelock_status run_maintenance(onelock_dispatcher *dispatcher, bool *pending, onelock_error *error)
{
    sql_query *queries = malloc(dispatcher->type_count * QUERIES_PER_TYPE * sizeof *queries);
    if (!queries) {
        return error_no_memory(error);
    }
    maintenance maintenance = {dispatcher, .next_expiry = from_ms(dispatcher->options.rest_ms)};
    TAILQ_INIT(&maintenance.expired);
    sql_query begin = {SQL_BEGIN_ROUND, .read_row = read_row, .forget_rows = forget_rows,
                       .data = &maintenance};
    size_t count = write_script(dispatcher, pending, queries);
    onelock_status status = queue_transact(&dispatcher->queue, &begin, queries, count, count, NULL, error);
    free(queries);
    size_t found = 0;
    for (attempt *each = TAILQ_FIRST(&maintenance.expired), *next; each && status == ONELOCK_OK;
         each = next, found++) {
        next = TAILQ_NEXT(each, link);
        if (!is_left_to_round(dispatcher, each)) {
            TAILQ_REMOVE(&maintenance.expired, each, link);
            attempt_end_expired(each);
            attempt_add(each);
        }
    }
    attempts_free(&maintenance.expired);
    if (status == ONELOCK_OK) {
        bool has_more = found >= EXPIRED_ROWS || dispatcher->ended_since_maintenance > PRUNED_ROWS_MAX;
        dispatcher->maintenance_at =
            clock_now() + (has_more ? maintenance.next_expiry / 8 : maintenance.next_expiry);
        dispatcher->ended_since_maintenance -=
            has_more ? dispatcher->ended_since_maintenance / 2 : dispatcher->ended_since_maintenance;
        status = sweep_keys(dispatcher, maintenance.has_blocked_jobs, error);
    }
    if (pending) {
        *pending = maintenance.pending || status != ONELOCK_OK;
    }
    return status;
}
