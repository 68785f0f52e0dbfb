#include "stores/redis/topology.h"

#include "base/error.h"
#include "base/thread.h"
#include "stores/redis/keys.h"

#include <stdlib.h>

/* A primary that the sentinels have replaced takes writes until they tell it, which may be long after. */
#define CHECK_SENTINELS_AFTER SECOND

/* Why to ask for the map, in rising order. */
typedef enum doubt {
    DOUBT_NONE,
    DOUBT_AGE,
    DOUBT_FAILURE,
    DOUBT_NO_OWNER
} doubt;

onelock_status topology_open(topology *topology, const settings *settings, const audience *audience,
                             const url *url, onelock_error *error)
{
    *topology = (struct topology){settings, audience, settings->deployment == CLUSTER ? CLUSTER_SLOTS : 1,
                                  .next_check = NEVER};
    pthread_mutex_init(&topology->mutex, NULL);
    pthread_cond_init(&topology->searched, NULL);
    TAILQ_INIT(&topology->nodes);
    topology->owners = calloc(topology->slot_count, sizeof(node *));
    if (!topology->owners) {
        return error_no_memory(error);
    }
    if (settings->deployment == SENTINEL) {
        return sentinels_open(&topology->sentinels, settings, url, error);
    }
    for (size_t i = 0; i == 0 || i < url->host_count; i++) {
        url_host host = settings_host(settings, url, i);
        node *made = node_new(host.name, host.port, &settings->login, audience);
        if (!made) {
            return error_no_memory(error);
        }
        TAILQ_INSERT_TAIL(&topology->nodes, made, next);
        made->informer = settings->deployment != ONE_SERVER;
        topology->owners[0] = made->informer ? NULL : made;
    }
    return ONELOCK_OK;
}

void topology_close(topology *topology)
{
    node *each;
    /* All at once, because each may be waiting for a silent server. */
    TAILQ_FOREACH (each, &topology->nodes, next) {
        subscriber_stop(&each->subscriber);
    }
    for (node *behind = TAILQ_FIRST(&topology->nodes); (each = behind);) {
        behind = TAILQ_NEXT(each, next);
        node_free(each);
    }
    sentinels_close(&topology->sentinels);
    free(topology->owners);
}

/* Within the timeout, so that a holder on a replaced primary is told within that and a third of its lease. */
static nanos check_interval(const topology *topology)
{
    return earlier(CHECK_SENTINELS_AFTER, topology->audience->timeout / 3);
}

static doubt doubt_about(const topology *topology, const route *routes, size_t count)
{
    if (topology->settings->deployment == ONE_SERVER) {
        return DOUBT_NONE;
    }
    /* While one caller asks, the others go on, unless the handle has been idle and its answer is old. */
    nanos due = after(topology->next_check, topology->searching ? check_interval(topology) : 0);
    doubt worst = clock_now() >= due ? DOUBT_AGE : DOUBT_NONE;
    for (size_t i = 0; i < count; i++) {
        const node *owner = topology->owners[routes[i].slot];
        if (!routes[i].node && !owner) {
            return DOUBT_NO_OWNER;
        }
        if (!routes[i].node && owner->failed > topology->last_search) {
            worst = DOUBT_FAILURE;
        }
    }
    return worst;
}

static bool await_search(topology *topology, nanos deadline)
{
    while (topology->searching && wait_until(&topology->searched, &topology->mutex, deadline)) {
    }
    return !topology->searching;
}

static onelock_status search(topology *topology, search_kind kind, nanos deadline, onelock_error *error)
{
    nanos began = clock_now();
    topology->searching = true;
    onelock_status status = discover_map(topology, kind, deadline, error);
    topology->searching = false;
    topology->last_search = began;
    if (topology->settings->deployment == SENTINEL) {
        topology->failed_searches = status == ONELOCK_OK ? 0 : topology->failed_searches + 1;
        topology->next_check = later(began + check_interval(topology),
                                     status == ONELOCK_OK ? 0 : retry_time(began, topology->failed_searches));
    }
    pthread_cond_broadcast(&topology->searched);
    return status;
}

static onelock_status settle_doubt(topology *topology, const route *routes, size_t count, nanos deadline,
                                   onelock_error *error)
{
    doubt doubt = doubt_about(topology, routes, count);
    if (doubt == DOUBT_NONE) {
        return ONELOCK_OK;
    }
    /* Where there is an owner to fall back on, time is left for it. */
    if (doubt != DOUBT_NO_OWNER) {
        nanos now = clock_now();
        deadline = now + (deadline - now) / 2;
    }
    if (!await_search(topology, deadline)) {
        return describe_no_answer(error);
    }
    doubt = doubt_about(topology, routes, count);
    return doubt == DOUBT_NONE ? ONELOCK_OK
                               : search(topology, doubt == DOUBT_AGE ? SEARCH_ROUTINE : SEARCH_AFTER_FAILURE,
                                        deadline, error);
}

void topology_route(topology *topology, route *routes, size_t count, nanos deadline, onelock_error *error)
{
    pthread_mutex_lock(&topology->mutex);
    onelock_status status = settle_doubt(topology, routes, count, deadline, error);
    for (route *each = routes; each < routes + count; each++) {
        if (each->node) {
            continue;
        }
        each->node = topology->owners[each->slot];
        if (each->node) {
            each->node->users++;
        } else if (status == ONELOCK_OK) {
            status =
                error_set(error, ONELOCK_UNAVAILABLE, "no node of the cluster serves slot %u", each->slot);
        }
    }
    pthread_mutex_unlock(&topology->mutex);
}

void topology_leave(topology *topology, route *routes, size_t count)
{
    pthread_mutex_lock(&topology->mutex);
    for (size_t i = 0; i < count; i++) {
        if (routes[i].node) {
            routes[i].node->users--;
            routes[i].node = NULL;
        }
    }
    pthread_mutex_unlock(&topology->mutex);
}

void topology_report(topology *topology, node *node, bool failed)
{
    pthread_mutex_lock(&topology->mutex);
    node->failed = failed ? clock_now() : 0;
    pthread_mutex_unlock(&topology->mutex);
}

void topology_redirect(topology *topology, route *route, const redirection *to)
{
    pthread_mutex_lock(&topology->mutex);
    node *from = route->node;
    route->node = discover_node(topology, *to->host ? to->host : from->host, to->port);
    from->users--;
    if (route->node) {
        route->node->users++;
        topology->owners[route->slot] = to->for_good ? route->node : topology->owners[route->slot];
    }
    pthread_mutex_unlock(&topology->mutex);
}

/* A route to each primary, for the caller to leave and free. */
static onelock_status list_primaries(topology *topology, route **routes, size_t *count, onelock_error *error)
{
    for (unsigned slot = 0; slot < topology->slot_count; slot++) {
        node *owner = topology->owners[slot];
        bool listed = !owner;
        for (size_t i = *count; i-- > 0 && !listed;) {
            listed = (*routes)[i].node == owner;
        }
        if (listed) {
            continue;
        }
        route *grown = realloc(*routes, (*count + 1) * sizeof *grown);
        if (!grown) {
            return error_no_memory(error);
        }
        *routes = grown;
        grown[(*count)++] = (route){slot, owner};
        owner->users++;
    }
    return *count ? ONELOCK_OK
                  : error_set(error, ONELOCK_UNAVAILABLE, "no node of the cluster serves any slot");
}

onelock_status topology_each_primary(topology *topology, search_kind kind, primary_visitor *visit, void *data,
                                     nanos deadline, onelock_error *error)
{
    route *routes = NULL;
    size_t count = 0;
    onelock_status status = ONELOCK_OK;
    pthread_mutex_lock(&topology->mutex);
    if (topology->settings->deployment != ONE_SERVER) {
        status = await_search(topology, deadline) ? search(topology, kind, deadline, error)
                                                  : describe_no_answer(error);
    }
    if (status == ONELOCK_OK) {
        status = list_primaries(topology, &routes, &count, error);
    }
    pthread_mutex_unlock(&topology->mutex);
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        status = visit(routes[i].node, data, error);
    }
    topology_leave(topology, routes, count);
    free(routes);
    return status;
}

sentinel_count topology_count_sentinels(topology *topology)
{
    pthread_mutex_lock(&topology->mutex);
    sentinel_count count = topology->sentinel_count;
    pthread_mutex_unlock(&topology->mutex);
    return count;
}
