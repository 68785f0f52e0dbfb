/* Child processes, which die with the test however it ends, and a directory for their files. */
#ifndef ONELOCK_TESTS_HARNESS_PROCESS_H
#define ONELOCK_TESTS_HARNESS_PROCESS_H

#include "harness/check.h"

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

/* ---- server_process.c ---- */

/* A directory in the scratch directory that servers may write to. */
text server_directory(const char *name);

/* As process_start, never as root, and with the output kept for when it fails. */
pid_t server_start(const char *const *argv);

/* True, or else it fails the test. */
bool server_runs(pid_t pid);

/* Runs a server's tool to its end, and fails the test if it fails. */
void server_prepare(const char *const *argv);

#endif
