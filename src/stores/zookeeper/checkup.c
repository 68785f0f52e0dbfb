/* Checking an ensemble, for `onelock doctor`. */
#include "stores/zookeeper/pipeline.h"

/* What the servers have reported so far. */
typedef struct summary {
    size_t standalone;
    size_t in_ensemble;
    int64_t connections_max; /* the lowest maxClientCnxns; 0 for none */
    bool lacks_conf;
    bool lacks_mntr;
} summary;

static void check_settings(const zookeeper_store *store, const server *server, const server_info *info,
                           summary *summary, driver_checkup *checkup)
{
    int64_t limit = server_read_number(server, "conf", "maxClientCnxns=", clock_now() + store->timeout);
    summary->lacks_conf |= limit < 0;
    if (limit > 0 && (!summary->connections_max || limit < summary->connections_max)) {
        summary->connections_max = limit;
    }
    if (info->standalone) {
        return;
    }
    int64_t mismatches =
        server_read_number(server, "mntr", "zk_digest_mismatches_count\t", clock_now() + store->timeout);
    summary->lacks_mntr |= mismatches < 0;
    if (mismatches > 0) {
        checkup_warn(
            checkup,
            "%.200s:%d has different data from its leader, so its clients may see the wrong holder: empty "
            "its data directory, and restart it",
            server->host, server->port);
    }
}

static void check_server(const zookeeper_store *store, const server *server, summary *summary,
                         driver_checkup *checkup)
{
    server_info info;
    if (!server_read_info(server, &info, clock_now() + store->timeout, NULL)) {
        checkup_warn(
            checkup,
            "%.200s:%d cannot be reached, so the ensemble tolerates fewer failures: start it, or take it "
            "out of the URL",
            server->host, server->port);
    } else if (info.lacks_quorum) {
        checkup_warn(checkup,
                     "%.200s:%d is not part of a quorum, so it serves no locks and the ensemble tolerates "
                     "fewer failures: see its log",
                     server->host, server->port);
    } else if (!*info.version) {
        checkup_skip(checkup,
                     "the version and the state of %.200s:%d, because it did not answer the command srvr",
                     server->host, server->port);
    } else {
        snprintf(checkup->server, sizeof checkup->server, "ZooKeeper %s", info.version);
        summary->standalone += info.standalone;
        summary->in_ensemble += !info.standalone;
        check_settings(store, server, &info, summary, checkup);
    }
}

static summary check_servers(const zookeeper_store *store, driver_checkup *checkup)
{
    snprintf(checkup->server, sizeof checkup->server, "ZooKeeper");
    summary summary = {0};
    for (size_t i = 0; i < store->server_count; i++) {
        check_server(store, &store->servers[i], &summary, checkup);
    }
    if (summary.connections_max) {
        checkup_warn(
            checkup,
            "a server takes %lld connections from one machine, and each handle has one, so many "
            "waiters can keep out other clients, or a holder that must reconnect: raise maxClientCnxns "
            "if a machine may have that many",
            (long long)summary.connections_max);
    }
    if (summary.lacks_conf) {
        checkup_skip(checkup, "whether many waiters can use up maxClientCnxns, because "
                              "4lw.commands.whitelist does not allow the command conf");
    }
    if (summary.lacks_mntr) {
        checkup_skip(checkup, "whether a server has different data from its leader, because "
                              "4lw.commands.whitelist does not allow the command mntr");
    }
    checkup_skip(
        checkup,
        "whether the servers wait for the disk and purge their logs, because ZooKeeper does not report that: "
        "forceSync=no can lose locks, and without autopurge.purgeInterval the disk fills up");
    return summary;
}

/* False if the roots do not show whether the hosts are one ensemble. */
static bool check_roots(pipeline *pipeline, driver_checkup *checkup)
{
    zookeeper_store *store = pipeline->store;
    root_comparison comparison;
    pipeline->deadline = clock_now() + store->timeout;
    if (compare_roots(pipeline, &comparison) != ONELOCK_OK) {
        checkup_skip(checkup, "whether the hosts are one ensemble, because a request failed (%.300s)",
                     pipeline->error->message);
        return false;
    }
    if (comparison.differs) {
        checkup_warn(checkup, DIFFERENT_ENSEMBLES, client_address(store->client).text, comparison.differs);
    } else if (!comparison.has_root) {
        checkup_skip(checkup,
                     "whether the hosts are one ensemble, because the root does not exist yet or may not be "
                     "read: two ensembles would each grant the same lock");
    } else if (comparison.silent) {
        checkup_skip(checkup,
                     "whether %s is in the same ensemble, because it gave no session: two ensembles would "
                     "each grant the same lock",
                     comparison.silent);
    }
    return comparison.differs || comparison.has_root;
}

static void check_request_size(zookeeper_store *store, driver_checkup *checkup)
{
    onelock_status status = try_request_size(store, REQUEST_BYTES_MAX, clock_now() + store->timeout);
    if (status == ONELOCK_EXHAUSTED) {
        checkup_warn(
            checkup,
            "the server's jute.maxbuffer is below the default, so large results may be refused, and a "
            "handle with many keys can lose them or stop the ensemble: raise it to 1048575");
    } else if (status != ONELOCK_OK) {
        checkup_skip(
            checkup,
            "whether jute.maxbuffer is below the default, because the test request failed: a handle with "
            "many keys could then stop the ensemble");
    }
}

/* The configuration has a line server.ID=HOST:PORT:... for each member of an ensemble. */
static void identify_ensemble(const reply *configuration, driver_checkup *checkup)
{
    if (configuration->code != ZOK) {
        checkup_skip(checkup, "which servers are in the ensemble, because /zookeeper/config may not be read");
        return;
    }
    char members[400] = "";
    for (cursor lines = configuration->data; lines.left;) {
        cursor line = cursor_field(&lines, '\n');
        if (cursor_skip(&line, "server.")) {
            cursor_field(&line, '=');
            size_t used = strlen(members);
            cursor member = cursor_field(&line, ';');
            snprintf(members + used, sizeof members - used, "%s%.*s", used ? ", " : "", (int)member.left,
                     member.at);
        }
    }
    checkup_identify(checkup, "ensemble", "%s", *members ? members : "one standalone server");
}

static void check_session(zookeeper_store *store, driver_checkup *checkup)
{
    checkup->lease = store->session_timeout;
    long long granted_ms = checkup->lease / MILLISECOND;
    long long requested_ms = store->lease / MILLISECOND;
    if (granted_ms < requested_ms) {
        checkup_warn(
            checkup,
            "the server grants sessions of %lld ms, not %lld, so a shorter outage ends a hold: lower ttl, "
            "or raise the servers' maxSessionTimeout",
            granted_ms, requested_ms);
    } else if (granted_ms > requested_ms) {
        checkup_warn(
            checkup,
            "the server grants sessions of %lld ms, not %lld, so a dead holder's lock lasts that long: "
            "raise ttl, or lower the servers' minSessionTimeout",
            granted_ms, requested_ms);
    }
}

onelock_status zookeeper_checkup(void *handle, driver_checkup *checkup, onelock_error *error)
{
    zookeeper_store *store = handle;
    onelock_error why;
    pipeline *pipeline = pipeline_begin(store, clock_now() + store->timeout, &why);
    if (!pipeline) {
        return error_copy(error, &why);
    }
    send_sync(pipeline);
    const reply *root = send_get(pipeline, store->root, false);
    const reply *configuration = send_get(pipeline, ZOO_CONFIG_NODE, false);
    if (pipeline_wait(pipeline) != ONELOCK_OK) {
        pipeline_end(pipeline);
        return error_copy(error, &why);
    }
    checkup_identify(checkup, "address", "%s", client_address(store->client).text);
    identify_ensemble(configuration, checkup);
    checkup_identify(checkup, "path", "%s", store->root);
    check_session(store, checkup);
    if (root->code == ZNOAUTH) {
        checkup_warn(checkup,
                     "the ACL of %.200s denies this account access, so no lock can be taken: check the URL's "
                     "user and password",
                     store->root);
    }
    bool hosts_are_known = store->addresses.count == 1 || check_roots(pipeline, checkup);
    pipeline_end(pipeline);
    summary summary = check_servers(store, checkup);
    if (!hosts_are_known && summary.standalone > 0 && summary.standalone + summary.in_ensemble > 1) {
        checkup_warn(checkup,
                     "the URL names a standalone server beside others, and each would grant the same lock: "
                     "name one, or make them an ensemble");
    }
    check_request_size(store, checkup);
    return ONELOCK_OK;
}
