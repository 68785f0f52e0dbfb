#include "core/report.h"

#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

/* Returns the new item's memory, or NULL. */
static void *add_item(onelock_report *report, item_list *list, size_t size)
{
    if (list->count == list->capacity) {
        void **grown = reallocarray(list->items, 2 * list->capacity + 1, sizeof(void *));
        list->items = grown ? grown : list->items;
        list->capacity = grown ? 2 * list->capacity + 1 : list->capacity;
    }
    void *item = list->count < list->capacity ? malloc(size) : NULL;
    if (item) {
        list->items[list->count++] = item;
    }
    report->out_of_memory |= !item;
    return item;
}

static size_t text_size(const char *text)
{
    return text ? strlen(text) + 1 : 1;
}

/* Advances *place past the copy. */
static const char *copy_text(char **place, const char *text)
{
    const char *copy = *place;
    *place = stpcpy(*place, text ? text : "") + 1;
    return copy;
}

static void add_entry(driver_sink *sink, const onelock_info *info)
{
    onelock_report *report = CONTAINER_OF(sink, onelock_report, sink);
    const char *key = info->key + report->prefix_length;
    size_t size = sizeof *info + text_size(key) + text_size(info->host) + text_size(info->label);
    onelock_info *entry = *key ? add_item(report, &report->entries, size) : NULL;
    if (!entry) {
        return;
    }
    *entry = *info;
    entry->holders = info->holders ? info->holders : info->held;
    entry->token = info->shared || info->permits ? 0 : info->token;
    char *place = (char *)(entry + 1);
    entry->key = copy_text(&place, key);
    entry->host = copy_text(&place, info->host);
    entry->label = copy_text(&place, info->label);
}

static void add_claim(driver_sink *sink, bool holds, const onelock_claim *claim)
{
    onelock_report *report = CONTAINER_OF(sink, onelock_report, sink);
    onelock_claim *copy = add_item(report, holds ? &report->holding : &report->waiting,
                                   sizeof *claim + text_size(claim->host) + text_size(claim->label));
    if (copy) {
        *copy = *claim;
        char *place = (char *)(copy + 1);
        copy->host = copy_text(&place, claim->host);
        copy->label = copy_text(&place, claim->label);
    }
}

onelock_report *report_new(size_t prefix_length, bool is_for_one_key)
{
    onelock_report *report = malloc(sizeof *report);
    if (report) {
        *report =
            (onelock_report){{add_entry, is_for_one_key ? add_claim : NULL}, .prefix_length = prefix_length};
    }
    return report;
}

static int compare_entries(const void *a, const void *b)
{
    const onelock_info *first = *(void *const *)a;
    const onelock_info *second = *(void *const *)b;
    return strcmp(first->key, second->key);
}

static int compare_claims(const void *a, const void *b)
{
    const onelock_claim *first = *(void *const *)a;
    const onelock_claim *second = *(void *const *)b;
    return (first->since_ms > second->since_ms) - (first->since_ms < second->since_ms);
}

static void sort(item_list *list, int (*compare)(const void *, const void *))
{
    if (list->count > 1) {
        qsort(list->items, list->count, sizeof(void *), compare);
    }
}

static void remove_repeats(item_list *entries)
{
    size_t kept = entries->count > 0;
    for (size_t i = 1; i < entries->count; i++) {
        if (compare_entries(&entries->items[kept - 1], &entries->items[i]) == 0) {
            free(entries->items[i]);
        } else {
            entries->items[kept++] = entries->items[i];
        }
    }
    entries->count = kept;
}

static void attach_claims(onelock_report *report, onelock_info *info)
{
    if (report->holding.count == 0 && info->held && !info->foreign) {
        add_claim(&report->sink, true,
                  &(onelock_claim){info->host, info->pid, info->label, info->since_ms, info->connection});
    }
    sort(&report->holding, compare_claims);
    sort(&report->waiting, compare_claims);
    info->holding_count = report->holding.count;
    info->holding = (const onelock_claim *const *)report->holding.items;
    info->waiting_count = report->waiting.count;
    info->waiting = (const onelock_claim *const *)report->waiting.items;
    /* Some stores count the waiters and name them in separate requests. */
    info->waiters = info->waiters > info->waiting_count ? info->waiters : info->waiting_count;
}

void report_finish(onelock_report *report)
{
    sort(&report->entries, compare_entries);
    remove_repeats(&report->entries);
    if (report->sink.add_claim && report->entries.count == 1) {
        attach_claims(report, report->entries.items[0]);
    }
}

size_t onelock_report_count(const onelock_report *report)
{
    return report ? report->entries.count : 0;
}

const onelock_info *onelock_report_at(const onelock_report *report, size_t index)
{
    return index < onelock_report_count(report) ? report->entries.items[index] : NULL;
}

static void free_list(item_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i]);
    }
    free(list->items);
}

void onelock_report_free(onelock_report *report)
{
    if (report) {
        free_list(&report->entries);
        free_list(&report->holding);
        free_list(&report->waiting);
        free(report);
    }
}
