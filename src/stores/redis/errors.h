/* Redis's error replies, as statuses and messages. The parsers accept any string. */
#ifndef ONELOCK_STORES_REDIS_ERRORS_H
#define ONELOCK_STORES_REDIS_ERRORS_H

#include "base/cursor.h"
#include "stores/redis/settings.h"

#include <hiredis.h>

typedef struct error_parts {
    cursor cause;
    unsigned script_line; /* where a script failed, or 0 */
} error_parts;

error_parts parse_error(const char *text);

/* The command that a script calls on that line, counted from 1. Empty unless there is exactly one. */
cursor command_on_line(const char *script, unsigned line);

/* "MOVED SLOT HOST:PORT" or "ASK SLOT HOST:PORT". An empty host means that of the node that replied. */
bool parse_redirection(const char *text, address *to);

/* Whether the reply is an error whose cause starts with `code`. */
bool is_error(const redisReply *reply, const char *code);

/* The server is a replica, is loading its data, or has too few replicas. Its host name may lead to another
 * server by now. */
bool is_not_primary(const redisReply *reply);

/* The node may be cut off from the rest of its cluster, which may then replace it. */
bool is_cluster_down(const redisReply *reply);

/* The server closes the connection after this reply. */
bool is_final_reply(const redisReply *reply);

/* For an error reply, or a reply of an unexpected type. */
onelock_status describe_error_reply(const redisReply *reply, onelock_error *error);

/* Puts the address at the start of the message. */
void error_add_address(onelock_error *error, const address *address);

#endif
