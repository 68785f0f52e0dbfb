/* Watching the command and the lease together. */
#include "command.h"
#include "messages.h"

#include <sys/wait.h>

typedef struct supervisor {
    run *run;
    stop_plan *plan;
    watchdog watchdog;
    command command;
    bool ended;
    int wait_status;
} supervisor;

/* Copies the lease's current end into the plan. Returns when to do that again. */
static int64_t follow_lease(supervisor *supervisor, int64_t now)
{
    run *run = supervisor->run;
    stop_plan *plan = supervisor->plan;
    int64_t ends = lease_end(now, onelock_remaining_ms(run->lock));
    if (ends >= now && !run->options->warn_on_loss) {
        plan->lease_ends = ends;
    } else if (ends < now) {
        stop_plan_begin(plan, now);
    }
    /* More often when a renewal is late, so that the watchdog does not act on a deadline that has moved. */
    int64_t sleep_ms = ends - now > plan->ttl_ms / 2 ? plan->ttl_ms / 16 : plan->ttl_ms / 128 + 1;
    return now + (sleep_ms < 1000 ? sleep_ms : 1000);
}

static void log_stop_or_loss(supervisor *supervisor)
{
    run *run = supervisor->run;
    const stop_plan *plan = supervisor->plan;
    const char *key = run->options->words[0];
    const char *more = run->options->word_count > 1 ? " and the other keys" : "";
    onelock_error why;
    bool lost = onelock_check(run->lock, &why) == ONELOCK_LOST;
    if (plan->term_sent && !run->stopped) {
        run->stopped = true;
        if (plan->term_sent >= plan->hold_ends) {
            log_line("--max-hold ran out on \"%s\"%s: stopping the command", key, more);
        } else if (lost) {
            log_line("%s: stopping the command", why.message);
            run->loss_logged = true;
        } else {
            log_line("the lock on \"%s\"%s cannot be renewed (%s), and will be lost: stopping the command",
                     key, more,
                     why.status == ONELOCK_OK ? "no answer yet, or this process was paused" : why.message);
            run->loss_logged = true;
        }
    } else if (lost && run->options->warn_on_loss && !run->loss_logged) {
        log_line("%s: the command continues without the lock", why.message);
        run->loss_logged = true;
    }
}

static void reap(supervisor *supervisor)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == supervisor->command.pid && WIFSTOPPED(status)) {
            command_stopped(&supervisor->command, WSTOPSIG(status));
        } else if (pid == supervisor->command.pid) {
            supervisor->ended = true;
            supervisor->wait_status = status;
        } else if (pid == supervisor->watchdog.pid && WIFSTOPPED(status)) {
            kill(pid, SIGCONT);
        } else if (pid == supervisor->watchdog.pid) {
            const run *run = supervisor->run;
            watchdog_start(&supervisor->watchdog, run->lock, run->options->word_count);
        }
    }
}

static void watch_until_exit(supervisor *supervisor)
{
    run *run = supervisor->run;
    stop_plan *plan = supervisor->plan;
    command *command = &supervisor->command;
    for (;;) {
        /* If the command ends by itself, its background processes are not stopped or waited for. */
        int64_t now = now_ms();
        if (supervisor->ended && (!plan->term_sent || stop_plan_finished(plan, now))) {
            log_stop_or_loss(supervisor);
            return;
        }
        int64_t follow_at = follow_lease(supervisor, now);
        int64_t step_at = stop_plan_step(plan, now);
        log_stop_or_loss(supervisor);
        if (command->suspended && (run->options->warn_on_loss || onelock_held(run->lock))) {
            command_resume(command);
        }
        int number = signals_wait(&run->signals, (int)((follow_at < step_at ? follow_at : step_at) - now));
        if (number == SIGCHLD) {
            reap(supervisor);
        } else if (number) {
            command_forward_signal(command, number, run);
        }
    }
}

int run_supervise(run *run)
{
    const options *options = run->options;
    int64_t now = now_ms();
    supervisor supervisor = {.run = run};
    if (!watchdog_prepare(&supervisor.watchdog, 1, onelock_store_ttl_ms(run->store), options->grace_ms,
                          run->capture ? run->capture->pipe[0] : -1)) {
        return log_system_failure("cannot prepare to run the command");
    }
    supervisor.plan = supervisor.watchdog.plans;
    supervisor.plan->hold_ends = options->max_hold_ms ? now + 1 + options->max_hold_ms : NEVER_MS;
    supervisor.plan->lease_ends =
        options->warn_on_loss ? NEVER_MS : lease_end(now, onelock_remaining_ms(run->lock));
    signals_add_job_control(&run->signals);
    int status;
    if (watchdog_start(&supervisor.watchdog, run->lock, options->word_count) &&
        command_start(&supervisor.command, run, supervisor.plan, &supervisor.watchdog)) {
        watch_until_exit(&supervisor);
        run->command_started = !supervisor.plan->exec_failure;
        status = command_ended(&supervisor.command, supervisor.wait_status, run);
    } else {
        log_system_failure("cannot start a process");
        status = EXIT_CANNOT_RUN;
    }
    int exec_failure = supervisor.plan->exec_failure;
    watchdog_stop(&supervisor.watchdog);
    run->exec_failed = exec_failure;
    return exec_failure ? log_exec_failure(options->command[0], exec_failure) : status;
}
