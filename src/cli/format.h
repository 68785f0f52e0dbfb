/* Formatting reports, as text and as JSON. */
#ifndef ONELOCK_CLI_FORMAT_H
#define ONELOCK_CLI_FORMAT_H

#include "messages.h"

#include <jansson.h>

typedef struct short_text {
    char text[48];
} short_text;

short_text format_duration(int64_t ms);
short_text format_time(int64_t unix_ms);
short_text format_local_time(int64_t unix_ms, const char *strftime_format);

/* `bytes` is followed by a NUL. NULL, or a number that is not known, becomes JSON's null. */
void set_bytes(json_t *object, const char *name, const char *bytes, size_t size);
void set_text(json_t *object, const char *name, const char *text);
void set_number(json_t *object, const char *name, bool known, int64_t number);

/* Frees the value. */
void print_json(json_t *value);

/* "-" for an empty text. */
printable printable_or_dash(const char *text);

/* The text, or its start and "...", in at most that many columns: 4 to 200. */
printable shorten(const char *text, int columns);

/* Pads the text, or a dash, to that width. */
void print_cell(const char *text, int columns);

/* The width that a column needs for that text too. A very long text is ignored, so as not to widen every
 * line. */
int fit_width(int columns, const char *text);

#endif
