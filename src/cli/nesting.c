/* A holder gives its command the variable ONELOCK_HELD_PID, where PID is the command's process id. The value
 * is the hold's mode, followed by " HASH:TOKEN" for each key. HASH covers the store's id and the key. It is
 * used in place of the key so that 1,024 long keys fit in one variable. */
#include "nesting.h"

#include "messages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HELD_VARIABLE "ONELOCK_HELD_"
#define STORE_VARIABLE "ONELOCK_PARENT_STORE"

/* Any other mode is a number of permits. */
enum {
    EXCLUSIVE = 0,
    SHARED = -1
};

typedef struct word {
    char text[40];
} word;

typedef struct parent_hold {
    pid_t pid; /* 0 if there is none */
    long mode;
    uint64_t token;
} parent_hold;

static long mode_of(const options *options)
{
    return options->shared ? SHARED : options->permits;
}

static word variable_of(pid_t pid)
{
    word name;
    snprintf(name.text, sizeof name.text, HELD_VARIABLE "%d", (int)pid);
    return name;
}

static word entry_start(const onelock_store *store, const char *key)
{
    char both[64 + ONELOCK_KEY_MAX];
    snprintf(both, sizeof both, "%s%s", onelock_store_id(store), key);
    XXH128_hash_t hash = XXH3_128bits(both, strlen(both));
    word start;
    snprintf(start.text, sizeof start.text, " %016" PRIx64 "%016" PRIx64 ":", hash.high64, hash.low64);
    return start;
}

bool export_store(const options *options, const onelock_store *store)
{
    if (!options->store) {
        return true;
    }
    if (!options->pass_store) {
        return setenv(STORE_VARIABLE, onelock_store_name(store), 1) == 0;
    }
    /* In the variable, a # after a space would start a comment. */
    char *url = malloc(3 * strlen(options->store) + 1);
    char *end = url;
    for (const char *at = options->store; url && *at; at++) {
        bool needs_escape = *at == '#' && at > options->store && at[-1] == ' ';
        end += sprintf(end, needs_escape ? "%%%X" : "%c", *at);
    }
    bool exported = url && unsetenv(STORE_VARIABLE) == 0 && setenv("ONELOCK_STORE", url, 1) == 0;
    free(url);
    return exported;
}

bool export_holds(const options *options, const onelock_store *store, const onelock_lock *lock)
{
    /* Such a command continues after a loss, and this store could not show that the key has a new holder. */
    if (options->warn_on_loss && !(onelock_store_features(store) & ONELOCK_DESCRIBES)) {
        return true;
    }
    static char value[(ONELOCK_KEYS_MAX + 1) * 2 * sizeof(word)];
    char *end = value + sprintf(value, "%ld", mode_of(options));
    for (size_t i = 0; i < options->word_count; i++) {
        end +=
            sprintf(end, "%s%" PRIu64, entry_start(store, options->words[i]).text, onelock_token_at(lock, i));
    }
    return setenv(variable_of(getpid()).text, value, 1) == 0;
}

void warn_of_other_store(const options *options, const onelock_store *store)
{
    const char *parents = getenv(STORE_VARIABLE);
    if (!options->store && parents && strcmp(parents, onelock_store_name(store)) != 0) {
        log_line("warning: the store here is %s, but the parent onelock's is %s: give --store here, or "
                 "--pass-store there",
                 describe_store(store).text, parents);
    }
}

/* 0 if it has none, or that cannot be read. */
static pid_t parent_of(pid_t pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(text, "re");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file) {
        fclose(file);
    }
    /* "PID (NAME) STATE PARENT ...", where the name may have any character. */
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool has_holding_parent(void)
{
    char **variable = environ;
    while (*variable && strncmp(*variable, HELD_VARIABLE, strlen(HELD_VARIABLE)) != 0) {
        variable++;
    }
    return *variable;
}

/* A variable counts only while its command is this process or an ancestor, since the hold ends with that
 * command. */
static parent_hold find_parent_hold(const onelock_store *store, const char *key)
{
    for (pid_t pid = has_holding_parent() ? getpid() : 0; pid > 0; pid = parent_of(pid)) {
        const char *value = getenv(variable_of(pid).text);
        const char *entry = value ? strstr(value, entry_start(store, key).text) : NULL;
        if (entry) {
            return (parent_hold){pid, strtol(value, NULL, 10), strtoull(strchr(entry, ':') + 1, NULL, 10)};
        }
    }
    return (parent_hold){0};
}

bool can_enter(const options *options, onelock_store *store, const char *key, uint64_t *token)
{
    parent_hold parent = find_parent_hold(store, key);
    onelock_report *report;
    if (!parent.pid || (parent.mode != EXCLUSIVE && parent.mode != mode_of(options)) ||
        onelock_inspect(store, key, &report, NULL) != ONELOCK_OK) {
        return false;
    }
    /* Native SQL locks show no token. */
    const onelock_info *holder = onelock_report_at(report, 0);
    bool still_holds =
        holder->held && !holder->foreign && (holder->connection || holder->token == parent.token);
    onelock_report_free(report);
    *token = parent.token;
    return still_holds;
}

void warn_of_deadlock(const options *options, const onelock_store *store)
{
    for (size_t i = 0; i < options->word_count && options->wait_ms != 0; i++) {
        parent_hold parent = find_parent_hold(store, options->words[i]);
        bool may_share = parent.mode == mode_of(options) && (parent.mode == SHARED || parent.mode > 1);
        if (parent.pid && !may_share) {
            bool can_help = options->subcommand->run == run_main && !options->reentrant;
            log_line("warning: \"%s\" was taken by a parent of this process, %d, so the wait may never end%s",
                     options->words[i], (int)parent_of(parent.pid),
                     can_help ? ": --reentrant enters that hold" : "");
            return;
        }
    }
}
