/* Who holds a key, listing, and breaking a lock. */
#include "base/error.h"
#include "core/arguments.h"
#include "core/claim.h"
#include "core/report.h"
#include "core/store.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct full_name {
    char text[NAME_LENGTH_MAX + 1];
} full_name;

static full_name name_of(const onelock_store *store, const char *key)
{
    full_name name;
    snprintf(name.text, sizeof name.text, "%s%s", store->prefix, key);
    return name;
}

/* Locks the key's shard, and finds the first claim in its line if it has one. */
static shard *lock_line(onelock_store *store, const char *key, claim **first)
{
    size_t length = strlen(key);
    uint64_t hash = store_hash(store, key, length);
    shard *shard = store_shard(store, hash);
    pthread_mutex_lock(&shard->mutex);
    *first = line_first(shard, hash, key, length);
    return shard;
}

static void add_memory_holder(const claim *holder, onelock_report *report)
{
    nanos limit = holder->schedule.limit;
    onelock_info info = {
        .key = holder->name,
        .held = true,
        .host = holder->shard->store->host_name,
        .pid = getpid(),
        .label = holder->label,
        .since_ms = holder->granted_at / MILLISECOND,
        .token = holder->token,
        .remaining_ms = limit == NEVER ? -1 : later(limit - clock_now(), 0) / MILLISECOND,
    };
    report->sink.add(&report->sink, &info);
}

/* The store knows only of the first claim in each of this handle's lines. */
static void count_local_waiters(onelock_store *store, onelock_info *info)
{
    claim *first;
    shard *shard = lock_line(store, info->key, &first);
    for (const claim *claim = first ? first->behind : NULL; claim != first; claim = claim->behind) {
        info->waiters++;
    }
    pthread_mutex_unlock(&shard->mutex);
}

static onelock_status begin_report(onelock_store *store, onelock_report **report, onelock_error *error)
{
    if (!report) {
        return error_set(error, ONELOCK_INVALID, "there is no place for the report");
    }
    *report = NULL;
    onelock_status status = store_check(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    *report = report_new(store->prefix_length);
    return *report ? ONELOCK_OK : error_no_memory(error);
}

static onelock_status discard_report(onelock_report **report, onelock_status status)
{
    onelock_report_free(*report);
    *report = NULL;
    return status;
}

static onelock_status end_report(onelock_store *store, onelock_report **report, onelock_status status,
                                 const onelock_error *failure, onelock_error *error)
{
    if (status != ONELOCK_OK) {
        return discard_report(report, store_blame(store, failure, error));
    }
    if ((*report)->out_of_memory) {
        return discard_report(report, error_no_memory(error));
    }
    report_tidy(*report);
    for (size_t i = 0; i < (*report)->count; i++) {
        count_local_waiters(store, (*report)->entries[i]);
    }
    return error_clear(error);
}

onelock_status onelock_inspect(onelock_store *store, const char *key, onelock_report **report,
                               onelock_error *error)
{
    onelock_status status = begin_report(store, report, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (check_key(key, error) != ONELOCK_OK) {
        return discard_report(report, ONELOCK_INVALID);
    }
    full_name name = name_of(store, key);
    driver_sink *sink = &(*report)->sink;
    onelock_error failure;
    if (store->in_memory) {
        claim *holder;
        shard *shard = lock_line(store, key, &holder);
        if (holder) {
            add_memory_holder(holder, *report);
        } else {
            sink->add(sink, &(onelock_info){.key = name.text});
        }
        pthread_mutex_unlock(&shard->mutex);
    } else {
        nanos deadline = clock_now() + store->timing.timeout;
        status = store->driver->inspect(store->driver_store, name.text, sink, deadline, &failure);
    }
    return end_report(store, report, status, &failure, error);
}

typedef struct listing {
    const char *prefix;
    onelock_report *report;
} listing;

static void list_memory_holder(claim *holder, void *data)
{
    const listing *listing = data;
    if (strncmp(holder->name, listing->prefix, strlen(listing->prefix)) == 0) {
        add_memory_holder(holder, listing->report);
    }
}

static onelock_status check_flags(unsigned flags, onelock_error *error)
{
    return flags & ~ONELOCK_FORCE ? error_set(error, ONELOCK_INVALID, "unknown flags: %#x", flags)
                                  : ONELOCK_OK;
}

onelock_status onelock_list(onelock_store *store, const char *prefix, unsigned flags, onelock_report **report,
                            onelock_error *error)
{
    onelock_status status = begin_report(store, report, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (check_flags(flags, error) != ONELOCK_OK ||
        (prefix && *prefix && check_key(prefix, error) != ONELOCK_OK)) {
        return discard_report(report, ONELOCK_INVALID);
    }
    full_name name = name_of(store, prefix ? prefix : "");
    onelock_error failure;
    if (store->in_memory) {
        for (shard *shard = store->shards; shard < store->shards + SHARD_COUNT; shard++) {
            pthread_mutex_lock(&shard->mutex);
            shard_each_line(shard, list_memory_holder, &(listing){name.text, *report});
            pthread_mutex_unlock(&shard->mutex);
        }
    } else {
        status = store->driver->list(store->driver_store, name.text, flags & ONELOCK_FORCE, &(*report)->sink,
                                     &failure);
    }
    return end_report(store, report, status, &failure, error);
}

/* Ends this handle's hold of the key, if it has that token; 0 is any token. */
static bool drop_local_hold(onelock_store *store, const char *key, uint64_t token)
{
    claim *first;
    shard *shard = lock_line(store, key, &first);
    bool dropped = first && first->schedule.state == CLAIM_HELD && (!token || first->token == token);
    if (dropped) {
        nanos now = clock_now();
        claim_lose(first, LOSS_DROPPED, now);
        claim_advance(first, now);
    }
    pthread_mutex_unlock(&shard->mutex);
    return dropped;
}

onelock_status onelock_break(onelock_store *store, const char *key, unsigned flags, bool *broken,
                             onelock_error *error)
{
    bool ignored;
    broken = broken ? broken : &ignored;
    *broken = false;
    if (store_check(store, error) != ONELOCK_OK || check_key(key, error) != ONELOCK_OK ||
        check_flags(flags, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    if (store->in_memory) {
        *broken = drop_local_hold(store, key, 0);
        return error_clear(error);
    }
    full_name name = name_of(store, key);
    uint64_t token = 0;
    onelock_error failure;
    if (store->driver->break_hold(store->driver_store, name.text, flags & ONELOCK_FORCE, broken, &token,
                                  clock_now() + store->timing.timeout, &failure) != ONELOCK_OK) {
        return store_blame(store, &failure, error);
    }
    if (token) {
        drop_local_hold(store, key, token);
    }
    return error_clear(error);
}
