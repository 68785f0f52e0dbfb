/* Asking sentinels for the primary, and a cluster's nodes for the owners of its slots. */
#include "base/error.h"
#include "stores/redis/topology.h"

#include <stdlib.h>
#include <string.h>

/* If the whole cluster is down, each client must not ask every node at each retry. */
enum {
    DOWN_NODES_ASKED_MAX = 3
};

/* A node says "?" for a host that it does not know. A path would be taken for a socket on this machine. */
static bool is_address(const char *host)
{
    return *host != '?' && *host != '/';
}

node *discover_node(topology *topology, const char *host, int port)
{
    if (!is_address(host)) {
        return NULL;
    }
    node *found;
    TAILQ_FOREACH (found, &topology->nodes, next) {
        if (!found->informer && !found->retired && found->port == port && strcmp(found->host, host) == 0) {
            return found;
        }
    }
    found = node_new(host, port, &topology->settings->login, topology->audience);
    if (found) {
        TAILQ_INSERT_TAIL(&topology->nodes, found, next);
    }
    return found;
}

static node *name_node(topology *topology, const char *host, int port)
{
    node *named = discover_node(topology, host, port);
    if (named) {
        named->in_map = true;
    }
    return named;
}

/* [HOST, PORT, ...]. With no host it is the informant's. */
static node *read_member(topology *topology, const node *informant, const redisReply *member,
                         bool *out_of_memory)
{
    if (member->type != REDIS_REPLY_ARRAY || member->elements < 2) {
        return NULL;
    }
    const char *host = member->element[0]->len ? member->element[0]->str : informant->host;
    node *named = name_node(topology, host, (uint16_t)member->element[1]->integer);
    *out_of_memory |= !named && is_address(host);
    return named;
}

/* Each range is [FIRST, LAST, PRIMARY, REPLICA...]. Replicas are noted as nodes to ask. */
static onelock_status read_slots(topology *topology, const node *informant, const redisReply *reply,
                                 onelock_error *error)
{
    if (reply->type != REDIS_REPLY_ARRAY) {
        return server_refusal(reply, error);
    }
    if (reply->elements == 0) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the node knows of no slot that is served");
    }
    bool out_of_memory = false;
    memset(topology->owners, 0, topology->slot_count * sizeof(node *));
    for (size_t i = 0; i < reply->elements; i++) {
        const redisReply *range = reply->element[i];
        if (range->type != REDIS_REPLY_ARRAY || range->elements < 3) {
            continue;
        }
        node *primary = read_member(topology, informant, range->element[2], &out_of_memory);
        for (size_t slot = (size_t)range->element[0]->integer;
             slot <= (size_t)range->element[1]->integer && slot < topology->slot_count; slot++) {
            topology->owners[slot] = primary;
        }
        for (size_t replica = 3; replica < range->elements; replica++) {
            read_member(topology, informant, range->element[replica], &out_of_memory);
        }
    }
    return out_of_memory ? error_no_memory(error) : ONELOCK_OK;
}

/* One that is in use, or whose thread has yet to end, is freed after a later search. */
static void retire_unnamed_nodes(topology *topology)
{
    for (node *each, *behind = TAILQ_FIRST(&topology->nodes); (each = behind);) {
        behind = TAILQ_NEXT(each, next);
        each->retired |= !each->informer && !each->in_map;
        each->in_map = false;
        if (each->retired && subscriber_stop(&each->subscriber) && each->users == 0) {
            TAILQ_REMOVE(&topology->nodes, each, next);
            node_free(each);
        }
    }
}

static onelock_status follow_sentinels(topology *topology, search_kind kind, nanos deadline,
                                       onelock_error *error)
{
    pthread_mutex_unlock(&topology->mutex);
    onelock_status status = sentinels_ask(&topology->sentinels, kind, deadline, error);
    pthread_mutex_lock(&topology->mutex);
    const sentinels *sentinels = &topology->sentinels;
    topology->sentinel_count = sentinels->count;
    if (status == ONELOCK_OK) {
        topology->owners[0] = name_node(topology, sentinels->primary.host, sentinels->primary.port);
        retire_unnamed_nodes(topology);
        return topology->owners[0] ? ONELOCK_OK : error_no_memory(error);
    }
    if (sentinels->primary_in_doubt) {
        topology->owners[0] = NULL;
    }
    return status;
}

/* A node that is cut off from the rest has an old map. That is still read, because it names other nodes to
 * ask. */
static onelock_status ask_node(topology *topology, node *informant, nanos deadline, bool *is_down,
                               onelock_error *error)
{
    redisReply *replies[2] = {NULL, NULL};
    pipeline_request request = {.replies = replies, .deadline = deadline};
    commands_add(&request.commands, (const char *[]){"CLUSTER", "SLOTS", NULL});
    commands_add(&request.commands, (const char *[]){"CLUSTER", "INFO", NULL});
    pthread_mutex_unlock(&topology->mutex);
    onelock_status status = pipeline_call(&informant->map_requests, &request, error);
    pipeline_close(&informant->map_requests);
    pthread_mutex_lock(&topology->mutex);
    if (status == ONELOCK_OK) {
        status = read_slots(topology, informant, replies[0], error);
    }
    *is_down = status == ONELOCK_OK && replies[1]->str && strstr(replies[1]->str, "cluster_state:fail");
    freeReplyObject(replies[0]);
    freeReplyObject(replies[1]);
    free(request.commands.bytes);
    return *is_down ? error_set(error, ONELOCK_UNAVAILABLE, "the node says that the cluster is down")
                    : status;
}

static bool goes_before(const node *one, const node *other, bool routine)
{
    if (one->failed != other->failed) {
        return one->failed < other->failed;
    }
    return routine ? one->asked > other->asked : one->asked < other->asked;
}

/* Returns how many are left to ask in the search that began then. */
static size_t choose_informant(topology *topology, bool routine, nanos began, node **chosen)
{
    size_t left = 0;
    node *each;
    TAILQ_FOREACH (each, &topology->nodes, next) {
        if (!each->retired && each->asked != began && (left++ == 0 || goes_before(each, *chosen, routine))) {
            *chosen = each;
        }
    }
    return left;
}

static onelock_status search_cluster(topology *topology, bool routine, nanos deadline, onelock_error *error)
{
    nanos began = clock_now();
    onelock_status status = describe_no_answer(error);
    node *informant = NULL;
    size_t left;
    int down_count = 0;
    for (nanos now = began; now < deadline && down_count < DOWN_NODES_ASKED_MAX &&
                            (left = choose_informant(topology, routine, began, &informant));
         now = clock_now()) {
        onelock_error why;
        bool is_down;
        informant->asked = began;
        /* A silent one must leave time for the rest. */
        if (ask_node(topology, informant, left > 1 ? now + (deadline - now) / 3 : deadline, &is_down, &why) ==
            ONELOCK_OK) {
            informant->failed = informant->informer ? 0 : informant->failed;
            retire_unnamed_nodes(topology);
            return ONELOCK_OK;
        }
        informant->failed = began;
        down_count += is_down;
        /* A refusal says more than another node's absence. */
        if (status == ONELOCK_UNAVAILABLE) {
            node_blame(informant, &why);
            status = error_copy(error, &why);
        }
    }
    return status;
}

onelock_status discover_map(topology *topology, search_kind kind, nanos deadline, onelock_error *error)
{
    return topology->settings->deployment == SENTINEL
               ? follow_sentinels(topology, kind, deadline, error)
               : search_cluster(topology, kind != SEARCH_AFTER_FAILURE, deadline, error);
}
