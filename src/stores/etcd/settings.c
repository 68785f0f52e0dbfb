#include "stores/etcd/settings.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    DEFAULT_PORT = 2379
};

/* The first three have the names of etcdctl's flags. */
const char *const etcd_options[] = {"cacert", "cert", "key", "sni", NULL};

static onelock_status add_member(settings *settings, url_host host, onelock_error *error)
{
    bool is_socket = host.name[0] == '/';
    size_t max_length = is_socket ? sizeof(struct sockaddr_un){0}.sun_path - 1 : HOST_NAME_LENGTH_MAX;
    if (!host.name[0] || strlen(host.name) > max_length) {
        return error_set(error, ONELOCK_INVALID, "each of the URL's hosts must have from 1 to %zu bytes",
                         max_length);
    }
    if (!is_socket && strpbrk(host.name, "/?#@[]\\")) {
        return error_set(error, ONELOCK_INVALID, "the URL's hosts must look like HOST:PORT,HOST:PORT");
    }
    int port = host.port ? host.port : DEFAULT_PORT;
    const char *name = is_socket ? "localhost" : host.name;
    member *member = &settings->members[settings->member_count++];
    snprintf(member->host, sizeof member->host, "%s", name);
    snprintf(member->address, sizeof member->address, strchr(name, ':') ? "[%s]:%d" : "%s:%d", name, port);
    member->endpoint = endpoint_new(host.name, port);
    return member->endpoint ? ONELOCK_OK : error_no_memory(error);
}

/* Each new connection reads the file, and the working directory may change. Symbolic links are not resolved,
 * because certificates are often renewed by changing a link. */
static char *absolute_path(const char *given)
{
    char *directory = *given == '/' ? strdup("") : getcwd(NULL, 0);
    char *path;
    if (!directory || asprintf(&path, "%s%s%s", directory, *directory ? "/" : "", given) < 0) {
        path = NULL;
    }
    free(directory);
    return path;
}

static onelock_status read_tls(settings *settings, const url *url, onelock_error *error)
{
    if (url_get(url, "key") && !url_get(url, "cert")) {
        return error_set(error, ONELOCK_INVALID, "the URL has key= without cert=");
    }
    struct url *tls_options = &settings->tls_options;
    for (const char *const *option = etcd_options; *option; option++) {
        const char *given = url_get(url, *option);
        if (!given) {
            continue;
        }
        bool is_file = strcmp(*option, "sni") != 0;
        if (is_file && access(given, R_OK) != 0) {
            error_format(error, ONELOCK_INVALID, errno, "cannot read the URL's %s, \"%.200s\"", *option,
                         given);
            return ONELOCK_INVALID;
        }
        char *value = is_file ? absolute_path(given) : strdup(given);
        if (!value) {
            return error_no_memory(error);
        }
        tls_options->options[tls_options->option_count++] = (url_option){*option, value};
    }
    settings->tls = strcmp(url->scheme, "etcds") == 0 || tls_options->option_count > 0;
    return ONELOCK_OK;
}

onelock_status etcd_settings_read(settings *settings, const url *url, const char *password,
                                  onelock_error *error)
{
    *settings = (struct settings){0};
    if (url->path[0] && url->path[1]) {
        return error_set(error, ONELOCK_INVALID,
                         "an etcd:// URL has no path: to keep the locks under one, use ?prefix=/PATH/");
    }
    if (!url->user != !password) {
        return error_set(error, ONELOCK_INVALID, "etcd needs both a user and a password, or neither");
    }
    if (password) {
        settings->user = strdup(url->user);
        settings->password = strdup(password);
        if (!settings->user || !settings->password) {
            return error_no_memory(error);
        }
    }
    onelock_status status = read_tls(settings, url, error);
    if (status == ONELOCK_OK && url->host_count == 0) {
        return add_member(settings, (url_host){"localhost", 0}, error);
    }
    for (size_t i = 0; i < url->host_count && status == ONELOCK_OK; i++) {
        status = add_member(settings, url->hosts[i], error);
    }
    return status;
}

void etcd_settings_free(settings *settings)
{
    for (size_t i = 0; i < settings->member_count; i++) {
        endpoint_free(settings->members[i].endpoint);
    }
    if (settings->password) {
        explicit_bzero(settings->password, strlen(settings->password));
    }
    free(settings->password);
    free(settings->user);
    for (size_t i = 0; i < settings->tls_options.option_count; i++) {
        free((char *)settings->tls_options.options[i].value);
    }
}
