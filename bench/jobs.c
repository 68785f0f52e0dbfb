/* Empty jobs: the dispatcher beside a bare claim-and-complete loop and River, and at ten times the backlog.
 */
#include "bench.h"
#include "harness/peer.h"
#include "servers/sql_server.h"

#include <onelock/jobs.h>

/* Adding a thousand jobs is one request. */
#define PATIENT "timeout=20s"

enum {
    ROUNDS = 11,
    BATCH = 100,
    BACKLOG = 5000,
    FILE_BACKLOG = 50000, /* so that every round pays for a checkpoint */
    DEEPER = 10
};

enum {
    OURS,
    DEEP,
    BARE,
    RIVER,
    QUEUES_MAX
};

typedef struct queue {
    peer peer;
    long long ran;
} queue;

static text ask(const queue *queue, const char *order, const char *words)
{
    peer_order(&queue->peer, order, words);
    return peer_reply(&queue->peer);
}

static int backlog_of(const venue *venue)
{
    return venue->backend == &file_backend ? FILE_BACKLOG : BACKLOG;
}

static double work_backlog(const venue *venue, queue *queue)
{
    ask(queue, "add", TEXT("%d", backlog_of(venue)));
    text reply = ask(queue, "work", TEXT("%d %d", backlog_of(venue), BATCH));
    char *rest;
    long long ran = strtoll(reply.bytes, &rest, 10);
    queue->ran += ran;
    return (double)ran * 1e6 / strtod(rest, NULL);
}

static void check_done(const queue *queue)
{
    long long done = strtoll(ask(queue, "count", "done").bytes, NULL, 10);
    if (done != queue->ran) {
        STOP("%s ran %lld jobs, and has %lld as done", queue->peer.client, queue->ran, done);
    }
}

static double peak_megabytes(const queue *queue)
{
    return strtod(field_of(TEXT("/proc/%d/status", queue->peer.pid), "VmHWM:").bytes, NULL) / 1000;
}

/* The deep backlog has a database of its own, so that it does not weigh on the other. */
static text make_second_store(const venue *venue)
{
    text url;
    if (venue->backend == &file_backend) {
        format_text(&url, "file://%s/deep?", scratch_directory());
        return url;
    }
    if (venue->backend->abilities & POSTGRES_DIALECT) {
        sql_text("CREATE DATABASE deep OWNER " SQL_USER);
    } else {
        sql_text("CREATE DATABASE deep");
        sql_text("GRANT ALL ON deep.* TO " SQL_USER);
    }
    const char *name = strstr(venue->url.bytes, "/" SQL_DATABASE "?");
    format_text(&url, "%.*s/deep%s", (int)(name - venue->url.bytes), venue->url.bytes, strchr(name, '?'));
    return url;
}

/* They would go first if they were due. */
static void add_delayed(const char *url, int count)
{
    static onelock_new_job jobs[1000];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = *ONELOCK_NEW_JOB(.type = "empty", .delay_ms = 3600000, .priority = 1);
    }
    onelock_store *store;
    EXPECT(ONELOCK_OK, onelock_open(url, NULL, &store, &error));
    for (; count > 0; count -= (int)COUNT_OF(jobs)) {
        EXPECT(ONELOCK_OK, onelock_jobs_add(store, jobs, COUNT_OF(jobs), NULL, &error));
    }
    onelock_close(store);
}

static size_t start_queues(const venue *venue, queue queues[QUEUES_MAX])
{
    peers_start(&queues[OURS].peer, 1, "onelock-jobs", TEXT("%s" PATIENT, venue->url.bytes));
    text deep;
    format_text(&deep, "%s" PATIENT, make_second_store(venue).bytes);
    add_delayed(deep.bytes, DEEPER * backlog_of(venue));
    peers_start(&queues[DEEP].peer, 1, "onelock-jobs", deep.bytes);
    ask(&queues[DEEP], "add", TEXT("%d", (DEEPER - 1) * backlog_of(venue)));
    if (venue->backend == &file_backend) {
        peers_start(&queues[BARE].peer, 1, "bare-sqlite-jobs", TEXT("%s/bare.db", scratch_directory()));
        return BARE + 1;
    }
    if (venue->backend->abilities & MYSQL_DIALECT) {
        peers_start(&queues[BARE].peer, 1, "bare-mysql-jobs", venue->address.bytes);
        return BARE + 1;
    }
    peers_start(&queues[BARE].peer, 1, "bare-postgres-jobs", venue->address.bytes);
    peers_start(&queues[RIVER].peer, 1, "river", venue->address.bytes);
    return RIVER + 1;
}

static void judge_jobs(const table *table)
{
    const char *title = table->title.bytes;
    const series *ours = table->rows[OURS].columns;
    const series *deep = table->rows[DEEP].columns;
    judge(TEXT("%s: rate ÷ the bare loop's", title), ratio(ours, table->rows[BARE].columns), AT_LEAST, 0.5);
    if (table->count > RIVER) {
        judge(TEXT("%s: rate ÷ River's", title), ratio(ours, table->rows[RIVER].columns), AT_LEAST, 1.5);
    }
    judge(TEXT("%s: share of the rate at ten times the backlog", title), ratio(deep, ours), AT_LEAST, 0.8);
    judge(TEXT("%s: growth of memory at ten times the backlog", title), ratio(deep + 1, ours + 1), AT_MOST,
          1.1);
}

void jobs_on_database(const venue *venue)
{
    static const char *const names[QUEUES_MAX] = {"onelock", "onelock, 10 times the backlog",
                                                  "claim, complete", "River"};
    queue queues[QUEUES_MAX] = {0};
    size_t count = start_queues(venue, queues);
    table *table =
        table_new(TEXT("Empty jobs, %s", venue->name), COLUMNS("Jobs a second", "Peak memory, MB"));
    table->charted = count > RIVER;
    for (size_t i = 0; i < count; i++) {
        table_add(table, names[i]);
        work_backlog(venue, &queues[i]);
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < count; i++) {
            series_add(&table->rows[i].columns[0], work_backlog(venue, &queues[i]));
        }
    }
    for (size_t i = 0; i < count; i++) {
        series_add(&table->rows[i].columns[1], peak_megabytes(&queues[i]));
        check_done(&queues[i]);
        peers_end(&queues[i].peer, 1);
    }
    table_show(table);
    judge_jobs(table);
}
