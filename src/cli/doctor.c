/* doctor. */
#include "look.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMED_PAIRS = 9,
    HAND_OVER_WAIT_MS = 5000
};

typedef struct visit {
    onelock_store *store;
    char key[48];
    onelock_checkup *checkup; /* NULL if the store would not be examined */
    onelock_error locking;
    int64_t round_trip_us;
} visit;

static const struct {
    onelock_feature feature;
    const char *name;
    const char *promise;
    const char *otherwise;
} features[] = {
    {ONELOCK_WAKES, "wakes", "a release wakes a waiter", "waiters poll"},
    {ONELOCK_QUEUES, "queues", "waiters take turns", "processes get a key in no order"},
    {ONELOCK_SHARES, "shares", "shared locks and permits", "they are unsupported"},
    {ONELOCK_DESCRIBES, "describes", "status names the holder", "it gives the connection"},
    {ONELOCK_LISTS, "lists", "ls lists the locks", "ask for each key with status"},
    {ONELOCK_GUARDS_RESULTS, "guards_results", "only a lock's holder can store a result",
     "the lock is checked just before, not atomically"},
};

static bool has_scheme(const onelock_store *store, const char *scheme)
{
    return strncmp(onelock_store_name(store), scheme, strlen(scheme)) == 0;
}

static onelock_status misbehaves(onelock_error *error, const char *how)
{
    snprintf(error->message, sizeof error->message, "%s", how);
    return error->status = ONELOCK_UNAVAILABLE;
}

static onelock_status take_and_release(onelock_store *store, const char *key, int64_t wait_ms,
                                       uint64_t *token, onelock_error *error)
{
    onelock_lock *lock;
    onelock_status status =
        onelock_acquire(store, key, ONELOCK_OPTIONS(.wait_ms = wait_ms, .label = "doctor"), &lock, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    *token = onelock_token(lock);
    return onelock_release(lock, error);
}

static onelock_status try_exclusion(const visit *visit, onelock_store *rival, onelock_error *error)
{
    onelock_lock *lock;
    if (onelock_acquire(visit->store, visit->key, ONELOCK_OPTIONS(.label = "doctor"), &lock, error) !=
        ONELOCK_OK) {
        return error->status;
    }
    uint64_t first = onelock_token(lock);
    uint64_t second = 0;
    if (take_and_release(rival, visit->key, 0, &second, error) != ONELOCK_BUSY) {
        onelock_release(lock, NULL);
        return second ? misbehaves(error, "two handles held one key at once") : error->status;
    }
    if (onelock_release(lock, error) != ONELOCK_OK ||
        take_and_release(rival, visit->key, HAND_OVER_WAIT_MS, &second, error) != ONELOCK_OK) {
        return error->status;
    }
    return second > first ? ONELOCK_OK : misbehaves(error, "a later grant had no higher token");
}

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int by_size(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Half of the median lock and unlock. */
static void time_round_trip(visit *visit)
{
    int64_t pairs[TIMED_PAIRS] = {0};
    for (size_t i = 0; i < TIMED_PAIRS && visit->locking.status == ONELOCK_OK; i++) {
        int64_t began = now_us();
        take_and_release(visit->store, visit->key, HAND_OVER_WAIT_MS, &(uint64_t){0}, &visit->locking);
        pairs[i] = now_us() - began;
    }
    qsort(pairs, TIMED_PAIRS, sizeof *pairs, by_size);
    visit->round_trip_us = (pairs[TIMED_PAIRS / 2] + 1) / 2;
}

static void examine(visit *visit, const options *options)
{
    /* A store that will not be examined may still lock, unless it is away. */
    onelock_error refusal;
    if (onelock_examine(visit->store, &visit->checkup, &refusal) == ONELOCK_UNAVAILABLE) {
        visit->locking = refusal;
        return;
    }
    /* Each handle on memory:// is a store of its own. */
    onelock_store *rival = NULL;
    if ((has_scheme(visit->store, "memory:") ||
         onelock_open(options->store, ONELOCK_CONFIG(.ttl_ms = options->ttl_ms), &rival, &visit->locking) ==
             ONELOCK_OK) &&
        try_exclusion(visit, rival ? rival : visit->store, &visit->locking) == ONELOCK_OK) {
        time_round_trip(visit);
    }
    onelock_close(rival);
    if (!visit->checkup && visit->locking.status == ONELOCK_OK) {
        say("the store's settings could not be checked: %s", refusal.message);
    }
}

static void print_promises(const visit *visit)
{
    printf("\nPromises%s:\n",
           visit->checkup && visit->checkup->warning_count ? ", subject to the warnings" : "");
    printf("  yes  one holder at a time, among %s\n",
           visit->checkup ? make_printable(visit->checkup->excludes).text : "those that use this store");
    puts("  yes  each grant has a higher token");
    puts("  yes  a dead or frozen holder's lock is free within the lease");
    puts("  yes  a holder is told of a loss");
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        if (onelock_store_features(visit->store) & features[i].feature) {
            printf("  yes  %s\n", features[i].promise);
        } else {
            printf("  no   %s: here %s\n", features[i].promise, features[i].otherwise);
        }
    }
}

static void print_report(const visit *visit)
{
    const onelock_checkup *checkup = visit->checkup;
    printf("store       %s\n", describe_store(visit->store).text);
    if (checkup) {
        printf("server      %s\n", *checkup->server ? make_printable(checkup->server).text : "none");
        for (size_t i = 0; i < checkup->identity_count; i++) {
            const onelock_setting *setting = &checkup->identity[i];
            printf("%-11s %s\n", setting->name,
                   *setting->value ? make_printable(setting->value).text : "none");
        }
        printf("lease       %s\n", span_of(checkup->lease_ms).text);
    }
    if (visit->locking.status == ONELOCK_OK) {
        printf("round trip  %.3f ms\n", (double)visit->round_trip_us / 1000);
        puts("locking     works: a rival was kept out, and then got the key with a higher token");
        print_promises(visit);
    } else {
        printf("locking     does not work: %s\n", onelock_status_name(visit->locking.status));
    }
    for (size_t i = 0; checkup && i < checkup->warning_count; i++) {
        printf("\nWarning: %s\n", make_printable(checkup->warnings[i]).text);
    }
    for (size_t i = 0; checkup && i < checkup->unchecked_count; i++) {
        printf("\nNot checked: %s\n", make_printable(checkup->unchecked[i]).text);
    }
}

static json_t *json_of(const visit *visit)
{
    const onelock_checkup *checkup = visit->checkup;
    bool works = visit->locking.status == ONELOCK_OK;
    json_t *object = json_object();
    set_text(object, "store", onelock_store_name(visit->store));
    set_text(object, "origin", onelock_store_origin(visit->store));
    set_text(object, "server", checkup && *checkup->server ? checkup->server : NULL);
    set_number(object, "lease_ms", checkup, checkup ? checkup->lease_ms : 0);
    set_number(object, "round_trip_us", works, visit->round_trip_us);
    json_object_set_new(object, "works", json_boolean(works));
    set_text(object, "error", works ? NULL : visit->locking.message);
    json_t *offered = json_object();
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        json_object_set_new(offered, features[i].name,
                            json_boolean(onelock_store_features(visit->store) & features[i].feature));
    }
    json_object_set_new(object, "features", offered);
    json_t *warnings = json_array();
    for (size_t i = 0; checkup && i < checkup->warning_count; i++) {
        json_array_append_new(warnings, json_string(make_printable(checkup->warnings[i]).text));
    }
    json_object_set_new(object, "warnings", warnings);
    return object;
}

static onelock_status pay_visit(const options *options, onelock_store *store, onelock_error *error)
{
    visit visit = {.store = store};
    uint64_t random = 0;
    getentropy(&random, sizeof random);
    snprintf(visit.key, sizeof visit.key, "onelock-doctor:%016" PRIx64, random);
    examine(&visit, options);
    if (options->json) {
        print_json(json_of(&visit));
    } else {
        print_report(&visit);
    }
    fflush(stdout);
    onelock_checkup_free(visit.checkup);
    *error = visit.locking;
    return error->status;
}

int doctor_main(const options *options)
{
    return look(options, pay_visit);
}
