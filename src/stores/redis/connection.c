#include "base/error.h"
#include "base/private_fd.h"
#include "stores/redis/server.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

void commands_append(commands *commands, const char *bytes, size_t size)
{
    if (commands->size + size > commands->capacity) {
        size_t capacity = commands->size + size + commands->capacity;
        char *grown = realloc(commands->bytes, capacity);
        if (!grown) {
            commands->out_of_memory = true;
            return;
        }
        commands->bytes = grown;
        commands->capacity = capacity;
    }
    if (size > 0) {
        memcpy(commands->bytes + commands->size, bytes, size);
        commands->size += size;
    }
}

void commands_add(commands *commands, const char *const *words)
{
    commands_add_bytes(commands, words, NULL, 0);
}

void commands_add_bytes(commands *commands, const char *const *words, const char *last, size_t last_size)
{
    const char *all[WORDS_MAX + 1];
    size_t sizes[WORDS_MAX + 1];
    int count = 0;
    for (; words[count] && count < WORDS_MAX; count++) {
        all[count] = words[count];
        sizes[count] = strlen(words[count]);
    }
    all[count] = last;
    sizes[count] = last_size;
    char *bytes = NULL;
    long long size = redisFormatCommandArgv(&bytes, count + (last != NULL), all, sizes);
    if (size < 0) {
        commands->out_of_memory = true;
        return;
    }
    commands_append(commands, bytes, (size_t)size);
    commands->count++;
    redisFreeCommand(bytes);
}

onelock_status describe_silence(onelock_error *error)
{
    return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time");
}

static onelock_status describe_break(int number, onelock_error *error)
{
    error_format(error, ONELOCK_UNAVAILABLE, number, number ? "the connection broke" : "the server hung up");
    return ONELOCK_UNAVAILABLE;
}

short connection_events(const connection *connection)
{
    return connection->unsent.size ? POLLIN | POLLOUT : POLLIN;
}

onelock_status connection_flush(connection *connection, onelock_error *error)
{
    commands *unsent = &connection->unsent;
    if (unsent->out_of_memory) {
        return error_no_memory(error);
    }
    ssize_t sent = unsent->size ? send(connection->fd, unsent->bytes, unsent->size, MSG_NOSIGNAL) : 0;
    if (sent > 0) {
        unsent->size -= (size_t)sent;
        memmove(unsent->bytes, unsent->bytes + sent, unsent->size);
    }
    return sent < 0 && errno != EAGAIN && errno != EINTR ? describe_break(errno, error) : ONELOCK_OK;
}

onelock_status connection_fill(connection *connection, onelock_error *error)
{
    char bytes[16384];
    ssize_t size = recv(connection->fd, bytes, sizeof bytes, 0);
    if (size > 0) {
        return redisReaderFeed(connection->reader, bytes, (size_t)size) == REDIS_OK ? ONELOCK_OK
                                                                                    : error_no_memory(error);
    }
    return size < 0 && (errno == EAGAIN || errno == EINTR) ? ONELOCK_OK
                                                           : describe_break(size ? errno : 0, error);
}

onelock_status connection_reply(connection *connection, redisReply **reply, onelock_error *error)
{
    *reply = NULL;
    if (redisReaderGetReply(connection->reader, (void **)reply) != REDIS_OK) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server does not speak Redis: %s",
                         connection->reader->errstr);
    }
    return ONELOCK_OK;
}

static onelock_status await_ok(connection *connection, nanos deadline, onelock_error *error)
{
    redisReply *reply;
    onelock_status status;
    while ((status = connection_reply(connection, &reply, error)) == ONELOCK_OK && !reply) {
        status = connection_flush(connection, error);
        if (status == ONELOCK_OK) {
            bool ready =
                clock_now() < deadline && net_await(connection->fd, connection_events(connection), deadline);
            status = ready ? connection_fill(connection, error) : describe_silence(error);
        }
        if (status != ONELOCK_OK) {
            return status;
        }
    }
    if (reply) {
        status = reply->type == REDIS_REPLY_STATUS ? ONELOCK_OK : server_refusal(reply, error);
        freeReplyObject(reply);
    }
    return status;
}

/* Answered before anything else is sent, which would otherwise run as another user or in another database. */
static onelock_status log_in(connection *connection, const server *server, nanos deadline,
                             onelock_error *error)
{
    if (server->user) {
        commands_add(&connection->unsent, (const char *[]){"AUTH", server->user, server->password, NULL});
    } else if (server->password) {
        commands_add(&connection->unsent, (const char *[]){"AUTH", server->password, NULL});
    }
    if (*server->database) {
        commands_add(&connection->unsent, (const char *[]){"SELECT", server->database, NULL});
    }
    onelock_status status = connection_flush(connection, error);
    for (size_t i = 0; i < connection->unsent.count && status == ONELOCK_OK; i++) {
        status = await_ok(connection, deadline, error);
    }
    return status;
}

onelock_status connection_open(connection *connection, const server *server, nanos deadline,
                               onelock_error *error)
{
    *connection = (struct connection){.fd = -1, .reader = redisReaderCreate()};
    onelock_status status = connection->reader
                                ? endpoint_connect(server->endpoint, deadline, &connection->fd, error)
                                : error_no_memory(error);
    if (status == ONELOCK_OK) {
        /* A request that has been given up must not be delivered by the kernel long afterwards. */
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        status = log_in(connection, server, deadline, error);
    }
    if (status != ONELOCK_OK) {
        connection_close(connection);
    }
    return status;
}

void connection_close(connection *connection)
{
    private_close(connection->fd);
    if (connection->reader) {
        redisReaderFree(connection->reader);
    }
    free(connection->unsent.bytes);
    *connection = (struct connection){.fd = -1};
}
