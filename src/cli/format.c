#include "format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

short_text format_duration(int64_t ms)
{
    short_text out;
    int64_t seconds = ms / 1000;
    if (ms < 0) {
        snprintf(out.text, sizeof out.text, "no expiry");
    } else if (seconds < 1) {
        snprintf(out.text, sizeof out.text, "%dms", (int)ms);
    } else if (seconds < 60) {
        snprintf(out.text, sizeof out.text, "%.1fs", (double)ms / 1000);
    } else if (seconds < 3600) {
        snprintf(out.text, sizeof out.text, "%dm%02ds", (int)(seconds / 60), (int)(seconds % 60));
    } else {
        snprintf(out.text, sizeof out.text, "%" PRId64 "h%02dm", seconds / 3600, (int)(seconds / 60 % 60));
    }
    return out;
}

short_text format_time(int64_t unix_ms)
{
    return format_local_time(unix_ms, "%Y-%m-%dT%H:%M:%S%z");
}

short_text format_local_time(int64_t unix_ms, const char *strftime_format)
{
    short_text out = {"-"};
    struct tm parts;
    if (unix_ms > 0 && localtime_r(&(time_t){unix_ms / 1000}, &parts)) {
        strftime(out.text, sizeof out.text, strftime_format, &parts);
    }
    return out;
}

static json_t *json_hex(const char *bytes, size_t size)
{
    char *hex = malloc(2 * size + 1);
    for (size_t i = 0; hex && i < size; i++) {
        sprintf(hex + 2 * i, "%02x", (unsigned char)bytes[i]);
    }
    json_t *value = json_stringn(hex, 2 * size);
    free(hex);
    return value;
}

/* JSON has no way to write bytes that are not UTF-8, so they are escaped, and given exactly in NAME_hex. */
void set_bytes(json_t *object, const char *name, const char *bytes, size_t size)
{
    if (json_object_set_new(object, name, bytes ? json_stringn(bytes, size) : json_null()) == 0 || !bytes) {
        return;
    }
    json_object_set_new(object, name, json_string(make_printable(bytes).text));
    char hex_name[32];
    snprintf(hex_name, sizeof hex_name, "%s_hex", name);
    json_object_set_new(object, hex_name, json_hex(bytes, size));
}

void set_text(json_t *object, const char *name, const char *text)
{
    set_bytes(object, name, text, text ? strlen(text) : 0);
}

void set_number(json_t *object, const char *name, bool known, int64_t number)
{
    json_object_set_new(object, name, known ? json_integer(number) : json_null());
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(value);
}

printable printable_or_dash(const char *text)
{
    return make_printable(*text ? text : "-");
}

void print_cell(const char *text, int columns)
{
    printable cell = printable_or_dash(text);
    printf("%s%*s  ", cell.text, columns > cell.columns ? columns - cell.columns : 0, "");
}

int fit_width(int columns, const char *text)
{
    enum {
        WIDEST = 48
    };
    int needed = make_printable(text).columns;
    return needed > columns && needed <= WIDEST ? needed : columns;
}

printable shorten(const char *text, int columns)
{
    printable whole = make_printable(text);
    if (whole.columns <= columns) {
        return whole;
    }
    /* No character is longer than four bytes for each column that it takes. */
    char start[PRINTABLE_SIZE / 4];
    size_t length = strnlen(text, 4 * (size_t)columns);
    printable cut;
    do {
        while (--length > 0 && (text[length] & 0xc0) == 0x80) {
        }
        snprintf(start, sizeof start, "%.*s...", (int)length, text);
        cut = make_printable(start);
    } while (cut.columns > columns && length > 0);
    return cut;
}
