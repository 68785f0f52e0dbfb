/* The known sentinels, and the queries to each of them. */
#include "stores/redis/sentinel.h"

#include <poll.h>
#include <stdlib.h>

/* In the order in which they are sent. The epoch comes before the address, so that an old address is never
 * paired with a newer epoch. Only the address is required: an account may lack the right to the others. */
typedef enum query {
    QUERY_EPOCH,
    QUERY_ID,
    QUERY_ADDRESS,
    QUERY_PEERS,
    QUERY_COUNT
} query;

/* NULL if the set is full, or when out of memory. */
static sentinel *find_or_add(sentinel_set *set, const address *address)
{
    for (size_t i = 0; i < set->size; i++) {
        if (same_address(&set->members[i]->server.address, address)) {
            return set->members[i];
        }
    }
    sentinel *made = set->size < SENTINELS_MAX ? malloc(sizeof *made) : NULL;
    endpoint *endpoint = made ? endpoint_new(address->host, address->port) : NULL;
    if (!endpoint) {
        free(made);
        return NULL;
    }
    *made = (sentinel){{*address, endpoint, &set->settings->sentinel_login}, .connection.stream.fd = -1};
    set->members[set->size++] = made;
    return made;
}

static void disconnect(sentinel *sentinel)
{
    connection_close(&sentinel->connection);
    sentinel->refused_queries = 0;
    sentinel->replies_pending = false;
}

static void free_sentinel(sentinel *sentinel)
{
    disconnect(sentinel);
    endpoint_free(sentinel->server.endpoint);
    free(sentinel);
}

onelock_status sentinel_set_open(sentinel_set *set, const settings *settings, const url *url,
                                 onelock_error *error)
{
    *set = (sentinel_set){settings, .epoch = -1};
    for (size_t i = 0; i == 0 || i < url->host_count; i++) {
        address address = settings_address(settings, url, i);
        sentinel *added = find_or_add(set, &address);
        if (!added) {
            return error_no_memory(error);
        }
        added->in_url = true;
    }
    return ONELOCK_OK;
}

void sentinel_set_close(sentinel_set *set)
{
    for (size_t i = 0; i < set->size; i++) {
        free_sentinel(set->members[i]);
    }
}

void sentinel_set_prune(sentinel_set *set)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->size; i++) {
        sentinel *each = set->members[i];
        if (each->replies_pending) {
            disconnect(each);
        }
        if (each->in_url || each->listed_by_peer || each->answered || !set->count.total_is_known) {
            set->members[kept++] = each;
        } else {
            free_sentinel(each);
        }
    }
    set->size = kept;
}

static void add_queries(const sentinel_set *set, sentinel *sentinel)
{
    static const char *const words[] = {[QUERY_EPOCH] = "master",
                                        [QUERY_ID] = "myid",
                                        [QUERY_ADDRESS] = "get-master-addr-by-name",
                                        [QUERY_PEERS] = "sentinels"};
    for (query each = 0; each < QUERY_COUNT; each++) {
        if (!(sentinel->refused_queries & 1U << each)) {
            const char *name = each == QUERY_ID ? NULL : set->settings->primary_name;
            connection_add(&sentinel->connection, COMMAND("SENTINEL", words[each], name));
        }
    }
    sentinel->replies_pending = true;
}

void sentinel_send_early(const sentinel_set *set, sentinel *sentinel)
{
    connection *connection = &sentinel->connection;
    if (connection->stream.fd < 0) {
        return;
    }
    /* An idle connection has something to read only when it has ended. */
    bool has_ended = socket_wait(connection->stream.fd, POLLIN, 0);
    add_queries(set, sentinel);
    if (has_ended || connection_flush(connection, NULL) != ONELOCK_OK) {
        disconnect(sentinel);
    }
}

/* A path would be read as a socket on this machine. */
static bool read_address(const char *host, const char *port, address *address)
{
    long number;
    if (!host || !port || !*host || strlen(host) >= sizeof address->host || strpbrk(host, "?/") ||
        !url_number(port, 65535, &number)) {
        return false;
    }
    *address = address_of(host, (int)number);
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
    return is_valid ? ONELOCK_OK : describe_error_reply(reply, error);
}

static bool is_down(const redisReply *instance)
{
    return strstr(reply_field(instance, "flags"), "s_down");
}

static void read_peers(sentinel_set *set, const redisReply *reply, sentinel_answer *answer)
{
    answer->lists_peers = reply->type == REDIS_REPLY_ARRAY;
    for (size_t i = 0; i < reply->elements; i++) {
        const redisReply *peer = reply->element[i];
        address found;
        /* Port 0 marks an old entry for an address that another sentinel has now. */
        if (read_address(reply_field(peer, "ip"), reply_field(peer, "port"), &found) && found.port) {
            answer->peer_count++;
            answer->peers_down += is_down(peer);
            sentinel *listed = find_or_add(set, &found);
            if (listed) {
                listed->listed_by_peer = true;
            }
        }
    }
}

onelock_status sentinel_ask(sentinel_set *set, sentinel *sentinel, nanos deadline, onelock_error *error)
{
    connection *connection = &sentinel->connection;
    onelock_status status = sentinel->replies_pending
                                ? ONELOCK_OK
                                : connection_begin(connection, &sentinel->server, deadline, error);
    if (status == ONELOCK_OK && !sentinel->replies_pending) {
        add_queries(set, sentinel);
        status = connection_finish_login(connection, sentinel->server.login, deadline, error);
    }
    sentinel_answer *answer = &sentinel->answer;
    *answer = (sentinel_answer){.epoch = -1, .identity = peer_address_of(connection->stream.fd)};
    for (query each = 0; each < QUERY_COUNT && status == ONELOCK_OK; each++) {
        redisReply *reply = NULL;
        if (!(sentinel->refused_queries & 1U << each)) {
            status = connection_await(connection, &reply, deadline, error);
        }
        if (!reply) {
            continue;
        }
        if (each == QUERY_ADDRESS || is_final_reply(reply)) {
            status = read_primary(reply, set->settings->primary_name, &answer->primary, error);
        } else if (reply->type == REDIS_REPLY_ERROR) {
            sentinel->refused_queries |= 1U << each;
        } else if (each == QUERY_EPOCH && *reply_field(reply, "config-epoch")) {
            answer->epoch = strtoll(reply_field(reply, "config-epoch"), NULL, 10);
        } else if (each == QUERY_ID && reply->type == REDIS_REPLY_STRING) {
            snprintf(answer->identity.text, sizeof answer->identity.text, "%s", reply->str);
        } else if (each == QUERY_PEERS) {
            read_peers(set, reply, answer);
        }
        freeReplyObject(reply);
    }
    sentinel->replies_pending = false;
    if (status != ONELOCK_OK) {
        disconnect(sentinel);
    }
    return status;
}

bool sentinel_has_replica_down(const sentinel_set *set, sentinel *sentinel, nanos deadline)
{
    redisReply *reply;
    connection_add(&sentinel->connection, COMMAND("SENTINEL", "replicas", set->settings->primary_name));
    if (connection_await(&sentinel->connection, &reply, deadline, NULL) != ONELOCK_OK) {
        disconnect(sentinel);
        return true;
    }
    bool any_down = false;
    for (size_t i = 0; i < reply->elements; i++) {
        any_down |= is_down(reply->element[i]);
    }
    freeReplyObject(reply);
    return any_down;
}
