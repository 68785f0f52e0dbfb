#include "stores/sql/settings.h"

#include "base/error.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

void settings_free(sql_settings *settings)
{
    for (sql_host *host = settings->hosts; host < settings->hosts + settings->host_count; host++) {
        free(host->name);
        free(host->port);
        endpoint_free(host->endpoint);
    }
    for (size_t i = 0; i < settings->count; i++) {
        explicit_bzero(settings->values[i], strlen(settings->values[i]));
        free(settings->values[i]);
    }
}

void settings_add(sql_settings *settings, const char *name, const char *value)
{
    if (!value || !*value || settings_get(settings, name)) {
        return;
    }
    assert(settings->count < SETTINGS_MAX);
    char *copy = strdup(value);
    settings->out_of_memory |= !copy;
    if (copy) {
        settings->names[settings->count] = name;
        settings->values[settings->count++] = copy;
    }
}

const char *settings_get(const sql_settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++) {
        if (strcmp(settings->names[i], name) == 0) {
            return settings->values[i];
        }
    }
    return NULL;
}

onelock_status settings_add_host(sql_settings *settings, const char *name, const char *connect_to,
                                 const char *port, onelock_error *error)
{
    size_t longest = sizeof(struct sockaddr_un){0}.sun_path - 1;
    if (!connect_to && strlen(name) > longest) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %zu bytes", longest);
    }
    if (settings->host_count == URL_HOSTS_MAX) {
        return error_set(error, ONELOCK_INVALID, "a store has at most %d hosts", URL_HOSTS_MAX);
    }
    sql_host *host = &settings->hosts[settings->host_count++];
    host->name = strdup(name);
    host->port = strdup(port);
    host->endpoint = connect_to ? endpoint_new(connect_to, 0) : NULL;
    return host->name && host->port && (host->endpoint || !connect_to) ? ONELOCK_OK : error_no_memory(error);
}

onelock_status check_readable(const char *option, const char *path, onelock_error *error)
{
    if (path && access(path, R_OK) != 0) {
        error_format(error, ONELOCK_INVALID, errno, "cannot read the URL's %s, %.200s", option, path);
        return ONELOCK_INVALID;
    }
    return ONELOCK_OK;
}

int choice_index(const char *value, const char *const *choices)
{
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(value, choices[i]) == 0) {
            return i;
        }
    }
    return -1;
}
