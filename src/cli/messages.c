#include "messages.h"

#include "nesting.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

static bool reorders_text(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

/* Cron sets no locale, and its mail should show the same keys as a shell does. */
static locale_t utf8;

/* Converts one character now, because the first conversion loads data under locks that ThreadSanitizer cannot
 * see. */
static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    mbrtowc(&(wchar_t){0}, "a", 1, &(mbstate_t){0});
    uselocale(before);
}

printable make_printable(const char *text)
{
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    pthread_once(&loaded, load_utf8);
    locale_t before = uselocale(utf8);
    printable out = {.columns = 0};
    char *at = out.text;
    for (size_t left = strlen(text), length; left > 0 && at < out.text + PRINTABLE_SIZE - 8; left -= length) {
        wchar_t character;
        length = mbrtowc(&character, text, left, &(mbstate_t){0});
        int columns = length <= left && !reorders_text(character) ? wcwidth(character) : -1;
        if (columns < 0) {
            length = 1;
            at += columns = sprintf(at, "\\x%02x", (unsigned char)*text);
        } else {
            at = mempcpy(at, text, length);
        }
        out.columns += columns;
        text += length;
    }
    uselocale(before);
    return out;
}

void log_line(const char *format, ...)
{
    char line[PRINTABLE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "onelock: %s\n", make_printable(line).text);
}

int log_failure(const onelock_error *error)
{
    log_line("%s", error->message);
    switch (error->status) {
    case ONELOCK_INVALID:
    case ONELOCK_UNSUPPORTED:
        return EXIT_USAGE;
    case ONELOCK_DENIED:
        return EXIT_DENIED;
    case ONELOCK_MISMATCH:
    case ONELOCK_UNKNOWN:
        return EXIT_REFUSED;
    case ONELOCK_LOST:
        return EXIT_LOST;
    default:
        return EXIT_UNAVAILABLE;
    }
}

int log_system_failure(const char *what)
{
    log_line("%s: %s", what, strerror(errno));
    return EXIT_UNAVAILABLE;
}

int status_for_exec_failure(int failure)
{
    return failure == ENOENT || failure == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int log_exec_failure(const char *command, int failure)
{
    log_line("cannot run %s: %s", command, strerror(failure));
    return status_for_exec_failure(failure);
}

printable describe_store(const onelock_store *store)
{
    const char *origin = onelock_store_origin(store);
    bool by_default = strcmp(origin, "the default") == 0;
    char text[PRINTABLE_SIZE];
    snprintf(text, sizeof text, "%s (%s%s)", onelock_store_name(store), by_default ? "" : "from ",
             strcmp(origin, "the caller") == 0 ? "--store" : origin);
    return make_printable(text);
}

void log_store(const onelock_store *store)
{
    log_line("the store is %s", describe_store(store).text);
}

int open_store(const options *options, onelock_event_fn on_event, void *data, onelock_store **store)
{
    onelock_error error;
    const onelock_config *config =
        ONELOCK_CONFIG(.ttl_ms = options->ttl_ms, .on_event = on_event, .on_event_data = data);
    if (onelock_open(options->store, config, store, &error) != ONELOCK_OK) {
        return log_failure(&error);
    }
    if (options->verbose) {
        log_store(*store);
    }
    warn_of_other_store(options, *store);
    return 0;
}

int finish_output(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_system_failure("cannot write to standard output");
        return EXIT_OUTPUT;
    }
    return status;
}
