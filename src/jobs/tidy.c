/* What a dispatcher does for its types' other jobs, once in each rest. */
#include "base/error.h"
#include "jobs/dispatcher.h"

#include <stdlib.h>

enum {
    LAPSED_ROWS = 256,
    PRUNED_ROWS = 1000,
    PRUNED_ROWS_MOST = 10000,
    QUERIES_PER_TYPE = 5
};

typedef struct tidying {
    onelock_dispatcher *dispatcher;
    struct attempts lapsed;
    nanos next_lapse; /* from now */
    bool pending;
} tidying;

static void read_row(const char *const *cells, void *data)
{
    tidying *tidying = data;
    tidying->pending |= *cells[JOB_TAG] == 'p';
    if (*cells[JOB_TAG] != 'j') {
        return;
    }
    int64_t left_ms = cell_number(cells[JOB_CLAIM_LEFT]);
    attempt *attempt = left_ms > 0 ? NULL : attempt_new(tidying->dispatcher, cells, 0);
    if (attempt) {
        TAILQ_INSERT_TAIL(&tidying->lapsed, attempt, link);
    } else if (left_ms > 0) {
        tidying->next_lapse = earlier(tidying->next_lapse, from_ms(left_ms));
    }
}

static void forget_rows(void *data)
{
    attempts_free(&((tidying *)data)->lapsed);
}

static size_t write_script(const onelock_dispatcher *dispatcher, bool asks_pending, sql_query *queries)
{
    const onelock_dispatcher_options *options = &dispatcher->options;
    /* Pruning keeps up with this dispatcher's own rate. */
    sql_value most = NUMBER(earlier(PRUNED_ROWS + (int64_t)dispatcher->ended_since_tidy, PRUNED_ROWS_MOST));
    sql_query *next = queries;
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        sql_value type = BYTES(dispatcher->types[i].name.text);
        *next++ =
            (sql_query){SQL_FIND_LAPSED, .values = {type, NUMBER(options->rest_ms), NUMBER(LAPSED_ROWS)}};
        for (int state = ONELOCK_JOB_DONE; state <= ONELOCK_JOB_CANCELLED; state++) {
            int64_t keep_ms = state == ONELOCK_JOB_FAILED ? options->keep_failed_ms : options->keep_ms;
            *next++ = (sql_query){SQL_PRUNE_JOBS, .values = {type, NUMBER(state), NUMBER(keep_ms), most}};
        }
        if (asks_pending) {
            *next++ = (sql_query){SQL_FIND_PENDING, .values = {type}};
        }
    }
    return (size_t)(next - queries);
}

/* One whose handler has returned here, or has yet to start, is left to the next round. */
static bool is_in_hand(const onelock_dispatcher *dispatcher, const attempt *lapsed)
{
    const attempt *own;
    TAILQ_FOREACH (own, &dispatcher->attempts, link) {
        if (own->job.id == lapsed->job.id && own->phase != PHASE_RUNNING) {
            return true;
        }
    }
    return false;
}

onelock_status run_tidy(onelock_dispatcher *dispatcher, bool *pending, onelock_error *error)
{
    sql_query *queries = malloc(dispatcher->type_count * QUERIES_PER_TYPE * sizeof *queries);
    if (!queries) {
        return error_no_memory(error);
    }
    tidying tidying = {dispatcher, .next_lapse = from_ms(dispatcher->options.rest_ms)};
    TAILQ_INIT(&tidying.lapsed);
    sql_query begin = {SQL_BEGIN_ROUND, .read_row = read_row, .forget_rows = forget_rows, .data = &tidying};
    size_t count = write_script(dispatcher, pending, queries);
    onelock_status status = queue_transact(&dispatcher->queue, &begin, queries, count, count, NULL, error);
    free(queries);
    size_t found = 0;
    for (attempt *each = TAILQ_FIRST(&tidying.lapsed), *next; each && status == ONELOCK_OK;
         each = next, found++) {
        next = TAILQ_NEXT(each, link);
        if (!is_in_hand(dispatcher, each)) {
            TAILQ_REMOVE(&tidying.lapsed, each, link);
            attempt_end_lapsed(each);
            attempt_adopt(each);
        }
    }
    attempts_free(&tidying.lapsed);
    if (status == ONELOCK_OK) {
        bool has_more = found >= LAPSED_ROWS || dispatcher->ended_since_tidy > PRUNED_ROWS_MOST;
        dispatcher->tidy_at = clock_now() + (has_more ? tidying.next_lapse / 8 : tidying.next_lapse);
        dispatcher->ended_since_tidy -=
            has_more ? dispatcher->ended_since_tidy / 2 : dispatcher->ended_since_tidy;
    }
    if (pending) {
        *pending = tidying.pending || status != ONELOCK_OK;
    }
    return status;
}
