/* A process for tests to freeze and kill. Each line of standard input is an order, and gets a line in reply:
 * a status and a token. */
#include <fcntl.h>
#include <grp.h>
#include <onelock.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *url;
static onelock_store *store;
static onelock_lock *lock;
static _Atomic long clock_error_s;

/* The library calls this in place of the C library's. */
__attribute__((visibility("default"), no_sanitize("thread"))) int clock_gettime(clockid_t clock,
                                                                                struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? clock_error_s : 0;
    return result;
}

/* Opens the store anew, as another user or with a wall clock that is wrong by some seconds. */
static onelock_status reopen(const char *how, long number)
{
    onelock_close(store);
    store = NULL;
    if (strcmp(how, "clock") == 0) {
        clock_error_s = number;
    } else if (setgroups(0, NULL) != 0 || setgid((gid_t)number) != 0 || setuid((uid_t)number) != 0) {
        return ONELOCK_UNSUPPORTED;
    }
    return onelock_open(url, NULL, &store, NULL);
}

/* Adds to the counter in a file, in two steps, and checks that each token is above the last. */
static onelock_status add(const char *path, long times)
{
    int fd = open(path, O_RDWR);
    _Atomic uint64_t *shared = mmap(NULL, 16, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    onelock_status status = ONELOCK_OK;
    for (long i = 0; i < times && status == ONELOCK_OK; i++) {
        onelock_lock *held;
        status = onelock_acquire(store, "counter", ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER), &held, NULL);
        if (status == ONELOCK_OK) {
            uint64_t seen = shared[0];
            bool rose = atomic_exchange(&shared[1], onelock_token(held)) < onelock_token(held);
            usleep(20);
            shared[0] = seen + 1;
            status = onelock_release(held, NULL);
            status = rose ? status : ONELOCK_INVALID;
        }
    }
    return status;
}

static _Noreturn void churn(const char *key)
{
    for (;;) {
        onelock_acquire(store, key, NULL, &lock, NULL);
        onelock_release(lock, NULL);
    }
}

/* The child does all that it can to its parent's lock, or lives on until the test hangs up. */
static onelock_status fork_child(bool lingers)
{
    pid_t child = fork();
    if (child == 0 && lingers) {
        _exit((int)read(STDIN_FILENO, &child, 1));
    }
    if (child == 0) {
        onelock_lock *other;
        bool inert = !onelock_held(lock) &&
                     onelock_acquire(store, "other", NULL, &other, NULL) == ONELOCK_INVALID &&
                     onelock_release(lock, NULL) == ONELOCK_LOST;
        onelock_close(store);
        _exit(inert ? 0 : 1);
    }
    int status = 0;
    return child > 0 && (lingers || (waitpid(child, &status, 0) == child && status == 0)) ? ONELOCK_OK
                                                                                          : ONELOCK_INVALID;
}

static onelock_status open_in_child(const char *key)
{
    pid_t child = fork();
    if (child == 0) {
        onelock_open(url, NULL, &store, NULL);
        _exit((int)onelock_acquire(store, key, NULL, &lock, NULL));
    }
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? (onelock_status)WEXITSTATUS(status)
                                                                    : ONELOCK_INVALID;
}

/* Replies when it has begun, and ends at the next line. */
static bool work_until_told(const onelock_lock *held, onelock_result *result, void *data)
{
    (void)data;
    char line[64];
    printf("0 %llu\n", (unsigned long long)onelock_token(held));
    return fflush(stdout) == 0 && fgets(line, sizeof line, stdin) &&
           onelock_result_append(result, "actor", 5);
}

static onelock_status obey(const char *order, const char *word, long number)
{
    if (strcmp(order, "acquire") == 0) {
        return onelock_acquire(store, word, ONELOCK_OPTIONS(.wait_ms = number, .label = "actor"), &lock,
                               NULL);
    }
    if (strncmp(order, "once", strlen("once")) == 0) {
        const onelock_once_options *options =
            ONELOCK_ONCE_OPTIONS(.keep_ms = number, .at_most_once = strcmp(order, "once-at-most") == 0);
        return onelock_once(store, word, options, work_until_told, NULL, NULL, NULL);
    }
    if (strcmp(order, "share") == 0) {
        return onelock_acquire(store, word, ONELOCK_OPTIONS(.shared = !number, .permits = (uint32_t)number),
                               &lock, NULL);
    }
    if (strcmp(order, "release") == 0) {
        onelock_status status = onelock_release(lock, NULL);
        lock = NULL;
        return status;
    }
    if (strcmp(order, "held") == 0) {
        return onelock_held(lock) ? ONELOCK_OK : ONELOCK_LOST;
    }
    if (strcmp(order, "add") == 0) {
        return add(word, number);
    }
    if (strcmp(order, "reopen") == 0) {
        return reopen(word, number);
    }
    if (strcmp(order, "churn") == 0) {
        churn(word);
    }
    if (strcmp(order, "open-in-child") == 0) {
        return open_in_child(word);
    }
    return strcmp(order, "fork") == 0 ? fork_child(strcmp(word, "linger") == 0) : ONELOCK_INVALID;
}

int main(int argc, char **argv)
{
    url = argv[argc - 1];
    printf("%d 0\n", onelock_open(url, NULL, &store, NULL));
    for (char line[1024]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        const char *order = strtok(line, " \n");
        const char *word = strtok(NULL, " \n");
        const char *number = strtok(NULL, " \n");
        onelock_status status = obey(order, word ? word : "", number ? strtol(number, NULL, 10) : 0);
        printf("%d %llu\n", status, (unsigned long long)onelock_token(lock));
    }
    onelock_release(lock, NULL);
    onelock_close(store);
    return 0;
}
