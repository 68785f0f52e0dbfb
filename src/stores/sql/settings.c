#include "stores/sql/settings.h"

#include "base/error.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

sql_settings *settings_new(void)
{
    sql_settings *settings = calloc(1, sizeof *settings);
    return settings ? settings_share(settings) : NULL;
}

sql_settings *settings_share(sql_settings *settings)
{
    settings->users++;
    return settings;
}

void settings_drop(sql_settings *settings)
{
    if (!settings || --settings->users > 0) {
        return;
    }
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

onelock_status settings_note_host(sql_settings *settings, const char *host, onelock_error *error)
{
    size_t longest = sizeof(struct sockaddr_un){0}.sun_path - 1;
    if (*host == '/' && strlen(host) > longest) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %zu bytes", longest);
    }
    struct in6_addr address;
    settings->needs_lookup |=
        *host != '/' && inet_pton(AF_INET, host, &address) != 1 && inet_pton(AF_INET6, host, &address) != 1;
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
