#include "core/report.h"

#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

static bool reserve_entry(onelock_report *report)
{
    if (report->count < report->capacity) {
        return true;
    }
    size_t capacity = 2 * report->capacity + 1;
    onelock_info **entries = reallocarray(report->entries, capacity, sizeof(onelock_info *));
    if (entries) {
        report->entries = entries;
        report->capacity = capacity;
    }
    return entries;
}

static void add_entry(driver_sink *sink, const onelock_info *info)
{
    onelock_report *report = CONTAINER_OF(sink, onelock_report, sink);
    const char *key = info->key + report->prefix_length;
    const char *host = info->host ? info->host : "";
    const char *label = info->label ? info->label : "";
    if (!*key) {
        return;
    }
    onelock_info *entry =
        reserve_entry(report) ? malloc(sizeof *entry + strlen(key) + strlen(host) + strlen(label) + 3) : NULL;
    if (!entry) {
        report->out_of_memory = true;
        return;
    }
    *entry = *info;
    entry->holders = info->holders ? info->holders : info->held;
    entry->token = info->shared || info->permits ? 0 : info->token;
    char *text = (char *)(entry + 1);
    entry->key = text;
    entry->host = text = stpcpy(text, key) + 1;
    entry->label = text = stpcpy(text, host) + 1;
    stpcpy(text, label);
    report->entries[report->count++] = entry;
}

onelock_report *report_new(size_t prefix_length)
{
    onelock_report *report = malloc(sizeof *report);
    if (report) {
        *report = (onelock_report){.sink = {add_entry}, .prefix_length = prefix_length};
    }
    return report;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp((*(onelock_info *const *)a)->key, (*(onelock_info *const *)b)->key);
}

void report_sort(onelock_report *report)
{
    if (report->count < 2) {
        return;
    }
    qsort(report->entries, report->count, sizeof(onelock_info *), compare_entries);
    size_t kept = 1;
    for (size_t i = 1; i < report->count; i++) {
        if (compare_entries(&report->entries[kept - 1], &report->entries[i]) == 0) {
            free(report->entries[i]);
        } else {
            report->entries[kept++] = report->entries[i];
        }
    }
    report->count = kept;
}

size_t onelock_report_count(const onelock_report *report)
{
    return report ? report->count : 0;
}

const onelock_info *onelock_report_at(const onelock_report *report, size_t index)
{
    return index < onelock_report_count(report) ? report->entries[index] : NULL;
}

void onelock_report_free(onelock_report *report)
{
    if (!report) {
        return;
    }
    for (size_t i = 0; i < report->count; i++) {
        free(report->entries[i]);
    }
    free(report->entries);
    free(report);
}
