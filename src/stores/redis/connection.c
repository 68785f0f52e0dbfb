#include "stores/redis/connection.h"

#include "base/error.h"
#include "base/private_fd.h"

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
    onelock_status status = sent ? wire_send(&connection->wire, unsent->bytes, &sent, error) : ONELOCK_OK;
    if (sent > 0) {
        unsent->size -= sent;
        memmove(unsent->bytes, unsent->bytes + sent, unsent->size);
    }
    return status;
}

onelock_status connection_fill(connection *connection, onelock_error *error)
{
    char bytes[WIRE_CHUNK];
    size_t size = sizeof bytes;
    onelock_status status = wire_receive(&connection->wire, bytes, &size, error);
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
                         net_await(connection->wire.fd, connection_events(connection), deadline);
            status = ready ? connection_fill(connection, error) : describe_silence(error);
        }
        if (status != ONELOCK_OK) {
            return status;
        }
    }
    return status;
}

const char *greeting_field(const redisReply *hello, const char *name)
{
    for (size_t i = 0; i + 1 < hello->elements; i += 2) {
        if (hello->element[i]->str && hello->element[i + 1]->str &&
            strcmp(hello->element[i]->str, name) == 0) {
            return hello->element[i + 1]->str;
        }
    }
    return "";
}

static onelock_status judge_welcome(const redisReply *reply, onelock_error *error)
{
    if (reply->type == REDIS_REPLY_ARRAY) {
        return strcmp(greeting_field(reply, "role"), "master") == 0
                   ? ONELOCK_OK
                   : error_set(error, ONELOCK_UNAVAILABLE,
                               "the server that the sentinels name is not a primary");
    }
    return reply->type == REDIS_REPLY_STATUS ? ONELOCK_OK : server_refusal(reply, error);
}

/* Answered before anything else is sent, which would otherwise run as another user or in another database. */
static onelock_status log_in(connection *connection, const login *login, nanos deadline, onelock_error *error)
{
    if (login->user) {
        commands_add(&connection->unsent, (const char *[]){"AUTH", login->user, login->password, NULL});
    } else if (login->password) {
        commands_add(&connection->unsent, (const char *[]){"AUTH", login->password, NULL});
    }
    if (*login->database) {
        commands_add(&connection->unsent, (const char *[]){"SELECT", login->database, NULL});
    }
    /* Unlike ROLE, it needs no right. */
    if (login->primary_only) {
        commands_add(&connection->unsent, (const char *[]){"HELLO", "2", NULL});
    }
    onelock_status status = connection_flush(connection, error);
    for (size_t i = 0; i < connection->unsent.count && status == ONELOCK_OK; i++) {
        redisReply *reply;
        status = connection_await(connection, &reply, deadline, error);
        if (reply) {
            status = judge_welcome(reply, error);
            freeReplyObject(reply);
        }
    }
    return status;
}

onelock_status connection_open(connection *connection, const server *server, nanos deadline,
                               onelock_error *error)
{
    *connection = (struct connection){.wire.fd = -1, .reader = redisReaderCreate()};
    wire *wire = &connection->wire;
    onelock_status status = connection->reader
                                ? endpoint_connect(server->endpoint, deadline, &wire->fd, error)
                                : error_no_memory(error);
    if (status == ONELOCK_OK) {
        /* A request that has been given up must not be delivered by the kernel long afterwards. */
        setsockopt(wire->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        status = wire_begin(wire, server->login->wire, server->host, deadline, error);
    }
    if (status == ONELOCK_OK) {
        status = log_in(connection, server->login, deadline, error);
    }
    if (status != ONELOCK_OK) {
        connection_close(connection);
    }
    return status;
}

void connection_close(connection *connection)
{
    wire_end(&connection->wire);
    private_close(connection->wire.fd);
    if (connection->reader) {
        redisReaderFree(connection->reader);
    }
    free(connection->unsent.bytes);
    *connection = (struct connection){.wire.fd = -1};
}
