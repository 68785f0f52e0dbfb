/* A logged-in connection to a Redis server. hiredis reads the replies; the socket is ours,
 * because its own has no deadline for a whole call, raises SIGPIPE and is inherited by children. */
#ifndef ONELOCK_STORES_REDIS_CONNECTION_H
#define ONELOCK_STORES_REDIS_CONNECTION_H

#include "driver/driver.h"
#include "net/endpoint.h"
#include "net/stream.h"

#include <hiredis.h>

enum {
    WORDS_MAX = 16
};

typedef struct login {
    const stream_settings *stream;
    char *user;
    char *password;
    char database[12];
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

/* The command that tells whether a connection's server is a primary. */
typedef enum role_check {
    ROLE_CHECK_UNDECIDED, /* both are sent */
    ROLE_CHECK_WAIT,      /* the cheapest, but an account may lack the right */
    ROLE_CHECK_HELLO,     /* needs no right */
    ROLE_CHECK_NONE       /* the server or proxy has neither */
} role_check;

typedef struct connection {
    stream stream;
    redisReader *reader;
    commands unsent;
    role_check role_check;
} connection;

/* ---- refusal.c ---- */

/* Whether it is an error that starts with `code`, also within a script's error. */
bool is_error(const redisReply *reply, const char *code);

/* The server is a replica, is loading its data, or has lost the replicas that it needs. Its host name may
 * lead to another by now. */
bool is_not_primary(const redisReply *reply);

/* The node may be cut off from the rest of its cluster, and so be replaced. */
bool is_cluster_down(const redisReply *reply);

/* The server closes the connection after it. */
bool is_final_reply(const redisReply *reply);

/* The status and message for an error reply, or for one of an unexpected type. */
onelock_status server_refusal(const redisReply *reply, onelock_error *error);

/* ---- connection.c: none of these is thread-safe ---- */

/* `words` ends with NULL. */
void commands_add(commands *commands, const char *const *words);
/* The same, with one more word of any bytes, unless that is NULL. */
void commands_add_bytes(commands *commands, const char *const *words, const char *last, size_t last_size);
void commands_append(commands *commands, const char *bytes, size_t size);

/* Logs in to a server of any role. */
onelock_status connection_open(connection *connection, const server *server, nanos deadline,
                               onelock_error *error);
/* The two steps of that. Commands that are added in between share the login's round trip, and the caller
 * reads their replies. The connection is closed after a failure of either. */
onelock_status connection_begin(connection *connection, const server *server, nanos deadline,
                                onelock_error *error);
onelock_status connection_finish_login(connection *connection, const login *login, nanos deadline,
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

/* The text that follows `name` in a reply of names and values, or "". */
const char *reply_field(const redisReply *reply, const char *name);

/* Whether a connection has to log in or choose a database. */
static inline bool needs_login(const login *login)
{
    return login->password || *login->database;
}

#endif
