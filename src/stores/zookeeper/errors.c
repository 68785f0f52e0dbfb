/* The errors of ZooKeeper and its client, as statuses and messages. */
#include "stores/zookeeper/store.h"

/* The client's header lacks it. */
enum {
    QUOTA_EXCEEDED = -125
};

bool is_node_result(int code)
{
    return code == ZOK || code == ZNONODE || code == ZNOAUTH || code == ZBADVERSION || code == ZNODEEXISTS ||
           code == ZNOTEMPTY || code == ZNOCHILDRENFOREPHEMERALS || code == ZINVALIDACL ||
           code == QUOTA_EXCEEDED;
}

onelock_status describe_node_error(int code, const char *path, onelock_error *error)
{
    switch (code) {
    case ZNOAUTH:
    case ZINVALIDACL:
        return error_set(
            error, ONELOCK_DENIED,
            "the ACL of %.200s or of a node above it denies access: check the URL's user and password", path);
    case ZNOCHILDRENFOREPHEMERALS:
        return error_set(error, ONELOCK_DENIED, "%.200s is in another client's ephemeral node", path);
    case QUOTA_EXCEEDED:
        return error_set(error, ONELOCK_EXHAUSTED, "%.200s would exceed a quota", path);
    default:
        return error_set(error, ONELOCK_UNAVAILABLE, "%.200s: %s", path, zerror(code));
    }
}

onelock_status describe_pipeline_error(int code, onelock_error *error)
{
    switch (code) {
    case ZSYSTEMERROR:
        return error_no_memory(error);
    case ZOPERATIONTIMEOUT:
        return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time");
    case ZAUTHFAILED:
    case ZSESSIONCLOSEDREQUIRESASLAUTH:
        return error_set(error, ONELOCK_DENIED,
                         "the server refused the session: it needs other authentication");
    case ZUNIMPLEMENTED:
        return error_set(error, ONELOCK_UNSUPPORTED, "onelock needs ZooKeeper 3.5.3 or later");
    case ZEPHEMERALONLOCALSESSION:
        return error_set(error, ONELOCK_UNSUPPORTED,
                         "the server gives local sessions, which cannot hold locks: set "
                         "localSessionsUpgradingEnabled=true");
    case ZBADARGUMENTS:
        return error_set(error, ONELOCK_INVALID,
                         "a node's path was refused as invalid: check the URL's path");
    default:
        return error_set(error, ONELOCK_UNAVAILABLE, "%s", zerror(code));
    }
}

onelock_status describe_no_connection(onelock_error *error)
{
    return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time: no server of a quorum could be reached");
}

static const char *cause_of_refusal(const server_info *info)
{
    if (info->lacks_quorum) {
        return "it is not part of a quorum";
    }
    return info->closed_at_once
               ? "it closes new connections at once, as it does when this machine has maxClientCnxns of them"
               : "it gave no session";
}

void describe_refusals(const zookeeper_store *store, onelock_error *error)
{
    /* The first server that can be reached gives the most useful cause. */
    bool reached = false;
    for (size_t i = 0; i < store->server_count && !reached; i++) {
        const server *server = &store->servers[i];
        server_info info;
        onelock_error why;
        reached = server_read_info(server, &info, clock_now() + QUICK_COMMAND_TIMEOUT, &why);
        error_format(error, ONELOCK_UNAVAILABLE, 0, "every server refused (%.200s:%d: %.200s)", server->host,
                     server->port, reached ? cause_of_refusal(&info) : why.message);
    }
}
