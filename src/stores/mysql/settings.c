/* From a mysql:// URL to its settings. */
#include "stores/mysql/connection.h"

#include <stdio.h>

const char *const dialect_options[] = {"method",   "describe", "socket",  "unix_socket", "ssl-mode",
                                       "ssl_mode", "ssl-ca",   "ssl_ca",  "ssl-capath",  "ssl_capath",
                                       "ssl-cert", "ssl_cert", "ssl-key", "ssl_key",     NULL};

static const char *const tls_modes[] = {"disabled",  "preferred",       "required",
                                        "verify_ca", "verify_identity", NULL};

tls_mode tls_mode_of(const sql_settings *settings)
{
    const char *mode = settings_get(settings, "ssl-mode");
    if (mode) {
        return (tls_mode)choice_index(mode, tls_modes);
    }
    if (settings_get(settings, "ssl-ca") || settings_get(settings, "ssl-capath")) {
        return TLS_VERIFY_IDENTITY;
    }
    if (settings_get(settings, "ssl-cert")) {
        return TLS_REQUIRED;
    }
    return settings_get(settings, "socket") ? TLS_DISABLED : TLS_PREFERRED;
}

/* Takes an option by either of its spellings. */
static onelock_status copy_option(const url *url, sql_settings *settings, const char *name, const char *alias,
                                  onelock_error *error)
{
    if (url_get(url, name) && url_get(url, alias)) {
        return error_set(error, ONELOCK_INVALID, "the URL gives both %s and %s: keep one", name, alias);
    }
    const char *value = url_get(url, url_get(url, name) ? name : alias);
    if (value && !*value) {
        return error_set(error, ONELOCK_INVALID, "the URL's option %s is empty", name);
    }
    settings_add(settings, name, value);
    return ONELOCK_OK;
}

static onelock_status read_tls(const url *url, sql_settings *settings, onelock_error *error)
{
    static const char *const files[][2] = {
        {"ssl-ca", "ssl_ca"}, {"ssl-capath", "ssl_capath"}, {"ssl-cert", "ssl_cert"}, {"ssl-key", "ssl_key"}};
    bool has_file = false;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (copy_option(url, settings, files[i][0], files[i][1], error) != ONELOCK_OK) {
            return ONELOCK_INVALID;
        }
        const char *path = settings_get(settings, files[i][0]);
        if (check_readable(files[i][0], path, error) != ONELOCK_OK) {
            return ONELOCK_INVALID;
        }
        has_file |= path != NULL;
    }
    if (copy_option(url, settings, "ssl-mode", "ssl_mode", error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    const char *mode = settings_get(settings, "ssl-mode");
    if (mode && choice_index(mode, tls_modes) < 0) {
        return error_set(
            error, ONELOCK_INVALID,
            "the URL's ssl-mode must be disabled, preferred, required, verify_ca or verify_identity");
    }
    if (has_file && tls_mode_of(settings) == TLS_DISABLED) {
        return error_set(error, ONELOCK_INVALID, "the URL names a file for TLS, which its ssl-mode disables");
    }
    if (tls_mode_of(settings) == TLS_VERIFY_CA && !settings_get(settings, "ssl-ca") &&
        !settings_get(settings, "ssl-capath")) {
        return error_set(error, ONELOCK_INVALID, "ssl-mode=verify_ca needs ssl-ca=FILE");
    }
    return ONELOCK_OK;
}

static onelock_status read_address(const url *url, sql_settings *settings, onelock_error *error)
{
    if (url->host_count > 1) {
        return error_set(error, ONELOCK_INVALID, "%s:// takes one host", url->scheme);
    }
    if (copy_option(url, settings, "socket", "unix_socket", error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    const char *host = url->host_count && *url->hosts[0].name ? url->hosts[0].name : "localhost";
    const char *socket = settings_get(settings, "socket");
    if (socket && (*socket != '/' || strcmp(host, "localhost") != 0)) {
        return error_set(error, ONELOCK_INVALID,
                         "socket= takes an absolute path, and no host but localhost: "
                         "%s:///DB?socket=/run/mysqld/mysqld.sock",
                         url->scheme);
    }
    char port[12];
    snprintf(port, sizeof port, "%d",
             url->host_count && url->hosts[0].port ? url->hosts[0].port : MARIADB_PORT);
    settings_add(settings, "socket", *host == '/' ? host : NULL);
    socket = settings_get(settings, "socket");
    return settings_add_host(settings, socket ? socket : host, socket ? NULL : host, port, error);
}

onelock_status read_settings(const driver_setup *setup, sql_settings *settings, onelock_error *error)
{
    const url *url = setup->url;
    const char *database = url->path + (*url->path == '/');
    const char *method = url_get(url, "method");
    if (strchr(database, '/')) {
        return error_set(error, ONELOCK_INVALID,
                         "the URL's path must be one database's name; a socket goes in socket=");
    }
    if (!*database && method && strcasecmp(method, "table") == 0) {
        return error_set(error, ONELOCK_INVALID, "method=table needs a database, as in %s://HOST/DATABASE",
                         url->scheme);
    }
    settings_add(settings, "database", database);
    settings_add(settings, "user", url->user);
    settings_add(settings, "password", setup->password);
    onelock_status status = read_address(url, settings, error);
    return status == ONELOCK_OK ? read_tls(url, settings, error) : status;
}
