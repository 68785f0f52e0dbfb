/* runs and check. */
#include "overview.h"

#include "format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MINUTE_FORMAT "%Y-%m-%d %H:%M %Z"

enum {
    KEY_COLUMNS = 18,
    MESSAGE_LINES = 3,
    MESSAGE_COLUMNS = 76
};

static json_t *json_of_missed(const onelock_missed *missed)
{
    return missed->count ? json_pack("{sIsIsI}", "count", (json_int_t)missed->count, "first_ms",
                                     (json_int_t)missed->first_ms, "last_ms", (json_int_t)missed->last_ms)
                         : json_null();
}

static json_t *json_of_run(const onelock_history *history, size_t index)
{
    const onelock_run *run = history->runs[index];
    json_t *object = json_object();
    set_text(object, "state", onelock_run_state_name(run->state));
    set_number(object, "scheduled_ms", true, run->scheduled_ms);
    set_number(object, "started_ms", true, run->started_ms);
    set_number(object, "duration_ms", run->duration_ms >= 0, run->duration_ms);
    set_number(object, "exit_status", run->exit_status >= 0, run->exit_status);
    set_number(object, "attempt", true, run->attempt);
    set_text(object, "host", run->host);
    set_number(object, "pid", true, run->pid);
    set_text(object, "stderr", run->message);
    json_object_set_new(object, "missed_before", json_of_missed(&run->missed_before));
    json_object_set_new(object, "missed_after",
                        json_of_missed(index ? &history->runs[index - 1]->missed_before : &history->missed));
    return object;
}

static void append_runs(const onelock_history *history, void *array)
{
    for (size_t i = 0; i < history->run_count; i++) {
        json_array_append_new(array, json_of_run(history, i));
    }
}

static void append_schedule(const onelock_history *history, void *array)
{
    json_t *object = json_object();
    set_text(object, "key", history->key);
    set_text(object, "cron", history->cron);
    set_text(object, "tz", history->zone);
    set_number(object, "next_ms", history->next_ms >= 0, history->next_ms);
    set_number(object, "succeeded_ms", history->succeeded_ms, history->succeeded_ms);
    bool has_ended = history->run_count && history->runs[0]->exit_status >= 0;
    set_number(object, "exit_status", has_ended, has_ended ? history->runs[0]->exit_status : 0);
    json_object_set_new(object, "missed", json_of_missed(&history->missed));
    json_object_set_new(object, "last_run", history->run_count ? json_of_run(history, 0) : json_null());
    json_array_append_new(array, object);
}

static short_text describe_result(const onelock_run *run)
{
    short_text out;
    if (run->state == ONELOCK_RUN_SUCCEEDED || run->state == ONELOCK_RUN_FAILED) {
        snprintf(out.text, sizeof out.text, "exit %d", run->exit_status);
    } else {
        snprintf(out.text, sizeof out.text, "%s", onelock_run_state_name(run->state));
    }
    return out;
}

static void print_missed(const onelock_missed *missed)
{
    if (missed->count == 1) {
        printf("%-22s  missed\n", format_local_time(missed->last_ms, MINUTE_FORMAT).text);
    } else if (missed->count > 1) {
        printf("%-22s  missed %" PRId64 " times, from %s\n",
               format_local_time(missed->last_ms, MINUTE_FORMAT).text, missed->count,
               format_local_time(missed->first_ms, MINUTE_FORMAT).text);
    }
}

static void print_last_lines(const char *message)
{
    const char *line = message + strlen(message);
    for (int lines = 0; line > message && (line[-1] != '\n' || ++lines < MESSAGE_LINES);) {
        line--;
    }
    while (*line) {
        char text[ONELOCK_RUN_MESSAGE_MAX + 1];
        size_t length = strcspn(line, "\n");
        snprintf(text, sizeof text, "%.*s", (int)(length - (length && line[length - 1] == '\r')), line);
        printf("    %s\n", shorten(text, MESSAGE_COLUMNS).text);
        line += length + (line[length] != '\0');
    }
}

static void print_history(const onelock_history *history, void *count)
{
    ++*(size_t *)count;
    printf("%s: %s in %s, next at %s\n", make_printable(history->key).text,
           make_printable(history->cron).text, make_printable(history->zone).text,
           format_local_time(history->next_ms, MINUTE_FORMAT).text);
    printf("%-22s  %-8s  %8s  %-11s  %3s  %s\n", "SCHEDULED", "STARTED", "DURATION", "RESULT", "TRY", "HOST");
    print_missed(&history->missed);
    for (size_t i = 0; i < history->run_count; i++) {
        const onelock_run *run = history->runs[i];
        int64_t duration_ms =
            run->state == ONELOCK_RUN_RUNNING ? history->now_ms - run->started_ms : run->duration_ms;
        printf("%-22s  %-8s  %8s  %-11s  %3d  %s\n", format_local_time(run->scheduled_ms, MINUTE_FORMAT).text,
               format_local_time(run->started_ms, "%H:%M:%S").text,
               duration_ms < 0 ? "-" : format_duration(duration_ms).text, describe_result(run).text,
               run->attempt, make_printable(run->host).text);
        print_last_lines(run->message);
        print_missed(&run->missed_before);
    }
}

static short_text format_span(int64_t from_ms, int64_t to_ms)
{
    return from_ms > 0 && to_ms > 0 ? format_duration(to_ms > from_ms ? to_ms - from_ms : 0)
                                    : (short_text){"-"};
}

void print_schedule_row(const onelock_history *history, void *rows)
{
    if ((*(size_t *)rows)++ == 0) {
        printf("%-*s  %-11s  %8s  %6s  %8s  %s\n", KEY_COLUMNS, "KEY", "LAST RUN", "AGO", "MISSED", "NEXT IN",
               "SCHEDULE");
    }
    const onelock_run *last = history->run_count ? history->runs[0] : NULL;
    print_cell(history->key, KEY_COLUMNS);
    printf("%-11s  %8s  %6" PRId64 "  %8s  %s\n", last ? describe_result(last).text : "-",
           format_span(last ? last->started_ms : 0, history->now_ms).text, history->missed.count,
           format_span(history->now_ms, history->next_ms).text, make_printable(history->cron).text);
}

onelock_status show_runs(const options *options, onelock_store *store, onelock_error *error)
{
    const char *key = options->words[0];
    if (options->json) {
        json_t *array = json_array();
        onelock_status status =
            onelock_histories(store, key, key ? append_runs : append_schedule, array, error);
        (status == ONELOCK_OK ? print_json : json_decref)(array);
        return status;
    }
    size_t count = 0;
    onelock_status status =
        onelock_histories(store, key, key ? print_history : print_schedule_row, &count, error);
    if (status == ONELOCK_OK && key && count == 0) {
        printf("%s: no history; only --cron keeps one\n", make_printable(key).text);
    }
    return status;
}

typedef struct last_success {
    bool has_schedule;
    int64_t age_ms; /* -1 if no run has succeeded */
} last_success;

static void find_last_success(const onelock_history *history, void *found)
{
    int64_t age_ms = history->now_ms > history->succeeded_ms ? history->now_ms - history->succeeded_ms : 0;
    *(last_success *)found = (last_success){true, history->succeeded_ms ? age_ms : -1};
}

int check_main(const options *options)
{
    onelock_store *store;
    int status = open_store(options, NULL, NULL, &store);
    if (status != 0) {
        return status;
    }
    last_success last = {.age_ms = -1};
    onelock_error error;
    printable key = make_printable(options->words[0]);
    if (onelock_histories(store, options->words[0], find_last_success, &last, &error) != ONELOCK_OK) {
        status = log_failure(&error);
    } else if (last.age_ms < 0) {
        status = EXIT_CHECK_FAILED;
        printf("%s: %s\n", key.text,
               last.has_schedule ? "no run has succeeded" : "no history; only --cron keeps one");
    } else {
        status = last.age_ms <= options->within_ms ? 0 : EXIT_CHECK_FAILED;
        printf("%s: %s %s ago\n", key.text, status ? "overdue, last succeeded" : "succeeded",
               format_duration(last.age_ms).text);
    }
    onelock_close(store);
    return finish_output(status);
}
