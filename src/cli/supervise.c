/* Watching the command and the lease together. */
#include "command.h"
#include "say.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

typedef struct supervisor {
    run *run;
    stop_plan *plan;
    guardian guardian;
    command command;
    bool ended;
    int wait_status;
} supervisor;

/* Keeps the plan up with the renewals. Returns when to do it again. */
static int64_t follow_lease(supervisor *supervisor, int64_t now)
{
    run *run = supervisor->run;
    stop_plan *plan = supervisor->plan;
    int64_t ends = lease_end(now, onelock_remaining_ms(run->lock));
    if (ends >= now && !run->options->warn_on_loss) {
        plan->lease_ends = ends;
    } else if (ends < now) {
        stop_soon(plan, now);
    }
    /* Closely when a renewal is late, or the guardian would act on a lease that has just been renewed. */
    int64_t rest = ends - now > plan->ttl_ms / 2 ? plan->ttl_ms / 16 : plan->ttl_ms / 128 + 1;
    return now + (rest < 1000 ? rest : 1000);
}

static void explain(supervisor *supervisor)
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
            say("--max-hold ran out on \"%s\"%s: stopping the command", key, more);
        } else if (lost) {
            say("%s: stopping the command", why.message);
            run->loss_said = true;
        } else {
            say("the lock on \"%s\"%s cannot be renewed (%s), and will be lost: stopping the command", key,
                more, why.status == ONELOCK_OK ? "no answer yet, or this process was paused" : why.message);
            run->loss_said = true;
        }
    } else if (lost && run->options->warn_on_loss && !run->loss_said) {
        say("%s: the command goes on without it", why.message);
        run->loss_said = true;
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
        } else if (pid == supervisor->guardian.pid && WIFSTOPPED(status)) {
            kill(pid, SIGCONT);
        } else if (pid == supervisor->guardian.pid) {
            const run *run = supervisor->run;
            guardian_start(&supervisor->guardian, run->lock, run->options->word_count);
        }
    }
}

static void watch_to_the_end(supervisor *supervisor)
{
    run *run = supervisor->run;
    stop_plan *plan = supervisor->plan;
    command *command = &supervisor->command;
    for (;;) {
        /* What a command that ends by itself leaves in the background is its own affair. */
        int64_t now = now_ms();
        if (supervisor->ended && (!plan->term_sent || stop_finished(plan, now))) {
            explain(supervisor);
            return;
        }
        int64_t follow_at = follow_lease(supervisor, now);
        int64_t step_at = stop_step(plan, now);
        explain(supervisor);
        if (command->suspended && (run->options->warn_on_loss || onelock_held(run->lock))) {
            command_resume(command);
        }
        int number = signals_wait(&run->signals, (int)((follow_at < step_at ? follow_at : step_at) - now));
        if (number == SIGCHLD) {
            reap(supervisor);
        } else if (number) {
            command_pass_signal(command, number, run->signals.from_keyboard);
        }
    }
}

int run_supervise(run *run)
{
    const options *options = run->options;
    int64_t now = now_ms();
    supervisor supervisor = {.run = run};
    supervisor.plan = stop_plans_new(1, onelock_store_ttl_ms(run->store), options->grace_ms);
    if (!supervisor.plan ||
        !guardian_prepare(&supervisor.guardian, supervisor.plan, 1, run->output ? run->output[0] : -1)) {
        return say_system_failure("cannot prepare to run the command");
    }
    supervisor.plan->hold_ends = options->max_hold_ms ? now + 1 + options->max_hold_ms : NEVER_MS;
    supervisor.plan->lease_ends =
        options->warn_on_loss ? NEVER_MS : lease_end(now, onelock_remaining_ms(run->lock));
    signals_add_job_control(&run->signals);
    /* Orphans come here to be reaped, so that a stopped group is seen to be empty. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int status;
    if (guardian_start(&supervisor.guardian, run->lock, options->word_count) &&
        command_start(&supervisor.command, run, supervisor.plan, &supervisor.guardian)) {
        watch_to_the_end(&supervisor);
        status = command_ended(&supervisor.command, supervisor.wait_status, run);
    } else {
        say_system_failure("cannot start a process");
        status = EXIT_CANNOT_RUN;
    }
    guardian_dismiss(&supervisor.guardian);
    if (supervisor.plan->exec_failure) {
        say("cannot run %s: %s", options->command[0], strerror(supervisor.plan->exec_failure));
    }
    if (supervisor.guardian.pid) {
        waitpid(supervisor.guardian.pid, NULL, 0);
    }
    return status;
}
