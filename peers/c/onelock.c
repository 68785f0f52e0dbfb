#include "client.h"

#include <onelock.h>

static onelock_store *store;

static void open_store(const char *url)
{
    onelock_error error;
    if (onelock_open(url, NULL, &store, &error) != ONELOCK_OK) {
        errx(1, "%s", error.message);
    }
}

static void *acquire(const char *key, bool wait)
{
    onelock_lock *lock;
    onelock_error error;
    onelock_status status =
        onelock_acquire(store, key, ONELOCK_OPTIONS(.wait_ms = wait ? ONELOCK_FOREVER : 0), &lock, &error);
    if (status != ONELOCK_OK && status != ONELOCK_BUSY) {
        errx(1, "%s", error.message);
    }
    return lock;
}

static void release(const char *key, void *lock)
{
    onelock_error error;
    if (onelock_release(lock, &error) != ONELOCK_OK) {
        errx(1, "%s: %s", key, error.message);
    }
}

static void close_store(void)
{
    onelock_close(store);
}

const client onelock_client = {"onelock", open_store, acquire, release, .close = close_store};
