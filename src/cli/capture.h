/* Forwards the command's standard output or standard error as it comes, and keeps a copy. */
#ifndef ONELOCK_CLI_CAPTURE_H
#define ONELOCK_CLI_CAPTURE_H

#include <onelock/schedule.h>
#include <pthread.h>

/* False once it keeps no more. */
typedef bool keep_fn(void *copy, const char *bytes, size_t size);

typedef struct capture {
    int stream;  /* STDOUT_FILENO or STDERR_FILENO */
    int pipe[2]; /* the command writes to the second */
    int ended;   /* an eventfd, set when the command has ended */
    int failure; /* an errno value, from writing to the stream */
    keep_fn *keep;
    void *copy;
    pthread_t thread;
} capture;

/* False, with errno, on failure. */
bool capture_begin(capture *capture, int stream, keep_fn *keep, void *copy);

/* Call it when the command has ended. Forwards what is in the pipe, and waits for no background process. */
void capture_end(capture *capture);

/* A copy of the last bytes. A zeroed struct is empty. */
typedef struct tail {
    size_t size;
    char text[ONELOCK_RUN_MESSAGE_MAX + 1];
} tail;

keep_fn tail_keep;

/* Up to `most` bytes, from the start of a character and without the last line end. */
const char *tail_text(tail *tail, size_t most);

#endif
