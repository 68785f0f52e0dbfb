/* The test's end of early_exit.c. */
#include "harness/runner.h"

#include <sys/wait.h>

enum {
    EXITS = 40,
    MICROSECONDS_APART = 300
};

static void run_early_exit(const char *url, int microseconds, const char *how)
{
    const char *argv[] = {EARLY_EXIT_PATH, url, TEXT("%d", microseconds), how, NULL};
    int status = process_end(process_start(argv, -1), 0);
    if (status != 0) {
        STOP("an exit after %d us (%s) gave the wait status %#x", microseconds, how, (unsigned)status);
    }
}

void check_exits_at_any_moment(const char *url)
{
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    skip(); /* a sanitizer reports the threads and memory that such an exit leaves */
#endif
    for (int i = 0; i < EXITS; i++) {
        run_early_exit(url, i * MICROSECONDS_APART, i % 2 ? "alone" : "after-openssl");
    }
    run_early_exit(url, 0, "release");
}
