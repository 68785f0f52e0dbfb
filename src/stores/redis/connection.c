#include "stores/redis/connection.h"

#include "base/error.h"
#include "base/number.h"
#include "base/private_fd.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    USUAL_COMMAND_SIZE = 512
};

void commands_append(commands *commands, const char *bytes, size_t size)
{
    if (commands->size + size > commands->capacity) {
        size_t capacity = commands->size + size + commands->capacity + USUAL_COMMAND_SIZE;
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

static void append_header(commands *commands, char type, size_t number)
{
    char header[1 + NUMBER_SIZE + 2] = {type};
    const char *end = stpcpy(write_number(header + 1, (int64_t)number), "\r\n");
    commands_append(commands, header, (size_t)(end - header));
}

static void append_word(commands *commands, const char *bytes, size_t size)
{
    append_header(commands, '$', size);
    commands_append(commands, bytes, size);
    commands_append(commands, "\r\n", 2);
}

/* Not with hiredis, whose formatting was half of the client's work for a lock. */
void commands_add_bytes(commands *commands, const char *const *words, const char *last, size_t last_size)
{
    size_t count = 0;
    while (words[count]) {
        count++;
    }
    append_header(commands, '*', count + (last != NULL));
    for (size_t i = 0; i < count; i++) {
        append_word(commands, words[i], strlen(words[i]));
    }
    if (last) {
        append_word(commands, last, last_size);
    }
    commands->count++;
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
    size_t sent = unsent->size;
    onelock_status status = sent ? stream_send(&connection->stream, unsent->bytes, &sent, error) : ONELOCK_OK;
    if (sent > 0) {
        unsent->size -= sent;
        memmove(unsent->bytes, unsent->bytes + sent, unsent->size);
    }
    return status;
}

onelock_status connection_fill(connection *connection, onelock_error *error)
{
    char bytes[STREAM_CHUNK];
    size_t size = sizeof bytes;
    onelock_status status = stream_receive(&connection->stream, bytes, &size, error);
    return size == 0 || redisReaderFeed(connection->reader, bytes, size) == REDIS_OK ? status
                                                                                     : error_no_memory(error);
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

onelock_status connection_await(connection *connection, redisReply **reply, nanos deadline,
                                onelock_error *error)
{
    onelock_status status;
    while ((status = connection_reply(connection, reply, error)) == ONELOCK_OK && !*reply) {
        status = connection_flush(connection, error);
        if (status == ONELOCK_OK) {
            bool ready = clock_now() < deadline &&
                         socket_wait(connection->stream.fd, connection_events(connection), deadline);
            status = ready ? connection_fill(connection, error) : describe_no_answer(error);
        }
        if (status != ONELOCK_OK) {
            return status;
        }
    }
    return status;
}

const char *reply_field(const redisReply *reply, const char *name)
{
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        if (reply->element[i]->str && reply->element[i + 1]->str &&
            strcmp(reply->element[i]->str, name) == 0) {
            return reply->element[i + 1]->str;
        }
    }
    return "";
}

onelock_status connection_begin(connection *connection, const server *server, nanos deadline,
                                onelock_error *error)
{
    *connection = (struct connection){.stream.fd = -1, .reader = redisReaderCreate()};
    stream *stream = &connection->stream;
    const login *login = server->login;
    onelock_status status = connection->reader
                                ? endpoint_connect(server->endpoint, deadline, &stream->fd, error)
                                : error_no_memory(error);
    if (status == ONELOCK_OK) {
        /* A request that has been given up must not be delivered by the kernel long afterwards. */
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        status = stream_start(stream, login->stream, server->host, deadline, error);
    }
    if (status != ONELOCK_OK) {
        connection_close(connection);
        return status;
    }
    if (login->user) {
        commands_add(&connection->unsent, (const char *[]){"AUTH", login->user, login->password, NULL});
    } else if (login->password) {
        commands_add(&connection->unsent, (const char *[]){"AUTH", login->password, NULL});
    }
    if (*login->database) {
        commands_add(&connection->unsent, (const char *[]){"SELECT", login->database, NULL});
    }
    return ONELOCK_OK;
}

/* Answered before any script is sent, which would otherwise run as another user or in another database. */
onelock_status connection_finish_login(connection *connection, const login *login, nanos deadline,
                                       onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (int left = (login->password != NULL) + (*login->database != '\0'); left > 0 && status == ONELOCK_OK;
         left--) {
        redisReply *reply;
        status = connection_await(connection, &reply, deadline, error);
        if (reply) {
            status = reply->type == REDIS_REPLY_STATUS ? ONELOCK_OK : server_refusal(reply, error);
            freeReplyObject(reply);
        }
    }
    if (status != ONELOCK_OK) {
        connection_close(connection);
    }
    return status;
}

onelock_status connection_open(connection *connection, const server *server, nanos deadline,
                               onelock_error *error)
{
    onelock_status status = connection_begin(connection, server, deadline, error);
    return status == ONELOCK_OK ? connection_finish_login(connection, server->login, deadline, error)
                                : status;
}

void connection_close(connection *connection)
{
    stream_stop(&connection->stream);
    private_close(connection->stream.fd);
    if (connection->reader) {
        redisReaderFree(connection->reader);
    }
    free(connection->unsent.bytes);
    *connection = (struct connection){.stream.fd = -1};
}
