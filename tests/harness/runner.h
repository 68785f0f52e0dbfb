/* What a case works with. All that it opens or starts here is ended after it, and then the store must be
 * empty. */
#ifndef ONELOCK_TESTS_HARNESS_RUNNER_H
#define ONELOCK_TESTS_HARNESS_RUNNER_H

#include "faults/relay.h"
#include "harness/process.h"
#include "servers/backend.h"

#include <pthread.h>

/* A lease that tests can wait out, and that a busy machine still renews in time. */
#define SHORT_TTL "ttl=1500ms"
enum {
    SHORT_TTL_MS = 1500
};

/* Defines a case for the stores that have all of the abilities in `needs`. On others it is skipped. */
#define CASE(name, needs)                                                                                    \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void add_##name(void)                                                \
    {                                                                                                        \
        runner_add_case(#name, name, needs);                                                                 \
    }                                                                                                        \
    static void name(void)

void runner_add_case(const char *name, void (*run)(void), unsigned needs);

extern const backend *the_backend;
extern int the_port;

/* `options` is the URL's query. */
text store_url(const char *options);
onelock_store *open_url(const char *url, const onelock_config *config);
onelock_store *open_store(const char *options);
void close_store(onelock_store *store);

/* Another handle on the same store; for memory://, where there is none, the same. */
onelock_store *open_contender(onelock_store *store);

/* A handle whose traffic passes through a relay of its own. */
onelock_store *open_relayed(const char *options, relay **relay);

/* ---- locks.c ---- */

onelock_lock *hold(onelock_store *store, const char *key);
onelock_lock *hold_with(onelock_store *store, const char *key, const onelock_options *options);
onelock_lock *hold_when_free(onelock_store *store, const char *key);
void release(onelock_lock *lock);

/* Acquires, and releases if that worked. */
onelock_status probe(onelock_store *store, const char *key);

/* Without its strings. */
onelock_info inspect(onelock_store *store, const char *key);

/* The message of a try that must end with that status. */
text error_of_try(onelock_store *store, const char *key, onelock_status expected);

size_t count_listed(onelock_store *store, const char *prefix, unsigned flags);

/* Checks that a try for a lock ends so, with `part` in its message and no secret. */
void expect_try_error(onelock_status status, const char *part, const char *url);

/* Returns once that many wait for the key. */
void await_waiters(onelock_store *store, const char *key, size_t count);

/* False if, of that many keys that one handle waits for, some poll and so are not counted. */
bool waits_in_store(size_t keys);

/* For a relay to know the key's requests by. */
text encoded_key(const char *key);

/* The end of a call that was started without waiting. Keep it static: a failed case leaves it pending. */
typedef struct outcome {
    atomic_int calls;
    onelock_lock *lock;
    onelock_error result;
} outcome;

/* Serves as onelock_done_fn and as onelock_lost_fn. */
void record_outcome(onelock_lock *lock, const onelock_error *result, void *outcome);
void start_acquire(onelock_store *store, const char *key, const onelock_options *options, outcome *outcome);
void start_wait(onelock_store *store, const char *key, outcome *outcome);
onelock_status await_outcome(outcome *outcome);

/* Runs the function on that many threads at once, and checks that it returns true on each. */
void on_threads(size_t count, bool (*run)(size_t index, void *data), void *data);

/* ---- exits.c ---- */

/* Checks that a program may exit at any moment of connecting to the URL and using it. */
void check_exits_at_any_moment(const char *url);

/* ---- child_client.c: the test's end of child_main.c ---- */

typedef struct child_client {
    pid_t pid;
    int fd;
    uint64_t token; /* from its last reply */
} child_client;

child_client *child_start(const char *options);
void child_send(child_client *child_client, const char *order);
bool child_has_replied(const child_client *child_client);
onelock_status child_reply(child_client *child_client);
onelock_status child_call(child_client *child_client, const char *order);
void child_kill(child_client *child_client);
void children_end(void);

#endif
