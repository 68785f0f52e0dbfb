/* The controlling terminal. The command has a process group of its own, so that all of it can be stopped, and
 * only one group at a time may read from a terminal. SIGTTOU must be blocked. */
#ifndef ONELOCK_CLI_TERMINAL_H
#define ONELOCK_CLI_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct terminal {
    int fd;      /* -1 if there is none */
    bool wanted; /* the command gets it whenever onelock's job is in the foreground */
} terminal;

/* In a pipeline the terminal stays with the other programs, such as a pager, until the command asks for it.
 */
terminal terminal_open(void);

bool terminal_is_with(const terminal *terminal, pid_t group);

/* False if `from` does not have it. */
bool terminal_pass(const terminal *terminal, pid_t from, pid_t to);

#endif
