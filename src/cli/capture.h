/* Passes the command's standard output on as it comes, and keeps a copy. */
#ifndef ONELOCK_CLI_OUTPUT_H
#define ONELOCK_CLI_OUTPUT_H

#include <onelock.h>
#include <pthread.h>

typedef struct output {
    int pipe[2]; /* the command writes to the second */
    int ended;   /* an eventfd */
    int failure; /* an errno value, from writing to standard output */
    onelock_result *copy;
    pthread_t thread;
} output;

/* False, with errno, on failure. */
bool output_begin(output *output, onelock_result *copy);

/* The command has ended. What it has written is passed on; what it left in the background is not waited for.
 */
void output_end(output *output);

#endif
