#include <onelock.h>
#include <stdio.h>

int main(void)
{
    onelock_store *store;
    onelock_error error;
    if (onelock_open(NULL, NULL, &store, &error) == ONELOCK_OK) {
        ONELOCK_SCOPE (lock, store, "team:42", ONELOCK_OPTIONS(.wait_ms = 2000), &error) {
            printf("alone with team 42, token %llu\n", (unsigned long long)onelock_token(lock));
        }
        onelock_close(store);
    }
    if (error.status != ONELOCK_OK) {
        fprintf(stderr, "%s\n", error.message);
    }
    return error.status != ONELOCK_OK;
}
