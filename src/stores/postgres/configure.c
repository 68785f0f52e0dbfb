/* From a postgres:// URL to libpq's keywords. */
#include "base/error.h"
#include "stores/postgres/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* All but the first are libpq's own. */
const char *const dialect_options[] = {"method",
                                       "host",
                                       "port",
                                       "user",
                                       "dbname",
                                       "options",
                                       "application_name",
                                       "target_session_attrs",
                                       "sslmode",
                                       "sslrootcert",
                                       "sslcert",
                                       "sslkey",
                                       "sslcrl",
                                       "sslsni",
                                       "channel_binding",
                                       "gssencmode",
                                       NULL};

static onelock_status check_tls(const url *url, onelock_error *error)
{
    static const char *const modes[] = {"disable",   "allow",       "prefer", "require",
                                        "verify-ca", "verify-full", NULL};
    const char *mode = url_get(url, "sslmode");
    if (mode && choice_index(mode, modes) < 0) {
        return error_set(
            error, ONELOCK_INVALID,
            "the URL's sslmode must be disable, allow, prefer, require, verify-ca or verify-full");
    }
    const char *authority = url_get(url, "sslrootcert");
    if (authority && strcmp(authority, "system") == 0 && PQlibVersion() < 160000) {
        return error_set(error, ONELOCK_UNSUPPORTED,
                         "sslrootcert=system needs libpq 16, and this one would verify nothing: name a file");
    }
    /* libpq goes on without some of these when they are missing. */
    static const char *const files[] = {"sslrootcert", "sslcert", "sslkey", "sslcrl"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const char *path = url_get(url, files[i]);
        if (path && strcmp(path, "system") != 0 && access(path, R_OK) != 0) {
            error_format(error, ONELOCK_INVALID, errno, "cannot read the URL's %s, %.200s", files[i], path);
            return ONELOCK_INVALID;
        }
    }
    return ONELOCK_OK;
}

/* libpq takes several hosts, and their ports, as two lists. */
static void add_hosts(const url *url, sql_settings *settings)
{
    char hosts[URL_MAX + URL_HOSTS_MAX] = "";
    char ports[URL_HOSTS_MAX * sizeof "65535,"] = "";
    char *hosts_end = hosts;
    char *ports_end = ports;
    for (size_t i = 0; i < url->host_count; i++) {
        hosts_end = stpcpy(stpcpy(hosts_end, i > 0 ? "," : ""), url->hosts[i].name);
        ports_end = stpcpy(ports_end, i > 0 ? "," : "");
        if (url->hosts[i].port) {
            ports_end += snprintf(ports_end, sizeof "65535", "%hu", (unsigned short)url->hosts[i].port);
        }
    }
    settings_add(settings, "host", hosts);
    settings_add(settings, "port", ports);
}

onelock_status link_configure(const driver_setup *setup, sql_settings *settings, onelock_error *error)
{
    const url *url = setup->url;
    add_hosts(url, settings);
    settings_add(settings, "user", url->user);
    settings_add(settings, "password", setup->password);
    settings_add(settings, "dbname", url->path + (*url->path == '/'));
    for (const char *const *name = dialect_options + 1; *name; name++) {
        if (url_get(url, *name) && settings_get(settings, *name)) {
            return error_set(error, ONELOCK_INVALID, "the URL gives its %s in two ways: keep one", *name);
        }
        settings_add(settings, *name, url_get(url, *name));
    }
    settings_add(settings, "client_encoding", "UTF8");
    /* No such file can exist. libpq would print a warning of a ~/.pgpass that others can read. */
    settings_add(settings, "passfile", "/dev/null/none");
    const char *host = settings_get(settings, "host");
    if (host && strchr(host, ',')) {
        settings_add(settings, "target_session_attrs", "read-write");
    }
    onelock_status status = list_hosts(settings, error);
    return status == ONELOCK_OK ? check_tls(url, error) : status;
}
