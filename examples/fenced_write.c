/* Two processes pay into one account under a lock, and the first is paused past its lease between its read
 * and its write. Without the token a payment vanishes. Runs on the default store, or on $ONELOCK_STORE. */
#include <onelock.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each statement returns a row, unless the token is refused. */
typedef struct statements {
    const char *read;
    const char *write;
} statements;

static const statements unfenced = {
    "SELECT balance FROM account WHERE id = 42",
    "UPDATE account SET balance = :balance WHERE id = 42 RETURNING balance",
};

static const statements fenced = {
    "UPDATE account SET token = :token WHERE id = 42 AND token <= :token RETURNING balance",
    "UPDATE account SET balance = :balance WHERE id = 42 AND token = :token RETURNING balance",
};

enum {
    REFUSED = -1
};

static char database[] = "/tmp/onelock-fenced-XXXXXX";

static void require(bool condition, const char *failure)
{
    if (!condition) {
        fprintf(stderr, "%s\n", failure);
        unlink(database);
        exit(1);
    }
}

static long long query(const char *sql, uint64_t token, long long balance)
{
    sqlite3 *db;
    sqlite3_stmt *statement = NULL;
    sqlite3_open(database, &db);
    sqlite3_busy_timeout(db, 60000);
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    sqlite3_bind_int64(statement, sqlite3_bind_parameter_index(statement, ":token"), (long long)token);
    sqlite3_bind_int64(statement, sqlite3_bind_parameter_index(statement, ":balance"), balance);
    long long value = REFUSED;
    int step;
    while ((step = sqlite3_step(statement)) == SQLITE_ROW) {
        value = sqlite3_column_int64(statement, 0);
    }
    require(step == SQLITE_DONE, sqlite3_errmsg(db));
    sqlite3_finalize(statement);
    sqlite3_close(db);
    return value;
}

/* Returns how many tries it took. */
static int pay(const statements *sql, long long amount, bool pauses)
{
    onelock_store *store;
    onelock_error error;
    require(onelock_open(NULL, ONELOCK_CONFIG(.ttl_ms = 1000), &store, &error) == ONELOCK_OK, error.message);
    int tries = 0;
    for (long long balance = REFUSED; balance == REFUSED; tries++) {
        onelock_lock *lock;
        require(onelock_acquire(store, "account:42", ONELOCK_OPTIONS(.wait_ms = 60000), &lock, &error) ==
                    ONELOCK_OK,
                error.message);
        balance = query(sql->read, onelock_token(lock), 0);
        if (pauses && tries == 0) {
            raise(SIGSTOP); /* as swapping or a migration could, just after any check of onelock_held */
        }
        if (balance != REFUSED) {
            balance = query(sql->write, onelock_token(lock), balance + amount);
        }
        onelock_release(lock, NULL);
    }
    onelock_close(store);
    return tries;
}

static void demonstrate(const char *title, const statements *sql)
{
    query("REPLACE INTO account VALUES (42, 0, 0)", 0, 0);
    fflush(stdout);
    pid_t paused = fork();
    if (paused == 0) {
        _exit(pay(sql, 10, true) > 1 ? 2 : 0);
    }
    int status = 0;
    require(waitpid(paused, &status, WUNTRACED) > 0 && WIFSTOPPED(status), "the first payer has failed");
    pay(sql, 5, false);
    kill(paused, SIGCONT);
    require(waitpid(paused, &status, 0) > 0 && WIFEXITED(status) && WEXITSTATUS(status) != 1,
            "the first payer has failed");
    printf("%s: 10 + 5 = %lld; the late write was %s\n", title, query(unfenced.read, 0, 0),
           WEXITSTATUS(status) ? "refused, and done again" : "accepted");
}

int main(void)
{
    require(close(mkstemp(database)) == 0, "cannot make a database in /tmp");
    query("CREATE TABLE account (id INTEGER PRIMARY KEY, balance BIGINT, token BIGINT NOT NULL)", 0, 0);
    demonstrate("lock alone", &unfenced);
    demonstrate("with token", &fenced);
    unlink(database);
    return 0;
}
