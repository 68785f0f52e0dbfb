/* The wrapped command. Signals, job control and the terminal behave as they would without onelock. */
#ifndef ONELOCK_CLI_COMMAND_H
#define ONELOCK_CLI_COMMAND_H

#include "run.h"
#include "watchdog.h"

/* The controlling terminal. The command has its own process group, so that all of its processes can be
 * stopped, and only the foreground group may read from a terminal. */
typedef struct terminal {
    int fd;      /* -1 if there is none */
    bool wanted; /* the command gets it whenever onelock's job is in the foreground */
} terminal;

typedef struct command {
    pid_t pid; /* also its group */
    terminal terminal;
    bool stop_asked;  /* onelock got SIGTSTP and forwarded it */
    bool suspended;   /* onelock stopped together with the command, and must continue it */
    int forwarded;    /* the last signal that was forwarded to end the command */
    bool by_keyboard; /* that signal came from the terminal */
} command;

/* False, with errno, if there is no process. A failure of exec is recorded in the plan. */
bool command_start(command *command, const run *run, stop_plan *plan, const watchdog *watchdog);

/* For any signal to onelock but SIGCHLD. */
void command_forward_signal(command *command, int number, run *run);

/* The command was stopped by that signal. May stop onelock too, and then returns when it is continued. */
void command_stopped(command *command, int number);

/* Continues a command that was suspended. */
void command_resume(command *command);

/* For a run that holds no key of its own. It returns an exit status only if the command cannot be run. */
int command_replace_process(run *run);

/* Takes the terminal back and closes it, and returns the exit status for a wait(2) status. */
int command_ended(const command *command, int wait_status, run *run);

#endif
