/* Where a Redis server is, and a logged-in connection to it. hiredis reads and formats; the socket is ours,
 * because its own has no deadline for a whole call, raises SIGPIPE and is inherited by children. */
#ifndef ONELOCK_STORES_REDIS_SERVER_H
#define ONELOCK_STORES_REDIS_SERVER_H

#include "base/net.h"
#include "stores/driver.h"

#include <hiredis.h>

enum {
    WORDS_MAX = 16
};

typedef struct server {
    endpoint *endpoint;
    char *user;
    char *password;
    char database[12];
} server;

/* Formatted commands. All zeros is none. */
typedef struct commands {
    char *bytes;
    size_t size;
    size_t capacity;
    size_t count;
    bool out_of_memory;
} commands;

typedef struct connection {
    int fd;
    redisReader *reader;
    commands unsent;
} connection;

/* Call server_free afterwards, whatever it returns. */
onelock_status server_from_url(server *server, const driver_setup *setup, onelock_error *error);
void server_free(server *server);

/* The status and message for an error reply, or for one of an unexpected type. */
onelock_status server_refusal(const redisReply *reply, onelock_error *error);

/* ---- connection.c: none of these is thread-safe ---- */

/* `words` ends with NULL. */
void commands_add(commands *commands, const char *const *words);
void commands_append(commands *commands, const char *bytes, size_t size);

onelock_status connection_open(connection *connection, const server *server, nanos deadline,
                               onelock_error *error);
void connection_close(connection *connection);

/* Each does what it can without waiting. A failure is the end of the connection. */
onelock_status connection_flush(connection *connection, onelock_error *error);
onelock_status connection_fill(connection *connection, onelock_error *error);
/* *reply is NULL when no whole one has come. */
onelock_status connection_reply(connection *connection, redisReply **reply, onelock_error *error);

/* The poll(2) events to wait for. */
short connection_events(const connection *connection);

onelock_status describe_silence(onelock_error *error);

#endif
