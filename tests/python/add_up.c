/* add_up TIMES: adds one to the file "counter" that often, under the key of the same name. */
#include <onelock.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void add_one(const onelock_lock *lock, void *failed)
{
    (void)lock;
    char seen[32];
    FILE *file = fopen("counter", "r+");
    if (!file || !fgets(seen, sizeof seen, file)) {
        *(bool *)failed = true;
    } else {
        usleep(1000);
        fseek(file, 0, SEEK_SET);
        fprintf(file, "%ld", strtol(seen, NULL, 10) + 1);
    }
    if (file) {
        fclose(file);
    }
}

int main(int argc, char **argv)
{
    onelock_store *store;
    onelock_error error;
    bool failed = argc != 2;
    onelock_open(NULL, NULL, &store, &error);
    for (long left = failed ? 0 : strtol(argv[1], NULL, 10); left > 0 && !error.status; left--) {
        onelock_with_lock(store, "counter", ONELOCK_OPTIONS(.wait_ms = 30000), add_one, &failed, &error);
    }
    fputs(error.message, stderr);
    onelock_close(store);
    return failed || error.status;
}
