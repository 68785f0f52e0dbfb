/* logins URL: several threads each open the store and take a lock, at the same moment. Exits 0 if all of them
 * do. */
#include <onelock.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    THREADS = 8
};

static pthread_barrier_t all_ready;
static atomic_int next_key;
static atomic_bool failed;

static void *log_in(void *url)
{
    char key[16];
    snprintf(key, sizeof key, "key%d", next_key++);
    onelock_store *store = NULL;
    onelock_lock *lock = NULL;
    onelock_error error;
    onelock_status status = onelock_open(url, NULL, &store, &error);
    pthread_barrier_wait(&all_ready);
    if (status != ONELOCK_OK || onelock_acquire(store, key, NULL, &lock, &error) != ONELOCK_OK) {
        fprintf(stderr, "%s\n", error.message);
        failed = true;
    }
    onelock_release(lock, NULL);
    onelock_close(store);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_ready, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        if (argc != 2 || pthread_create(&threads[i], NULL, log_in, argv[1]) != 0) {
            return 2;
        }
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    return failed;
}
