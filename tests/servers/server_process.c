/* Database servers and their tools. Some refuse to run as root, so under root they all run as nobody. */
#include "faults/partition.h"
#include "harness/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    NOBODY = 65534
};

static text log_path(void)
{
    text path;
    format_text(&path, "%s/servers.log", scratch_directory());
    return path;
}

text server_directory(const char *name)
{
    text path;
    format_text(&path, "%s/%s", scratch_directory(), name);
    if (mkdir(path.bytes, 0755) == 0 && geteuid() == 0) {
        REQUIRE(chown(path.bytes, NOBODY, NOBODY) == 0);
    }
    return path;
}

static bool become(uid_t user)
{
    return setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(user) == 0;
}

/* A server with a user of its own must still open the files that it had before a restart. */
static bool become_and_keep_file_access(uid_t user)
{
    const unsigned access = CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{access, access, access}};
    return prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 && become(user) &&
           syscall(SYS_capset, &header, sets) == 0 &&
           prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0) == 0 &&
           prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_FOWNER, 0, 0) == 0;
}

pid_t server_start(const char *const *argv)
{
    int log = open(log_path().bytes, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    REQUIRE(log >= 0);
    text in_sbin;
    format_text(&in_sbin, "/usr/sbin/%s", argv[0]);
    uid_t own_user = network_next_user();
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        bool unprivileged =
            own_user ? become_and_keep_file_access(own_user) : geteuid() != 0 || become(NOBODY);
        /* After the change of user, which would clear it. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (unprivileged && chdir(scratch_directory()) == 0) {
            execvp(argv[0], (char *const *)argv);
            if (argv[0][0] != '/') {
                execv(in_sbin.bytes, (char *const *)argv);
            }
        }
        bool is_out_of_reach = errno == EACCES && geteuid() == NOBODY;
        perror(argv[0]);
        if (is_out_of_reach) {
            (void)fputs("Under root, servers run as nobody. Set PEERS to a directory that all may read.\n",
                        stderr);
        }
        _exit(127);
    }
    close(log);
    return pid;
}

static void show_log(void)
{
    FILE *log = fopen(log_path().bytes, "re");
    REQUIRE(log);
    (void)fseek(log, -4000, SEEK_END);
    for (char line[512]; fgets(line, sizeof line, log);) {
        print_error("%s", line);
    }
    fclose(log);
}

bool server_runs(pid_t pid)
{
    if (waitpid(pid, NULL, WNOHANG) != 0) {
        show_log();
        STOP("the server did not start");
    }
    return true;
}

void server_prepare(const char *const *argv)
{
    int status;
    pid_t pid = server_start(argv);
    if (waitpid(pid, &status, 0) != pid || status != 0) {
        show_log();
        STOP("%s failed", argv[0]);
    }
}
