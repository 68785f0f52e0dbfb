/* jobs ls, show, retry, cancel, purge, pause and resume. */
#include "format.h"
#include "overview.h"

#include <errno.h>
#include <inttypes.h>
#include <onelock/jobs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Rows are printed as they come, so the widths cannot depend on them. */
enum {
    TYPE_COLUMNS = 14,
    ERROR_COLUMNS = 70,
    WORKER_COLUMNS = 24,
    PAYLOAD_SHOWN = 512
};

typedef struct listing {
    bool json;
    bool on_terminal;
    size_t rows;
} listing;

/* Prints at once, so that a long list is not kept in memory. Frees the value. */
static void print_element(listing *listing, json_t *value)
{
    fputs(listing->rows++ ? ", " : "[", stdout);
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    json_decref(value);
}

void print_queue_row(const onelock_job_counts *counts, void *rows)
{
    if ((*(size_t *)rows)++ == 0) {
        printf("%-*s  %7s %7s %7s %7s %6s %9s %s\n", TYPE_COLUMNS, "TYPE", "DUE", "DELAYED", "RUNNING",
               "DONE", "FAILED", "CANCELLED", "OLDEST WAIT");
    }
    print_cell(counts->type, TYPE_COLUMNS);
    printf("%7" PRId64 " %7" PRId64 " %7" PRId64 " %7" PRId64 " %6" PRId64 " %9" PRId64 " %s%s\n",
           counts->due, counts->delayed, counts->running, counts->done, counts->failed, counts->cancelled,
           counts->due > 0 ? format_duration(counts->oldest_wait_ms).text : "-",
           counts->paused ? " (paused)" : "");
}

static void print_counts(const onelock_job_counts *counts, void *data)
{
    listing *listing = data;
    if (listing->json) {
        json_t *object = json_object();
        set_text(object, "type", counts->type);
        json_object_set_new(object, "paused", json_boolean(counts->paused));
        set_number(object, "due", true, counts->due);
        set_number(object, "delayed", true, counts->delayed);
        set_number(object, "running", true, counts->running);
        set_number(object, "done", true, counts->done);
        set_number(object, "failed", true, counts->failed);
        set_number(object, "cancelled", true, counts->cancelled);
        set_number(object, "oldest_wait_ms", counts->due > 0, counts->oldest_wait_ms);
        print_element(listing, object);
        return;
    }
    print_queue_row(counts, &listing->rows);
}

static json_t *json_of(const onelock_job *job)
{
    json_t *object = json_object();
    set_number(object, "id", true, job->id);
    set_text(object, "type", job->type);
    set_text(object, "state", onelock_job_state_name(job->state));
    set_number(object, "attempts", true, job->attempt);
    set_number(object, "priority", true, job->priority);
    set_number(object, "added_ms", true, job->added_ms);
    set_number(object, job->state < ONELOCK_JOB_DONE ? "due_ms" : "ended_ms", true, job->due_ms);
    set_text(object, "worker", *job->worker ? job->worker : NULL);
    set_text(object, "error", *job->error ? job->error : NULL);
    set_number(object, "payload_size", true, (int64_t)job->payload_size);
    if (job->payload) {
        set_text(object, "key", *job->key ? job->key : NULL);
        set_bytes(object, "payload", job->payload, job->payload_size);
    }
    return object;
}

/* In 80 columns, with the error on a line of its own. */
static void print_on_terminal(const onelock_job *job, listing *listing)
{
    if (listing->rows++ == 0) {
        printf("%8s  %-*s  %-9s  %5s  %-14s  %s\n", "ID", TYPE_COLUMNS, "TYPE", "STATE", "TRIES",
               "DUE OR ENDED", "WORKER");
    }
    printf("%8" PRId64 "  ", job->id);
    print_cell(job->type, TYPE_COLUMNS);
    printf("%-9s  %5d  %-14s  %s\n", onelock_job_state_name(job->state), job->attempt,
           format_local_time(job->due_ms, "%m-%d %H:%M:%S").text, printable_or_dash(job->worker).text);
    if (*job->error) {
        printf("%10s%s\n", "", shorten(job->error, ERROR_COLUMNS).text);
    }
}

static void print_listed(const onelock_job *job, void *data)
{
    listing *listing = data;
    if (listing->json) {
        print_element(listing, json_of(job));
        return;
    }
    if (listing->on_terminal) {
        print_on_terminal(job, listing);
        return;
    }
    if (listing->rows++ == 0) {
        printf("%8s  %-*s  %-9s  %8s  %-24s  %-*s  %s\n", "ID", TYPE_COLUMNS, "TYPE", "STATE", "ATTEMPTS",
               "DUE OR ENDED", WORKER_COLUMNS, "WORKER", "LAST ERROR");
    }
    printf("%8" PRId64 "  ", job->id);
    print_cell(job->type, TYPE_COLUMNS);
    printf("%-9s  %8d  %-24s  ", onelock_job_state_name(job->state), job->attempt,
           format_time(job->due_ms).text);
    print_cell(job->worker, WORKER_COLUMNS);
    puts(printable_or_dash(job->error).text);
}

static onelock_status invalid_argument(onelock_error *error, const char *expected, const char *word)
{
    snprintf(error->message, sizeof error->message, "%s, not \"%.100s\"", expected, word);
    return error->status = ONELOCK_INVALID;
}

static onelock_status read_state(const options *options, onelock_job_state *state, onelock_error *error)
{
    for (*state = ONELOCK_JOB_ANY; *state <= ONELOCK_JOB_CANCELLED; ++*state) {
        if (!options->state || strcasecmp(options->state, onelock_job_state_name(*state)) == 0) {
            return ONELOCK_OK;
        }
    }
    return invalid_argument(error, "--state takes waiting, running, done, failed, cancelled or any",
                            options->state);
}

onelock_status list_jobs(const options *options, onelock_store *store, onelock_error *error)
{
    listing listing = {options->json, .on_terminal = isatty(STDOUT_FILENO)};
    const char *type = options->type ? options->type : options->words[0];
    if (options->type && options->words[0]) {
        return invalid_argument(error, "jobs ls takes one type", options->words[0]);
    }
    onelock_job_state state;
    onelock_status status = read_state(options, &state, error);
    if (status == ONELOCK_OK) {
        status = options->state ? onelock_jobs_list(store, type, state, print_listed, &listing, error)
                                : onelock_jobs_count(store, type, print_counts, &listing, error);
    }
    if (status == ONELOCK_OK && options->json) {
        puts(listing.rows ? "]" : "[]");
    }
    return status;
}

static void print_payload(const onelock_job *job)
{
    char start[PAYLOAD_SHOWN + 1];
    size_t shown = strnlen(job->payload, PAYLOAD_SHOWN);
    *(char *)mempcpy(start, job->payload, shown) = '\0';
    printf("  payload   %s", job->payload_size ? make_printable(start).text : "-");
    if (shown < job->payload_size) {
        printf("... (%zu bytes, all in --json)", job->payload_size);
    }
    putchar('\n');
}

static void print_job(const onelock_job *job, void *listing)
{
    if (((struct listing *)listing)->json) {
        print_json(json_of(job));
        return;
    }
    printf("job %" PRId64 ": %s\n", job->id, onelock_job_state_name(job->state));
    printf("  type      %s\n", make_printable(job->type).text);
    if (*job->key) {
        printf("  key       %s\n", make_printable(job->key).text);
    }
    printf("  priority  %d\n", job->priority);
    printf("  attempts  %d\n", job->attempt);
    printf("  added     %s\n", format_time(job->added_ms).text);
    printf("  %-8s  %s\n", job->state < ONELOCK_JOB_DONE ? "due" : "ended", format_time(job->due_ms).text);
    printf("  worker    %s\n", printable_or_dash(job->worker).text);
    printf("  error     %s\n", printable_or_dash(job->error).text);
    print_payload(job);
}

static onelock_status read_id(const options *options, int64_t *id, onelock_error *error)
{
    char *end;
    errno = 0;
    *id = strtoll(options->words[0], &end, 10);
    return *id > 0 && !*end && !errno
               ? ONELOCK_OK
               : invalid_argument(error, "a job's id is a number above 0", options->words[0]);
}

onelock_status show_job(const options *options, onelock_store *store, onelock_error *error)
{
    int64_t id;
    onelock_status status = read_id(options, &id, error);
    return status ? status
                  : onelock_jobs_show(store, id, print_job, &(listing){.json = options->json}, error);
}

static onelock_status change_job(const options *options, onelock_store *store, onelock_error *error)
{
    bool retries = strcmp(options->subcommand->name, "jobs retry") == 0;
    const char *state = onelock_job_state_name(retries ? ONELOCK_JOB_WAITING : ONELOCK_JOB_CANCELLED);
    int64_t id;
    onelock_status status = read_id(options, &id, error);
    status = status ? status : (retries ? onelock_jobs_retry : onelock_jobs_cancel)(store, id, error);
    if (status == ONELOCK_OK && options->json) {
        print_json(json_pack("{sIss}", "id", (json_int_t)id, "state", state));
    } else if (status == ONELOCK_OK) {
        printf("job %" PRId64 ": %s\n", id, state);
    }
    return status;
}

onelock_status change_jobs(const options *options, onelock_store *store, onelock_error *error)
{
    static const struct change {
        const char *subcommand;
        const char *done;
        onelock_status (*apply)(onelock_store *, const char *, onelock_job_state, int64_t *, onelock_error *);
    } changes[] = {{"jobs retry", "retried", onelock_jobs_retry_all},
                   {"jobs cancel", "cancelled", onelock_jobs_cancel_all},
                   {"jobs purge", "purged", onelock_jobs_purge}};
    const char *name = options->subcommand->name;
    bool has_filter = options->type || options->state;
    if (has_filter == (options->word_count > 0)) {
        snprintf(error->message, sizeof error->message, "%s needs %s--type, --state or both", name,
                 options->subcommand->max_words ? "either a job id, or " : "");
        return error->status = ONELOCK_INVALID;
    }
    if (!has_filter) {
        return change_job(options, store, error);
    }
    const struct change *change = changes;
    while (strcmp(change->subcommand, name) != 0) {
        change++;
    }
    onelock_job_state state;
    int64_t count = 0;
    onelock_status status = read_state(options, &state, error);
    status = status ? status : change->apply(store, options->type, state, &count, error);
    if (status == ONELOCK_OK && options->json) {
        print_json(json_pack("{sI}", change->done, (json_int_t)count));
    } else if (status == ONELOCK_OK || (count > 0 && !options->json)) {
        printf("%" PRId64 " job%s %s\n", count, count == 1 ? "" : "s", change->done);
    }
    return status;
}

onelock_status switch_type(const options *options, onelock_store *store, onelock_error *error)
{
    bool paused = strcmp(options->subcommand->name, "jobs pause") == 0;
    onelock_status status = onelock_jobs_pause(store, options->words[0], paused, error);
    if (status == ONELOCK_OK && options->json) {
        json_t *object = json_object();
        set_text(object, "type", options->words[0]);
        json_object_set_new(object, "paused", json_boolean(paused));
        print_json(object);
    } else if (status == ONELOCK_OK) {
        printf("%s: %s\n", make_printable(options->words[0]).text, paused ? "paused" : "resumed");
    }
    return status;
}
