/* A logged-in connection to a Redis server. hiredis reads and formats; the socket is ours,
 * because its own has no deadline for a whole call, raises SIGPIPE and is inherited by children. */
#ifndef ONELOCK_STORES_REDIS_CONNECTION_H
#define ONELOCK_STORES_REDIS_CONNECTION_H

#include "base/net.h"
#include "stores/driver.h"
#include "stores/wire/wire.h"

#include <hiredis.h>

enum {
    WORDS_MAX = 16
};

typedef struct login {
    const wire_setup *wire;
    char *user;
    char *password;
    char database[12];
    bool primary_only;
} login;

typedef struct server {
    endpoint *endpoint;
    const char *host;
    const login *login;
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
    wire wire;
    redisReader *reader;
    commands unsent;
} connection;

/* ---- refusal.c ---- */

/* Whether it is an error that starts with `code`. */
bool is_error(const redisReply *reply, const char *code);

/* The status and message for an error reply, or for one of an unexpected type. */
onelock_status server_refusal(const redisReply *reply, onelock_error *error);

/* ---- connection.c: none of these is thread-safe ---- */

/* `words` ends with NULL. */
void commands_add(commands *commands, const char *const *words);
/* The same, with one more word of any bytes, unless that is NULL. */
void commands_add_bytes(commands *commands, const char *const *words, const char *last, size_t last_size);
void commands_append(commands *commands, const char *bytes, size_t size);

onelock_status connection_open(connection *connection, const server *server, nanos deadline,
                               onelock_error *error);
void connection_close(connection *connection);

/* Each does what it can without waiting. A failure is the end of the connection. */
onelock_status connection_flush(connection *connection, onelock_error *error);
onelock_status connection_fill(connection *connection, onelock_error *error);
/* *reply is NULL when no whole one has come. */
onelock_status connection_reply(connection *connection, redisReply **reply, onelock_error *error);

/* Sends what is unsent, and waits for one reply. */
onelock_status connection_await(connection *connection, redisReply **reply, nanos deadline,
                                onelock_error *error);

/* The poll(2) events to wait for. */
short connection_events(const connection *connection);

/* A text field of the reply to HELLO, or "". */
const char *greeting_field(const redisReply *hello, const char *name);

#endif
