/* What needs no server. */
#include "bench.h"
#include "support/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>

static void mutex_pair(void *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
}

void bench_memory(void)
{
    onelock_store *store = open_for_bench("memory://");
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    compare((contender){"memory://", lock_and_unlock, store}, (contender){"a mutex pair", mutex_pair, &mutex},
            100000, 15);
    onelock_close(store);
}

static void open_flock_close(void *path)
{
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    REQUIRE(flock(fd, LOCK_EX) == 0);
    close(fd);
}

void bench_file(void)
{
    onelock_store *store = open_for_bench(file_backend.url(0).bytes);
    compare((contender){"file://", lock_and_unlock, store},
            (contender){"open, flock, close", open_flock_close, TEXT("%s/flock", file_directory().bytes)},
            5000, 2);
    onelock_close(store);
}

static void run_program(void *argv)
{
    char **words = argv;
    pid_t pid;
    int status;
    REQUIRE(posix_spawnp(&pid, words[0], NULL, NULL, words, environ) == 0);
    REQUIRE(waitpid(pid, &status, 0) == pid && status == 0);
}

void bench_command(void)
{
    setenv("ONELOCK_STORE", file_backend.url(0).bytes, 1);
    const char *ours[] = {COMMAND_PATH, "run", "key", "--", "true", NULL};
    const char *bare[] = {"flock", TEXT("%s/flock", scratch_directory()), "true", NULL};
    compare((contender){"onelock run", run_program, ours}, (contender){"flock FILE true", run_program, bare},
            20, 2);
}
