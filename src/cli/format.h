/* What the subcommands that report have in common. */
#ifndef ONELOCK_CLI_LOOK_H
#define ONELOCK_CLI_LOOK_H

#include "say.h"

#include <jansson.h>

typedef onelock_status look_fn(const options *options, onelock_store *store, onelock_error *error);

/* Runs `act` on the store that the options name, and returns the exit status. */
int look(const options *options, look_fn *act);

typedef struct phrase {
    char text[48];
} phrase;

phrase span_of(int64_t ms);
phrase time_of(int64_t unix_ms);

/* `bytes` is followed by a NUL. NULL gives null, as does a number that is not known. */
void set_bytes(json_t *object, const char *name, const char *bytes, size_t size);
void set_text(json_t *object, const char *name, const char *text);
void set_number(json_t *object, const char *name, bool known, int64_t number);

/* Frees the value. */
void print_json(json_t *value);

void print_cell(const char *text, int columns);

/* A column's width with that text in it. One very long text does not widen every line. */
int widened(int columns, const char *text);

#endif
