#include "stores/sql/settings.h"

#include "base/error.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

sql_settings *settings_new(void)
{
    sql_settings *settings = calloc(1, sizeof *settings);
    if (settings) {
        pthread_mutex_init(&settings->mutex, NULL);
    }
    return settings;
}

void settings_drop(sql_settings *settings)
{
    if (!settings) {
        return;
    }
    for (sql_host *host = settings->hosts; host < settings->hosts + settings->host_count; host++) {
        free(host->name);
        free(host->port);
        endpoint_free(host->endpoint);
    }
    pthread_mutex_destroy(&settings->mutex);
    for (size_t i = 0; i < settings->count; i++) {
        explicit_bzero(settings->values[i], strlen(settings->values[i]));
        free(settings->values[i]);
    }
    free(settings);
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

onelock_status settings_add_host(sql_settings *settings, const char *name, const char *reached_at,
                                 const char *port, onelock_error *error)
{
    size_t longest = sizeof(struct sockaddr_un){0}.sun_path - 1;
    if (!reached_at && strlen(name) > longest) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %zu bytes", longest);
    }
    if (settings->host_count == URL_HOSTS_MAX) {
        return error_set(error, ONELOCK_INVALID, "a store has at most %d hosts", URL_HOSTS_MAX);
    }
    sql_host *host = &settings->hosts[settings->host_count++];
    host->name = strdup(name);
    host->port = strdup(port);
    host->endpoint = reached_at ? endpoint_new(reached_at, 0) : NULL;
    return host->name && host->port && (host->endpoint || !reached_at) ? ONELOCK_OK : error_no_memory(error);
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
