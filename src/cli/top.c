/* onelock top. */
#include "format.h"
#include "overview.h"
#include "signals.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no line wrap. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"

enum {
    REFRESH_MS = 2000,
    JOB_TABLE_CHECK_MS = 10000,
    SECTIONS = 3,
    SECTION_OVERHEAD = 4, /* lines: a blank one, the title, the heading, and "and N more" */
    LINE_COLUMNS = 80
};

typedef struct section {
    size_t most_rows;
    size_t rows;
    size_t hidden;
} section;

static bool has_room(section *section)
{
    bool fits = section->rows < section->most_rows;
    section->hidden += !fits;
    return fits;
}

static void add_schedule(const onelock_history *history, void *data)
{
    if (has_room(data)) {
        print_schedule_row(history, &((section *)data)->rows);
    }
}

static void add_queue(const onelock_job_counts *counts, void *data)
{
    if (has_room(data)) {
        print_queue_row(counts, &((section *)data)->rows);
    }
}

static section begin_section(const char *title, size_t most_rows)
{
    printf("\n%s\n", title);
    return (section){.most_rows = most_rows};
}

static void end_section(const section *section, const onelock_error *result)
{
    if (result->status != ONELOCK_OK) {
        puts(shorten(result->message, LINE_COLUMNS).text);
    } else if (section->hidden) {
        printf("and %zu more\n", section->hidden);
    } else if (section->rows == 0) {
        puts("none");
    }
}

/* The most waiters first, and then the oldest hold. */
static int compare_holds(const void *first, const void *second)
{
    const onelock_info *a = *(const onelock_info *const *)first;
    const onelock_info *b = *(const onelock_info *const *)second;
    return a->waiters != b->waiters ? (a->waiters < b->waiters) - (a->waiters > b->waiters)
                                    : (a->since_ms > b->since_ms) - (a->since_ms < b->since_ms);
}

static void print_holds(onelock_store *store, section *section, onelock_error *error)
{
    onelock_report *report;
    onelock_list(store, NULL, 0, &report, error);
    size_t count = onelock_report_count(report);
    const onelock_info **sorted = calloc(count + 1, sizeof(onelock_info *));
    if (sorted) {
        for (size_t i = 0; i < count; i++) {
            sorted[i] = onelock_report_at(report, i);
        }
        qsort(sorted, count, sizeof(onelock_info *), compare_holds);
    }
    for (size_t i = 0; i < count; i++) {
        if (has_room(section)) {
            print_hold_row(sorted ? sorted[i] : onelock_report_at(report, i), &section->rows);
        }
    }
    free(sorted);
    onelock_report_free(report);
}

typedef struct job_table {
    bool exists;
    int64_t check_at_ms; /* a check is a whole checkup, so not every refresh makes one */
} job_table;

/* Returns the last failure. */
static onelock_status print_screen(onelock_store *store, size_t most_rows, job_table *jobs,
                                   onelock_error *error)
{
    printf("%s  %s\n", format_local_time(time(NULL) * 1000, "%H:%M:%S").text,
           shorten(onelock_store_name(store), LINE_COLUMNS - 10).text);
    section section = begin_section("Locks", most_rows);
    print_holds(store, &section, error);
    end_section(&section, error);
    if (error->status != ONELOCK_OK && error->status != ONELOCK_UNSUPPORTED) {
        return error->status;
    }
    section = begin_section("Schedules", most_rows);
    onelock_histories(store, NULL, add_schedule, &section, error);
    end_section(&section, error);
    if (error->status != ONELOCK_OK) {
        return error->status;
    }
    if (!jobs->exists && now_ms() >= jobs->check_at_ms) {
        jobs->check_at_ms = now_ms() + JOB_TABLE_CHECK_MS;
        find_job_table(store, &jobs->exists, error);
    }
    if (jobs->exists || error->status != ONELOCK_OK) {
        section = begin_section("Jobs", most_rows);
        if (jobs->exists) {
            onelock_jobs_count(store, NULL, add_queue, &section, error);
        }
        end_section(&section, error);
    }
    return error->status;
}

static size_t rows_for_each_section(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    int rows = ((size.ws_row ? size.ws_row : 24) - 2) / SECTIONS - SECTION_OVERHEAD;
    return rows > 1 ? (size_t)rows : 1;
}

/* False once q is typed, or a signal arrives. */
static bool await_refresh(signals *signals, bool reads_keys)
{
    struct pollfd sources[] = {{signals->fd, POLLIN, 0}, {reads_keys ? STDIN_FILENO : -1, POLLIN, 0}};
    poll(sources, 2, REFRESH_MS);
    char key = 0;
    return !sources[0].revents && (!sources[1].revents || (read(STDIN_FILENO, &key, 1) == 1 && key != 'q'));
}

static void show_live(onelock_store *store, signals *signals)
{
    struct termios before;
    bool reads_keys = tcgetattr(STDIN_FILENO, &before) == 0;
    if (reads_keys) {
        struct termios by_key = before;
        by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        by_key.c_cc[VMIN] = 1;
        by_key.c_cc[VSUSP] = _POSIX_VDISABLE; /* a stop would leave the shell on this screen */
        tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
    }
    /* One write for each screen, so that it does not flicker. */
    static char screen[1 << 16];
    setvbuf(stdout, screen, _IOFBF, sizeof screen);
    fputs(ENTER_SCREEN, stdout);
    job_table jobs = {0};
    do {
        fputs(CLEAR_SCREEN, stdout);
        print_screen(store, rows_for_each_section(), &jobs, &(onelock_error){0});
    } while (fflush(stdout) == 0 && await_refresh(signals, reads_keys));
    fputs(LEAVE_SCREEN, stdout);
    if (reads_keys) {
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    }
}

onelock_status show_top(const options *options, onelock_store *store, onelock_error *error)
{
    (void)options;
    signals signals;
    if (!isatty(STDOUT_FILENO) || !signals_begin(&signals)) {
        return print_screen(store, SIZE_MAX, &(job_table){0}, error);
    }
    show_live(store, &signals);
    return ONELOCK_OK;
}
