/* Checking that a server is a primary. A script cannot do it for every account, and a replica may accept
 * writes. So a command that tells follows each request, in the same round trip. */
#ifndef ONELOCK_STORES_REDIS_ROLE_H
#define ONELOCK_STORES_REDIS_ROLE_H

#include "stores/redis/connection.h"

/* One check, and what its replies have said so far. All zeros is a check that passed. */
typedef struct role_answer {
    role_check asked;
    size_t replies_left;
    bool decided;
    bool not_primary;
    onelock_status status;
} role_answer;

/* Adds the check to what the connection has to send. */
role_answer role_add_check(connection *connection);

/* Call it for each of the check's replies. Sets `error` when it sets the answer's status. */
void role_read_reply(connection *connection, role_answer *answer, const redisReply *reply,
                     onelock_error *error);

/* For the role in a reply to HELLO. */
bool is_replica_role(const char *role);

/* As connection_open, but fails and sets *not_primary if the server is not a primary. */
onelock_status connect_to_primary(connection *connection, const server *server, nanos deadline,
                                  bool *not_primary, onelock_error *error);

#endif
