/* Split by hand, because these are not quite RFC 3986 URLs: they have lists of hosts, and people paste
 * passwords and paths into them as they are. */
#include "base/url.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BLANKS " \t\r\n"

static bool decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in != '%') {
            *out++ = *in;
            continue;
        }
        if (strspn(in + 1, DIGITS "abcdefABCDEF") < 2) {
            return false;
        }
        *out = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
        if (*out++ == '\0') {
            return false;
        }
        in += 2;
    }
    *out = '\0';
    return true;
}

static onelock_status bad_escape(const char *part, onelock_error *error)
{
    return error_set(
        error, ONELOCK_INVALID,
        "the URL's %s has a %% that starts no escape from %%01 to %%FF: write a plain %% as %%25", part);
}

/* Ends `text` at the first `separator`, and returns what follows it, or NULL. */
static char *cut(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (at) {
        *at++ = '\0';
    }
    return at;
}

bool url_number(const char *text, long most, long *number)
{
    size_t digits = strspn(text, DIGITS);
    if (digits == 0 || digits > 9 || text[digits]) {
        return false;
    }
    *number = strtol(text, NULL, 10);
    return *number <= most;
}

static onelock_status parse_host(char *text, url_host *host, onelock_error *error)
{
    char *port;
    if (*text == '[') {
        char *rest = cut(++text, ']');
        if (!rest || (*rest && *rest != ':')) {
            return error_set(error, ONELOCK_INVALID,
                             "the URL's IPv6 address must look like [::1] or [::1]:PORT");
        }
        port = cut(rest, ':');
    } else {
        port = cut(text, ':');
    }
    long number = 0;
    if (port && *port && (!url_number(port, 65535, &number) || number == 0)) {
        return error_set(error, ONELOCK_INVALID, "the URL's port must be a number from 1 to 65535");
    }
    if (strpbrk(text, BLANKS)) {
        return error_set(error, ONELOCK_INVALID, "the URL's host name has a space in it");
    }
    *host = (url_host){text, (int)number};
    return decode(text) ? ONELOCK_OK : bad_escape("host", error);
}

static onelock_status parse_hosts(char *text, url *url, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (char *next; text && *text && status == ONELOCK_OK; text = next) {
        if (url->host_count == URL_HOSTS_MAX) {
            return error_set(error, ONELOCK_INVALID, "the URL has more than %d hosts", URL_HOSTS_MAX);
        }
        next = cut(text, ',');
        status = parse_host(text, &url->hosts[url->host_count++], error);
    }
    return status;
}

bool url_follows_password(const url *url, size_t index)
{
    for (const url_option *option = url->options; option < url->options + index; option++) {
        if (strcmp(option->name, "password") == 0 || strcmp(option->name, "sentinel_password") == 0) {
            return true;
        }
    }
    return false;
}

static onelock_status parse_options(char *text, url *url, onelock_error *error)
{
    for (char *next; text; text = next) {
        next = cut(text, '&');
        if (!*text) {
            continue;
        }
        char *value = cut(text, '=');
        if (url->option_count == URL_OPTIONS_MAX) {
            return error_set(error, ONELOCK_INVALID, "the URL has more than %d options", URL_OPTIONS_MAX);
        }
        bool may_be_secret = url_follows_password(url, url->option_count);
        if (!value && may_be_secret) {
            return error_set(error, ONELOCK_INVALID,
                             "the URL has an option with no value: write & in a password as %%26");
        }
        if (!value) {
            return error_set(error, ONELOCK_INVALID, "the URL's option \"%.64s\" has no value", text);
        }
        if (!decode(text) || !decode(value)) {
            return bad_escape("query", error);
        }
        if (url_get(url, text) && may_be_secret) {
            return error_set(error, ONELOCK_INVALID,
                             "the URL gives an option twice: write & in a password as %%26");
        }
        if (url_get(url, text)) {
            return error_set(error, ONELOCK_INVALID, "the URL gives the option \"%.64s\" twice", text);
        }
        url->options[url->option_count++] = (url_option){text, value};
    }
    return ONELOCK_OK;
}

static onelock_status parse_credentials(char *text, url *url, onelock_error *error)
{
    char *password = cut(text, ':');
    if (!decode(text) || (password && !decode(password))) {
        return bad_escape("user name or password", error);
    }
    url->user = *text ? text : NULL;
    url->password = password;
    return ONELOCK_OK;
}

/* `rest` follows the "://", whose last two bytes may be overwritten. */
static onelock_status parse_rest(char *rest, url *url, onelock_error *error)
{
    size_t length = strcspn(rest, "/?");
    url->stray_at = length > 0 && strchr(rest + length, '@');
    char *query = cut(rest, '?');
    char *path = rest + length;
    /* The authority moves back one byte, so that its NUL does not overwrite the path's slash. */
    char *authority = memmove(rest - 1, rest, length);
    authority[length] = '\0';
    char *at = strrchr(authority, '@');
    char *hosts = at ? at + 1 : authority;
    if (asprintf(&url->shown, "%s://%s%s", url->scheme, hosts, path) < 0) {
        url->shown = NULL;
        return error_no_memory(error);
    }
    if (url->stray_at && strchr(path, '@')) {
        return error_set(error, ONELOCK_INVALID, "the URL has an @ in its path");
    }
    url->path = path;
    onelock_status status = decode(path) ? parse_hosts(hosts, url, error) : bad_escape("path", error);
    if (status == ONELOCK_OK && at) {
        *at = '\0';
        status = parse_credentials(authority, url, error);
    }
    return status == ONELOCK_OK ? parse_options(query, url, error) : status;
}

onelock_status url_parse(const char *text, url *url, onelock_error *error)
{
    *url = (struct url){.path = ""};
    text += strspn(text, BLANKS);
    url->is_jdbc = strncasecmp(text, "jdbc:", strlen("jdbc:")) == 0 && text[strlen("jdbc:")] != '/';
    text += url->is_jdbc ? strlen("jdbc:") : 0;
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1])) {
        length--;
    }
    if (length == 0) {
        return error_set(error, ONELOCK_INVALID, "the store's URL is empty");
    }
    if (length > URL_MAX) {
        return error_set(error, ONELOCK_INVALID, "the store's URL is longer than %d bytes", URL_MAX);
    }
    size_t scheme_length = strspn(text, LETTERS DIGITS "+-._");
    if (scheme_length == 0 || strncmp(text + scheme_length, "://", 3) != 0) {
        return error_set(
            error, ONELOCK_INVALID,
            "the store's URL must start with a scheme, as in file:///var/lib/locks or redis://host:6379");
    }
    url->text = strndup(text, length);
    if (!url->text) {
        return error_no_memory(error);
    }
    url->text_size = length;
    for (size_t i = 0; i < length; i++) {
        char byte = url->text[i];
        if ((unsigned char)byte < ' ') {
            return error_set(error, ONELOCK_INVALID,
                             "the store's URL has a line break or control character in it");
        }
        if (i < scheme_length && byte >= 'A' && byte <= 'Z') {
            url->text[i] = (char)(byte - 'A' + 'a');
        }
    }
    url->text[scheme_length] = '\0';
    url->scheme = url->text;
    return parse_rest(url->text + scheme_length + 3, url, error);
}

void url_free(url *url)
{
    if (url->text) {
        explicit_bzero(url->text, url->text_size);
    }
    free(url->text);
    free(url->shown);
}

const char *url_get(const url *url, const char *name)
{
    for (size_t i = 0; i < url->option_count; i++) {
        if (strcmp(url->options[i].name, name) == 0) {
            return url->options[i].value;
        }
    }
    return NULL;
}
