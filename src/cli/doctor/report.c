/* doctor's report, as text and as JSON. */
#include "doctor/trials.h"
#include "format.h"

#include <stdio.h>
#include <string.h>

static const struct {
    onelock_feature feature;
    const char *json_key;
    const char *name;
    const char *if_present;
    const char *if_absent;
} features[] = {
    {ONELOCK_WAKES, "wakes", "No polling", "a release wakes a waiter", "waiters poll on this store"},
    {ONELOCK_QUEUES, "queues", "FIFO order", "waiters take turns", "processes get a key in any order"},
    {ONELOCK_SHARES, "shares", "Shared locks", "shared locks and permits work",
     "shared locks and permits are unsupported"},
    {ONELOCK_DESCRIBES, "describes", "Shows the holder", "status gives its host, process and label",
     "in a hold's first second, status gives only its connection"},
    {ONELOCK_LISTS, "lists", "Lists locks", "ls lists the held keys", "use status on each key"},
    {ONELOCK_GUARDS_RESULTS, "guards_results", "Guards results", "only a lock's holder can store a result",
     "the lock is checked just before a result is stored, not atomically"},
    {ONELOCK_TICKETS, "tickets", "Tickets", "a hold can outlive its process", "a hold ends with its process"},
};

static void add_line(json_t *lines, const char *start, const char *rest)
{
    char line[PRINTABLE_SIZE];
    snprintf(line, sizeof line, "%s%s", start, rest);
    json_array_append_new(lines, json_string(make_printable(line).text));
}

static json_t *list_warnings(const trials *trials)
{
    json_t *lines = json_array();
    for (size_t i = 0; trials->checkup && i < trials->checkup->warning_count; i++) {
        add_line(lines, "", trials->checkup->warnings[i]);
    }
    if (trial_failed(&trials->results)) {
        add_line(lines, "run-once does not work: ", trials->results.result.message);
    }
    if (trial_failed(&trials->jobs)) {
        add_line(lines, "jobs do not work: ", trials->jobs.result.message);
    }
    return lines;
}

static json_t *list_unchecked(const trials *trials)
{
    json_t *lines = json_array();
    for (size_t i = 0; trials->checkup && i < trials->checkup->unchecked_count; i++) {
        add_line(lines, "", trials->checkup->unchecked[i]);
    }
    if (!trials->checkup) {
        add_line(lines, "the store's settings and its job table: ", trials->checkup_error.message);
    }
    return lines;
}

/* Results and jobs are optional, so only these two decide the exit status. */
static const onelock_error *overall_result(const trials *trials)
{
    return trial_failed(&trials->renewal) ? &trials->renewal.result : &trials->locking.result;
}

static void print_promises(const onelock_store *store, const trials *trials, bool has_warnings)
{
    printf("\nPromises%s:\n", has_warnings ? ", subject to the warnings and to what was not checked" : "");
    printf("  yes  one holder at a time, among %s\n",
           trials->checkup ? make_printable(trials->checkup->excludes).text : "those that use this store");
    puts("  yes  each grant has a higher token");
    puts("  yes  a dead or frozen holder's lock is free within the lease");
    puts("  yes  a holder is told of a loss");
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        bool present = onelock_store_features(store) & features[i].feature;
        printf("  %-3s  %s: %s\n", present ? "yes" : "no", features[i].name,
               present ? features[i].if_present : features[i].if_absent);
    }
}

static void print_setting(const char *name, const char *value)
{
    printf("%-11s %s\n", name, *value ? make_printable(value).text : "none");
}

static void print_trial(const char *name, const trial *trial, const char *success)
{
    if (trial_passed(trial)) {
        printf("%-11s works: %s\n", name, success);
    } else if (trial->tried) {
        printf("%-11s does not work: %s\n", name, onelock_status_name(trial->result.status));
    } else {
        printf("%-11s not tried\n", name);
    }
}

static void print_lines(const char *heading, json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        printf("\n%s: %s\n", heading, json_string_value(json_array_get(lines, i)));
    }
    json_decref(lines);
}

static void print_report(const onelock_store *store, const trials *trials)
{
    const onelock_checkup *checkup = trials->checkup;
    printf("store       %s\n", describe_store(store).text);
    if (checkup) {
        print_setting("server", checkup->server);
        for (size_t i = 0; i < checkup->identity_count; i++) {
            print_setting(checkup->identity[i].name, checkup->identity[i].value);
        }
        print_setting("lease", format_duration(checkup->lease_ms).text);
    }
    if (trial_passed(&trials->locking)) {
        printf("round trip  %.3f ms\n", (double)trials->round_trip_us / 1000);
    }
    print_trial("locking", &trials->locking,
                "a second handle was refused, and then got the key with a higher token");
    print_trial("renewal", &trials->renewal, "the store extended a lease");
    print_trial("run-once", &trials->results, "a duplicate got the kept result");
    if (checkup && !checkup->has_job_table) {
        print_setting("jobs", "not tried: there is no job table");
    } else {
        print_trial("jobs", &trials->jobs, "one was added, run and pruned");
    }
    json_t *warnings = list_warnings(trials);
    json_t *unchecked = list_unchecked(trials);
    if (overall_result(trials)->status == ONELOCK_OK) {
        print_promises(store, trials, json_array_size(warnings) + json_array_size(unchecked) > 0);
    }
    print_lines("Warning", warnings);
    print_lines("Not checked", unchecked);
}

static json_t *json_of_trial(const trial *trial)
{
    return trial->tried ? json_boolean(trial_passed(trial)) : json_null();
}

static json_t *json_of(const onelock_store *store, const trials *trials)
{
    const onelock_checkup *checkup = trials->checkup;
    bool works = overall_result(trials)->status == ONELOCK_OK;
    json_t *object = json_object();
    set_text(object, "store", onelock_store_name(store));
    set_text(object, "origin", onelock_store_origin(store));
    set_text(object, "server", checkup && *checkup->server ? checkup->server : NULL);
    json_t *identity = json_object();
    for (size_t i = 0; checkup && i < checkup->identity_count; i++) {
        set_text(identity, checkup->identity[i].name, checkup->identity[i].value);
    }
    json_object_set_new(object, "identity", identity);
    set_text(object, "excludes", checkup ? checkup->excludes : NULL);
    set_number(object, "lease_ms", checkup, checkup ? checkup->lease_ms : 0);
    set_number(object, "round_trip_us", trial_passed(&trials->locking), trials->round_trip_us);
    json_object_set_new(object, "works", json_boolean(works));
    set_text(object, "error", works ? NULL : overall_result(trials)->message);
    json_object_set_new(object, "trials",
                        json_pack("{so so so so}", "locking", json_of_trial(&trials->locking), "renewal",
                                  json_of_trial(&trials->renewal), "run_once",
                                  json_of_trial(&trials->results), "jobs", json_of_trial(&trials->jobs)));
    json_t *offered = json_object();
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        json_object_set_new(offered, features[i].json_key,
                            json_boolean(onelock_store_features(store) & features[i].feature));
    }
    json_object_set_new(object, "features", offered);
    json_object_set_new(object, "warnings", list_warnings(trials));
    json_object_set_new(object, "unchecked", list_unchecked(trials));
    return object;
}

onelock_status run_doctor(const options *options, onelock_store *store, onelock_error *error)
{
    trials trials;
    run_trials(options, store, &trials);
    if (options->json) {
        print_json(json_of(store, &trials));
    } else {
        print_report(store, &trials);
    }
    fflush(stdout);
    onelock_checkup_free(trials.checkup);
    *error = *overall_result(&trials);
    return error->status;
}
