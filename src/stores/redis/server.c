#include "stores/redis/server.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

enum {
    DEFAULT_PORT = 6379,
    DATABASE_MAX = 999999999
};

static onelock_status read_address(server *server, const url *url, const char **database,
                                   onelock_error *error)
{
    const char *host = url->host_count && *url->hosts[0].name ? url->hosts[0].name : "localhost";
    int port = url->host_count && url->hosts[0].port ? url->hosts[0].port : DEFAULT_PORT;
    const char *path = url->path + (*url->path == '/');
    *database = url_get(url, "db");
    if (url->host_count > 1) {
        return error_set(error, ONELOCK_INVALID, "%s:// takes one host", url->scheme);
    }
    if (strstr(url->scheme, "unix")) {
        if (url->host_count || !*path) {
            return error_set(error, ONELOCK_INVALID,
                             "%s:// needs a socket's absolute path: %s:///run/redis.sock", url->scheme,
                             url->scheme);
        }
        host = url->path;
    } else if (*path && *database) {
        return error_set(error, ONELOCK_INVALID, "the URL gives the database in two ways: keep one");
    } else if (*path) {
        *database = path;
    }
    if (*host == '/' && strlen(host) >= sizeof(struct sockaddr_un){0}.sun_path) {
        return error_set(error, ONELOCK_INVALID, "a socket's path is at most %zu bytes",
                         sizeof(struct sockaddr_un){0}.sun_path - 1);
    }
    server->endpoint = endpoint_new(host, port);
    return server->endpoint ? ONELOCK_OK : error_no_memory(error);
}

onelock_status server_from_url(server *server, const driver_setup *setup, onelock_error *error)
{
    *server = (struct server){0};
    const url *url = setup->url;
    const char *database;
    onelock_status status = read_address(server, url, &database, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    long number = 0;
    if (database && !url_number(database, DATABASE_MAX, &number)) {
        return error_set(error, ONELOCK_INVALID,
                         "the URL's database must be a number, as in redis://host:6379/0");
    }
    if (number) {
        snprintf(server->database, sizeof server->database, "%d", (int)number);
    }
    /* As for redis-cli, a lone word before the @ is the password. */
    bool lone = url->user && !url->password && !setup->password;
    const char *user = lone ? NULL : url->user;
    const char *password = lone ? url->user : setup->password;
    password = user && !password ? "" : password;
    if ((user && !(server->user = strdup(user))) || (password && !(server->password = strdup(password)))) {
        return error_no_memory(error);
    }
    return ONELOCK_OK;
}

void server_free(server *server)
{
    endpoint_free(server->endpoint);
    if (server->password) {
        explicit_bzero(server->password, strlen(server->password));
    }
    free(server->password);
    free(server->user);
}

onelock_status server_refusal(const redisReply *reply, onelock_error *error)
{
    static const struct {
        const char *text;
        onelock_status status;
        const char *advice;
    } known[] = {
        {"NOAUTH", ONELOCK_DENIED, " (put a password or password_file= in the URL)"},
        {"unauthenticated", ONELOCK_DENIED, " (put a password or password_file= in the URL)"},
        {"WRONGPASS", ONELOCK_DENIED, ""},
        {"NOPERM", ONELOCK_DENIED, ""},
        {"DENIED", ONELOCK_DENIED, ""},
        {"ERR AUTH", ONELOCK_DENIED, ""},
        {"The user executing the script", ONELOCK_DENIED, ""},
        {"ACL failure", ONELOCK_DENIED, ""},
        {"DB index is out of range", ONELOCK_INVALID, ""},
        {"MOVED ", ONELOCK_UNSUPPORTED, " (redis:// is for one server, not a cluster)"},
        {"not allowed in cluster mode", ONELOCK_UNSUPPORTED, ""},
        {"unknown command", ONELOCK_UNSUPPORTED, ""},
    };
    if (reply->type != REDIS_REPLY_ERROR) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server's reply is not what Redis would send");
    }
    /* Redis repeats the arguments of a command that it does not know, and one may be the password. */
    const char *echo = strstr(reply->str, ", with args");
    int length = (int)(echo ? (size_t)(echo - reply->str) : strnlen(reply->str, 200));
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (memmem(reply->str, (size_t)length, known[i].text, strlen(known[i].text))) {
            return error_set(error, known[i].status, "%.*s%s", length, reply->str, known[i].advice);
        }
    }
    /* Loading, read-only, out of memory, busy with a script: all of them may pass. */
    return error_set(error, ONELOCK_UNAVAILABLE, "%.*s", length, reply->str);
}
