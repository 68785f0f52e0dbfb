/* Whether a command exists, as a shell would tell. Both are safe to call after a fork. */
#ifndef ONELOCK_CLI_PATH_SEARCH_H
#define ONELOCK_CLI_PATH_SEARCH_H

/* 0, or the errno value that says why it cannot be run. */
int find_command(const char *name);

/* execvp gives EACCES for a command that does not exist, if PATH has a directory that the user may not read.
 * This corrects such a failure. */
int true_exec_failure(const char *name, int failure);

#endif
