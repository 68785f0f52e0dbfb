/* Child processes, which die with the test however it ends, and a directory for their files. */
#ifndef ONELOCK_TESTS_PROCESS_H
#define ONELOCK_TESTS_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* `stream` becomes its standard input and output, unless it is -1. Call it from the main thread. */
pid_t process_start(const char *const *argv, int stream);

/* Sends the signal, unless it is 0, and waits for the end. Returns the wait(2) status. */
int process_end(pid_t pid, int number);

void process_freeze(pid_t pid);
void process_thaw(pid_t pid);

/* Made at the first call, and removed at exit. */
const char *scratch_directory(void);
void remove_tree(const char *path);

/* A listening socket on a free loopback port. */
int listen_on_free_port(int *port);

/* -1 if nothing listens. */
int connect_to_port(int port);

size_t count_threads(void);
size_t count_descriptors(void);

#endif
