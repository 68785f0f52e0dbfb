/* From a postgres:// URL to libpq's keywords. */
#include "stores/postgres/connection.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define DEFAULT_PORT "5432"

enum {
    OWN_OPTIONS = 4 /* the rest go to libpq as they are */
};

const char *const dialect_options[] = {"method",
                                       "describe",
                                       "schema",
                                       "passfile",
                                       "host",
                                       "hostaddr",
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
                                       "sslcrldir",
                                       "ssl_min_protocol_version",
                                       "ssl_max_protocol_version",
                                       "requirepeer",
                                       "krbsrvname",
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
        if (path && strcmp(path, "system") != 0 && check_readable(files[i], path, error) != ONELOCK_OK) {
            return ONELOCK_INVALID;
        }
    }
    return ONELOCK_OK;
}

/* libpq takes several hosts, and their ports, as two lists. */
static void add_host_lists(const url *url, sql_settings *settings)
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
    settings_add(settings, "port", url_get(url, "port") && !strpbrk(ports, "123456789") ? NULL : ports);
}

/* libpq prints a warning about a file that others can read, and a library must print nothing. */
static onelock_status add_password_file(const url *url, sql_settings *settings, onelock_error *error)
{
    const char *named = url_get(url, "passfile");
    const char *home = secure_getenv("HOME");
    char in_home[PATH_MAX];
    snprintf(in_home, sizeof in_home, "%s/.pgpass", home ? home : "");
    const char *path = named ? named : secure_getenv("PGPASSFILE");
    path = path && *path ? path : in_home;
    struct stat file;
    bool is_usable = stat(path, &file) == 0 && S_ISREG(file.st_mode) && !(file.st_mode & (S_IRWXG | S_IRWXO));
    if (named && !is_usable) {
        return error_set(error, ONELOCK_INVALID,
                         "the URL's passfile, %.200s, must be a file that only its owner can use: chmod 600",
                         named);
    }
    settings_add(settings, "passfile", is_usable ? path : "/dev/null/none");
    return ONELOCK_OK;
}

static onelock_status read_schema(const url *url, sql_settings *settings, onelock_error *error)
{
    const char *schema = url_get(url, "schema");
    /* The server would truncate a longer name. pg_temp means a different schema on each connection. */
    if (schema && (!*schema || strlen(schema) > SCHEMA_LENGTH_MAX || strncmp(schema, "pg_", 3) == 0)) {
        return error_set(error, ONELOCK_INVALID,
                         "the URL's schema must be 1 to %d bytes, and not start with pg_", SCHEMA_LENGTH_MAX);
    }
    snprintf(settings->schema, sizeof settings->schema, "%s", schema ? schema : "");
    return ONELOCK_OK;
}

/* What libpq's variables or a service file give, where that is not what it has built in; or NULL. */
static const char *environment_value(const PQconninfoOption *defaults, const char *name)
{
    for (const PQconninfoOption *each = defaults; each->keyword; each++) {
        if (strcmp(each->keyword, name) == 0 && each->val && *each->val) {
            return each->compiled && strcmp(each->val, each->compiled) == 0 ? NULL : each->val;
        }
    }
    return NULL;
}

/* A URL that names a host means the same server and database in every environment. A URL with no host leaves
 * them to the environment. The environment is read once, so that a later change does not affect the
 * handle. */
static onelock_status add_environment(const PQconninfoOption *defaults, sql_settings *settings,
                                      onelock_error *error)
{
    static const struct {
        const char *name;
        const char *variable;
    } deciding[] = {
        {"host", "PGHOST"}, {"hostaddr", "PGHOSTADDR"}, {"port", "PGPORT"}, {"dbname", "PGDATABASE"}};
    const char *host = settings_get(settings, settings_get(settings, "host") ? "host" : "hostaddr");
    for (size_t i = host ? 1 : 0; i < sizeof deciding / sizeof *deciding; i++) {
        const char *name = deciding[i].name;
        const char *value = settings_get(settings, name) ? NULL : environment_value(defaults, name);
        bool repeats_host = value && host && strcmp(name, "hostaddr") == 0 && strcmp(value, host) == 0;
        if (!value || repeats_host) {
            continue;
        }
        if (host) {
            return error_set(
                error, ONELOCK_INVALID,
                "%s%s sets %s=%.100s, so this URL would mean other locks here than elsewhere: unset it, "
                "or put that in the URL",
                deciding[i].variable, getenv("PGSERVICE") ? " or PGSERVICE" : "", name, value);
        }
        settings_add(settings, name, value);
        settings->environment_variable = deciding[i].variable;
    }
    const char *options = settings_get(settings, "options") ? NULL : environment_value(defaults, "options");
    settings_add(settings, "options", options);
    settings->search_path_from_environment =
        options && !*settings->schema &&
        (strcasestr(options, "search_path") || strcasestr(options, "search-path"));
    if (settings->search_path_from_environment) {
        settings->environment_variable = "PGOPTIONS";
    }
    settings->has_default_database = !settings_get(settings, "dbname");
    return ONELOCK_OK;
}

/* ---- Splitting libpq's lists of hosts, addresses and ports into the hosts that we try ---- */

/* A copy of the setting, or of what libpq takes from its variables or a service file. NULL when out of
 * memory. */
static char *copy_list(const sql_settings *settings, const PQconninfoOption *defaults, const char *name)
{
    const char *value = settings_get(settings, name);
    for (; !value && defaults->keyword; defaults++) {
        value = strcmp(defaults->keyword, name) == 0 ? defaults->val : NULL;
    }
    return strdup(value ? value : "");
}

static size_t count_items(const char *list)
{
    size_t count = *list != '\0';
    for (; *list; list++) {
        count += *list == ',';
    }
    return count;
}

static const char *next_item(char **list)
{
    return *list ? strsep(list, ",") : "";
}

static onelock_status add_each_host(sql_settings *settings, char *names, char *addresses, char *ports,
                                    onelock_error *error)
{
    size_t count = *addresses ? count_items(addresses) : *names ? count_items(names) : 1;
    bool has_one_port = count_items(ports) <= 1;
    if ((*names && count_items(names) != count) || (!has_one_port && count_items(ports) != count)) {
        return error_set(error, ONELOCK_INVALID,
                         "the lists of hosts, addresses and ports differ in length: check the URL, PGHOST, "
                         "PGHOSTADDR and PGPORT");
    }
    onelock_status status = ONELOCK_OK;
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        const char *name = next_item(&names);
        const char *address = next_item(&addresses);
        const char *port = has_one_port ? ports : next_item(&ports);
        /* No host at all is libpq's default socket. */
        bool is_socket = !*address && (!*name || *name == '/' || *name == '@');
        const char *connect_to = *address ? address : name;
        status = settings_add_host(settings, name, is_socket ? NULL : connect_to, *port ? port : DEFAULT_PORT,
                                   error);
    }
    return status;
}

static onelock_status add_hosts(const PQconninfoOption *defaults, sql_settings *settings,
                                onelock_error *error)
{
    char *names = copy_list(settings, defaults, "host");
    char *addresses = copy_list(settings, defaults, "hostaddr");
    char *ports = copy_list(settings, defaults, "port");
    onelock_status status = names && addresses && ports
                                ? add_each_host(settings, names, addresses, ports, error)
                                : error_no_memory(error);
    free(names);
    free(addresses);
    free(ports);
    return status;
}

static onelock_status add_environment_and_hosts(sql_settings *settings, onelock_error *error)
{
    /* A setting that is missing for lack of memory must not be taken from the environment. */
    PQconninfoOption *defaults = settings->out_of_memory ? NULL : PQconndefaults();
    if (!defaults) {
        return error_no_memory(error);
    }
    onelock_status status = add_environment(defaults, settings, error);
    if (status == ONELOCK_OK) {
        status = add_hosts(defaults, settings, error);
    }
    PQconninfoFree(defaults);
    return status;
}

onelock_status read_settings(const driver_setup *setup, sql_settings *settings, onelock_error *error)
{
    const url *url = setup->url;
    add_host_lists(url, settings);
    settings_add(settings, "user", url->user);
    settings_add(settings, "password", setup->password);
    settings_add(settings, "dbname", url->path + (*url->path == '/'));
    for (const char *const *name = dialect_options + OWN_OPTIONS; *name; name++) {
        if (url_get(url, *name) && settings_get(settings, *name)) {
            return error_set(error, ONELOCK_INVALID, "the URL gives its %s in two ways: keep one", *name);
        }
        settings_add(settings, *name, url_get(url, *name));
    }
    onelock_status status = read_schema(url, settings, error);
    if (status != ONELOCK_OK || (status = add_environment_and_hosts(settings, error)) != ONELOCK_OK) {
        return status;
    }
    settings_add(settings, "client_encoding", "UTF8");
    const char *host = settings_get(settings, "host");
    if (host && strchr(host, ',')) {
        settings_add(settings, "target_session_attrs", "read-write");
    }
    status = add_password_file(url, settings, error);
    return status == ONELOCK_OK ? check_tls(url, error) : status;
}
