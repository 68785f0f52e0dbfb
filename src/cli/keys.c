/* status, ls, break and forget. */
#include "format.h"
#include "overview.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    CLAIM_HOST_COLUMNS = 22,
    CLAIM_LABEL_COLUMNS = 28
};

/* For a shared hold or permits, which have no token, gives the number of holders. */
static short_text token_of(const onelock_info *info)
{
    short_text out;
    if (info->permits) {
        snprintf(out.text, sizeof out.text, "%zu of %" PRIu32, info->holders, info->permits);
    } else if (info->shared) {
        snprintf(out.text, sizeof out.text, "%zu shared", info->holders);
    } else {
        snprintf(out.text, sizeof out.text, "%" PRIu64, info->token);
    }
    return out;
}

void log_holder(const onelock_info *info)
{
    if (info->connection && !info->pid) {
        log_line("\"%s\" is held by database connection %" PRId64 "%s", info->key, info->connection,
                 info->foreign ? ", which does not belong to onelock" : "");
    } else if (info->foreign) {
        log_line("\"%s\" is held by something other than onelock (time left: %s)", info->key,
                 format_duration(info->remaining_ms).text);
    } else if (info->held) {
        short_text who = {"a ticket or minimum hold"};
        if (info->pid) {
            snprintf(who.text, sizeof who.text, "process %" PRId64, info->pid);
        }
        log_line("\"%s\" is held by %s on %s%s%s%s since %s; %zu waiting", info->key, who.text, info->host,
                 *info->label ? " (" : "", info->label, *info->label ? ")" : "",
                 format_time(info->since_ms).text, info->waiters);
    }
}

static json_t *json_of_claims(const onelock_claim *const *claims, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        const onelock_claim *claim = claims[i];
        json_t *object = json_object();
        set_text(object, "host", *claim->host ? claim->host : NULL);
        set_number(object, "pid", claim->pid, claim->pid);
        set_text(object, "label", *claim->label ? claim->label : NULL);
        set_number(object, "since_ms", claim->since_ms, claim->since_ms);
        set_number(object, "connection", claim->connection, claim->connection);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *json_of(const onelock_info *info)
{
    json_t *object = json_object();
    set_text(object, "key", info->key);
    json_object_set_new(object, "held", json_boolean(info->held));
    json_object_set_new(object, "foreign", json_boolean(info->foreign));
    set_text(object, "host", *info->host ? info->host : NULL);
    set_number(object, "pid", info->pid, info->pid);
    set_text(object, "label", *info->label ? info->label : NULL);
    set_number(object, "since_ms", info->since_ms, info->since_ms);
    set_number(object, "token", info->token, (int64_t)info->token);
    set_number(object, "remaining_ms", info->held && info->remaining_ms >= 0, info->remaining_ms);
    set_number(object, "connection", info->connection, info->connection);
    set_number(object, "waiters", true, (int64_t)info->waiters);
    set_number(object, "holders", true, (int64_t)info->holders);
    json_object_set_new(object, "shared", json_boolean(info->shared));
    set_number(object, "permits", info->permits, info->permits);
    return object;
}

/* How long ago, by this host's clock; or a dash. */
static short_text format_age(int64_t since_ms)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    int64_t ms = now.tv_sec * 1000 + now.tv_nsec / 1000000 - since_ms;
    return since_ms ? format_duration(ms > 0 ? ms : 0) : (short_text){"-"};
}

static short_text format_pid(int64_t pid)
{
    short_text out = {"-"};
    if (pid) {
        snprintf(out.text, sizeof out.text, "%" PRId64, pid);
    }
    return out;
}

static void print_claims(const char *state, const onelock_claim *const *claims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const onelock_claim *claim = claims[i];
        printf("  %-5s  %8s  %7s  ", state, format_age(claim->since_ms).text, format_pid(claim->pid).text);
        print_cell(claim->host, CLAIM_HOST_COLUMNS);
        int host_columns = make_printable(claim->host).columns;
        int left =
            CLAIM_LABEL_COLUMNS - (host_columns > CLAIM_HOST_COLUMNS ? host_columns - CLAIM_HOST_COLUMNS : 0);
        /* A host is shown whole, so that it can be copied. */
        bool is_cut = isatty(STDOUT_FILENO) && *claim->label;
        puts((is_cut ? shorten(claim->label, left > 4 ? left : 4) : printable_or_dash(claim->label)).text);
    }
}

static void print_status(const onelock_info *info)
{
    printf("%s: %s%s\n", make_printable(info->key).text, info->held ? "held" : "free",
           info->foreign ? ", by something other than onelock" : "");
    if (info->connection) {
        printf("  through  database connection %" PRId64 "\n", info->connection);
    }
    if (info->connection && !info->pid) {
        fputs(info->foreign
                  ? ""
                  : "  process  unknown: the hold is new, or is not described in onelock_claims_v1\n",
              stdout);
    } else if (info->held && !info->foreign) {
        printf("  host     %s\n", make_printable(info->host).text);
        printf("  process  %s\n",
               info->pid ? format_pid(info->pid).text : "none: a ticket or a minimum hold");
        printf("  label    %s\n", printable_or_dash(info->label).text);
        printf("  since    %s (%s ago)\n", format_time(info->since_ms).text, format_age(info->since_ms).text);
        printf("  %s  %s\n", info->shared || info->permits ? "holders" : "token  ", token_of(info).text);
    }
    if (info->held && !info->connection) {
        printf("  lease    %s%s\n", format_duration(info->remaining_ms).text,
               info->remaining_ms < 0 ? "" : " left");
    }
    if (info->held || info->waiters) {
        printf("  waiters  %zu\n", info->waiters);
    }
    if (info->holding_count > 1 || info->waiting_count > 0) {
        printf("\n  %-5s  %8s  %7s  %-*s  %s\n", "", "FOR", "PID", CLAIM_HOST_COLUMNS, "HOST", "LABEL");
        print_claims("holds", info->holding, info->holding_count);
        print_claims("waits", info->waiting, info->waiting_count);
    }
}

void print_hold_row(const onelock_info *info, void *rows)
{
    enum {
        KEY_COLUMNS = 22,
        HOST_COLUMNS = 13,
        LABEL_COLUMNS = 13
    };
    if ((*(size_t *)rows)++ == 0) {
        printf("%-*s  %-*s  %7s  %8s  %7s  %s\n", KEY_COLUMNS, "KEY", HOST_COLUMNS, "HOST", "PID", "HELD FOR",
               "WAITERS", "LABEL");
    }
    /* A key is shown whole, so that it can be copied. */
    if (make_printable(info->key).columns > KEY_COLUMNS) {
        printf("%s\n%*s  ", make_printable(info->key).text, KEY_COLUMNS, "");
    } else {
        print_cell(info->key, KEY_COLUMNS);
    }
    print_cell(shorten(info->host, HOST_COLUMNS).text, HOST_COLUMNS);
    short_text holders = token_of(info);
    const char *label = info->foreign ? "not onelock's" : info->holders > 1 ? holders.text : info->label;
    printf("%7s  %8s  %7zu  %s\n", format_pid(info->pid).text, format_age(info->since_ms).text, info->waiters,
           shorten(*label ? label : "-", LABEL_COLUMNS).text);
}

static void print_table(const onelock_report *report)
{
    int key_columns = (int)strlen("KEY");
    int host_columns = (int)strlen("HOST");
    const onelock_info *info;
    for (size_t i = 0; (info = onelock_report_at(report, i)); i++) {
        key_columns = fit_width(key_columns, info->key);
        host_columns = fit_width(host_columns, info->host);
    }
    if (onelock_report_count(report) > 0) {
        printf("%-*s  %-*s  %7s  %-24s  %16s  %7s  %s\n", key_columns, "KEY", host_columns, "HOST", "PID",
               "SINCE", "TOKEN", "WAITERS", "LABEL");
    }
    for (size_t i = 0; (info = onelock_report_at(report, i)); i++) {
        print_cell(info->key, key_columns);
        print_cell(info->host, host_columns);
        if (info->foreign) {
            printf("%7s  %-24s  %16s  %7zu  (not onelock's)\n", "-", "-", "-", info->waiters);
        } else {
            printf("%7s  %-24s  %16s  %7zu  %s\n", format_pid(info->pid).text,
                   format_time(info->since_ms).text, token_of(info).text, info->waiters,
                   printable_or_dash(info->label).text);
        }
    }
}

onelock_status show_key(const options *options, onelock_store *store, onelock_error *error)
{
    onelock_report *report;
    onelock_status status = onelock_inspect(store, options->words[0], &report, error);
    if (status == ONELOCK_OK && options->json) {
        const onelock_info *info = onelock_report_at(report, 0);
        json_t *object = json_of(info);
        json_object_set_new(object, "holding", json_of_claims(info->holding, info->holding_count));
        json_object_set_new(object, "waiting", json_of_claims(info->waiting, info->waiting_count));
        print_json(object);
    } else if (status == ONELOCK_OK) {
        print_status(onelock_report_at(report, 0));
    }
    onelock_report_free(report);
    return status;
}

onelock_status list_keys(const options *options, onelock_store *store, onelock_error *error)
{
    onelock_report *report;
    onelock_status status =
        onelock_list(store, options->words[0], options->force ? ONELOCK_FORCE : 0, &report, error);
    if (status == ONELOCK_OK && options->json) {
        json_t *array = json_array();
        for (size_t i = 0; i < onelock_report_count(report); i++) {
            json_array_append_new(array, json_of(onelock_report_at(report, i)));
        }
        print_json(array);
    } else if (status == ONELOCK_OK && isatty(STDOUT_FILENO)) {
        for (size_t rows = 0; rows < onelock_report_count(report);) {
            print_hold_row(onelock_report_at(report, rows), &rows);
        }
    } else if (status == ONELOCK_OK) {
        print_table(report);
    }
    onelock_report_free(report);
    return status;
}

static void print_removal(const options *options, bool removed, const char *word, const char *otherwise)
{
    if (options->json) {
        json_t *object = json_object();
        set_text(object, "key", options->words[0]);
        json_object_set_new(object, word, json_boolean(removed));
        print_json(object);
    } else {
        printf("%s: %s\n", make_printable(options->words[0]).text, removed ? word : otherwise);
    }
}

onelock_status break_key(const options *options, onelock_store *store, onelock_error *error)
{
    bool broken;
    onelock_status status =
        onelock_break(store, options->words[0], options->force ? ONELOCK_FORCE : 0, &broken, error);
    if (status == ONELOCK_OK) {
        print_removal(options, broken, "broken", "was already free");
    }
    return status;
}

onelock_status forget_key(const options *options, onelock_store *store, onelock_error *error)
{
    bool forgotten;
    onelock_status status = onelock_forget(store, options->words[0], &forgotten, error);
    if (status == ONELOCK_OK) {
        print_removal(options, forgotten, "forgotten", "nothing was kept");
    }
    return status;
}
