#include "stores/redis/role.h"

#include "base/error.h"

#include <string.h>

role_answer role_add_check(connection *connection)
{
    /* A primary answers at once that no replica is needed, and a replica refuses the command. */
    static const char wait[] = "*3\r\n$4\r\nWAIT\r\n$1\r\n0\r\n$1\r\n1\r\n";
    static const char hello[] = "*2\r\n$5\r\nHELLO\r\n$1\r\n2\r\n";
    role_answer answer = {.asked = connection->role_check};
    if (answer.asked == ROLE_CHECK_UNDECIDED || answer.asked == ROLE_CHECK_WAIT) {
        commands_append(&connection->unsent, wait, strlen(wait));
        answer.replies_left++;
    }
    if (answer.asked == ROLE_CHECK_UNDECIDED || answer.asked == ROLE_CHECK_HELLO) {
        commands_append(&connection->unsent, hello, strlen(hello));
        answer.replies_left++;
    }
    return answer;
}

bool is_replica_role(const char *role)
{
    return strcmp(role, "replica") == 0 || strcmp(role, "slave") == 0;
}

void role_read_reply(connection *connection, role_answer *answer, const redisReply *reply,
                     onelock_error *error)
{
    answer->replies_left--;
    if (answer->decided) {
        return;
    }
    const char *role = reply_field(reply, "role");
    answer->decided = true;
    if (is_replica_role(role) || is_error(reply, "ERR WAIT cannot be used with")) {
        answer->not_primary = true;
        answer->status = error_set(error, ONELOCK_UNAVAILABLE,
                                   "the server is a replica, and only the primary grants locks");
    } else if (reply->type == REDIS_REPLY_INTEGER || *role) {
        connection->role_check = *role ? ROLE_CHECK_HELLO : ROLE_CHECK_WAIT;
    } else if (is_not_primary(reply) || is_final_reply(reply) || is_error(reply, "NOAUTH") ||
               is_error(reply, "BUSY ")) {
        answer->not_primary = is_not_primary(reply);
        answer->status = server_refusal(reply, error);
    } else if (answer->asked != ROLE_CHECK_UNDECIDED) {
        /* The account may have lost the right. The next request tries both commands. */
        connection->role_check = ROLE_CHECK_UNDECIDED;
        answer->status =
            error_set(error, ONELOCK_UNAVAILABLE, "the server did not say that it is the primary");
    } else if (answer->replies_left > 0) {
        answer->decided = false;
    } else {
        connection->role_check = ROLE_CHECK_NONE;
    }
}

typedef struct connect_attempt {
    const server *server;
    nanos deadline;
    bool pings_first;
    bool hung_up; /* the connection ended before the check was answered */
    role_answer role;
} connect_attempt;

static onelock_status ping(connection *connection, const login *login, nanos deadline, onelock_error *error)
{
    commands_add(&connection->unsent, (const char *[]){"PING", NULL});
    redisReply *reply = NULL;
    onelock_status status = connection_finish_login(connection, login, deadline, error);
    status = status == ONELOCK_OK ? connection_await(connection, &reply, deadline, error) : status;
    if (reply && reply->type != REDIS_REPLY_STATUS) {
        status = server_refusal(reply, error);
    }
    freeReplyObject(reply);
    return status;
}

static onelock_status open_and_check(connection *connection, connect_attempt *attempt, onelock_error *error)
{
    const login *login = attempt->server->login;
    attempt->hung_up = false;
    onelock_status status = connection_begin(connection, attempt->server, attempt->deadline, error);
    if (status == ONELOCK_OK && attempt->pings_first) {
        status = ping(connection, login, attempt->deadline, error);
    }
    if (status != ONELOCK_OK) {
        connection_close(connection);
        return status;
    }
    attempt->role = role_add_check(connection);
    if (!attempt->pings_first) {
        status = connection_finish_login(connection, login, attempt->deadline, error);
    }
    while (status == ONELOCK_OK && attempt->role.replies_left > 0 && attempt->role.status == ONELOCK_OK) {
        redisReply *reply;
        status = connection_await(connection, &reply, attempt->deadline, error);
        if (reply) {
            role_read_reply(connection, &attempt->role, reply, error);
            freeReplyObject(reply);
        }
    }
    attempt->hung_up = status == ONELOCK_UNAVAILABLE && clock_now() < attempt->deadline;
    status = status == ONELOCK_OK ? attempt->role.status : status;
    if (attempt->role.not_primary) {
        endpoint_avoid(attempt->server->endpoint, connection->stream.fd);
    }
    if (status != ONELOCK_OK) {
        connection_close(connection);
    }
    return status;
}

onelock_status connect_to_primary(connection *connection, const server *server, nanos deadline,
                                  bool *not_primary, onelock_error *error)
{
    connect_attempt attempt = {server, deadline, .pings_first = false};
    onelock_status status = open_and_check(connection, &attempt, error);
    /* twemproxy closes the connection at a command that it does not know. A PING tells that from an outage.
     */
    if (attempt.hung_up) {
        attempt.pings_first = true;
        status = open_and_check(connection, &attempt, error);
    }
    if (attempt.hung_up) {
        status = connection_open(connection, server, deadline, error);
        connection->role_check = ROLE_CHECK_NONE;
    }
    *not_primary = attempt.role.not_primary;
    return status;
}
