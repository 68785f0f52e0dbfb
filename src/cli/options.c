#include "options.h"

#include "say.h"

#include <getopt.h>
#include <onelock/jobs.h>
#include <onelock/sql.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A leading dash has getopt keep the words in order, whatever POSIXLY_CORRECT says. */
#define SHORT_OPTIONS "-:nw:E:k:xsfvhV"
#define COMMON_LETTERS "Svh"

enum {
    WORD = 1
};

/* The first name for each letter is the one that messages use. The others are flock(1)'s. */
static const struct option long_options[] = {
    {"nonblock", no_argument, NULL, 'n'},
    {"nb", no_argument, NULL, 'n'},
    {"wait", required_argument, NULL, 'w'},
    {"timeout", required_argument, NULL, 'w'},
    {"conflict-exit-code", required_argument, NULL, 'E'},
    {"exclusive", no_argument, NULL, 'x'},
    {"shared", no_argument, NULL, 's'},
    {"permits", required_argument, NULL, 'P'},
    {"ttl", required_argument, NULL, 'T'},
    {"max-hold", required_argument, NULL, 'M'},
    {"grace", required_argument, NULL, 'G'},
    {"on-loss", required_argument, NULL, 'O'},
    {"keep", required_argument, NULL, 'K'},
    {"every", required_argument, NULL, 'Y'},
    {"fingerprint", required_argument, NULL, 'F'},
    {"at-most-once", no_argument, NULL, 'A'},
    {"label", required_argument, NULL, 'L'},
    {"key", required_argument, NULL, 'k'},
    {"remark", required_argument, NULL, 'R'},
    {"stripes", required_argument, NULL, 'N'},
    {"lines", no_argument, NULL, 'l'},
    {"stdin", no_argument, NULL, 'i'},
    {"delay", required_argument, NULL, 'd'},
    {"priority", required_argument, NULL, 'p'},
    {"unique", required_argument, NULL, 'u'},
    {"unique-key", required_argument, NULL, 'u'},
    {"attempts", required_argument, NULL, 'a'},
    {"max-attempts", required_argument, NULL, 'a'},
    {"time-limit", required_argument, NULL, 't'},
    {"retry-delay", required_argument, NULL, 'r'},
    {"state", required_argument, NULL, 'e'},
    {"workers", required_argument, NULL, 'W'},
    {"name", required_argument, NULL, 'm'},
    {"drain", no_argument, NULL, 'D'},
    {"store", required_argument, NULL, 'S'},
    {"json", no_argument, NULL, 'J'},
    {"force", no_argument, NULL, 'f'},
    {"verbose", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

#define REFUSE(...) (say(__VA_ARGS__), exit(EXIT_USAGE))

static const char *name_of(int letter)
{
    const struct option *option = long_options;
    while (option->name && option->val != letter) {
        option++;
    }
    return option->name ? option->name : "";
}

static int64_t read_time(int letter, int64_t least_ms)
{
    int64_t ms;
    onelock_error error;
    if (onelock_parse_duration(optarg, &ms, &error) != ONELOCK_OK) {
        REFUSE("--%s: %s", name_of(letter), error.message);
    }
    if (ms < least_ms) {
        REFUSE("--%s must be more than 0", name_of(letter));
    }
    return ms;
}

static int read_number(int letter, int least, int most)
{
    char *end;
    long number = strtol(optarg, &end, 10);
    if (end == optarg || *end || number < least || number > most) {
        REFUSE("--%s takes a number from %d to %d, not \"%s\"", name_of(letter), least, most, optarg);
    }
    return (int)number;
}

static void take_word(options *options, const char *word, bool *wants_help)
{
    const subcommand *group = options->subcommand;
    if (group && group->run) {
        options->words[options->word_count++] = word;
    } else if (strcmp(word, "help") == 0) {
        *wants_help = true;
    } else if (!(options->subcommand = subcommand_named(group, word)) && group) {
        REFUSE("%s takes %s, not \"%s\"", group->name, group->word_name, word);
    } else if (!options->subcommand) {
        REFUSE("unknown subcommand \"%s\": see onelock --help", word);
    }
}

static void take_job_option(options *options, int letter)
{
    switch (letter) {
    case 'd':
        options->delay_ms = read_time(letter, 0);
        break;
    case 't':
        options->time_limit_ms = read_time(letter, 1);
        break;
    case 'r':
        options->retry_ms = read_time(letter, 1);
        break;
    case 'p':
        options->priority = read_number(letter, INT32_MIN, INT32_MAX);
        break;
    case 'a':
        options->attempts = read_number(letter, 1, INT32_MAX);
        break;
    case 'W':
        options->workers = (size_t)read_number(letter, 1, ONELOCK_WORKERS_MAX);
        break;
    case 'u':
        options->unique_key = optarg;
        break;
    case 'e':
        options->state = optarg;
        break;
    case 'm':
        options->name = optarg;
        break;
    default:
        break;
    }
}

static void take_option(options *options, int letter)
{
    switch (letter) {
    case 'n':
    case 'w':
        options->wait_ms = letter == 'n' ? 0 : read_time(letter, 0);
        break;
    case 'E':
        options->busy_status = read_number(letter, 0, 255);
        break;
    case 'T':
        options->ttl_ms = read_time(letter, 1);
        break;
    case 'M':
        options->max_hold_ms = read_time(letter, 1);
        break;
    case 'G':
        options->grace_ms = read_time(letter, 0);
        break;
    case 'O':
        options->warn_on_loss = strcmp(optarg, "warn") == 0;
        if (!options->warn_on_loss && strcmp(optarg, "stop") != 0) {
            REFUSE("--on-loss takes stop or warn, not \"%s\"", optarg);
        }
        break;
    case 'K':
        options->keep_ms = read_time(letter, 1);
        break;
    case 'Y':
        options->every_ms = read_time(letter, 1);
        break;
    case 'F':
        options->fingerprint = optarg;
        break;
    case 'L':
        options->label = optarg;
        break;
    case 'k':
        options->words[options->word_count++] = optarg;
        break;
    case 'R':
        options->remark = optarg;
        break;
    case 'N':
        options->stripes = (size_t)read_number(letter, 1, ONELOCK_STRIPES_MAX);
        break;
    case 'S':
        options->store = optarg;
        break;
    case 's':
    case 'x':
        options->shared = letter == 's';
        break;
    case 'P':
        options->permits = (uint32_t)read_number(letter, 1, ONELOCK_PERMITS_MAX);
        break;
    default:
        take_job_option(options, letter);
    }
}

static void refuse_option(const options *options, int letter, const char *word)
{
    if (letter == ':') {
        REFUSE("--%s needs a value", name_of(optopt));
    }
    const char *hint = options->subcommand && options->subcommand->wraps && options->word_count > 0
                           ? "a command and its options go after --"
                           : "see onelock --help";
    if (optopt && strncmp(word, "--", 2) != 0) {
        REFUSE("unknown option -%c: %s", optopt, hint);
    }
    /* Without its value, which may be a URL with a password. */
    REFUSE(optopt ? "%.*s takes no value: %s" : "unknown option %.*s: %s", (int)strcspn(word, "="), word,
           hint);
}

static void check_whole(const options *options, const bool *given)
{
    const subcommand *subcommand = options->subcommand;
    if (!subcommand->run) {
        REFUSE("%s needs %s: see onelock %s --help", subcommand->name, subcommand->word_name,
               subcommand->name);
    }
    for (const struct option *option = long_options; option->name; option++) {
        if (given[option->val] && !strchr(COMMON_LETTERS, option->val) &&
            !strchr(subcommand->letters, option->val)) {
            REFUSE("%s takes no --%s: see onelock %s --help", subcommand->name, option->name,
                   subcommand->name);
        }
    }
    for (const char *letter = "wKFA"; given['Y'] && *letter; letter++) {
        if (given[(int)*letter]) {
            REFUSE("--every never waits and keeps no result, so it takes no --%s", name_of(*letter));
        }
    }
    if (given['n'] && given['w']) {
        REFUSE("-n and -w contradict each other: give one");
    }
    if (options->word_count < subcommand->least_words) {
        REFUSE("%s needs a %s: see onelock %s --help", subcommand->name, subcommand->word_name,
               subcommand->name);
    }
    if (options->word_count > subcommand->most_words) {
        REFUSE("%s takes at most %zu %s%s, not %zu", subcommand->name, subcommand->most_words,
               subcommand->word_name, subcommand->most_words == 1 ? "" : "s", options->word_count);
    }
    if (subcommand->wraps && !options->command[0]) {
        REFUSE("there is no command to run: write onelock %s %s -- COMMAND", subcommand->name,
               subcommand->run == jobs_work_main ? "TYPE" : "KEY");
    }
}

void options_parse(int argc, char **argv, options *options)
{
    *options = (struct options){.wait_ms = ONELOCK_FOREVER, .busy_status = EXIT_BUSY};
    options->words = calloc((size_t)argc + 1, sizeof *options->words);
    if (!options->words) {
        exit(say_system_failure("cannot start"));
    }
    bool given[128] = {false};
    for (int letter; (letter = getopt_long(argc, argv, SHORT_OPTIONS, long_options, NULL)) != -1;) {
        if (letter == WORD) {
            take_word(options, optarg, &given['h']);
        } else if (letter == '?' || letter == ':') {
            refuse_option(options, letter, argv[optind - 1]);
        } else {
            given[letter] = true;
            take_option(options, letter);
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
    while (!options->subcommand->wraps && optind < argc) {
        options->words[options->word_count++] = argv[optind++];
    }
    options->command = argv + optind;
    options->verbose = given['v'];
    options->at_most_once = given['A'];
    options->json = given['J'];
    options->force = given['f'];
    options->lines = given['l'];
    options->from_stdin = given['i'];
    options->drain = given['D'];
    if (!given['G']) {
        options->grace_ms = options->subcommand->run == jobs_work_main ? JOB_GRACE_MS : TERM_TO_KILL_MS;
    }
    check_whole(options, given);
}
