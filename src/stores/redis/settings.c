#include "stores/redis/settings.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

enum {
    SERVER_PORT = 6379,
    SENTINEL_PORT = 26379,
    DATABASE_MAX = 999999999,
    REPLICAS_MAX = 100,
    PASSWORD_MAX = 4096,
    SOCKET_PATH_MAX = sizeof(struct sockaddr_un){0}.sun_path - 1
};

static bool is_unix_socket(const url *url)
{
    return strstr(url->scheme, "unix");
}

address settings_address(const settings *settings, const url *url, size_t index)
{
    url_host host = index < url->host_count ? url->hosts[index] : (url_host){"", 0};
    const char *name = is_unix_socket(url) ? url->path : *host.name ? host.name : "localhost";
    int default_port = settings->deployment == SENTINEL ? SENTINEL_PORT : SERVER_PORT;
    return address_of(name, host.port ? host.port : default_port);
}

static onelock_status check_hosts(const settings *settings, const url *url, onelock_error *error)
{
    if (settings->deployment == ONE_SERVER && url->host_count > 1) {
        return error_set(error, ONELOCK_INVALID,
                         "%s:// takes one host: several are for redis+sentinel:// and redis+cluster://",
                         url->scheme);
    }
    if (is_unix_socket(url) && (url->host_count || strlen(url->path) < 2)) {
        return error_set(error, ONELOCK_INVALID, "%s:// needs a socket's absolute path: %s:///run/redis.sock",
                         url->scheme, url->scheme);
    }
    address first = settings_address(settings, url, 0);
    if (*first.host == '/' && strlen(first.host) > SOCKET_PATH_MAX) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %d bytes", SOCKET_PATH_MAX);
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
    const char *path = is_unix_socket(url) ? "" : url->path + (*url->path == '/');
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

static onelock_status copy_credentials(login *login, const char *user, const char *password,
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
        status = copy_credentials(&settings->sentinel_login, user, path ? line : password, error);
    }
    explicit_bzero(line, sizeof line);
    return status;
}

onelock_status settings_read(settings *settings, const driver_setup *setup, onelock_error *error)
{
    const url *url = setup->url;
    deployment deployment = strstr(url->scheme, "+sentinel")  ? SENTINEL
                            : strstr(url->scheme, "+cluster") ? CLUSTER
                                                              : ONE_SERVER;
    *settings = (struct settings){deployment, setup->identity, setup->callbacks, .timeout = setup->timeout};
    const char *replicas = url_get(url, "replicas");
    if (replicas && !url_number(replicas, REPLICAS_MAX, &settings->replicas)) {
        return error_set(error, ONELOCK_INVALID, "the option replicas must be a number from 0 to %d",
                         REPLICAS_MAX);
    }
    /* As in redis-cli, a single word before the @ is the password. */
    bool is_single_word = url->user && !url->password && !setup->password;
    const char *user = is_single_word ? NULL : url->user;
    const char *password = is_single_word ? url->user : setup->password;
    onelock_status status = check_hosts(settings, url, error);
    status = status == ONELOCK_OK ? read_path(settings, url, error) : status;
    status = status == ONELOCK_OK ? copy_credentials(&settings->login, user, password, error) : status;
    status = status == ONELOCK_OK ? read_sentinel_login(settings, url, error) : status;
    status = status == ONELOCK_OK ? stream_settings_new(url, NULL, &settings->login.tls, error) : status;
    settings->sentinel_login.tls = settings->login.tls;
    return status;
}

static void free_credentials(login *login)
{
    if (login->password) {
        explicit_bzero(login->password, strlen(login->password));
    }
    free(login->password);
    free(login->user);
}

void settings_free(settings *settings)
{
    free_credentials(&settings->login);
    free_credentials(&settings->sentinel_login);
    free(settings->primary_name);
    stream_settings_free(settings->login.tls);
}
