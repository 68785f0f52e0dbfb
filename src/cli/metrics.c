/* onelock metrics, in Prometheus's text format. */
#include "format.h"
#include "overview.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef enum metric {
    UP,
    KEYS_HELD,
    HOLDERS,
    WAITERS,
    OLDEST_HOLD,
    RUNNING,
    LAST_SUCCESS,
    LAST_FAILED,
    LAST_DURATION,
    MISSED,
    NEXT_TIME,
    JOBS,
    OLDEST_JOB,
    PAUSED,
    METRIC_COUNT
} metric;

static const char *const names_and_help[METRIC_COUNT][2] = {
    {"onelock_up", "1 if the store answered."},
    {"onelock_keys_held", "Keys that are held."},
    {"onelock_holders", "Holders of those keys."},
    {"onelock_waiters", "Waiters for those keys."},
    {"onelock_oldest_hold_seconds", "Age of the oldest hold."},
    {"onelock_schedule_running", "1 during a run."},
    {"onelock_schedule_last_success_timestamp_seconds", "End of the last successful run, or 0."},
    {"onelock_schedule_last_run_failed", "1 if the last run that has ended did not succeed."},
    {"onelock_schedule_last_duration_seconds", "Duration of that run."},
    {"onelock_schedule_missed_times", "Scheduled times that have passed since the last run began."},
    {"onelock_schedule_next_timestamp_seconds", "The next scheduled time."},
    {"onelock_jobs", "Jobs by type and state."},
    {"onelock_jobs_oldest_wait_seconds", "How long the oldest due job has been due."},
    {"onelock_jobs_paused", "1 if the type is paused."},
};

/* The format wants each metric's samples together, so they are collected first. */
typedef struct samples {
    FILE *stream;
    char *text;
    size_t size;
} samples;

/* Starts a sample with one label. */
static FILE *begin_sample(samples *all, metric metric, const char *label, const char *value)
{
    FILE *stream = all[metric].stream;
    fprintf(stream, "%s{%s=\"", names_and_help[metric][0], label);
    printable text = make_printable(value);
    for (const char *at = text.text; *at; at++) {
        fprintf(stream, *at == '\\' || *at == '"' ? "\\%c" : "%c", *at);
    }
    fputc('"', stream);
    return stream;
}

static void add_labelled(samples *all, metric metric, const char *label, const char *value, double number)
{
    fprintf(begin_sample(all, metric, label, value), "} %.15g\n", number);
}

static void add_plain(samples *all, metric metric, double number)
{
    fprintf(all[metric].stream, "%s %.15g\n", names_and_help[metric][0], number);
}

static double seconds(int64_t ms)
{
    return (double)ms / 1000;
}

static onelock_status add_locks(onelock_store *store, samples *all, onelock_error *error)
{
    onelock_report *report;
    onelock_status status = onelock_list(store, NULL, 0, &report, error);
    if (status != ONELOCK_OK) {
        return status == ONELOCK_UNSUPPORTED ? ONELOCK_OK : status;
    }
    size_t holders = 0;
    size_t waiters = 0;
    int64_t now_ms = time(NULL) * 1000;
    int64_t oldest_ms = now_ms;
    const onelock_info *info;
    for (size_t i = 0; (info = onelock_report_at(report, i)); i++) {
        holders += info->holders;
        waiters += info->waiters;
        oldest_ms = info->since_ms && info->since_ms < oldest_ms ? info->since_ms : oldest_ms;
    }
    add_plain(all, KEYS_HELD, (double)onelock_report_count(report));
    add_plain(all, HOLDERS, (double)holders);
    add_plain(all, WAITERS, (double)waiters);
    add_plain(all, OLDEST_HOLD, seconds(now_ms - oldest_ms));
    onelock_report_free(report);
    return ONELOCK_OK;
}

static void add_schedule(const onelock_history *history, void *all)
{
    const char *key = history->key;
    size_t running = history->run_count > 0 && history->runs[0]->state == ONELOCK_RUN_RUNNING;
    const onelock_run *ended = history->run_count > running ? history->runs[running] : NULL;
    add_labelled(all, RUNNING, "schedule", key, (double)running);
    add_labelled(all, LAST_SUCCESS, "schedule", key, seconds(history->succeeded_ms));
    add_labelled(all, LAST_FAILED, "schedule", key, ended && ended->state != ONELOCK_RUN_SUCCEEDED);
    add_labelled(all, MISSED, "schedule", key, (double)history->missed.count);
    if (ended && ended->duration_ms >= 0) {
        add_labelled(all, LAST_DURATION, "schedule", key, seconds(ended->duration_ms));
    }
    if (history->next_ms >= 0) {
        add_labelled(all, NEXT_TIME, "schedule", key, seconds(history->next_ms));
    }
}

static void add_queue(const onelock_job_counts *counts, void *all)
{
    const char *const states[] = {"due", "delayed", "running", "done", "failed", "cancelled"};
    const int64_t numbers[] = {counts->due,  counts->delayed, counts->running,
                               counts->done, counts->failed,  counts->cancelled};
    for (size_t i = 0; i < sizeof states / sizeof *states; i++) {
        fprintf(begin_sample(all, JOBS, "type", counts->type), ",state=\"%s\"} %lld\n", states[i],
                (long long)numbers[i]);
    }
    add_labelled(all, OLDEST_JOB, "type", counts->type, seconds(counts->oldest_wait_ms));
    add_labelled(all, PAUSED, "type", counts->type, counts->paused);
}

onelock_status find_job_table(onelock_store *store, bool *exists, onelock_error *error)
{
    onelock_checkup *checkup;
    onelock_status status = onelock_examine(store, &checkup, error);
    *exists = checkup && checkup->has_job_table;
    onelock_checkup_free(checkup);
    return status;
}

static onelock_status collect(onelock_store *store, samples *all, onelock_error *error)
{
    bool has_jobs = false;
    onelock_status status = add_locks(store, all, error);
    status = status ? status : onelock_histories(store, NULL, add_schedule, all, error);
    status = status ? status : find_job_table(store, &has_jobs, error);
    status = status || !has_jobs ? status : onelock_jobs_count(store, NULL, add_queue, all, error);
    add_plain(all, UP, status == ONELOCK_OK);
    return status;
}

onelock_status print_metrics(const options *options, onelock_store *store, onelock_error *error)
{
    (void)options;
    samples all[METRIC_COUNT] = {0};
    size_t opened = 0;
    while (opened < METRIC_COUNT &&
           (all[opened].stream = open_memstream(&all[opened].text, &all[opened].size))) {
        opened++;
    }
    *error = (onelock_error){ONELOCK_EXHAUSTED, "out of memory"};
    onelock_status status = opened == METRIC_COUNT ? collect(store, all, error) : error->status;
    for (size_t i = 0; i < opened; i++) {
        if (fclose(all[i].stream) == 0 && all[i].size > 0) {
            const char *name = names_and_help[i][0];
            printf("# HELP %s %s\n# TYPE %s gauge\n%s", name, names_and_help[i][1], name, all[i].text);
        }
        free(all[i].text);
    }
    return status;
}
