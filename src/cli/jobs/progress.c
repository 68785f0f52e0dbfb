#include "jobs/progress.h"

#include "format.h"
#include "signals.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

enum {
    SHOW_EVERY_MS = 100
};

static void log_outcome(const onelock_dispatch_event *event)
{
    const onelock_job *job = event->job;
    char name[256];
    snprintf(name, sizeof name, "job %" PRId64 " (%s)", job->id, job->type);
    switch (event->kind) {
    case ONELOCK_DISPATCH_DONE:
        log_line("%s done in %.3fs", name, (double)event->run_us / 1e6);
        break;
    case ONELOCK_DISPATCH_RETRYING:
        log_line("%s attempt %d failed, retrying in %s: %s", name, job->attempt,
                 format_duration(event->retry_ms).text, event->message);
        break;
    case ONELOCK_DISPATCH_FAILED:
        log_line("%s failed permanently at attempt %d: %s", name, job->attempt, event->message);
        break;
    case ONELOCK_DISPATCH_REJECTED:
        log_line("%s attempt %d was rejected: the job was cancelled, or its claim had run out", name,
                 job->attempt);
        break;
    default:
        log_line("%s handed back", name);
    }
}

static void log_event(const onelock_dispatch_event *event)
{
    if (event->job) {
        log_outcome(event);
    } else if (event->kind == ONELOCK_DISPATCH_STORE_ERROR) {
        log_line("store error, trying again in %s: %s", format_duration(event->retry_ms).text,
                 event->message);
    } else {
        log_line("dispatcher %s %s", event->dispatcher,
                 event->kind == ONELOCK_DISPATCH_STARTED ? "started" : "stopped");
    }
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void set_retrying(progress *progress, int64_t id, bool retrying)
{
    int64_t **found = tfind(&id, &progress->retrying_ids, compare_ids);
    if (found && !retrying) {
        int64_t *stored = *found;
        tdelete(&id, &progress->retrying_ids, compare_ids);
        free(stored);
        progress->retrying--;
    } else if (!found && retrying) {
        int64_t *stored = malloc(sizeof *stored);
        if (stored) {
            *stored = id;
        }
        if (stored && !tsearch(stored, &progress->retrying_ids, compare_ids)) {
            free(stored);
        }
        progress->retrying++;
    }
}

/* The cursor goes back to the line's start, so that a command's output replaces the counts. */
static void show_counts(progress *progress, const char *end)
{
    int64_t ended = progress->done + progress->failed + progress->retrying;
    fprintf(stderr,
            CLEAR_LINE "%" PRId64 " of %" PRId64 " jobs done, %" PRId64 " failed, %" PRId64 " to retry%s",
            progress->done, ended > progress->expected ? ended : progress->expected, progress->failed,
            progress->retrying, end);
    progress->shown_at_ms = now_ms();
}

void progress_on_event(const onelock_dispatch_event *event, void *data)
{
    progress *progress = data;
    onelock_dispatch_kind kind = event->kind;
    progress->done += kind == ONELOCK_DISPATCH_DONE;
    progress->failed += kind == ONELOCK_DISPATCH_FAILED;
    if (kind == ONELOCK_DISPATCH_DONE || kind == ONELOCK_DISPATCH_FAILED ||
        kind == ONELOCK_DISPATCH_RETRYING) {
        set_retrying(progress, event->job->id, kind == ONELOCK_DISPATCH_RETRYING);
    }
    bool is_routine = kind == ONELOCK_DISPATCH_DONE || kind == ONELOCK_DISPATCH_HANDED_BACK ||
                      kind == ONELOCK_DISPATCH_STARTED || kind == ONELOCK_DISPATCH_STOPPED;
    bool logs = !is_routine || !(progress->quiet || progress->shows_counts);
    if (logs) {
        fputs(progress->shows_counts ? CLEAR_LINE : "", stderr);
        log_event(event);
    }
    if (progress->shows_counts && (logs || now_ms() - progress->shown_at_ms >= SHOW_EVERY_MS)) {
        show_counts(progress, "\r");
    }
}

static void add_due_jobs(const onelock_job_counts *counts, void *expected)
{
    *(int64_t *)expected += counts->paused ? 0 : counts->due;
}

void progress_begin(progress *progress, const options *options, onelock_store *store)
{
    *progress = (struct progress){.quiet = options->quiet,
                                  .shows_counts = options->drain && !options->quiet && !options->verbose &&
                                                  isatty(STDERR_FILENO)};
    for (size_t i = 0; i < options->word_count && progress->shows_counts; i++) {
        onelock_jobs_count(store, options->words[i], add_due_jobs, &progress->expected, NULL);
    }
}

void progress_end(progress *progress)
{
    if (progress->shows_counts) {
        show_counts(progress, "\n");
    }
    tdestroy(progress->retrying_ids, free);
}
