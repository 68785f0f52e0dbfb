#include "harness/process.h"

#include "harness/check.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

pid_t process_start(const char *const *argv, int stream)
{
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (stream >= 0) {
            dup2(stream, STDIN_FILENO);
            dup2(stream, STDOUT_FILENO);
        }
        execvp(argv[0], (char *const *)argv);
        perror(argv[0]);
        _exit(127);
    }
    return pid;
}

int process_end(pid_t pid, int number)
{
    int status = 0;
    REQUIRE(pid > 0 && kill(pid, number) == 0);
    EVENTUALLY(waitpid(pid, &status, WNOHANG) == pid);
    return status;
}

void process_freeze(pid_t pid)
{
    REQUIRE(kill(pid, SIGSTOP) == 0 && waitpid(pid, NULL, WUNTRACED) == pid);
}

void process_thaw(pid_t pid)
{
    REQUIRE(kill(pid, SIGCONT) == 0);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

void remove_tree(const char *path)
{
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static char scratch[] = "/tmp/onelock-test-XXXXXX";

static void remove_scratch(void)
{
    remove_tree(scratch);
}

const char *scratch_directory(void)
{
    static bool made;
    if (!made) {
        /* Open to other users, for servers that will not run as root. */
        REQUIRE(mkdtemp(scratch) && chmod(scratch, 0755) == 0);
        atexit(remove_scratch);
        made = true;
    }
    return scratch;
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
}

int listen_on_free_port(int *port)
{
    /* Below the range that the kernel gives to clients, so that a server finds its port free when it
     * restarts. */
    static unsigned seed;
    seed = seed ? seed : (unsigned)getpid();
    for (int tries = 0; tries < 1000; tries++) {
        *port = 10000 + rand_r(&seed) % 22000;
        struct sockaddr_in address = loopback(*port);
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 128) == 0) {
            return fd;
        }
        close(fd);
    }
    STOP("no port is free");
}

int connect_to_port(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static size_t count_entries(const char *path)
{
    DIR *directory = opendir(path);
    REQUIRE(directory);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        count += entry->d_name[0] != '.';
    }
    closedir(directory);
    return count;
}

size_t count_threads(void)
{
    return count_entries("/proc/self/task");
}

size_t count_descriptors(void)
{
    return count_entries("/proc/self/fd");
}
