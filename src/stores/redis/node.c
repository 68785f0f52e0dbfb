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
    pipeline_init(&made->requests, &made->server);
    pipeline_init(&made->confirmed_requests, &made->server);
    pipeline_init(&made->map_requests, &made->server);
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

void node_blame(const node *node, onelock_error *error)
{
    error_format(error, error->status, 0, strchr(node->host, ':') ? "[%s]:%d: %s" : "%s:%d: %s", node->host,
                 node->port, error->message);
}
