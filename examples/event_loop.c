/* A thousand requests wait for ten keys on one thread. Callbacks run on the library's threads, so they only
 * pass their results to the loop, through a pipe that any event loop can watch. */
#include <onelock.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    REQUESTS = 1000,
    ACCOUNTS = 10
};

typedef struct completion {
    onelock_lock *granted; /* NULL when the request has ended */
    int *balance;
    onelock_status status;
} completion;

static int completions[2];

static void send_to_loop(onelock_lock *lock, const onelock_error *result, void *balance)
{
    if (result->status != ONELOCK_OK) {
        fprintf(stderr, "%s\n", result->message);
    }
    if (write(completions[1], &(completion){lock, balance, result->status}, sizeof(completion)) < 0) {
        abort();
    }
}

static int fail(const onelock_error *error)
{
    fprintf(stderr, "%s\n", error->message);
    return 1;
}

int main(void)
{
    onelock_store *store;
    onelock_error error = {.message = "cannot make a pipe"};
    if (pipe(completions) != 0 || onelock_open(NULL, NULL, &store, &error) != ONELOCK_OK) {
        return fail(&error);
    }
    static int balances[ACCOUNTS];
    for (int i = 0; i < REQUESTS; i++) {
        char key[32];
        snprintf(key, sizeof key, "demo:account:%d", i % ACCOUNTS);
        if (onelock_acquire_async(store, (const char *[]){key}, 1, ONELOCK_OPTIONS(.wait_ms = 60000),
                                  send_to_loop, &balances[i % ACCOUNTS], &error) != ONELOCK_OK) {
            return fail(&error);
        }
    }
    int served = 0;
    completion item;
    for (int ended = 0; ended < REQUESTS && read(completions[0], &item, sizeof item) == sizeof item;) {
        if (!item.granted) {
            ended++;
            served += item.status == ONELOCK_OK;
            continue;
        }
        ++*item.balance;
        if (onelock_release_async(item.granted, NULL, send_to_loop, NULL, &error) != ONELOCK_OK) {
            return fail(&error);
        }
    }
    onelock_close(store);
    printf("%d of %d requests served; the first account has %d\n", served, REQUESTS, balances[0]);
    return served != REQUESTS;
}
