/* The wrapped command, as a job that behaves as it would unwrapped. */
#ifndef ONELOCK_CLI_COMMAND_H
#define ONELOCK_CLI_COMMAND_H

#include "guardian.h"
#include "run.h"
#include "terminal.h"

typedef struct command {
    pid_t pid; /* also its group */
    terminal terminal;
    bool stop_asked;  /* onelock got SIGTSTP and passed it on */
    bool suspended;   /* onelock stopped along with it, and is to continue it */
    int passed_on;    /* the last signal that was passed on to end it */
    bool by_keyboard; /* that signal came from the terminal */
} command;

/* False, with errno, if there is no process. A failure to execute is left in the plan. */
bool command_start(command *command, const run *run, stop_plan *plan, const guardian *guardian);

/* For any signal to onelock but SIGCHLD. */
void command_pass_signal(command *command, int number, bool from_keyboard);

/* The command was stopped by that signal. May stop onelock too, and then returns when it is continued. */
void command_stopped(command *command, int number);

/* Continues a command that was suspended. */
void command_resume(command *command);

/* Takes the terminal back, and returns the exit status for a wait(2) status. */
int command_ended(const command *command, int wait_status, run *run);

#endif
