/* Looking at locks, and breaking them. */
#include "base/error.h"
#include "stores/etcd/etcd.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_KEYS = 2000,
    AGES_REMEMBERED = 64
};

typedef enum selection {
    SELECT_ANY,
    SELECT_OURS,
    SELECT_LOCK_LIKE /* also another client's key that has a lease */
} selection;

typedef struct subject {
    char name[NAME_LENGTH_MAX + 1];
    key_span span;
    step step;
} subject;

typedef struct survey {
    etcd_store *store;
    selection selection;
    driver_sink *sink;
    errand errand;
    size_t count;
    subject subjects[STEPS_MAX];
    /* Many holds share a lease. */
    struct {
        int64_t id;
        lease_age age;
    } ages[AGES_REMEMBERED];
} survey;

static onelock_status find_remaining_ms(survey *survey, int64_t lease, int64_t *remaining_ms)
{
    *remaining_ms = -1;
    if (!lease) {
        return ONELOCK_OK;
    }
    size_t slot = (uint64_t)lease % AGES_REMEMBERED;
    if (survey->ages[slot].id != lease) {
        if (survey->selection != SELECT_ANY) {
            survey->errand.deadline = clock_now() + survey->store->timeout;
        }
        onelock_status status =
            lease_ask_age(&survey->store->client, lease, &survey->ages[slot].age, &survey->errand);
        if (status != ONELOCK_OK) {
            /* Newer versions want the right to read every key of the lease. */
            return survey->errand.cause == CAUSE_NO_PERMISSION ? ONELOCK_OK : status;
        }
        survey->ages[slot].id = lease;
    }
    *remaining_ms = later(survey->ages[slot].age.left_s, 0) * 1000;
    return ONELOCK_OK;
}

static onelock_status describe(survey *survey, const subject *subject)
{
    line line = line_in(subject->step.found, strlen(subject->name), NULL);
    const Pb__Pair *first = line.first;
    bool ours = first && maker_of(first->key) == MADE_BY_ONELOCK;
    if (survey->selection != SELECT_ANY && !ours &&
        !(survey->selection == SELECT_LOCK_LIKE && first && first->lease)) {
        return ONELOCK_OK;
    }
    holder holder;
    if (!ours || !value_parse(first->value.data, first->value.len, &holder)) {
        holder = (struct holder){0};
    }
    onelock_info info = {
        .key = subject->name,
        .held = first,
        .foreign = first && !ours,
        .host = holder.host,
        .pid = holder.pid,
        .label = holder.label,
        .since_ms = holder.since_ms,
        .token = ours ? (uint64_t)first->create_revision : 0,
        .waiters = first ? line.length - 1 : 0,
        .holders = first ? 1 : 0,
    };
    onelock_status status = first ? find_remaining_ms(survey, first->lease, &info.remaining_ms) : ONELOCK_OK;
    if (status == ONELOCK_OK) {
        survey->sink->add(survey->sink, &info);
    }
    return status;
}

static void add_subject(survey *survey, const void *name, size_t length)
{
    subject *subject = &survey->subjects[survey->count++];
    *(char *)mempcpy(subject->name, name, length) = '\0';
    span_of_line(subject->name, &subject->span);
    subject->step = (step){0};
    step_read_span(&subject->step, &subject->span);
}

/* Reads as many of the subjects from `*next` on as one transaction takes, and moves `*next` past them. */
static onelock_status describe_some(survey *survey, size_t *next)
{
    client *client = &survey->store->client;
    subject *subjects = &survey->subjects[*next];
    size_t most = txn_steps_max(client);
    size_t count = survey->count - *next < most ? survey->count - *next : most;
    step *steps[STEPS_MAX];
    for (size_t i = 0; i < count; i++) {
        steps[i] = &subjects[i].step;
    }
    Pb__TxnReply *reply = txn_run(client, steps, count, &survey->errand);
    if (!reply) {
        return txn_lower_steps_max(client, count, &survey->errand) ? ONELOCK_OK
                                                                   : survey->errand.error->status;
    }
    onelock_status status = ONELOCK_OK;
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        status = describe(survey, &subjects[i]);
    }
    *next += count;
    reply_free(reply);
    return status;
}

static onelock_status describe_subjects(survey *survey, nanos timeout)
{
    onelock_status status = ONELOCK_OK;
    for (size_t next = 0; next < survey->count && status == ONELOCK_OK;) {
        survey->errand.deadline = clock_now() + timeout;
        status = describe_some(survey, &next);
    }
    survey->count = 0;
    return status;
}

static survey *survey_new(etcd_store *store, selection selection, driver_sink *sink, onelock_error *error)
{
    survey *made = calloc(1, sizeof *made);
    if (made) {
        made->store = store;
        made->selection = selection;
        made->sink = sink;
        made->errand.error = error;
    }
    return made;
}

onelock_status etcd_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                            onelock_error *error)
{
    survey *survey = survey_new(store, SELECT_ANY, sink, error);
    if (!survey) {
        return error_no_memory(error);
    }
    add_subject(survey, name, strlen(name));
    onelock_status status = describe_subjects(survey, deadline - clock_now());
    free(survey);
    return status;
}

static onelock_status survey_page(survey *survey, const Pb__RangeReply *page, size_t prefix_length)
{
    onelock_status status = ONELOCK_OK;
    slice last_name = {0};
    for (size_t i = 0; i < page->n_pairs && status == ONELOCK_OK; i++) {
        slice key = page->pairs[i]->key;
        slice name = {line_name_length(key), key.data};
        place_maker maker = maker_of(key);
        bool wanted = maker == MADE_BY_ONELOCK ||
                      (maker == MADE_BY_ETCD_CLIENT && survey->selection == SELECT_LOCK_LIKE);
        if (wanted && name.len >= prefix_length && !same_slice(name, last_name)) {
            add_subject(survey, name.data, name.len);
            last_name = name;
        }
        if (survey->count == STEPS_MAX || (survey->count > 0 && i + 1 == page->n_pairs)) {
            status = describe_subjects(survey, survey->store->timeout);
        }
    }
    return status;
}

/* Makes `start` the first key after the page. */
static onelock_status turn_page(const Pb__RangeReply *page, buffer *start, onelock_error *error)
{
    slice last = page->pairs[page->n_pairs - 1]->key;
    start->size = 0;
    return last.len && buffer_append(start, last.data, last.len) && buffer_append(start, "", 1)
               ? ONELOCK_OK
               : error_no_memory(error);
}

onelock_status etcd_list(void *store, const char *prefix, bool force, driver_sink *sink, onelock_error *error)
{
    survey *survey = survey_new(store, force ? SELECT_LOCK_LIKE : SELECT_OURS, sink, error);
    if (!survey) {
        return error_no_memory(error);
    }
    key_span span;
    span_of_prefix(prefix, &span);
    buffer start = {0};
    onelock_status status = ONELOCK_OK;
    for (bool more = true; more && status == ONELOCK_OK;) {
        step scan = {0};
        step_read_span(&scan, &span);
        scan.range.key = start.size ? (slice){start.size, start.bytes} : scan.range.key;
        scan.range.limit = PAGE_KEYS;
        scan.range.keys_only = true;
        survey->errand.deadline = clock_now() + survey->store->timeout;
        Pb__TxnReply *reply = txn_run(&survey->store->client, &(step *){&scan}, 1, &survey->errand);
        status = reply ? survey_page(survey, scan.found, strlen(prefix)) : error->status;
        more = reply && scan.found->more && scan.found->n_pairs > 0;
        if (more && status == ONELOCK_OK) {
            status = turn_page(scan.found, &start, error);
        }
        reply_free(reply);
    }
    frames_free(&start);
    free(survey);
    return status;
}

static onelock_status remove_holder(etcd_store *store, const Pb__Pair *first, bool *removed, errand *errand)
{
    step removal = {0};
    step_if_created_at(&removal, first->key, first->create_revision);
    step_delete(&removal, first->key);
    Pb__TxnReply *reply = txn_run(&store->client, &(step *){&removal}, 1, errand);
    onelock_status status = reply ? ONELOCK_OK : errand->error->status;
    *removed = reply && removal.succeeded;
    reply_free(reply);
    return status;
}

onelock_status etcd_break(void *handle, const char *name, bool force, bool *broken, uint64_t *token,
                          nanos deadline, onelock_error *error)
{
    etcd_store *store = handle;
    errand errand = {deadline, .error = error};
    key_span span;
    span_of_line(name, &span);
    step look = {0};
    step_read_span(&look, &span);
    Pb__TxnReply *reply = txn_run(&store->client, &(step *){&look}, 1, &errand);
    if (!reply) {
        return error->status;
    }
    const Pb__Pair *first = line_in(look.found, strlen(name), NULL).first;
    bool ours = first && maker_of(first->key) == MADE_BY_ONELOCK;
    onelock_status status = ONELOCK_OK;
    if (ours || (first && first->lease && force)) {
        status = remove_holder(store, first, broken, &errand);
        *token = ours && *broken ? (uint64_t)first->create_revision : 0;
    } else if (first) {
        status =
            error_set(error, ONELOCK_DENIED,
                      KEY_FORMAT " is held by a key that onelock did not write, and was left alone: %s", name,
                      first->lease ? "force the break if it is another client's lock"
                                   : "it has no lease, so it is data and no lock");
    }
    reply_free(reply);
    return status;
}
