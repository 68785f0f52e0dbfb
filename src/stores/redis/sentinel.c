#include "stores/redis/sentinel.h"

#include "base/error.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* In the order in which they are sent. The epoch comes before the address, so that an old address never gets
 * a newer one's epoch. Only the address is needed: an account may lack the right to the others. */
typedef enum question {
    QUESTION_EPOCH,
    QUESTION_ID,
    QUESTION_ADDRESS,
    QUESTION_PEERS,
    QUESTION_COUNT
} question;

bool same_address(const address *one, const address *other)
{
    return one->port == other->port && strcmp(one->host, other->host) == 0;
}

sentinel *sentinel_new(const address *address, const login *login)
{
    sentinel *made = malloc(sizeof *made);
    endpoint *endpoint = made ? endpoint_new(address->host, address->port) : NULL;
    if (!endpoint) {
        free(made);
        return NULL;
    }
    *made = (sentinel){*address, {endpoint, made->address.host, login}, .connection.stream.fd = -1};
    return made;
}

void sentinel_disconnect(sentinel *sentinel)
{
    connection_close(&sentinel->connection);
    sentinel->refused = 0;
    sentinel->awaited = false;
}

void sentinel_free(sentinel *sentinel)
{
    sentinel_disconnect(sentinel);
    endpoint_free(sentinel->server.endpoint);
    free(sentinel);
}

static void add_questions(sentinel *sentinel, const char *primary_name)
{
    static const char *const words[] = {[QUESTION_EPOCH] = "master",
                                        [QUESTION_ID] = "myid",
                                        [QUESTION_ADDRESS] = "get-master-addr-by-name",
                                        [QUESTION_PEERS] = "sentinels"};
    for (question each = 0; each < QUESTION_COUNT; each++) {
        if (!(sentinel->refused & 1U << each)) {
            commands_add(
                &sentinel->connection.unsent,
                (const char *[]){"SENTINEL", words[each], each == QUESTION_ID ? NULL : primary_name, NULL});
        }
    }
    sentinel->awaited = true;
}

void sentinel_send_early(sentinel *sentinel, const char *primary_name)
{
    connection *connection = &sentinel->connection;
    if (connection->stream.fd < 0) {
        return;
    }
    /* An idle connection has something to read only when it has ended. */
    bool has_ended = socket_wait(connection->stream.fd, POLLIN, 0);
    add_questions(sentinel, primary_name);
    if (has_ended || connection_flush(connection, NULL) != ONELOCK_OK) {
        sentinel_disconnect(sentinel);
    }
}

/* A path would be taken for a socket on this machine. */
static bool read_address(const char *host, const char *port, address *address)
{
    long number;
    if (!host || !port || !*host || strlen(host) >= sizeof address->host || strpbrk(host, "?/") ||
        !url_number(port, 65535, &number)) {
        return false;
    }
    stpcpy(address->host, host);
    address->port = (int)number;
    return true;
}

static onelock_status read_primary(const redisReply *reply, const char *primary_name, address *primary,
                                   onelock_error *error)
{
    if (reply->type == REDIS_REPLY_NIL) {
        return error_set(error, ONELOCK_INVALID, "the sentinel knows no primary named \"%.100s\"",
                         primary_name);
    }
    bool is_valid = reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 &&
                    read_address(reply->element[0]->str, reply->element[1]->str, primary);
    return is_valid ? ONELOCK_OK : server_refusal(reply, error);
}

static bool is_down(const redisReply *instance)
{
    return strstr(reply_field(instance, "flags"), "s_down");
}

static void read_peers(const redisReply *reply, sentinel_answer *answer, peer_visitor *note_peer, void *data)
{
    answer->lists_peers = reply->type == REDIS_REPLY_ARRAY;
    for (size_t i = 0; i < reply->elements; i++) {
        const redisReply *peer = reply->element[i];
        address found;
        /* Port 0 marks an old entry for an address that another sentinel has now. */
        if (read_address(reply_field(peer, "ip"), reply_field(peer, "port"), &found) && found.port) {
            answer->peer_count++;
            answer->peers_down += is_down(peer);
            note_peer(&found, data);
        }
    }
}

static onelock_status connect_and_send(sentinel *sentinel, const char *primary_name, nanos deadline,
                                       onelock_error *error)
{
    onelock_status status = connection_begin(&sentinel->connection, &sentinel->server, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    add_questions(sentinel, primary_name);
    return connection_finish_login(&sentinel->connection, sentinel->server.login, deadline, error);
}

onelock_status sentinel_ask(sentinel *sentinel, const char *primary_name, peer_visitor *note_peer, void *data,
                            nanos deadline, onelock_error *error)
{
    onelock_status status =
        sentinel->awaited ? ONELOCK_OK : connect_and_send(sentinel, primary_name, deadline, error);
    sentinel_answer *answer = &sentinel->answer;
    *answer = (sentinel_answer){.epoch = -1, .identity = peer_address_of(sentinel->connection.stream.fd)};
    for (question each = 0; each < QUESTION_COUNT && status == ONELOCK_OK; each++) {
        redisReply *reply = NULL;
        if (!(sentinel->refused & 1U << each)) {
            status = connection_await(&sentinel->connection, &reply, deadline, error);
        }
        if (!reply) {
            continue;
        }
        if (each == QUESTION_ADDRESS || is_final_reply(reply)) {
            status = read_primary(reply, primary_name, &answer->primary, error);
        } else if (reply->type == REDIS_REPLY_ERROR) {
            sentinel->refused |= 1U << each;
        } else if (each == QUESTION_EPOCH && *reply_field(reply, "config-epoch")) {
            answer->epoch = strtoll(reply_field(reply, "config-epoch"), NULL, 10);
        } else if (each == QUESTION_ID && reply->type == REDIS_REPLY_STRING) {
            snprintf(answer->identity.text, sizeof answer->identity.text, "%s", reply->str);
        } else if (each == QUESTION_PEERS) {
            read_peers(reply, answer, note_peer, data);
        }
        freeReplyObject(reply);
    }
    sentinel->awaited = false;
    if (status != ONELOCK_OK) {
        sentinel_disconnect(sentinel);
    }
    return status;
}

bool sentinel_misses_a_replica(sentinel *sentinel, const char *primary_name, nanos deadline)
{
    redisReply *reply;
    commands_add(&sentinel->connection.unsent, (const char *[]){"SENTINEL", "replicas", primary_name, NULL});
    if (connection_await(&sentinel->connection, &reply, deadline, NULL) != ONELOCK_OK) {
        sentinel_disconnect(sentinel);
        return true;
    }
    bool misses = false;
    for (size_t i = 0; i < reply->elements; i++) {
        misses |= is_down(reply->element[i]);
    }
    freeReplyObject(reply);
    return misses;
}
