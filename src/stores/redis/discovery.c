/* Asking sentinels for the primary, and a cluster's nodes for the owners of its slots. */
#include "base/error.h"
#include "stores/redis/topology.h"

#include <string.h>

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

static onelock_status read_primary(topology *topology, const redisReply *reply, onelock_error *error)
{
    long port;
    if (reply->type == REDIS_REPLY_NIL) {
        return error_set(error, ONELOCK_INVALID, "the sentinel knows no primary named \"%.100s\"",
                         topology->settings->primary_name);
    }
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2 || !reply->element[0]->str ||
        strpbrk(reply->element[0]->str, "?/") || !reply->element[1]->str ||
        !url_number(reply->element[1]->str, 65535, &port)) {
        return server_refusal(reply, error);
    }
    topology->owners[0] = name_node(topology, reply->element[0]->str, (int)port);
    return topology->owners[0] ? ONELOCK_OK : error_no_memory(error);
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

static onelock_status ask(topology *topology, node *informant, nanos deadline, onelock_error *error)
{
    const char *name = topology->settings->primary_name;
    redisReply *reply;
    pthread_mutex_unlock(&topology->mutex);
    onelock_status status =
        pipeline_ask(&informant->map_requests,
                     name ? (const char *[]){"SENTINEL", "get-master-addr-by-name", name, NULL}
                          : (const char *[]){"CLUSTER", "SLOTS", NULL},
                     &reply, deadline, error);
    /* Only sentinels are asked regularly. */
    if (!name) {
        pipeline_close(&informant->map_requests);
    }
    pthread_mutex_lock(&topology->mutex);
    if (status == ONELOCK_OK) {
        status = name ? read_primary(topology, reply, error) : read_slots(topology, informant, reply, error);
        freeReplyObject(reply);
    }
    return status;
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
        bool knows = each->informer || (topology->settings->deployment == CLUSTER && !each->retired);
        if (knows && each->asked != began && (left++ == 0 || goes_before(each, *chosen, routine))) {
            *chosen = each;
        }
    }
    return left;
}

onelock_status discover_map(topology *topology, bool routine, nanos deadline, onelock_error *error)
{
    nanos began = clock_now();
    onelock_status status = describe_silence(error);
    node *informant = NULL;
    size_t left;
    for (nanos now = began; now < deadline && (left = choose_informant(topology, routine, began, &informant));
         now = clock_now()) {
        onelock_error why;
        informant->asked = began;
        /* A silent one must leave time for the rest. */
        if (ask(topology, informant, left > 1 ? now + (deadline - now) / 3 : deadline, &why) == ONELOCK_OK) {
            informant->failed = informant->informer ? 0 : informant->failed;
            retire_unnamed_nodes(topology);
            return ONELOCK_OK;
        }
        informant->failed = began;
        /* A refusal says more than another node's absence. */
        if (status == ONELOCK_UNAVAILABLE) {
            if (why.status == ONELOCK_DENIED && topology->settings->deployment == SENTINEL) {
                error_format(&why, why.status, 0,
                             "the sentinel, whose password is sentinel_password=, refused: %s", why.message);
            }
            node_blame(informant, &why);
            status = error_copy(error, &why);
        }
    }
    return status;
}
