#include "core/url_options.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"

#include <stdio.h>

enum {
    NAME_MAX_LENGTH = 64
};

static const char *const common[] = {"ttl", "timeout", "prefix", "password_file", "password", NULL};

void url_translate_scheme(url *url)
{
    static const char *const schemes[][2] = {
        {"postgres", "postgres"}, {"postgresql", "postgresql"}, {"postgis", "postgres"}, {"mysql", "mysql"},
        {"mariadb", "mariadb"},   {"mysql2", "mysql"},          {"trilogy", "mysql"},
    };
    /* After a +, SQLAlchemy names its driver. A word that asks for TLS or a DNS lookup must not be dropped.
     */
    const char *suffix = strchrnul(url->scheme, '+');
    if (strstr(suffix, "ssl") || strstr(suffix, "tls") || strstr(suffix, "srv")) {
        return;
    }
    cursor database = {url->scheme, strcspn(url->scheme, "+")};
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++) {
        url->scheme = cursor_equals(database, schemes[i][0]) ? schemes[i][1] : url->scheme;
    }
}

static bool is_listed(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0) {
        names++;
    }
    return *names;
}

static bool is_harmless(const client_options *clients, const char *name)
{
    char word[NAME_MAX_LENGTH + 3];
    snprintf(word, sizeof word, " %s ", name);
    return clients && *name && !strchr(name, ' ') && strlen(name) <= NAME_MAX_LENGTH &&
           strstr(clients->harmless, word);
}

/* ---- Naming the option that was probably meant ---- */

typedef struct nearest {
    const char *typed;
    cursor name;
    int64_t distance;
} nearest;

/* The Levenshtein distance, without regard to case. */
static int64_t edit_distance(const char *typed, cursor name)
{
    int64_t row[NAME_MAX_LENGTH + 1];
    size_t length = strnlen(typed, NAME_MAX_LENGTH);
    for (size_t j = 0; j <= length; j++) {
        row[j] = (int64_t)j;
    }
    for (size_t i = 0; i < name.left; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            int64_t replaced = diagonal + ((typed[j - 1] | 0x20) != (name.at[i] | 0x20));
            diagonal = row[j];
            row[j] = earlier(replaced, earlier(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static void consider(nearest *nearest, const char *name, size_t length)
{
    int64_t distance = edit_distance(nearest->typed, (cursor){name, length});
    if (length > 0 && distance < nearest->distance) {
        nearest->name = (cursor){name, length};
        nearest->distance = distance;
    }
}

static cursor find_nearest(const char *typed, const char *const *known, const client_options *clients)
{
    nearest nearest = {typed, .distance = INT64_MAX};
    for (const char *const *name = common; *name; name++) {
        consider(&nearest, *name, strlen(*name));
    }
    for (const char *const *name = known; *name; name++) {
        consider(&nearest, *name, strlen(*name));
    }
    for (const option_rule *rule = clients ? clients->rules : NULL; rule && rule->name; rule++) {
        consider(&nearest, rule->name, rule->refusal ? 0 : strlen(rule->name));
    }
    for (cursor names = {clients ? clients->harmless : "", clients ? strlen(clients->harmless) : 0};
         names.left;) {
        cursor name = cursor_field(&names, ' ');
        consider(&nearest, name.at, name.left);
    }
    return nearest.name;
}

static onelock_status describe_unknown(const url *url, size_t index, const char *const *known,
                                       onelock_error *error)
{
    if (url_follows_password(url, index)) {
        return error_set(error, ONELOCK_INVALID,
                         "option %zu of the URL is unknown, or a piece of the password before it: write "
                         "& in a password as %%26",
                         index + 1);
    }
    const char *name = url->options[index].name;
    cursor nearest = find_nearest(name, known, client_options_of(url));
    if (cursor_equals(nearest, name)) {
        return error_set(error, ONELOCK_INVALID, "the URL's option %s must be true or false", name);
    }
    return error_set(error, ONELOCK_INVALID, "unknown option \"%.64s\" in a %s:// URL; the nearest is %.*s",
                     name, url->scheme, (int)nearest.left, nearest.at);
}

/* ---- Applying the rules ---- */

static bool matches_value(const char *wanted, const char *value)
{
    static const char *const synonyms[][2] = {
        {"true", "1"}, {"true", "yes"}, {"false", "0"}, {"false", "no"}};
    for (size_t i = 0; wanted && i < sizeof synonyms / sizeof *synonyms; i++) {
        if (strcmp(wanted, synonyms[i][0]) == 0 && strcasecmp(value, synonyms[i][1]) == 0) {
            return true;
        }
    }
    return !wanted || strcasecmp(value, wanted) == 0;
}

/* Higher is stricter. 0 for anything that is not a TLS mode. */
static size_t tls_strictness(const char *mode)
{
    static const char *const modes[] = {"disable",   "disabled",    "allow",          "prefer",
                                        "preferred", "require",     "required",       "verify-ca",
                                        "verify_ca", "verify-full", "verify_identity"};
    size_t rank = sizeof modes / sizeof *modes;
    while (rank > 0 && strcasecmp(mode, modes[rank - 1]) != 0) {
        rank--;
    }
    return rank;
}

/* Cuts a search path down to its first schema, where PostgreSQL creates tables. NULL if that is $user. */
static const char *first_schema(char *path)
{
    path += strspn(path, " ");
    if (*path == '"') {
        path++;
        path[strcspn(path, "\"")] = '\0';
    } else {
        path[strcspn(path, ", ")] = '\0';
        for (char *letter = path; *letter; letter++) {
            *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter | 0x20 : *letter);
        }
    }
    return strcmp(path, "$user") == 0 ? NULL : path;
}

/* An option such as ssl=true only turns TLS on. The server is then verified wherever that is the default:
 * with a CA, and in the JDBC drivers of PostgreSQL and MariaDB. */
static const char *mode_for_switch(const url *url, const char *mode)
{
    if (strcmp(mode, "require") == 0 && url->is_jdbc) {
        return "verify-full";
    }
    bool has_authority = url_get(url, "ssl-ca") || url_get(url, "ssl_ca") || url_get(url, "ssl-capath") ||
                         url_get(url, "ssl_capath");
    bool verifies = has_authority || (url->is_jdbc && strcmp(url->scheme, "mariadb") == 0);
    return strcmp(mode, "required") == 0 && verifies ? "verify_identity" : mode;
}

/* Adds the rule's option to `out`. */
static onelock_status apply_rule(const option_rule *rule, const url_option *option, url *out,
                                 onelock_error *error)
{
    if (rule->refusal) {
        return error_set(error, ONELOCK_INVALID, "onelock cannot follow the URL's option %s: %s", rule->name,
                         rule->refusal);
    }
    const char *value = rule->our_value ? rule->our_value : option->value;
    if (!rule->ours) {
        return ONELOCK_OK;
    }
    /* The value is in the URL's own copy of its text. */
    if (strcmp(rule->ours, "schema") == 0 && !(value = first_schema((char *)option->value))) {
        return error_set(error, ONELOCK_INVALID, "the URL's %s differs between users: write schema=NAME",
                         rule->name);
    }
    if (rule->value && strcmp(rule->value, "true") == 0 && !url_get(out, rule->ours)) {
        value = mode_for_switch(out, value);
    }
    bool is_user = strcmp(rule->ours, "user") == 0;
    const char *other = is_user ? out->user : url_get(out, rule->ours);
    if (other && strcmp(other, value) != 0 &&
        (is_user || !tls_strictness(value) || tls_strictness(other) < tls_strictness(value))) {
        return error_set(error, ONELOCK_INVALID, "the URL's %s contradicts its %s: keep one", rule->name,
                         rule->ours);
    }
    if (is_user) {
        /* To Redis, a user with no password at all would be the password. */
        out->user = value;
        out->password = out->password ? out->password : "";
    } else if (!other) {
        out->options[out->option_count++] = (url_option){rule->ours, value};
    }
    return ONELOCK_OK;
}

onelock_status url_translate_options(url *url, const char *const *known, onelock_error *error)
{
    const client_options *clients = client_options_of(url);
    const struct url given = *url;
    bool handled[URL_OPTIONS_MAX] = {false};
    url->option_count = 0;
    for (size_t i = 0; i < given.option_count; i++) {
        const char *name = given.options[i].name;
        bool is_ours = is_listed(common, name) || is_listed(known, name);
        if (is_ours) {
            url->options[url->option_count++] = given.options[i];
        }
        handled[i] = is_ours || is_harmless(clients, name);
    }
    for (const option_rule *rule = clients ? clients->rules : NULL; rule && rule->name; rule++) {
        for (size_t i = 0; i < given.option_count; i++) {
            const url_option *option = &given.options[i];
            if (handled[i] || strcasecmp(option->name, rule->name) != 0 ||
                !matches_value(rule->value, option->value)) {
                continue;
            }
            handled[i] = true;
            if (apply_rule(rule, option, url, error) != ONELOCK_OK) {
                return ONELOCK_INVALID;
            }
        }
    }
    for (size_t i = 0; i < given.option_count; i++) {
        if (!handled[i]) {
            return describe_unknown(&given, i, known, error);
        }
    }
    return ONELOCK_OK;
}
