/* The command, from its start to its exit, around `true`. */
#include "bench.h"
#include "harness/process.h"

#include <spawn.h>
#include <sys/wait.h>

static void run_program(void *argv)
{
    char **words = argv;
    pid_t pid;
    int status;
    REQUIRE(posix_spawnp(&pid, words[0], NULL, NULL, words, environ) == 0);
    REQUIRE(waitpid(pid, &status, 0) == pid && status == 0);
}

static void compare_with_program(const venue *venue, task other, int repeats, double target)
{
    const char *ours[] = {COMMAND_PATH, "run", "--store", venue->url.bytes, "key", "--", "true", NULL};
    const char *title = TEXT("The command, %s", venue->name);
    const row *rows =
        time_in_turn(title, (task[]){{"onelock run", run_program, ours}, other}, 2, repeats)->rows;
    judge(TEXT("%s: time ÷ %s", title, other.name), ratio(rows[0].columns, rows[1].columns), AT_MOST, target);
}

void command_on_file(const venue *venue)
{
    const char *flock[] = {"flock", TEXT("%s/flock", scratch_directory()), "true", NULL};
    compare_with_program(venue, (task){"flock(1)", run_program, flock}, 10, 2);
}

void command_on_etcd(const venue *venue)
{
    const char *etcdctl[] = {"etcdctl", "--endpoints", venue->address.bytes, "lock", "key", "--",
                             "true",    NULL};
    compare_with_program(venue, (task){"etcdctl lock", run_program, etcdctl}, 2, 1);
}
