/* What the subcommands that report have in common. */
#ifndef ONELOCK_CLI_LOOK_H
#define ONELOCK_CLI_LOOK_H

#include "say.h"

#include <jansson.h>

typedef onelock_status look_fn(const options *options, onelock_store *store, onelock_error *error);

/* Runs `act` on the store that the options name, and returns the exit status. */
int look(const options *options, look_fn *act);

void set_text(json_t *object, const char *name, const char *text);

/* Frees the value. */
void print_json(json_t *value);

void print_cell(const char *text, int columns);

#endif
