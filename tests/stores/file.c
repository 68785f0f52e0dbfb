/* What is particular to file://. */
#include "harness/runner.h"
#include "stores/file/layout.h"

#include <fcntl.h>
#include <onelock/jobs.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    FEW_DESCRIPTORS = 64
};

CASE(a_process_stopped_at_any_instruction_blocks_nobody, 0)
{
    onelock_store *store = open_store("");
    unsigned seed = 1;
    uint64_t token = 0;
    for (int round = 0; round < 40; round++) {
        child_client *busy_client = child_start("ttl=100ms");
        /* Long enough to need three slots. */
        const char *key = TEXT("%0400d", 0);
        child_send(busy_client, TEXT("churn %s", key));
        usleep(1000 + (unsigned)rand_r(&seed) % 2000);
        process_freeze(busy_client->pid);
        onelock_lock *lock = hold_when_free(store, key);
        assert_true(onelock_token(lock) > token);
        token = onelock_token(lock);
        process_thaw(busy_client->pid);
        THROUGHOUT(5, inspect(store, key).token == token);
        release(lock);
        child_kill(busy_client);
    }
    /* The dead processes' slots were used again. */
    struct stat status;
    REQUIRE(stat(file_table().bytes, &status) == 0);
    assert_in_range(status.st_size, 1, offsetof(table_file, slots) + sizeof(slot) * COLUMNS * 16);
}

CASE(used_keys_do_not_grow_the_table, 0)
{
    the_backend->restart(false);
    onelock_store *store = open_store("");
    for (size_t i = 0; i < 20000; i++) {
        EXPECT(ONELOCK_OK, probe(store, TEXT("visit:%zu", i)));
    }
    struct stat status;
    REQUIRE(stat(file_table().bytes, &status) == 0);
    assert_int_equal(status.st_size, offsetof(table_file, slots) + sizeof(slot) * COLUMNS);
}

CASE(a_table_that_is_emptied_notifies_holders_and_admits_waiters, 0)
{
    static outcome wait;
    onelock_store *store = open_store("ttl=1h");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_store("ttl=1h"), "key", &wait);
    await_waiters(store, "key", 1);
    const char *empty = TEXT("%s/empty", file_directory().bytes);
    close(open(empty, O_WRONLY | O_CREAT, 0600));
    REQUIRE(rename(empty, file_table().bytes) == 0);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    EVENTUALLY(!onelock_held(lock));
    assert_true(onelock_token(wait.lock) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(wait.lock);

    REQUIRE(truncate(file_table().bytes, 0) == 0);
    EXPECT(ONELOCK_OK, probe(store, "key"));
}

CASE(an_unknown_format_is_refused_and_not_changed, 0)
{
    close_store(open_store(""));
    int fd = open(file_table().bytes, O_RDWR);
    REQUIRE(write(fd, "onelock9", 8) == 8);
    onelock_store *store;
    EXPECT(ONELOCK_UNSUPPORTED, onelock_open(store_url("").bytes, NULL, &store, &error));
    char magic[9] = "";
    REQUIRE(pread(fd, magic, 8, 0) == 8);
    assert_string_equal(magic, "onelock9");
    close(fd);
    the_backend->restart(false);
}

CASE(a_reboot_clears_this_hosts_tables_and_no_other, 0)
{
    child_client *before = child_start("ttl=1h");
    EXPECT(ONELOCK_OK, child_call(before, "acquire key 0"));
    child_kill(before);
    const char *earlier = TEXT("%s/table-%036d", file_directory().bytes, 1);
    const char *foreign = TEXT("%s/table-%036d", file_directory().bytes, 2);
    REQUIRE(rename(file_table().bytes, earlier) == 0);
    int fd = open(foreign, O_WRONLY | O_CREAT, 0600);
    REQUIRE(write(fd, (uint64_t[]){TABLE_MAGIC, 42}, 16) == 16);
    /* A file server holds a lock of this kind for its client. */
    REQUIRE(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 1, .l_len = 1}) == 0);

    child_client *after = child_start("");
    EXPECT(ONELOCK_OK, child_call(after, "acquire key 0"));
    assert_true(after->token > before->token);
    assert_int_not_equal(access(earlier, F_OK), 0);
    struct stat status;
    REQUIRE(stat(foreign, &status) == 0 && status.st_size == 16);
    close(fd);
}

CASE(a_time_namespace_for_children_does_not_shift_this_processes_leases, 0)
{
    int result[2];
    REQUIRE(pipe(result) == 0);
    child_client *other_client = child_start("");
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        onelock_status status = ONELOCK_UNSUPPORTED;
        onelock_store *store;
        onelock_lock *lock;
        if (unshare(CLONE_NEWTIME) == 0 &&
            dprintf(open("/proc/self/timens_offsets", O_WRONLY), "boottime 86400 0") > 0 &&
            onelock_open(store_url("").bytes, NULL, &store, NULL) == ONELOCK_OK) {
            status = onelock_acquire(store, "key", NULL, &lock, NULL);
        }
        REQUIRE(write(result[1], &status, sizeof status) > 0);
        pause();
    }
    onelock_status status = ONELOCK_FAILED;
    ssize_t got = read(result[0], &status, sizeof status);
    onelock_status seen = child_call(other_client, "acquire key 0");
    process_end(child, SIGKILL);
    close(result[0]);
    close(result[1]);
    if (got > 0 && status == ONELOCK_UNSUPPORTED) {
        skip(); /* it needs root, and a kernel that lets such a process start threads */
    }
    EXPECT(ONELOCK_BUSY, seen);
}

static bool use_up_descriptors(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock;
    int *fds = data;
    for (int i = 0; i < FEW_DESCRIPTORS; i++) {
        fds[i] = dup(STDERR_FILENO);
    }
    return onelock_result_append(result, "kept", 4);
}

CASE(work_that_uses_up_the_descriptors_still_stores_its_result, 0)
{
    onelock_store *store = open_store("");
    struct rlimit before;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW_DESCRIPTORS, before.rlim_max}) == 0);
    int fds[FEW_DESCRIPTORS] = {0};
    onelock_status status = onelock_once(store, "report", ONELOCK_ONCE_OPTIONS(.at_most_once = true),
                                         use_up_descriptors, fds, NULL, NULL);
    for (int i = 0; i < FEW_DESCRIPTORS && fds[i] > 0; i++) {
        close(fds[i]);
    }
    REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0);
    EXPECT(ONELOCK_OK, status);
    assert_int_equal(fds[FEW_DESCRIPTORS - 1], -1);
}

CASE(tokens_rise_after_the_clock_steps_back, 0)
{
    onelock_store *store = open_store("");
    uint64_t future = ((uint64_t)time(NULL) + 3600) * 1000000;
    int fd = open(file_table().bytes, O_RDWR);
    REQUIRE(pwrite(fd, &future, sizeof future, offsetof(table_file, last_ticket)) == sizeof future);
    close(fd);
    onelock_lock *lock = hold(store, "key");
    assert_true(onelock_token(lock) > future);
    release(lock);
    the_backend->restart(false);
}

CASE(whoever_may_write_to_the_directory_may_use_the_table, 0)
{
    const mode_t modes[][2] = {{0755, 0600}, {02770, 0660}, {01777, 0666}};
    mode_t umask_before = umask(077);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        the_backend->restart(false);
        REQUIRE(mkdir(file_directory().bytes, 0) == 0 && chmod(file_directory().bytes, modes[i][0]) == 0);
        open_store("");
        struct stat status;
        REQUIRE(stat(file_table().bytes, &status) == 0);
        assert_int_equal(status.st_mode & 07777, modes[i][1]);
    }
    umask(umask_before);
}

static onelock_status become_user(child_client *child_client, int user)
{
    onelock_status status = child_call(child_client, TEXT("reopen user %d", user));
    if (status == ONELOCK_UNSUPPORTED) {
        skip(); /* it needs root */
    }
    return status;
}

CASE(two_users_exclude_each_other_or_are_denied, 0)
{
    child_client *first = child_start("ttl=1h");
    child_client *second = child_start("ttl=1h");
    the_backend->restart(false);
    REQUIRE(mkdir(file_directory().bytes, 0) == 0 && chmod(file_directory().bytes, 01777) == 0);
    EXPECT(ONELOCK_OK, become_user(first, 60001));
    EXPECT(ONELOCK_OK, become_user(second, 60002));
    EXPECT(ONELOCK_OK, child_call(first, "acquire key 0"));
    EXPECT(ONELOCK_BUSY, child_call(second, "acquire key 0"));

    REQUIRE(unlink(file_table().bytes) == 0);
    EXPECT(ONELOCK_OK, child_call(second, "acquire key 0"));
    assert_true(second->token > first->token);
    EVENTUALLY(child_call(first, "held") == ONELOCK_LOST);
    EXPECT(ONELOCK_LOST, child_call(first, "release"));
    EXPECT(ONELOCK_BUSY, child_call(first, "acquire key 0"));
    child_kill(second);
    EXPECT(ONELOCK_OK, child_call(first, "acquire key 0"));

    the_backend->restart(false);
    REQUIRE(mkdir(file_directory().bytes, 0755) == 0);
    EXPECT(ONELOCK_DENIED, become_user(child_start(""), 60002));
    child_kill(first);
}

CASE(jobs_survive_the_removal_of_the_lock_table, 0)
{
    onelock_store *store = open_store("");
    const onelock_new_job *job = ONELOCK_NEW_JOB(.type = "mail", .unique_key = "welcome");
    onelock_receipt receipt;
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, job, 1, &receipt, &error));
    REQUIRE(unlink(file_table().bytes) == 0);
    EXPECT(ONELOCK_OK, probe(store, "key"));
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, job, 1, &receipt, &error));
    assert_false(receipt.added);
}

CASE(a_link_in_place_of_the_table_is_not_followed, 0)
{
    close_store(open_store(""));
    const char *target = TEXT("%s/target", scratch_directory());
    close(open(target, O_WRONLY | O_CREAT, 0600));
    REQUIRE(unlink(file_table().bytes) == 0 && symlink(target, file_table().bytes) == 0);
    onelock_store *store;
    EXPECT(ONELOCK_INVALID, onelock_open(store_url("").bytes, NULL, &store, &error));
    struct stat status;
    REQUIRE(stat(target, &status) == 0 && status.st_size == 0);
    the_backend->restart(false);
}
