/* Counting, listing and showing jobs. */
#include "base/error.h"
#include "jobs/selection.h"

#include <stdio.h>

enum {
    PAGE_JOBS = 20000,
    LISTED_AT_ONCE = 500
};

static onelock_status no_callback(onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID, "the callback argument is NULL");
}

typedef struct type_total {
    stored_type name;
    onelock_job_counts counts;
} type_total;

/* An array of type_total, in the order of their names. */
static type_total *totals_in(const buffer *totals, size_t *count)
{
    *count = totals->bytes ? totals->size / sizeof(type_total) : 0;
    return (type_total *)(void *)totals->bytes;
}

/* NULL when out of memory. */
static onelock_job_counts *find_or_add_total(buffer *totals, const char *name)
{
    size_t count;
    type_total *all = totals_in(totals, &count);
    size_t index = count;
    while (index > 0 && strcmp(all[index - 1].name.text, name) >= 0) {
        index--;
    }
    if (index < count && strcmp(all[index].name.text, name) == 0) {
        return &all[index].counts;
    }
    type_total added = {0};
    memcpy(added.name.text, name, strnlen(name, sizeof added.name.text - 1));
    if (!buffer_append(totals, &added, sizeof added)) {
        return NULL;
    }
    all = totals_in(totals, &count);
    memmove(all + index + 1, all + index, (count - 1 - index) * sizeof *all);
    all[index] = added;
    return &all[index].counts;
}

/* A query that is retried gives its rows again, so a page's rows are added only after it has succeeded. */
static void save_counts(const char *const *cells, void *page)
{
    onelock_job_counts *counts = find_or_add_total(page, cells[0]);
    if (counts) {
        *counts = (onelock_job_counts){NULL,
                                       cell_number(cells[1]) > 0,
                                       cell_number(cells[2]),
                                       cell_number(cells[3]),
                                       cell_number(cells[4]),
                                       cell_number(cells[5]),
                                       cell_number(cells[6]),
                                       cell_number(cells[7]),
                                       cell_number(cells[8])};
    }
}

static void add_counts(onelock_job_counts *sum, const onelock_job_counts *more)
{
    sum->paused = more->paused;
    sum->due += more->due;
    sum->delayed += more->delayed;
    sum->running += more->running;
    sum->done += more->done;
    sum->failed += more->failed;
    sum->cancelled += more->cancelled;
    sum->oldest_wait_ms = later(sum->oldest_wait_ms, more->oldest_wait_ms);
}

static onelock_status count_page(selection *selection, buffer *totals, onelock_error *error)
{
    buffer page = {0};
    sql_query query = selection_query(selection, SQL_COUNT_JOBS);
    query.read_row = save_counts;
    query.data = &page;
    onelock_status status = queue_read(&selection->queue, &query, error);
    size_t count;
    const type_total *found = totals_in(&page, &count);
    for (size_t i = 0; i < count; i++) {
        onelock_job_counts *sum = find_or_add_total(totals, found[i].name.text);
        if (sum) {
            add_counts(sum, &found[i].counts);
        }
    }
    status = status == ONELOCK_OK && (page.failed || totals->failed) ? error_no_memory(error) : status;
    buffer_free(&page);
    return status;
}

onelock_status onelock_jobs_count(onelock_store *store, const char *type, onelock_job_counts_fn each,
                                  void *data, onelock_error *error)
{
    selection selection;
    onelock_status status = each ? selection_begin(&selection, store, type, error) : no_callback(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    buffer totals = {0};
    while (status == ONELOCK_OK && !selection.is_last_page) {
        status = selection_next_page(&selection, PAGE_JOBS, error);
        status = status == ONELOCK_OK ? count_page(&selection, &totals, error) : status;
    }
    size_t count;
    type_total *all = totals_in(&totals, &count);
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        all[i].counts.type = without_prefix(store, all[i].name.text);
        each(&all[i].counts, data);
    }
    buffer_free(&totals);
    return queue_leave(&selection.queue, status, error);
}

typedef struct listing {
    selection selection;
    sql_query query;
    char key[ONELOCK_KEY_MAX + 1]; /* of the job that is shown */
    onelock_job_fn each;
    void *data;
} listing;

static void pass_job(const char *const *cells, void *data)
{
    listing *listing = data;
    onelock_job job = job_from_row(listing->selection.queue.store, cells);
    bool whole = listing->query.statement == SQL_SHOW_JOB;
    job.key = whole ? listing->key : NULL;
    job.payload = whole ? cells[JOB_PAYLOAD] : NULL;
    job.payload_size = whole ? listing->query.sizes[JOB_PAYLOAD] : (size_t)cell_number(cells[JOB_PAYLOAD]);
    listing->selection.first_id = after(job.id, 1);
    listing->each(&job, listing->data);
}

static onelock_status list_page(listing *listing, onelock_error *error)
{
    onelock_status status;
    do {
        listing->query = selection_query(&listing->selection, SQL_LIST_JOBS);
        listing->query.values[6] = (sql_value)NUMBER(LISTED_AT_ONCE);
        listing->query.read_row = pass_job;
        listing->query.data = listing;
        status = queue_read(&listing->selection.queue, &listing->query, error);
    } while (status == ONELOCK_OK && listing->query.rows == LISTED_AT_ONCE);
    return status;
}

onelock_status onelock_jobs_list(onelock_store *store, const char *type, onelock_job_state state,
                                 onelock_job_fn each, void *data, onelock_error *error)
{
    listing listing = {.each = each, .data = data};
    selection *selection = &listing.selection;
    onelock_status status = each ? selection_begin(selection, store, type, error) : no_callback(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (state != ONELOCK_JOB_ANY) {
        selection->first_state = selection->last_state = state;
    }
    while (status == ONELOCK_OK && !selection->is_last_page) {
        status = selection_next_page(selection, PAGE_JOBS, error);
        status = status == ONELOCK_OK ? list_page(&listing, error) : status;
    }
    return queue_leave(&selection->queue, status, error);
}

static void copy_key(const char *const *cells, void *data)
{
    listing *listing = data;
    snprintf(listing->key, sizeof listing->key, "%s",
             without_prefix(listing->selection.queue.store, cells[0]));
}

/* The job is read first, because the table of keys need not exist unless the job has a key. */
static onelock_status find_key(listing *listing, int64_t id, onelock_error *error)
{
    selection *selection = &listing->selection;
    selection->first_id = selection->last_id = id;
    sql_query job = selection_query(selection, SQL_LIST_JOBS);
    job.values[6] = (sql_value)NUMBER(1);
    onelock_status status = queue_read(&selection->queue, &job, error);
    if (status != ONELOCK_OK || job.rows == 0 || job.numbers[JOB_TIME_LIMIT] >= 0) {
        return status;
    }
    return queue_read(&selection->queue,
                      &(sql_query){SQL_FIND_JOB_KEY, {NUMBER(id)}, copy_key, .data = listing}, error);
}

onelock_status onelock_jobs_show(onelock_store *store, int64_t id, onelock_job_fn show, void *data,
                                 onelock_error *error)
{
    listing listing = {.each = show, .data = data};
    selection *selection = &listing.selection;
    onelock_status status = show ? selection_begin(selection, store, NULL, error) : no_callback(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    listing.query =
        (sql_query){SQL_SHOW_JOB,
                    {BYTES(selection->first_type.text), BYTES(selection->last_type.text), NUMBER(id)},
                    pass_job,
                    .data = &listing};
    status = find_key(&listing, id, error);
    status = status == ONELOCK_OK ? queue_read(&selection->queue, &listing.query, error) : status;
    status = status == ONELOCK_OK && listing.query.rows == 0 ? describe_missing_job(id, error) : status;
    return queue_leave(&selection->queue, status, error);
}
