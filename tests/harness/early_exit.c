/* early_exit URL MICROSECONDS HOW: returns from main after that long, while the store is in use. HOW is:
 *
 *     alone          only the library's threads use it
 *     after-openssl  so does a thread of the program's, and the program has used OpenSSL first
 *     release        an exit handler releases a lock, and the exit status tells whether that worked
 */
#include <onelock.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static onelock_store *store;
static onelock_lock *held;

static void ignore(onelock_lock *lock, const onelock_error *result, void *data)
{
    (void)result, (void)data;
    onelock_release(lock, NULL);
}

static void *inspect_for_ever(void *unused)
{
    for (onelock_report *report;; onelock_report_free(report)) {
        onelock_inspect(store, "exit", &report, NULL);
    }
    return unused;
}

static void release_at_exit(void)
{
    onelock_status status = held ? onelock_release(held, NULL) : ONELOCK_FAILED;
    onelock_close(store);
    if (status != ONELOCK_OK) {
        _exit(1);
    }
}

int main(int argc, char **argv)
{
    const char *how = argv[argc - 1];
    if (strcmp(how, "after-openssl") == 0) {
        OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, NULL);
    } else if (strcmp(how, "release") == 0) {
        atexit(release_at_exit);
    }
    if (argc != 4 || onelock_open(argv[1], ONELOCK_CONFIG(.ttl_ms = 2000), &store, NULL) != ONELOCK_OK) {
        return 2;
    }
    if (strcmp(how, "release") == 0) {
        onelock_acquire(store, "exit-handler", ONELOCK_OPTIONS(.wait_ms = 20000), &held, NULL);
    } else {
        onelock_acquire_async(store, &(const char *){"exit"}, 1, NULL, ignore, NULL, NULL);
    }
    if (strcmp(how, "after-openssl") == 0) {
        pthread_create(&(pthread_t){0}, NULL, inspect_for_ever, NULL);
    }
    usleep((useconds_t)strtol(argv[2], NULL, 10));
    return 0;
}
