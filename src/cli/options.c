#include "options.h"

#include "messages.h"
#include "path_search.h"

#include <ctype.h>
#include <getopt.h>
#include <onelock/jobs.h>
#include <onelock/sql.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A leading dash makes getopt return each positional argument in order, even with POSIXLY_CORRECT. */
#define SHORT_OPTIONS "-:nw:E:k:c:xeosqfvhV"
#define COMMON_LETTERS "Svh"

enum {
    POSITIONAL = 1,
    ALIASES_MAX = 2
};

/* `letter` identifies the option in subcommand.letters. It is a short option only if SHORT_OPTIONS has it. */
typedef struct option_spec {
    const char *name;
    int letter;
    /* flock(1)'s names for the option, longer names, and abbreviations that would otherwise be ambiguous. */
    const char *aliases[ALIASES_MAX];
    bool *flag; /* optional, for an option with no value */
    /* For an option with a value, one of these is set. */
    const char **text;
    int64_t *time_ms;
    int *number;
    int least;
    int most;
} option_spec;

static options parsed = {.wait_ms = ONELOCK_FOREVER, .busy_status = EXIT_BUSY};

static const char *raw_value; /* never read: read_option interprets these values itself */

static const char *shell_command;

static const option_spec specs[] = {
    {"nonblock", 'n', {"nb", "nonblocking"}, .flag = NULL},
    {"wait", 'w', {"timeout"}, .time_ms = &parsed.wait_ms},
    {"command", 'c', .text = &shell_command},
    {"close", 'o', .flag = NULL}, /* as in flock(1): the command never has the lock's descriptor */
    {"reentrant", 'I', .flag = &parsed.reentrant},
    {"reload", 'H', .flag = &parsed.reload},
    {"pass-store", 'X', .flag = &parsed.pass_store},
    {"cron", 'C', .text = &parsed.cron},
    {"tz", 'Z', .text = &parsed.zone},
    {"succeeded-within", 'U', .time_ms = &parsed.within_ms, .least = 1},
    {"for", 'Q', .time_ms = &parsed.for_ms, .least = 1},
    {"conflict-exit-code", 'E', {"c", "co"}, .number = &parsed.busy_status, .most = 255},
    {"exclusive", 'x', .flag = NULL},
    {"shared", 's', .flag = &parsed.shared},
    {"permits", 'P', .number = &parsed.permits, .least = 1, .most = ONELOCK_PERMITS_MAX},
    {"ttl", 'T', .time_ms = &parsed.ttl_ms, .least = 1},
    {"max-hold", 'M', .time_ms = &parsed.max_hold_ms, .least = 1},
    {"grace", 'G', .time_ms = &parsed.grace_ms},
    {"on-loss", 'O', .text = &raw_value},
    {"keep", 'K', .time_ms = &parsed.keep_ms, .least = 1},
    {"every", 'Y', .time_ms = &parsed.every_ms, .least = 1},
    {"fingerprint", 'F', .text = &parsed.fingerprint},
    {"at-most-once", 'A', .flag = &parsed.at_most_once},
    {"label", 'L', .text = &parsed.label},
    {"key", 'k', .text = &raw_value},
    {"remark", 'R', .text = &parsed.remark},
    {"stripes", 'N', .number = &parsed.stripes, .least = 1, .most = ONELOCK_STRIPES_MAX},
    {"lines", 'l', .flag = &parsed.lines},
    {"stdin", 'i', .flag = &parsed.from_stdin},
    {"delay", 'd', .time_ms = &parsed.delay_ms},
    {"priority", 'p', .number = &parsed.priority, .least = INT32_MIN, .most = INT32_MAX},
    {"unique", 'u', {"unique-key"}, .text = &parsed.unique_key},
    {"attempts", 'a', {"max-attempts"}, .number = &parsed.attempts, .least = 1, .most = INT32_MAX},
    {"time-limit", 't', .time_ms = &parsed.time_limit_ms, .least = 1},
    {"retry-delay", 'r', .time_ms = &parsed.retry_ms, .least = 1},
    {"type", 'y', .text = &parsed.type},
    {"state", 'z', .text = &parsed.state},
    {"workers", 'W', .number = &parsed.workers, .least = 1, .most = ONELOCK_WORKERS_MAX},
    {"name", 'm', .text = &parsed.name},
    {"drain", 'D', .flag = &parsed.drain},
    {"quiet", 'q', .flag = &parsed.quiet},
    {"strict", 'B', .flag = &parsed.strict},
    {"argument", 'g', .flag = &parsed.as_argument},
    {"newline", 'b', .flag = &parsed.add_newline},
    {"store", 'S', .text = &parsed.store},
    {"json", 'J', .flag = &parsed.json},
    {"force", 'f', .flag = &parsed.force},
    {"verbose", 'v', .flag = &parsed.verbose},
    {"help", 'h', .flag = NULL},
    {"version", 'V', .flag = NULL},
};

enum {
    SPEC_COUNT = sizeof specs / sizeof *specs
};

#define USAGE_ERROR(...) (log_line(__VA_ARGS__), exit(EXIT_USAGE))

/* getopt returns only the letters that are in the table. */
static const option_spec *spec_of(int letter)
{
    const option_spec *spec = specs;
    while (spec->letter != letter) {
        spec++;
    }
    return spec;
}

/* False for a subcommand that has --force, where --for is an abbreviation of that. */
static bool may_have_for(int argc, char **argv)
{
    bool found = false;
    for (int i = 1; i < argc && !found; i++) {
        const subcommand *named = subcommand_named(NULL, argv[i]);
        if (named && strchr(named->letters, 'f')) {
            return false;
        }
        found = named;
    }
    return true;
}

static const struct option *getopt_table(bool has_for)
{
    static struct option table[(1 + ALIASES_MAX) * SPEC_COUNT + 1];
    struct option *next = table;
    for (const option_spec *spec = specs; spec < specs + SPEC_COUNT; spec++) {
        if (spec->letter == 'Q' && !has_for) {
            continue;
        }
        int has_value = spec->text || spec->time_ms || spec->number ? required_argument : no_argument;
        *next++ = (struct option){spec->name, has_value, NULL, spec->letter};
        for (size_t i = 0; i < ALIASES_MAX && spec->aliases[i]; i++) {
            *next++ = (struct option){spec->aliases[i], has_value, NULL, spec->letter};
        }
    }
    return table;
}

static void store_value(const option_spec *spec)
{
    if (spec->flag) {
        *spec->flag = true;
    } else if (spec->text) {
        *spec->text = optarg;
    } else if (spec->time_ms) {
        onelock_error error;
        if (onelock_parse_duration(optarg, spec->time_ms, &error) != ONELOCK_OK) {
            USAGE_ERROR("--%s: %s", spec->name, error.message);
        }
        if (*spec->time_ms < spec->least) {
            USAGE_ERROR("--%s must be more than 0", spec->name);
        }
        const char *capital = strchr(optarg, 'M');
        if (capital && !isalpha((unsigned char)capital[1])) {
            log_line("warning: in --%s %s, M is minutes: write m, or a month in days or with --cron",
                     spec->name, optarg);
        }
    } else if (spec->number) {
        char *end;
        long number = strtol(optarg, &end, 10);
        if (end == optarg || *end || number < spec->least || number > spec->most) {
            USAGE_ERROR("--%s takes a number from %d to %d, not \"%s\"", spec->name, spec->least, spec->most,
                        optarg);
        }
        *spec->number = (int)number;
    }
}

static void read_option(options *options, int letter)
{
    store_value(spec_of(letter));
    if (letter == 'n') {
        options->wait_ms = 0;
    } else if (letter == 'x') {
        options->shared = false;
    } else if (letter == 'k' && options->subcommand && options->subcommand->run == jobs_add_main) {
        if (options->job_key) {
            USAGE_ERROR("a job has at most one --key");
        }
        options->job_key = optarg;
    } else if (letter == 'k') {
        options->words[options->word_count++] = optarg;
    } else if (letter == 'O') {
        options->warn_on_loss = strcmp(optarg, "warn") == 0;
        if (!options->warn_on_loss && strcmp(optarg, "stop") != 0) {
            USAGE_ERROR("--on-loss takes stop or warn, not \"%s\"", optarg);
        }
    }
}

static void read_word(options *options, const char *word, bool *wants_help)
{
    const subcommand *group = options->subcommand;
    if (group && group->run) {
        options->words[options->word_count++] = word;
    } else if (strcmp(word, "help") == 0) {
        *wants_help = true;
    } else if (!(options->subcommand = subcommand_named(group, word)) && group) {
        USAGE_ERROR("%s takes %s, not \"%s\"", group->name, group->word_name, word);
    } else if (!options->subcommand) {
        USAGE_ERROR("unknown subcommand \"%s\": see onelock --help", word);
    }
}

static void reject_option(const options *options, int letter, const char *word)
{
    if (letter == ':') {
        USAGE_ERROR("--%s needs a value", spec_of(optopt)->name);
    }
    const char *hint = options->subcommand && options->subcommand->has_command && options->word_count > 0
                           ? "a command and its options go after --"
                           : "see onelock --help";
    if (optopt && strncmp(word, "--", 2) != 0) {
        USAGE_ERROR("unknown option -%c: %s", optopt, hint);
    }
    /* Without its value, which may be a URL with a password. */
    USAGE_ERROR(optopt ? "%.*s takes no value: %s" : "unknown option %.*s: %s", (int)strcspn(word, "="), word,
                hint);
}

static void check_combination(const options *options, const bool *given)
{
    const subcommand *subcommand = options->subcommand;
    if (!subcommand->run) {
        USAGE_ERROR("%s needs %s: see onelock %s --help", subcommand->name, subcommand->word_name,
                    subcommand->name);
    }
    for (const option_spec *spec = specs; spec < specs + SPEC_COUNT; spec++) {
        if (given[spec->letter] && !strchr(COMMON_LETTERS, spec->letter) &&
            !strchr(subcommand->letters, spec->letter)) {
            USAGE_ERROR("%s takes no --%s: see onelock %s --help", subcommand->name, spec->name,
                        subcommand->name);
        }
    }
    for (const char *letter = "wKFA"; given['Y'] && *letter; letter++) {
        if (given[(int)*letter]) {
            USAGE_ERROR("--every never waits and keeps no result, so it takes no --%s",
                        spec_of(*letter)->name);
        }
    }
    for (const char *letter = "YKFA"; given['C'] && *letter; letter++) {
        if (given[(int)*letter]) {
            USAGE_ERROR("--cron cannot be combined with --%s", spec_of(*letter)->name);
        }
    }
    if (!given['C'] && strchr(subcommand->letters, 'C') &&
        (given['Z'] || given['a'] || subcommand->run == schedule_main)) {
        USAGE_ERROR("%s needs --cron, as in --cron '30 2 * * *'", given['Z']   ? "--tz"
                                                                  : given['a'] ? "--attempts"
                                                                               : subcommand->name);
    }
    if (!given['U'] && subcommand->run == check_main) {
        USAGE_ERROR("check needs --succeeded-within TIME");
    }
    if (!given['Q'] && strchr(subcommand->letters, 'Q')) {
        USAGE_ERROR("%s needs --for TIME: how long the keys are to stay held", subcommand->name);
    }
    if (given['k'] && subcommand->run == jobs_add_main && !options->job_key) {
        USAGE_ERROR("--key goes after the words jobs add");
    }
    if (given['n'] && given['w']) {
        USAGE_ERROR("-n and -w contradict each other: give one");
    }
    if (options->word_count < subcommand->min_words) {
        USAGE_ERROR("%s needs a %s: see onelock %s --help", subcommand->name, subcommand->word_name,
                    subcommand->name);
    }
    if (options->word_count > subcommand->max_words) {
        USAGE_ERROR("%s takes at most %zu %s%s, not %zu", subcommand->name, subcommand->max_words,
                    subcommand->word_name, subcommand->max_words == 1 ? "" : "s", options->word_count);
    }
    if (subcommand->has_command && !options->command[0]) {
        USAGE_ERROR("there is no command to run: write onelock %s %s -- COMMAND", subcommand->name,
                    subcommand->run == jobs_work_main ? "TYPE" : "KEY");
    }
}

static void use_shell_command(options *options)
{
    static char *words[4] = {"/bin/sh", "-c"};
    if (options->command[0]) {
        USAGE_ERROR("give the command with -c or after --, not both");
    }
    char *shell = getenv("SHELL");
    words[0] = shell && *shell ? shell : words[0];
    words[2] = (char *)shell_command;
    options->command = words;
}

/* flock(1) takes a file and then a command, and that command may have a -- of its own. */
static void warn_of_flock_form(const options *options)
{
    if (options->word_count > 1 && (options->word_count > 2 || strchr(options->words[0], '/')) &&
        find_command(options->words[1]) == 0) {
        log_line(
            "warning: all %zu words before -- are keys, also \"%s\". If that is the command, write -- before "
            "it; if it is a key, write -k before it",
            options->word_count, options->words[1]);
    }
}

const options *options_parse(int argc, char **argv)
{
    options *options = &parsed;
    options->words = calloc((size_t)argc + 1, sizeof *options->words);
    if (!options->words) {
        exit(log_system_failure("cannot start"));
    }
    bool given[128] = {false};
    const struct option *long_options = getopt_table(may_have_for(argc, argv));
    for (int letter; (letter = getopt_long(argc, argv, SHORT_OPTIONS, long_options, NULL)) != -1;) {
        if (letter == POSITIONAL) {
            read_word(options, optarg, &given['h']);
        } else if (letter == '?' || letter == ':') {
            reject_option(options, letter, argv[optind - 1]);
        } else {
            letter = letter == 'e' ? 'x' : letter; /* flock(1) has both */
            given[letter] = true;
            read_option(options, letter);
        }
    }
    if (given['V']) {
        printf("onelock %s\n", onelock_version());
        exit(finish_output(0));
    }
    if (given['h'] || !options->subcommand) {
        fputs(options->subcommand ? options->subcommand->help : general_help, given['h'] ? stdout : stderr);
        exit(given['h'] ? finish_output(0) : EXIT_USAGE);
    }
    while (!options->subcommand->has_command && optind < argc) {
        options->words[options->word_count++] = argv[optind++];
    }
    options->command = argv + optind;
    if (!given['G']) {
        options->grace_ms = options->subcommand->run == jobs_work_main ? JOB_GRACE_MS : TERM_TO_KILL_MS;
    }
    if (shell_command) {
        use_shell_command(options);
    }
    options->skip_status = given['E'] ? options->busy_status : 0;
    check_combination(options, given);
    if (options->subcommand->run == run_main && !given['k']) {
        warn_of_flock_form(options);
    }
    return options;
}
