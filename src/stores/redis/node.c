#include "stores/redis/node.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

node *node_new(const char *host, int port, const login *login, const audience *audience)
{
    node *made = calloc(1, sizeof *made + strlen(host) + 1);
    endpoint *endpoint = made ? endpoint_new(host, port) : NULL;
    if (!endpoint) {
        free(made);
        return NULL;
    }
    stpcpy(made->host, host);
    made->port = port;
    made->server = (server){endpoint, made->host, login};
    pipeline_init(&made->requests, &made->server, true);
    pipeline_init(&made->confirmed_requests, &made->server, true);
    pipeline_init(&made->map_requests, &made->server, false);
    subscriber_init(&made->subscriber, &made->server, audience);
    return made;
}

void node_free(node *node)
{
    subscriber_close(&node->subscriber);
    pipeline_close(&node->requests);
    pipeline_close(&node->confirmed_requests);
    pipeline_close(&node->map_requests);
    endpoint_free(node->server.endpoint);
    free(node);
}

void node_note_role(node *node, bool is_primary)
{
    if (is_primary && !node->has_served) {
        node->has_served = true;
    }
    /* Its host name may lead to another server now, and messages must come from the same one. */
    if (node->not_primary == is_primary && atomic_exchange(&node->not_primary, !is_primary) == is_primary) {
        subscriber_reconnect(&node->subscriber);
    }
}

void blame_address(const char *host, int port, onelock_error *error)
{
    error_format(error, error->status, 0, strchr(host, ':') ? "[%s]:%d: %s" : "%s:%d: %s", host, port,
                 error->message);
}

void node_blame(const node *node, onelock_error *error)
{
    blame_address(node->host, node->port, error);
}
