/* One round of a dispatcher. A round is idempotent: each change is conditional on a claim's number, and each
 * round claims with a new number. If a round's reply is lost, the next round hands back the jobs that it
 * claimed and started. Jobs that it only claimed become due again when their lease ends. */
#include "base/error.h"
#include "jobs/dispatcher.h"

#include <stdlib.h>

/* After starting handlers, wait up to this long for them, so that one round records the outcomes of short
 * jobs. */
#define LINGER_MAX (2 * MILLISECOND)

/* A claim first marks due delayed jobs as ready, so that they compete by priority. It marks at most this many
 * more than it takes. */
#define EXTRA_DUE_JOBS 500

/* The jobs that one statement is about. */
typedef struct job_set {
    int64_t *ids;
    int64_t *claims;
    size_t count;
    size_t claim_count;
} job_set;

enum {
    SET_DONE,
    SET_STARTING,
    SET_RENEWING,
    SET_TO_CONFIRM,
    SET_COUNT
};

typedef struct round {
    sql_query begin;
    onelock_dispatcher *dispatcher;
    job_set sets[SET_COUNT];
    sql_query *queries;
    size_t query_count;
    const char *type_names[ONELOCK_JOB_TYPES_MAX];
    struct attempts claimed;
    size_t claimed_count;
    attempt *cursor; /* rows mostly come in the order of the attempts */
    bool out_of_memory;
} dispatch_round;

static void add_to_set(job_set *set, const attempt *attempt)
{
    set->ids[set->count++] = attempt->job.id;
    if (set->claim_count == 0 || set->claims[set->claim_count - 1] != attempt->claim) {
        set->claims[set->claim_count++] = attempt->claim;
    }
}

static void add_query(dispatch_round *round, sql_query query)
{
    round->queries[round->query_count++] = query;
}

static void add_outcome(dispatch_round *round, const attempt *attempt)
{
    onelock_job_state state =
        attempt->outcome == ONELOCK_DISPATCH_FAILED ? ONELOCK_JOB_FAILED : ONELOCK_JOB_WAITING;
    bool keeps_due_time = state == ONELOCK_JOB_WAITING && attempt->retry_after == 0;
    bool expired =
        attempt->had_expired || (attempt->expired_claim && attempt->outcome != ONELOCK_DISPATCH_HANDED_BACK);
    add_query(round,
              (sql_query){SQL_END_JOB,
                          .values = {NUMBER(attempt->job.id),
                                     NUMBER(attempt->expired_claim ? attempt->expired_claim : attempt->claim),
                                     NUMBER(attempt->claim), NUMBER(state),
                                     NUMBER(keeps_due_time ? -1 : attempt->retry_after / MILLISECOND),
                                     NUMBER(attempt->job.attempt), NUMBER(expired ? PROGRESS_EXPIRED : 0),
                                     BYTES(attempt->result.message)}});
}

static void add_to_round(dispatch_round *round, attempt *attempt, nanos now)
{
    /* A renewal that is nearly due is sent early, so that renewals share rounds. */
    bool renewing = attempt_needs_renewal(attempt, now) &&
                    attempt->renew_at - now < round->dispatcher->intervals.renew_interval / 2;
    attempt->in_round = attempt->phase == PHASE_ENDED || attempt->starting || renewing;
    attempt->progress = -1;
    bool is_done = attempt->phase == PHASE_ENDED && attempt->outcome == ONELOCK_DISPATCH_DONE;
    /* The statement for a set matches any of its ids with any of its claims. So a job whose lease has ended
     * gets its own statement: this dispatcher may have claimed it again, with another number of the set. */
    attempt->finishing = is_done && attempt_lease_left(attempt, now) >= MILLISECOND;
    if (attempt->finishing) {
        add_to_set(&round->sets[SET_DONE], attempt);
    } else if (is_done) {
        add_query(round, (sql_query){SQL_FINISH_JOBS, .values = {NUMBERS(&attempt->job.id, 1),
                                                                 NUMBERS(&attempt->claim, 1), NUMBER(-1)}});
    } else if (attempt->phase == PHASE_ENDED) {
        add_outcome(round, attempt);
    } else if (attempt->in_round) {
        add_to_set(&round->sets[attempt->starting ? SET_STARTING : SET_RENEWING], attempt);
    }
    if (attempt->in_round && !is_done) {
        add_to_set(&round->sets[SET_TO_CONFIRM], attempt);
    }
}

/* Returns how many of the queries come before the commit. */
static size_t write_script(dispatch_round *round, nanos now)
{
    static const sql_statement statements[SET_COUNT] = {SQL_FINISH_JOBS, SQL_START_JOBS, SQL_RENEW_JOBS,
                                                        SQL_CONFIRM_JOBS};
    onelock_dispatcher *dispatcher = round->dispatcher;
    sql_value lease = NUMBER(dispatcher->intervals.lease / MILLISECOND);
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        add_to_round(round, attempt, now);
    }
    for (size_t i = 0; i < SET_COUNT; i++) {
        /* After the outcomes, which may wait for a row that an application has locked. */
        if (i == SET_STARTING) {
            round->query_count += write_key_queries(dispatcher, round->queries + round->query_count);
        }
        const job_set *set = &round->sets[i];
        if (set->count > 0) {
            sql_value third = i == SET_DONE ? (sql_value)NUMBER(set->count) : lease;
            add_query(round,
                      (sql_query){statements[i], .values = {NUMBERS(set->ids, set->count),
                                                            NUMBERS(set->claims, set->claim_count), third}});
        }
    }
    for (size_t i = 0; i < dispatcher->type_count; i++) {
        round->type_names[i] = dispatcher->types[i].name.text;
    }
    sql_value types = LIST(round->type_names, dispatcher->type_count);
    if (dispatcher->unanswered_claim) {
        add_query(round,
                  (sql_query){SQL_FIND_CLAIMED, .values = {NUMBER(dispatcher->unanswered_claim), types}});
    }
    sql_value claim = NUMBER(++dispatcher->last_claim);
    size_t before_claims = round->query_count;
    for (const job_type *type = dispatcher->types; type < dispatcher->types + dispatcher->type_count;
         type++) {
        if (type->to_claim > 0) {
            add_query(round,
                      (sql_query){SQL_CLAIM_JOBS,
                                  .values = {BYTES(type->name.text), NUMBER(type->to_claim), claim, lease,
                                             BYTES(dispatcher->name), NUMBER(dispatcher->start_on_claim),
                                             NUMBER(type->to_claim + EXTRA_DUE_JOBS)}});
        }
    }
    size_t committed = round->query_count;
    /* Payloads can fill the socket's buffer, so they are fetched after the commit, when no row is locked. */
    if (committed > before_claims) {
        add_query(round, (sql_query){SQL_FETCH_JOBS, .values = {claim, types}});
    }
    return committed;
}

static void set_progress(dispatch_round *round, int64_t id, int64_t claim, int64_t progress)
{
    onelock_dispatcher *dispatcher = round->dispatcher;
    for (size_t i = 0; i < dispatcher->attempt_count; i++) {
        attempt *attempt = round->cursor ? round->cursor : TAILQ_FIRST(&dispatcher->attempts);
        round->cursor = TAILQ_NEXT(attempt, link);
        if (attempt->job.id == id && attempt->claim == claim) {
            attempt->progress = progress;
            return;
        }
    }
}

static void set_all_finished(onelock_dispatcher *dispatcher)
{
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        attempt->progress = attempt->finishing ? PROGRESS_STARTED : attempt->progress;
    }
}

static bool goes_before(const onelock_job *a, const onelock_job *b)
{
    if (a->priority != b->priority) {
        return a->priority > b->priority;
    }
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->id < b->id;
}

/* An insertion sort. Rows arrive nearly in order, and ORDER BY would make the database copy the payloads. */
static void insert_claimed(dispatch_round *round, attempt *claimed)
{
    attempt *ahead = TAILQ_LAST(&round->claimed, attempts);
    while (ahead && goes_before(&claimed->job, &ahead->job)) {
        ahead = TAILQ_PREV(ahead, attempts, link);
    }
    if (ahead) {
        TAILQ_INSERT_AFTER(&round->claimed, ahead, claimed, link);
    } else {
        TAILQ_INSERT_HEAD(&round->claimed, claimed, link);
    }
    round->claimed_count++;
}

static void read_row(const char *const *cells, void *data)
{
    dispatch_round *round = data;
    char tag = *cells[JOB_TAG];
    if (tag == 'a') {
        set_all_finished(round->dispatcher);
    } else if (tag == 'k') {
        set_progress(round, cell_number(cells[1]), cell_number(cells[2]), cell_number(cells[3]));
    } else if (tag == 'y') {
        read_key_row(round->dispatcher, cells);
    } else if (tag == 'c' || tag == 'j') {
        attempt *attempt = attempt_new(round->dispatcher, cells, round->begin.sizes[JOB_PAYLOAD]);
        round->out_of_memory |= !attempt;
        if (attempt) {
            insert_claimed(round, attempt);
        }
    }
}

static void forget_rows(void *data)
{
    dispatch_round *round = data;
    attempts_free(&round->claimed);
    round->claimed_count = 0;
    attempt *attempt;
    TAILQ_FOREACH (attempt, &round->dispatcher->attempts, link) {
        attempt->progress = -1;
    }
}

static void apply_outcome(attempt *attempt, nanos now)
{
    bool recorded = attempt->progress >= 0;
    if (recorded || !attempt->expired_claim) {
        attempt_emit(attempt, recorded ? attempt->outcome : ONELOCK_DISPATCH_REJECTED);
    }
    if (attempt->outcome == ONELOCK_DISPATCH_RETRYING || attempt->expired_claim) {
        attempt->type->retry_at = earlier(attempt->type->retry_at, now + attempt->retry_after + MILLISECOND);
    }
    attempt->dispatcher->ended_since_maintenance++;
    attempt_remove(attempt);
}

/* After a slow reply, little of the lease is left. The job then stays queued, and the next round starts
 * it. */
static bool start_if_fresh(attempt *attempt, nanos sent, nanos now)
{
    const onelock_dispatcher *dispatcher = attempt->dispatcher;
    bool fresh = !dispatcher->stopping && now - sent < dispatcher->intervals.lease / 2;
    if (fresh) {
        attempt_start(attempt, sent);
    }
    return fresh;
}

/* True if it was started. */
static bool apply_reply(attempt *attempt, nanos sent, nanos now)
{
    if (attempt->phase == PHASE_ENDED) {
        apply_outcome(attempt, now);
    } else if (attempt->progress < 0 && attempt->phase == PHASE_QUEUED) {
        attempt_remove(attempt);
    } else if (attempt->progress < 0) {
        attempt_lost(attempt);
    } else if (attempt->starting && !(attempt->progress & PROGRESS_STARTED)) {
        attempt_hand_back(attempt); /* its type has been paused */
    } else {
        attempt_renewed(attempt, sent);
        return attempt->starting && start_if_fresh(attempt, sent, now);
    }
    return false;
}

/* Returns how many were started. */
static size_t add_claimed(dispatch_round *round, nanos sent, nanos now)
{
    size_t started = 0;
    onelock_dispatcher *dispatcher = round->dispatcher;
    for (attempt *attempt; (attempt = TAILQ_FIRST(&round->claimed));) {
        TAILQ_REMOVE(&round->claimed, attempt, link);
        attempt->renew_at = sent + dispatcher->intervals.renew_interval;
        attempt->type->to_claim -= attempt->type->to_claim > 0;
        attempt_add(attempt);
        if (attempt->claim == dispatcher->unanswered_claim) {
            attempt_hand_back(attempt);
        } else if (attempt->progress & PROGRESS_STARTED && !attempt->key) {
            started += start_if_fresh(attempt, sent, now);
        }
    }
    dispatcher->unanswered_claim = 0;
    for (job_type *type = dispatcher->types; type < dispatcher->types + dispatcher->type_count; type++) {
        type->retry_at = type->retry_at <= sent ? NEVER : type->retry_at;
        if (type->to_claim > 0) {
            type->poll_at = sent + from_ms(dispatcher->options.rest_ms);
        }
        type->poll_at = earlier(type->poll_at, type->retry_at);
    }
    return started;
}

static void apply_replies(dispatch_round *round, nanos sent)
{
    onelock_dispatcher *dispatcher = round->dispatcher;
    nanos now = clock_now();
    size_t started = 0;
    for (attempt *each = TAILQ_FIRST(&dispatcher->attempts), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        started += each->in_round && apply_reply(each, sent, now);
    }
    started += add_claimed(round, sent, now);
    nanos deadline = clock_now() + earlier(now - sent, LINGER_MAX);
    if (dispatcher->pull) {
        pull_wait(dispatcher->pull, deadline);
    } else if (started > 0) {
        thread_pool_wait(&dispatcher->workers, started, deadline);
    }
}

onelock_status run_round(onelock_dispatcher *dispatcher, onelock_error *error)
{
    size_t capacity = dispatcher->attempt_count + 1;
    dispatch_round round = {
        {SQL_BEGIN_ROUND, .read_row = read_row, .forget_rows = forget_rows, .data = &round},
        .dispatcher = dispatcher};
    TAILQ_INIT(&round.claimed);
    int64_t *numbers = malloc(capacity * 2 * SET_COUNT * sizeof *numbers);
    round.queries = malloc((2 * capacity + SET_COUNT + dispatcher->type_count + 1) * sizeof *round.queries);
    onelock_status status = numbers && round.queries ? ONELOCK_OK : error_no_memory(error);
    if (status == ONELOCK_OK) {
        for (size_t i = 0; i < SET_COUNT; i++) {
            round.sets[i] = (job_set){numbers + 2 * i * capacity, .claims = numbers + (2 * i + 1) * capacity};
        }
        nanos sent = clock_now();
        size_t committed = write_script(&round, sent);
        status = committed == 0 ? ONELOCK_OK
                                : queue_transact(&dispatcher->queue, &round.begin, round.queries, committed,
                                                 round.query_count, NULL, error);
        if (round.query_count > committed) {
            adjust_claim_size(dispatcher, round.claimed_count, clock_now() - sent);
        }
        if (status == ONELOCK_OK) {
            apply_replies(&round, sent);
        } else if (round.query_count > committed && dispatcher->start_on_claim) {
            dispatcher->unanswered_claim = dispatcher->last_claim;
        }
    }
    attempts_free(&round.claimed);
    free(round.queries);
    free(numbers);
    return status == ONELOCK_OK && round.out_of_memory ? error_no_memory(error) : status;
}
