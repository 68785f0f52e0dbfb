/* A member may have one open loan application. Processes submit for the same members at once, first with the
 * usual recipe and then with onelock. It makes and drops the table onelock_demo_application. */
#include "database.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES = 8,
    MEMBERS = 100
};

#define TABLE "onelock_demo_application"

/* A duplicate application is turned down, and that decision is stored too. */
static onelock_ending apply(int member)
{
    bool has_one =
        database_query("SELECT count(*) FROM " TABLE " WHERE member_id = %d AND state = 'open'", member);
    database_query("INSERT INTO " TABLE " VALUES (%d, '%s')", member, has_one ? "turned down" : "open");
    return has_one ? ONELOCK_END_STOP : ONELOCK_END_COMMIT;
}

/* The effect of a lock inside a transactional method: the next holder reads before this holder commits. */
static void release_then_commit(int member)
{
    database_query("BEGIN");
    database_lock(member);
    apply(member);
    database_unlock(member);
    usleep(1000); /* simulates the way back through the framework */
    database_query("COMMIT");
}

/* Each process opens its own. The transaction excludes this store's holders too. */
static onelock_store *store;

static void commit_then_release(int member)
{
    char key[32];
    snprintf(key, sizeof key, "demo:apply:%d", member);
    onelock_error error;
    onelock_status status = database_transaction(
        ONELOCK_TRANSACTION_OPTIONS(.store = store, .key = key, .wait_ms = 60000, .max_hold_ms = 30000),
        apply, member, &error);
    if (status != ONELOCK_OK && status != ONELOCK_STOPPED) {
        fprintf(stderr, "loan_application: %s\n", error.message);
        exit(1);
    }
}

static void require(bool passed)
{
    if (!passed) {
        fprintf(stderr, "loan_application: a process failed\n");
        exit(1);
    }
}

/* Shared by the processes, so that they submit for a member at the same moment. */
static pthread_barrier_t *together;

static _Noreturn void run_process(void (*submit)(int member), char **arguments, int count)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    database_connect(arguments, count);
    onelock_error error;
    if (database_open_store(arguments, &store, &error) != ONELOCK_OK) {
        fprintf(stderr, "loan_application: %s\n", error.message);
        exit(1);
    }
    for (int member = 0; member < MEMBERS; member++) {
        pthread_barrier_wait(together);
        submit(member);
    }
    onelock_close(store);
    database_close();
    _exit(0);
}

/* True if each member ends with exactly one open application. */
static bool race(const char *title, void (*submit)(int member), char **arguments, int count)
{
    database_connect(arguments, count);
    database_query("DROP TABLE IF EXISTS " TABLE);
    database_query("CREATE TABLE " TABLE " (member_id INT, state VARCHAR(16))");
    database_close();
    fflush(stdout);
    for (int i = 0; i < PROCESSES; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            run_process(submit, arguments, count);
        }
        require(pid > 0);
    }
    for (int status; wait(&status) > 0;) {
        require(status == 0);
    }
    database_connect(arguments, count);
    long open = database_query("SELECT count(*) FROM " TABLE " WHERE state = 'open'");
    long doubled = database_query("SELECT count(*) FROM (SELECT 1 FROM " TABLE
                                  " WHERE state = 'open' GROUP BY member_id HAVING count(*) > 1) AS doubled");
    printf("%-26s %4ld open, %4ld turned down, %3ld members with duplicates\n", title, open,
           database_query("SELECT count(*) FROM " TABLE) - open, doubled);
    database_query("DROP TABLE " TABLE);
    database_close();
    return open == MEMBERS && doubled == 0;
}

int main(int argc, char **argv)
{
    database_connect(argv + 1, argc - 1);
    database_close();
    together = mmap(NULL, sizeof *together, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(together != MAP_FAILED);
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(together, &across_processes, PROCESSES);
    printf("%d processes each submit for the same %d members.\n", PROCESSES, MEMBERS);
    race("release before the commit:", release_then_commit, argv + 1, argc - 1);
    return race("onelock's transaction:", commit_then_release, argv + 1, argc - 1) ? 0 : 1;
}
