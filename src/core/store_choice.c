#include "core/store_choice.h"

#include "base/cursor.h"
#include "base/error.h"
#include "base/url.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_STORE_FILE "/etc/onelock/store"
#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    TEXT_FILE_MAX = 2 * URL_MAX
};

typedef struct text_file {
    char *text; /* after any byte order mark */
    char bytes[TEXT_FILE_MAX + 1];
} text_file;

static onelock_status read_text_file(const char *path, text_file *file, onelock_error *error)
{
    FILE *stream = fopen(path, "re");
    size_t length = stream ? fread(file->bytes, 1, sizeof file->bytes, stream) : 0;
    int failure = !stream || ferror(stream) ? errno : 0;
    if (stream) {
        fclose(stream);
    }
    if (!stream || failure) {
        onelock_status status = failure == EACCES ? ONELOCK_DENIED : ONELOCK_INVALID;
        error_format(error, status, failure, "cannot read %s", path);
        return status;
    }
    if (length > TEXT_FILE_MAX) {
        return error_set(error, ONELOCK_INVALID, "%s is longer than %d bytes", path, TEXT_FILE_MAX);
    }
    if (memchr(file->bytes, '\0', length)) {
        return error_set(error, ONELOCK_INVALID, "%s is not plain text: save it as UTF-8, not UTF-16", path);
    }
    file->bytes[length] = '\0';
    file->text = file->bytes + (strncmp(file->bytes, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0);
    return ONELOCK_OK;
}

static onelock_status copy_text(const char *text, char **copy, onelock_error *error)
{
    *copy = strdup(text);
    return *copy ? ONELOCK_OK : error_no_memory(error);
}

onelock_status read_password_file(const char *path, char **password, onelock_error *error)
{
    text_file file;
    onelock_status status = read_text_file(path, &file, error);
    if (status == ONELOCK_OK) {
        file.text[strcspn(file.text, "\r\n")] = '\0';
        status = *file.text ? copy_text(file.text, password, error)
                            : error_set(error, ONELOCK_INVALID, "%s has no password on its first line", path);
    }
    explicit_bzero(&file, sizeof file);
    return status;
}

/* A directory's name may have " #1" in it. */
static bool starts_comment(const char *url, const char *at)
{
    if (!strchr(BLANKS, *at) || at[1] != '#') {
        return false;
    }
    bool is_in_path =
        strncasecmp(url, "file:", strlen("file:")) == 0 && !memchr(url, '?', (size_t)(at - url));
    return !is_in_path || strchr(BLANKS, at[2]);
}

/* Copies the URL from text as people write it in a file of variables: perhaps after ONELOCK_STORE=, in
 * quotes, or before a comment. */
static onelock_status copy_url(const char *text, char **url, onelock_error *error)
{
    cursor rest = {text + strspn(text, BLANKS), 0};
    rest.left = strlen(rest.at);
    if (cursor_skip(&rest, "export ")) {
        cursor_advance(&rest, strspn(rest.at, BLANKS));
    }
    if (cursor_skip(&rest, "ONELOCK_STORE")) {
        cursor_advance(&rest, strspn(rest.at, BLANKS "="));
    }
    const char *start = rest.at;
    const char *end = start;
    if (*start == '"' || *start == '\'') {
        end = strchr(start + 1, *start);
        const char *after = end ? end + 1 + strspn(end + 1, BLANKS "\r\n") : NULL;
        if (!after || (*after && *after != '#')) {
            return error_set(error, ONELOCK_INVALID,
                             "the store's URL has no closing quote, or text after it");
        }
        start++;
    } else {
        while (*end && !starts_comment(start, end)) {
            end++;
        }
    }
    *url = strndup(start, (size_t)(end - start));
    return *url ? ONELOCK_OK : error_no_memory(error);
}

static onelock_status read_store_file(const char *path, char **url, onelock_error *error)
{
    text_file file;
    onelock_status status = read_text_file(path, &file, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    const char *found = NULL;
    char *rest;
    for (char *line = strtok_r(file.text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        line += strspn(line, " \t");
        if (!*line || *line == '#') {
            continue;
        }
        if (found) {
            return error_set(error, ONELOCK_INVALID, "%s has more than one line: it must name one store",
                             path);
        }
        found = line;
    }
    return found
               ? copy_url(found, url, error)
               : error_set(error, ONELOCK_INVALID, "%s names no store: put a URL in it, or remove it", path);
}

/* Only a file that certainly does not exist is skipped. One that cannot be read, or a broken link, is an
 * error: falling back to a local lock would let two hosts in at once. */
static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* The XDG variables are ignored, because cron does not set them and must come to the same store. */
static bool find_home(char *home, size_t size)
{
    const char *path = secure_getenv("HOME");
    char buffer[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    if (!path || *path != '/') {
        getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &found);
        path = found ? found->pw_dir : "";
    }
    return *path == '/' && (size_t)snprintf(home, size, "%s", path) < size;
}

static onelock_status default_url(const char *home, char **url, onelock_error *error)
{
    char encoded[3 * PATH_MAX];
    char *out = encoded;
    for (const char *in = home; *in; in++) {
        out += sprintf(out, *in == '%' || *in == '?' ? "%%%02X" : "%c", *in);
    }
    if (asprintf(url, "file://%s/.local/state/onelock", strcmp(home, "/") == 0 ? "" : encoded) < 0) {
        *url = NULL;
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

onelock_status choose_store(const char *given, char **url, char **origin, onelock_error *error)
{
    *url = NULL;
    *origin = NULL;
    const char *variable = secure_getenv("ONELOCK_STORE");
    if (given || (variable && *variable)) {
        onelock_status status = given ? copy_text(given, url, error) : copy_url(variable, url, error);
        return status == ONELOCK_OK ? copy_text(given ? "the caller" : "$ONELOCK_STORE", origin, error)
                                    : status;
    }
    char home[PATH_MAX];
    char user_file[PATH_MAX + 32];
    bool has_home = find_home(home, sizeof home);
    snprintf(user_file, sizeof user_file, "%s/.config/onelock/store", has_home ? home : "");
    const char *path = has_home && !is_absent(user_file) ? user_file : SYSTEM_STORE_FILE;
    onelock_status status;
    if (!is_absent(path)) {
        status = read_store_file(path, url, error);
    } else if (has_home) {
        path = "the default";
        status = default_url(home, url, error);
    } else {
        return error_set(error, ONELOCK_INVALID,
                         "there is no home directory for the default store: set ONELOCK_STORE");
    }
    return status == ONELOCK_OK ? copy_text(path, origin, error) : status;
}
