/* jobs add. */
#include "format.h"

#include <iconv.h>
#include <inttypes.h>
#include <onelock/jobs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINES_MAX_MIB = 256
};

typedef struct batch {
    char *input;
    size_t input_size;
    onelock_new_job *jobs;
    onelock_receipt *receipts;
    size_t count;
} batch;

/* In this file, a function that returns an int gives 0 or an exit status. */

static int read_input(batch *batch, size_t most, const char *limit)
{
    /* Pages that are never written cost nothing. */
    batch->input = malloc(most + 1);
    batch->input_size = batch->input ? fread(batch->input, 1, most + 1, stdin) : 0;
    if (!batch->input || ferror(stdin)) {
        log_system_failure("cannot read standard input");
        return EXIT_OUTPUT;
    }
    if (batch->input_size > most) {
        log_line("standard input is longer than %zu bytes, the most %s: nothing was added", most, limit);
        return EXIT_USAGE;
    }
    return 0;
}

static bool starts_with(const batch *batch, const char *mark)
{
    return batch->input_size >= strlen(mark) && memcmp(batch->input, mark, strlen(mark)) == 0;
}

/* iconv's name for the input's encoding, or NULL if it is not UTF-16. Without a byte order mark, UTF-16 shows
 * by the zero byte of its ASCII characters: that of its line ends, or those of most of its characters. */
static const char *find_utf16(const batch *batch)
{
    if (starts_with(batch, "\xff\xfe") || starts_with(batch, "\xfe\xff")) {
        return "UTF-16";
    }
    size_t size = batch->input_size;
    for (size_t zero_at = 0; zero_at < 2 && size > 0 && size % 2 == 0; zero_at++) {
        size_t zeros = 0;
        size_t newlines = 0;
        size_t bare_newlines = 0;
        for (const char *unit = batch->input; unit < batch->input + size; unit += 2) {
            zeros += !unit[zero_at] && unit[!zero_at];
            newlines += !unit[zero_at] && unit[!zero_at] == '\n';
            bare_newlines += unit[zero_at] == '\n';
        }
        if (newlines > bare_newlines || (zeros >= size / 4 + 1 && bare_newlines == 0)) {
            return zero_at ? "UTF-16LE" : "UTF-16BE";
        }
    }
    return NULL;
}

/* PowerShell and Notepad save text as UTF-16. Without decoding, each line end would be split in two. */
static int decode_utf16(batch *batch, const char *encoding)
{
    size_t capacity = batch->input_size * 2;
    char *decoded = malloc(capacity);
    char *from = batch->input;
    char *to = decoded;
    iconv_t decoder = iconv_open("UTF-8", encoding);
    if (!decoded || (intptr_t)decoder == -1) {
        free(decoded);
        return log_system_failure("cannot decode UTF-16");
    }
    bool valid = iconv(decoder, &from, &batch->input_size, &to, &capacity) != (size_t)-1;
    iconv_close(decoder);
    free(batch->input);
    batch->input = decoded;
    batch->input_size = (size_t)(to - decoded);
    if (!valid) {
        log_line("standard input starts as UTF-16, but is not valid UTF-16: nothing was added");
    }
    return valid ? 0 : EXIT_USAGE;
}

/* Counts the lines that are not blank. Also fills in batch->jobs, once that is allocated. */
static int split_lines(batch *batch, const onelock_new_job *prototype)
{
    const char *end = batch->input + batch->input_size;
    const char *at = batch->input + (starts_with(batch, "\xef\xbb\xbf") ? 3 : 0);
    batch->count = 0;
    for (size_t number = 1; at < end; number++) {
        size_t size = 0;
        bool blank = true;
        for (; at + size < end && at[size] != '\n' && at[size] != '\r'; size++) {
            blank = blank && (at[size] == ' ' || at[size] == '\t');
        }
        if (size > ONELOCK_PAYLOAD_MAX) {
            log_line("line %zu has %zu bytes, and a payload at most %d: nothing was added", number, size,
                     ONELOCK_PAYLOAD_MAX);
            return EXIT_USAGE;
        }
        if (!blank && batch->jobs) {
            batch->jobs[batch->count] = *prototype;
            batch->jobs[batch->count].payload = at;
            batch->jobs[batch->count].payload_size = size;
        }
        batch->count += !blank;
        at += size;
        at += end - at > 1 && memcmp(at, "\r\n", 2) == 0 ? 2 : at < end;
    }
    return 0;
}

static int read_lines(batch *batch, const onelock_new_job *prototype)
{
    int status = read_input(batch, (size_t)LINES_MAX_MIB << 20, "for --lines");
    const char *encoding = status == 0 ? find_utf16(batch) : NULL;
    if (encoding) {
        status = decode_utf16(batch, encoding);
    }
    return status ? status : split_lines(batch, prototype);
}

static bool has_input(void)
{
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || input.st_size > 0);
}

static int build_batch(const options *options, batch *batch)
{
    const char *payload = options->words[1];
    onelock_new_job prototype =
        *ONELOCK_NEW_JOB(.type = options->words[0], .payload = payload,
                         .payload_size = payload ? strlen(payload) : 0, .delay_ms = options->delay_ms,
                         .priority = options->priority, .unique_key = options->unique_key,
                         .max_attempts = options->attempts, .time_limit_ms = options->time_limit_ms,
                         .key = options->job_key);
    int status = 0;
    batch->count = 1;
    if (options->lines) {
        status = read_lines(batch, &prototype);
    } else if (options->from_stdin) {
        status = read_input(batch, ONELOCK_PAYLOAD_MAX, "for a payload");
        prototype.payload = batch->input;
        prototype.payload_size = batch->input_size;
    } else if (!payload && has_input()) {
        log_line("the payload is empty: standard input is read only with --stdin or --lines");
    }
    if (status != 0) {
        return status;
    }
    batch->jobs = calloc(batch->count + 1, sizeof *batch->jobs);
    batch->receipts = calloc(batch->count + 1, sizeof *batch->receipts);
    if (!batch->jobs || !batch->receipts) {
        return log_system_failure("cannot allocate the jobs");
    }
    batch->jobs[0] = prototype;
    return options->lines ? split_lines(batch, &prototype) : 0;
}

static void print_receipt(const options *options, const onelock_receipt *receipt)
{
    if (options->json) {
        printf("{\"id\": %" PRId64 ", \"added\": %s}", receipt->id, receipt->added ? "true" : "false");
    } else if (receipt->id) {
        printf("%" PRId64 "\n", receipt->id);
    }
    if (!receipt->added) {
        log_line("nothing was added: a job with the unique key \"%s\" was already there",
                 options->unique_key);
    }
}

static void print_receipts(const options *options, const batch *batch, size_t count)
{
    bool array = options->json && options->lines;
    fputs(array ? "[" : "", stdout);
    for (size_t i = 0; i < count; i++) {
        fputs(array && i > 0 ? ", " : "", stdout);
        print_receipt(options, &batch->receipts[i]);
    }
    fputs(array ? "]\n" : options->json && count > 0 ? "\n" : "", stdout);
}

static int submit(const options *options, onelock_store *store, const batch *batch)
{
    onelock_error error;
    if (onelock_jobs_add(store, batch->jobs, batch->count, batch->receipts, &error) == ONELOCK_OK) {
        print_receipts(options, batch, batch->count);
        return 0;
    }
    size_t added = 0;
    while (batch->receipts[added].added) {
        added++;
    }
    int status = log_failure(&error);
    if (added > 0) {
        print_receipts(options, batch, added);
        log_line("the first %zu of the %zu jobs were added", added, batch->count);
    }
    return error.status == ONELOCK_UNKNOWN ? EXIT_UNAVAILABLE : status;
}

int jobs_add_main(const options *options)
{
    if (options->word_count - 1 + options->lines + options->from_stdin > 1) {
        log_line("jobs add takes one payload, or --stdin, or --lines: quote a payload that has spaces");
        return EXIT_USAGE;
    }
    if (options->lines && options->unique_key) {
        log_line("--unique would skip every line but the first, so it cannot be used with --lines");
        return EXIT_USAGE;
    }
    onelock_store *store;
    int status = open_store(options, NULL, NULL, &store);
    if (status != 0) {
        return status;
    }
    batch batch = {0};
    status = build_batch(options, &batch);
    status = status ? status : submit(options, store, &batch);
    onelock_close(store);
    free(batch.input);
    free(batch.jobs);
    free(batch.receipts);
    return finish_output(status);
}
