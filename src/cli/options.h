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

typedef struct options options;

typedef struct subcommand {
    const char *name;
    int (*run)(const options *options);
    const char *letters; /* of the options that it takes, besides the common ones */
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
};

/* Exits after --help, --version or a mistake. The caller frees options->words. */
void options_parse(int argc, char **argv, options *options);

/* ---- help.c ---- */

extern const char general_help[];

/* NULL if there is none of that name. */
const subcommand *subcommand_named(const char *name);

/* ---- The subcommands, which return the exit status ---- */

int run_main(const options *options);
int once_main(const options *options);
int forget_main(const options *options);
int status_main(const options *options);
int ls_main(const options *options);
int break_main(const options *options);
int schema_main(const options *options);
int rows_main(const options *options);

#endif
