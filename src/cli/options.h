/* The command line. */
#ifndef ONELOCK_CLI_OPTIONS_H
#define ONELOCK_CLI_OPTIONS_H

#include <onelock.h>

/* Exit statuses. Below 126 they follow sysexits.h, and from 126 on they follow the shell. */
enum {
    EXIT_CHECK_FAILED = 1,
    EXIT_USAGE = 64,
    EXIT_REFUSED = 65,
    EXIT_UNAVAILABLE = 69,
    EXIT_OUTPUT = 74,
    EXIT_BUSY = 75,
    EXIT_LOST = 76,
    EXIT_DENIED = 77,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

enum {
    TERM_TO_KILL_MS = 5000,
    JOB_GRACE_MS = 30000
};

typedef struct options options;

typedef onelock_status store_action(const options *options, onelock_store *store, onelock_error *error);

typedef struct subcommand {
    const char *name;                   /* such as "run", or "jobs add" in the group "jobs" */
    int (*run)(const options *options); /* NULL for a group, whose word_name lists its members */
    store_action *action;               /* if `run` is run_on_store */
    const char *letters;                /* its options besides the common ones: see options.c */
    size_t min_words;
    size_t max_words;
    const char *word_name;
    bool has_command; /* a command follows "--" */
    const char *help;
} subcommand;

struct options {
    const subcommand *subcommand;
    const char **words; /* the positional arguments, such as keys */
    size_t word_count;
    char **command;
    const char *store;
    const char *label;
    const char *remark;
    int stripes; /* 0: one plain row */
    int64_t wait_ms;
    int64_t ttl_ms;      /* 0: the URL's */
    int64_t max_hold_ms; /* 0: no limit */
    int64_t grace_ms;
    int64_t keep_ms; /* 0: the default */
    int64_t every_ms;
    const char *fingerprint;
    bool at_most_once;
    const char *cron;
    const char *zone;
    int64_t within_ms;
    int64_t for_ms;
    int busy_status;
    int skip_status;
    int permits;
    bool shared;
    bool warn_on_loss;
    bool reentrant;
    bool reload;
    bool pass_store;
    bool verbose;
    bool json;
    bool force;

    /* For jobs. 0 or NULL means the default. */
    int64_t delay_ms;
    int64_t time_limit_ms;
    int64_t retry_ms;
    int priority;
    int attempts;
    int workers;
    const char *unique_key;
    const char *job_key;
    const char *type;
    const char *state;
    const char *name;
    bool lines;
    bool from_stdin;
    bool drain;
    bool quiet;
    bool strict;
    bool as_argument;
    bool add_newline;
};

/* Exits after --help, --version or a usage error. Call it only once. The caller frees `words`. */
const options *options_parse(int argc, char **argv);

/* ---- subcommands.c ---- */

extern const char general_help[];

/* NULL if there is none of that name. `group` may be NULL. */
const subcommand *subcommand_named(const subcommand *group, const char *name);

/* ---- The subcommands with their own `run`, which returns the exit status ---- */

int run_main(const options *options);
int acquire_main(const options *options);
int once_main(const options *options);
int once_cron_main(const options *options);
int schedule_main(const options *options);
int check_main(const options *options);
int jobs_add_main(const options *options);
int jobs_work_main(const options *options);

/* ---- The actions: keys.c, tickets.c, runs.c, top.c, metrics.c, tables.c, jobs/ and doctor/ ---- */

store_action show_key, list_keys, break_key, forget_key;
store_action extend_ticket, release_ticket;
store_action show_runs, show_top, print_metrics;
store_action print_schema, add_rows, list_rows, set_rows_enabled;
store_action list_jobs, show_job, change_jobs, switch_type;
store_action run_doctor;

#endif
