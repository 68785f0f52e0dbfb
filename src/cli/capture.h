/* Forwards the command's standard output as it comes, and keeps a copy. */
#ifndef ONELOCK_CLI_CAPTURE_H
#define ONELOCK_CLI_CAPTURE_H

#include <onelock.h>
#include <pthread.h>

typedef struct capture {
    int pipe[2]; /* the command writes to the second */
    int ended;   /* an eventfd, set when the command has ended */
    int failure; /* an errno value, from writing to standard output */
    onelock_result *copy;
    pthread_t thread;
} capture;

/* False, with errno, on failure. */
bool capture_begin(capture *capture, onelock_result *copy);

/* Call it when the command has ended. Forwards what is in the pipe, and waits for no background process. */
void capture_end(capture *capture);

#endif
