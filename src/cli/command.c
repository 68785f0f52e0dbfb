#include "command.h"

#include "messages.h"
#include "nesting.h"
#include "path_search.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

/* In a pipeline, the other programs, such as a pager, keep the terminal until the command needs it. */
static terminal terminal_open(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return (terminal){fd,
                      fd >= 0 && isatty(STDIN_FILENO) && !is_pipe(STDOUT_FILENO) && !is_pipe(STDERR_FILENO)};
}

static bool is_foreground(const terminal *terminal, pid_t group)
{
    return terminal->fd >= 0 && tcgetpgrp(terminal->fd) == group;
}

/* False if `from` is not the foreground group. SIGTTOU must be blocked. */
static bool terminal_pass(const terminal *terminal, pid_t from, pid_t to)
{
    return is_foreground(terminal, from) && tcsetpgrp(terminal->fd, to) == 0;
}

static bool set_number_variable(const char *name, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    return setenv(name, text, 1) == 0;
}

static bool export_variables(const run *run)
{
    const onelock_run *scheduled = run->scheduled;
    uint64_t token = run->entered_key ? run->entered_token : onelock_token(run->lock);
    return setenv("ONELOCK_KEY", run->entered_key ? run->entered_key : run->options->words[0], 1) == 0 &&
           set_number_variable("ONELOCK_TOKEN", (int64_t)token) && export_store(run->options, run->store) &&
           (!run->lock || export_holds(run->options, run->store, run->lock)) &&
           (!scheduled || (set_number_variable("ONELOCK_SCHEDULED_TIME", scheduled->scheduled_ms / 1000) &&
                           set_number_variable("ONELOCK_ATTEMPT", scheduled->attempt)));
}

/* Returns an errno value. */
static int execute(char **words)
{
    execvp(words[0], words);
    return true_exec_failure(words[0], errno);
}

int command_replace_process(run *run)
{
    if (!export_variables(run)) {
        return log_system_failure("cannot set the command's variables");
    }
    onelock_close(run->store);
    run->store = NULL;
    signals_restore(&run->signals);
    return log_exec_failure(run->options->command[0], execute(run->options->command));
}

static _Noreturn void exec_command(const command *command, const run *run, stop_plan *plan,
                                   const watchdog *watchdog, pid_t job)
{
    setpgid(0, 0);
    /* The watchdog always sees this in time, because this process keeps parent_pipe open until its exec. */
    plan->group = getpid();
    if (!run->options->warn_on_loss) {
        watchdog_arm_kill_pipe(watchdog);
    }
    if (command->terminal.wanted) {
        terminal_pass(&command->terminal, job, getpid());
    }
    if (run->capture) {
        dup2(run->capture->pipe[1], run->capture->stream);
    }
    if (export_variables(run)) {
        signals_restore(&run->signals);
        if (now_ms() >= plan->lease_ends) {
            _exit(EXIT_LOST);
        }
        errno = execute(run->options->command);
    }
    plan->exec_failure = errno;
    _exit(status_for_exec_failure(errno));
}

bool command_start(command *command, const run *run, stop_plan *plan, const watchdog *watchdog)
{
    *command = (struct command){.terminal = terminal_open()};
    pid_t job = getpgrp();
    command->pid = fork();
    if (command->pid == 0) {
        exec_command(command, run, plan, watchdog, job);
    }
    if (command->pid > 0) {
        setpgid(command->pid, command->pid);
        plan->group = command->pid;
    }
    return command->pid > 0;
}

void command_forward_signal(command *command, int number, run *run)
{
    bool from_keyboard = run->signals.from_keyboard;
    if (number == SIGHUP && run->options->reload) {
        kill(command->pid, number);
        return;
    }
    switch (number) {
    case SIGUSR1:
    case SIGUSR2:
    case SIGALRM:
        /* These are meant for one program, and would kill its children, so the group does not get them. */
        kill(command->pid, number);
        break;
    case SIGTTIN:
    case SIGTTOU:
        /* Another program of onelock's job wants the terminal back. */
        if (terminal_pass(&command->terminal, command->pid, getpgrp())) {
            command->terminal.wanted = false;
            kill(0, SIGCONT);
            break;
        }
        /* fall through */
    case SIGTSTP:
        command->stop_asked = true;
        kill(-command->pid, SIGTSTP);
        break;
    case SIGCONT:
        command->stop_asked = false;
        command->suspended = true;
        break;
    case SIGWINCH:
        kill(-command->pid, number);
        break;
    default:
        command->forwarded = number;
        command->by_keyboard = from_keyboard;
        run->asked_to_end = true;
        kill(-command->pid, number);
        if (number == SIGHUP && command->terminal.fd < 0) {
            log_line(
                "warning: HUP went to all of the command's processes; with --reload, only the first gets it");
        }
    }
}

static bool was_continued(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

void command_stopped(command *command, int number)
{
    terminal *terminal = &command->terminal;
    bool needs_terminal = terminal->fd >= 0 && (number == SIGTTIN || number == SIGTTOU);
    terminal->wanted |= needs_terminal;
    if (needs_terminal && (is_foreground(terminal, getpgrp()) || is_foreground(terminal, command->pid))) {
        command->suspended = true;
        return;
    }
    bool had_terminal = terminal_pass(terminal, command->pid, getpgrp());
    if (!had_terminal && !needs_terminal && !command->stop_asked) {
        return; /* whoever stopped it will continue it, and the lock is kept meanwhile */
    }
    /* Without onelock, the terminal would have stopped the whole job. */
    signals_raise_default(command->stop_asked ? getpid() : 0, needs_terminal ? number : SIGTSTP);
    if (needs_terminal && !was_continued()) {
        kill(-command->pid, SIGHUP); /* no shell is left to bring this job to the foreground */
    }
    command->stop_asked = false;
    command->suspended = true;
}

void command_resume(command *command)
{
    command->suspended = false;
    if (command->terminal.wanted) {
        terminal_pass(&command->terminal, getpgrp(), command->pid);
    }
    kill(-command->pid, SIGCONT);
}

int command_ended(const command *command, int wait_status, run *run)
{
    bool had_terminal = terminal_pass(&command->terminal, command->pid, getpgrp());
    if (command->terminal.fd >= 0) {
        close(command->terminal.fd);
    }
    if (WIFEXITED(wait_status)) {
        return WEXITSTATUS(wait_status);
    }
    int number = WTERMSIG(wait_status);
    bool forwarded = command->forwarded == number;
    if (number == SIGINT && (forwarded ? command->by_keyboard : had_terminal)) {
        run->keyboard_signal = number;
        run->shell_missed_signal = !forwarded;
    }
    return EXIT_SIGNAL_BASE + number;
}
