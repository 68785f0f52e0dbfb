/* The command line. */
#ifndef ONELOCK_CLI_OPTIONS_H
#define ONELOCK_CLI_OPTIONS_H

#include <onelock.h>

/* The rest are sysexits.h's, by the same numbers. */
enum {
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

typedef struct subcommand {
    const char *name;                   /* one word, or a group's and its own */
    int (*run)(const options *options); /* NULL for a group, whose word_name lists its members */
    const char *letters;                /* of the options that it takes, besides the common ones */
    size_t least_words;
    size_t most_words;
    const char *word_name;
    bool wraps; /* a command follows "--" */
    const char *help;
} subcommand;

struct options {
    const subcommand *subcommand;
    const char **words; /* keys, or a prefix */
    size_t word_count;
    char **command;
    const char *store;
    const char *label;
    const char *remark;
    size_t stripes; /* 0: one plain row */
    int64_t wait_ms;
    int64_t ttl_ms;      /* 0: the URL's */
    int64_t max_hold_ms; /* 0: no limit */
    int64_t grace_ms;
    int64_t keep_ms; /* 0: the default */
    int64_t every_ms;
    const char *fingerprint;
    bool at_most_once;
    int busy_status;
    uint32_t permits;
    bool shared;
    bool warn_on_loss;
    bool verbose;
    bool json;
    bool force;

    /* Of jobs. 0 or NULL: the default. */
    int64_t delay_ms;
    int64_t time_limit_ms;
    int64_t retry_ms;
    int32_t priority;
    int32_t attempts;
    size_t workers;
    const char *unique_key;
    const char *state;
    const char *name;
    bool lines;
    bool from_stdin;
    bool drain;
};

/* Exits after --help, --version or a mistake. The caller frees options->words. */
void options_parse(int argc, char **argv, options *options);

/* ---- help.c ---- */

extern const char general_help[];

/* NULL if there is none of that name. `group` may be NULL. */
const subcommand *subcommand_named(const subcommand *group, const char *name);

/* ---- The subcommands, which return the exit status ---- */

int run_main(const options *options);
int once_main(const options *options);
int forget_main(const options *options);
int status_main(const options *options);
int ls_main(const options *options);
int break_main(const options *options);
int schema_main(const options *options);
int doctor_main(const options *options);
int rows_add_main(const options *options);
int rows_ls_main(const options *options);
int rows_switch_main(const options *options);
int jobs_add_main(const options *options);
int jobs_ls_main(const options *options);
int jobs_show_main(const options *options);
int jobs_change_main(const options *options);
int jobs_switch_main(const options *options);
int jobs_work_main(const options *options);

#endif
