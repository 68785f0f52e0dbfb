#include "stores/redis/settings.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

enum {
    SERVER_PORT = 6379,
    SENTINEL_PORT = 26379,
    DATABASE_MAX = 999999999,
    REPLICAS_MAX = 100,
    PASSWORD_MAX = 4096
};

const char *const redis_options[] = {
    "db", "replicas", "sentinel_username", "sentinel_password", "sentinel_password_file", TLS_OPTIONS, NULL};

static bool names_socket(const url *url)
{
    return strstr(url->scheme, "unix");
}

url_host settings_host(const settings *settings, const url *url, size_t index)
{
    url_host host = index < url->host_count ? url->hosts[index] : (url_host){"", 0};
    host.name = names_socket(url) ? url->path : *host.name ? host.name : "localhost";
    host.port = host.port ? host.port : settings->deployment == SENTINEL ? SENTINEL_PORT : SERVER_PORT;
    return host;
}

static onelock_status check_hosts(const settings *settings, const url *url, onelock_error *error)
{
    if (settings->deployment == ONE_SERVER && url->host_count > 1) {
        return error_set(error, ONELOCK_INVALID,
                         "%s:// takes one host: several are for redis+sentinel:// and redis+cluster://",
                         url->scheme);
    }
    if (names_socket(url) && (url->host_count || strlen(url->path) < 2)) {
        return error_set(error, ONELOCK_INVALID, "%s:// needs a socket's absolute path: %s:///run/redis.sock",
                         url->scheme, url->scheme);
    }
    const char *host = settings_host(settings, url, 0).name;
    if (*host == '/' && strlen(host) >= sizeof(struct sockaddr_un){0}.sun_path) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %zu bytes",
                         sizeof(struct sockaddr_un){0}.sun_path - 1);
    }
    return ONELOCK_OK;
}

static onelock_status read_database(settings *settings, const char *in_path, const char *in_query,
                                    onelock_error *error)
{
    const char *database = *in_path ? in_path : in_query;
    long number = 0;
    if (*in_path && in_query) {
        return error_set(error, ONELOCK_INVALID, "the URL gives the database in two ways: keep one");
    }
    if (database && !url_number(database, DATABASE_MAX, &number)) {
        return error_set(error, ONELOCK_INVALID,
                         "the URL's database must be a number, as in redis://host:6379/0");
    }
    snprintf(settings->login.database, sizeof settings->login.database, "%.0d", (int)number);
    return ONELOCK_OK;
}

static onelock_status read_path(settings *settings, const url *url, onelock_error *error)
{
    const char *path = names_socket(url) ? "" : url->path + (*url->path == '/');
    if (settings->deployment == SENTINEL) {
        size_t length = strcspn(path, "/");
        if (length == 0) {
            return error_set(error, ONELOCK_INVALID, "%s:// needs the primary's name: %s://HOSTS/mymaster",
                             url->scheme, url->scheme);
        }
        settings->primary_name = strndup(path, length);
        if (!settings->primary_name) {
            return error_no_memory(error);
        }
        path += length + (path[length] == '/');
    }
    return read_database(settings, path, url_get(url, "db"), error);
}

static onelock_status keep_credentials(login *login, const char *user, const char *password,
                                       onelock_error *error)
{
    password = user && !password ? "" : password;
    if ((user && !(login->user = strdup(user))) || (password && !(login->password = strdup(password)))) {
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

static onelock_status read_first_line(const char *path, char line[PASSWORD_MAX], onelock_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_format(error, ONELOCK_INVALID, errno, "cannot read %.200s", path);
        return ONELOCK_INVALID;
    }
    /* A buffer would keep a copy of the password. */
    setvbuf(file, NULL, _IONBF, 0);
    size_t length = fgets(line, PASSWORD_MAX, file) ? strcspn(line, "\r\n") : 0;
    line[length] = '\0';
    fclose(file);
    if (length == PASSWORD_MAX - 1) {
        return error_set(error, ONELOCK_INVALID, "the password in %.200s is longer than %d bytes", path,
                         PASSWORD_MAX - 2);
    }
    return *line ? ONELOCK_OK
                 : error_set(error, ONELOCK_INVALID, "%.200s has no password on its first line", path);
}

static onelock_status read_sentinel_login(settings *settings, const url *url, onelock_error *error)
{
    const char *user = url_get(url, "sentinel_username");
    const char *password = url_get(url, "sentinel_password");
    const char *path = url_get(url, "sentinel_password_file");
    if (settings->deployment != SENTINEL && (user || password || path)) {
        return error_set(error, ONELOCK_INVALID, "the sentinel_ options are for redis+sentinel://, not %s://",
                         url->scheme);
    }
    if (password && path) {
        return error_set(error, ONELOCK_INVALID,
                         "the URL gives the sentinels' password in two ways: keep one");
    }
    char line[PASSWORD_MAX];
    onelock_status status = path ? read_first_line(path, line, error) : ONELOCK_OK;
    if (status == ONELOCK_OK) {
        status = keep_credentials(&settings->sentinel_login, user, path ? line : password, error);
    }
    explicit_bzero(line, sizeof line);
    return status;
}

onelock_status settings_read(settings *settings, const driver_setup *setup, onelock_error *error)
{
    const url *url = setup->url;
    *settings = (struct settings){strstr(url->scheme, "+sentinel")  ? SENTINEL
                                  : strstr(url->scheme, "+cluster") ? CLUSTER
                                                                    : ONE_SERVER,
                                  .replicas = 0};
    const char *replicas = url_get(url, "replicas");
    if (replicas && !url_number(replicas, REPLICAS_MAX, &settings->replicas)) {
        return error_set(error, ONELOCK_INVALID, "the option replicas must be a number from 0 to %d",
                         REPLICAS_MAX);
    }
    onelock_status status = check_hosts(settings, url, error);
    if (status == ONELOCK_OK) {
        status = read_path(settings, url, error);
    }
    if (status == ONELOCK_OK) {
        /* As for redis-cli, a lone word before the @ is the password. */
        bool lone = url->user && !url->password && !setup->password;
        status = keep_credentials(&settings->login, lone ? NULL : url->user,
                                  lone ? url->user : setup->password, error);
    }
    if (status == ONELOCK_OK) {
        status = read_sentinel_login(settings, url, error);
    }
    if (status == ONELOCK_OK) {
        status = stream_settings_new(url, NULL, &settings->stream, error);
    }
    settings->login.stream = settings->sentinel_login.stream = settings->stream;
    return status;
}

static void forget_credentials(login *login)
{
    if (login->password) {
        explicit_bzero(login->password, strlen(login->password));
    }
    free(login->password);
    free(login->user);
}

void settings_free(settings *settings)
{
    forget_credentials(&settings->login);
    forget_credentials(&settings->sentinel_login);
    free(settings->primary_name);
    stream_settings_free(settings->stream);
}
