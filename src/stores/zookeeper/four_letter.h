/* ZooKeeper's four-letter commands, with which one server reports its state outside any session. */
#ifndef ONELOCK_STORES_ZOOKEEPER_FOUR_LETTER_H
#define ONELOCK_STORES_ZOOKEEPER_FOUR_LETTER_H

#include "base/cursor.h"
#include "net/endpoint.h"

/* For the session thread, which must not be blocked for long. */
#define QUICK_COMMAND_TIMEOUT (200 * MILLISECOND)

typedef struct server {
    char *host;
    int port;
    endpoint *endpoint;
} server;

typedef struct server_info {
    char version[32]; /* "" if unknown */
    bool standalone;
    bool leader;
    bool lacks_quorum;   /* it serves no clients, or only read-only ones */
    int64_t zxid;        /* of its latest transaction; -1 if unknown */
    bool closed_at_once; /* it closed the connection without a reply */
} server_info;

/* Sends srvr, which is always allowed. False if the server cannot be reached. Sets *info in either case. */
bool server_read_info(const server *server, server_info *info, nanos deadline, onelock_error *error);
server_info server_parse_info(cursor reply);

/* The number after `name` at the start of a line of the reply. -1 if there is none, or the command is not
 * allowed. */
int64_t server_read_number(const server *server, const char *command, const char *name, nanos deadline);
int64_t server_parse_number(cursor reply, const char *name);

#endif
