/* onelock's own messages. Keys and labels are untrusted text, so they are escaped before they are printed. */
#ifndef ONELOCK_CLI_MESSAGES_H
#define ONELOCK_CLI_MESSAGES_H

#include "options.h"

enum {
    PRINTABLE_SIZE = 4096
};

/* Text with \xNN in place of each byte that is not part of a visible UTF-8 character. */
typedef struct printable {
    char text[PRINTABLE_SIZE];
    int columns;
} printable;

printable make_printable(const char *text);

/* One line on standard error. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Each logs the failure, and returns the exit status for it. The second adds errno's text. */
int log_failure(const onelock_error *error);
int log_system_failure(const char *what);
int log_exec_failure(const char *command, int failure);

/* The exit status that a shell would give for that errno value. */
int status_for_exec_failure(int failure);

/* The URL, and where it came from. */
printable describe_store(const onelock_store *store);
void log_store(const onelock_store *store);

/* Opens the store that the options name. Returns 0 or an exit status. */
int open_store(const options *options, onelock_event_fn on_event, void *data, onelock_store **store);

/* Returns `status`, unless standard output could not be written. */
int finish_output(int status);

/* ---- keys.c ---- */

void log_holder(const onelock_info *info);

#endif
