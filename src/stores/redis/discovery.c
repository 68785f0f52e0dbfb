/* Asking sentinels for the primary, and a cluster's nodes for the owners of its slots. */
#include "stores/redis/topology.h"

/* If the whole cluster is down, each client must not ask every node at each retry. */
enum {
    DOWN_NODES_ASKED_MAX = 3
};

/* A node gives "?" for a host that it does not know. A path would be read as a socket on this machine. */
static bool is_usable_host(const char *host)
{
    return *host != '?' && *host != '/';
}

node *find_or_add_node(topology *topology, const char *host, int port)
{
    if (!is_usable_host(host)) {
        return NULL;
    }
    address address = address_of(host, port);
    node *found;
    TAILQ_FOREACH (found, &topology->nodes, next) {
        if (!found->is_seed && !found->retired && same_address(&found->server.address, &address)) {
            return found;
        }
    }
    found = node_new(&address, topology->settings);
    if (found) {
        TAILQ_INSERT_TAIL(&topology->nodes, found, next);
    }
    return found;
}

static node *add_to_map(topology *topology, const char *host, int port)
{
    node *found = find_or_add_node(topology, host, port);
    if (found) {
        found->in_map = true;
    }
    return found;
}

/* [HOST, PORT, ...]. An empty host means that of `source`, the node that replied. */
static node *read_member(topology *topology, const node *source, const redisReply *member,
                         bool *out_of_memory)
{
    if (member->type != REDIS_REPLY_ARRAY || member->elements < 2) {
        return NULL;
    }
    const char *host = member->element[0]->len ? member->element[0]->str : source->server.address.host;
    node *found = add_to_map(topology, host, (uint16_t)member->element[1]->integer);
    *out_of_memory |= !found && is_usable_host(host);
    return found;
}

/* Each range is [FIRST, LAST, PRIMARY, REPLICA...]. Replicas are kept as nodes to ask for later maps. */
static onelock_status read_slots(topology *topology, const node *source, const redisReply *reply,
                                 onelock_error *error)
{
    if (reply->type != REDIS_REPLY_ARRAY) {
        return describe_error_reply(reply, error);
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
        node *primary = read_member(topology, source, range->element[2], &out_of_memory);
        for (size_t slot = (size_t)range->element[0]->integer;
             slot <= (size_t)range->element[1]->integer && slot < topology->slot_count; slot++) {
            topology->owners[slot] = primary;
        }
        for (size_t replica = 3; replica < range->elements; replica++) {
            read_member(topology, source, range->element[replica], &out_of_memory);
        }
    }
    return out_of_memory ? error_no_memory(error) : ONELOCK_OK;
}

/* A node that is in use, or whose listener has not stopped yet, is freed after a later search. */
static void retire_unmapped_nodes(topology *topology)
{
    for (node *each, *following = TAILQ_FIRST(&topology->nodes); (each = following);) {
        following = TAILQ_NEXT(each, next);
        each->retired |= !each->is_seed && !each->in_map;
        each->in_map = false;
        if (each->retired && listener_stop(&each->subscriber.listener) && each->users == 0) {
            TAILQ_REMOVE(&topology->nodes, each, next);
            node_free(each);
        }
    }
}

static onelock_status follow_sentinels(topology *topology, search_kind kind, nanos deadline,
                                       onelock_error *error)
{
    pthread_mutex_unlock(&topology->mutex);
    onelock_status status = sentinels_find_primary(&topology->sentinels, kind, deadline, error);
    pthread_mutex_lock(&topology->mutex);
    const sentinel_set *sentinels = &topology->sentinels;
    topology->sentinel_count = sentinels->count;
    if (status == ONELOCK_OK) {
        topology->owners[0] = add_to_map(topology, sentinels->primary.host, sentinels->primary.port);
        retire_unmapped_nodes(topology);
        return topology->owners[0] ? ONELOCK_OK : error_no_memory(error);
    }
    if (sentinels->primary_in_doubt) {
        topology->owners[0] = NULL;
    }
    return status;
}

/* A node that is cut off from the rest has an old map. The map is still read, because it lists other nodes to
 * ask. This has its own connection, so that its short deadline cannot end other requests. */
static onelock_status ask_node(topology *topology, node *source, nanos deadline, bool *is_down,
                               onelock_error *error)
{
    redisReply *replies[2] = {NULL, NULL};
    pipeline_request request = {.replies = replies, .deadline = deadline};
    request_add(&request, COMMAND("CLUSTER", "SLOTS"), (cursor){0});
    request_add(&request, COMMAND("CLUSTER", "INFO"), (cursor){0});
    pipeline pipeline;
    pipeline_init(&pipeline, &source->server, false);
    pthread_mutex_unlock(&topology->mutex);
    onelock_status status = pipeline_call(&pipeline, &request, error);
    connection_close(&pipeline.connection);
    pthread_mutex_lock(&topology->mutex);
    if (status == ONELOCK_OK) {
        status = read_slots(topology, source, replies[0], error);
    }
    *is_down = status == ONELOCK_OK && replies[1]->str && strstr(replies[1]->str, "cluster_state:fail");
    freeReplyObject(replies[0]);
    freeReplyObject(replies[1]);
    buffer_free(&request.commands);
    return *is_down ? error_set(error, ONELOCK_UNAVAILABLE, "the node says that the cluster is down")
                    : status;
}

/* A routine search starts with the node that answered the last search. After a failure, that node may be cut
 * off, so it comes last. */
static bool is_preferred(const node *one, const node *other, bool routine)
{
    if (one->failed != other->failed) {
        return one->failed < other->failed;
    }
    return routine ? one->asked > other->asked : one->asked < other->asked;
}

/* Returns how many nodes are left to ask in the search that started at `began`. */
static size_t choose_source(topology *topology, bool routine, nanos began, node **chosen)
{
    size_t left = 0;
    node *each;
    TAILQ_FOREACH (each, &topology->nodes, next) {
        if (!each->retired && each->asked != began && (left++ == 0 || is_preferred(each, *chosen, routine))) {
            *chosen = each;
        }
    }
    return left;
}

static onelock_status search_cluster(topology *topology, bool routine, nanos deadline, onelock_error *error)
{
    nanos began = clock_now();
    onelock_status status = describe_no_answer(error);
    node *source = NULL;
    size_t left;
    int down_count = 0;
    for (nanos now = began; now < deadline && down_count < DOWN_NODES_ASKED_MAX &&
                            (left = choose_source(topology, routine, began, &source));
         now = clock_now()) {
        onelock_error why;
        bool is_down;
        source->asked = began;
        /* A silent node must leave time for the rest. */
        if (ask_node(topology, source, left > 1 ? now + (deadline - now) / 3 : deadline, &is_down, &why) ==
            ONELOCK_OK) {
            source->failed = source->is_seed ? 0 : source->failed;
            retire_unmapped_nodes(topology);
            return ONELOCK_OK;
        }
        source->failed = began;
        down_count += is_down;
        /* An error reply is more useful to the user than another node's outage. */
        if (status == ONELOCK_UNAVAILABLE) {
            error_add_address(&why, &source->server.address);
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
