/* A client retries its sign-up: 64 duplicates from 8 processes. Runs on the default store, or on
 * $ONELOCK_STORE. */
#include <onelock.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES = 8,
    THREADS = 8,
    DUPLICATES = PROCESSES * THREADS
};

#define EMAIL "ada@example.com"

/* Shared by all of the processes. */
static struct {
    pthread_barrier_t start;
    atomic_int inserts;
    atomic_int conflicts;
    atomic_int answers;
    long long ids[DUPLICATES];
} * counters;

static char database[64];
static char key[64];
static onelock_store *store;

/* The first column of the first row; 0 if there is none, and -1 after an error. */
static long long query(const char *sql)
{
    sqlite3 *db;
    sqlite3_stmt *statement = NULL;
    sqlite3_open(database, &db);
    sqlite3_busy_timeout(db, 60000);
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    sqlite3_bind_text(statement, 1, EMAIL, -1, SQLITE_STATIC);
    int step = sqlite3_step(statement);
    long long value = sqlite3_column_int64(statement, 0);
    step = step == SQLITE_ROW ? sqlite3_step(statement) : step; /* which commits */
    counters->conflicts += step == SQLITE_CONSTRAINT;
    sqlite3_finalize(statement);
    sqlite3_close(db);
    return step == SQLITE_DONE ? value : -1;
}

static long long find_account(void)
{
    return query("SELECT id FROM account WHERE email = ?");
}

static long long create_account(void)
{
    usleep(100000); /* simulates hashing the password */
    counters->inserts++;
    return query("INSERT INTO account VALUES (abs(random() % 900000) + 100000, ?) RETURNING id");
}

static bool answer_with(long long id, onelock_result *result)
{
    char text[24];
    return id > 0 && onelock_result_append(result, text, (size_t)snprintf(text, sizeof text, "%lld", id));
}

static bool work(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock;
    (void)data;
    return answer_with(create_account(), result);
}

/* Finds the account if an earlier call died after its commit, before its result was stored. */
static onelock_finding probe(onelock_result *result, void *data)
{
    (void)data;
    long long id = find_account();
    return id < 0 ? ONELOCK_CANNOT_TELL : answer_with(id, result) ? ONELOCK_DONE : ONELOCK_NOT_DONE;
}

static long long register_once(void)
{
    onelock_result *result;
    onelock_error error;
    if (onelock_once(store, key, ONELOCK_ONCE_OPTIONS(.keep_ms = 60000, .probe = probe), work, NULL, &result,
                     &error) != ONELOCK_OK) {
        fprintf(stderr, "register_account: %s\n", error.message);
    }
    long long id = strtoll(onelock_result_bytes(result, NULL), NULL, 10);
    onelock_result_free(result);
    return id;
}

static void *sign_up(void *unused)
{
    pthread_barrier_wait(&counters->start);
    long long id = store ? register_once() : find_account();
    counters->ids[counters->answers++] = id || store ? id : create_account();
    return unused;
}

static _Noreturn void run_process(bool guarded)
{
    pthread_t threads[THREADS];
    if (guarded && onelock_open(NULL, NULL, &store, NULL) != ONELOCK_OK) {
        abort();
    }
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, sign_up, NULL) != 0) {
            abort();
        }
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    onelock_close(store);
    _exit(0);
}

/* True if there is one row, no conflict, and the same answer for all. */
static bool race(const char *title, bool guarded)
{
    memset(counters, 0, sizeof *counters);
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&counters->start, &across_processes, DUPLICATES);
    unlink(database);
    query("CREATE TABLE account (id INTEGER PRIMARY KEY, email TEXT UNIQUE)");
    fflush(stdout);
    for (int i = 0; i < PROCESSES; i++) {
        if (fork() == 0) {
            run_process(guarded);
        }
    }
    while (wait(NULL) > 0) {
    }
    long long rows = query("SELECT count(*) FROM account");
    long long id = find_account();
    int right = 0;
    for (int i = 0; i < DUPLICATES; i++) {
        right += id > 0 && counters->ids[i] == id;
    }
    printf("%-20s %lld row, %d insert%s tried, %d key conflicts, %d of %d got the account's id\n", title,
           rows, counters->inserts, counters->inserts == 1 ? "" : "s", counters->conflicts, right,
           DUPLICATES);
    return rows == 1 && counters->conflicts == 0 && right == DUPLICATES;
}

int main(void)
{
    char directory[] = "/tmp/register-XXXXXX";
    counters = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    onelock_store *first_store;
    onelock_error error = {.message = "cannot make a temporary directory"};
    if (counters == MAP_FAILED || onelock_open(NULL, NULL, &first_store, &error) != ONELOCK_OK ||
        !mkdtemp(directory)) {
        fprintf(stderr, "register_account: %s\n", error.message);
        return 1;
    }
    printf("The store is %s.\n", onelock_store_name(first_store));
    onelock_close(first_store);
    snprintf(database, sizeof database, "%s/accounts.db", directory);
    /* Each run has a database of its own, and so must not find an earlier run's result. */
    snprintf(key, sizeof key, "demo:%s:" EMAIL, directory + strlen("/tmp/"));
    race("check, then insert:", false);
    bool correct = race("onelock_once:", true);
    unlink(database);
    rmdir(directory);
    return !correct;
}
