#include "servers/etcd_cluster.h"

#include <curl/curl.h>
#include <signal.h>

static text data_directory(const etcd_cluster *cluster, size_t node)
{
    text path;
    format_text(&path, "%s/%zu", server_directory(cluster->name).bytes, node);
    return path;
}

/* For the caller to free; empty if the node gives none. */
static char *fetch_page(const etcd_node *node, const char *path)
{
    char *page;
    size_t size;
    FILE *stream = open_memstream(&page, &size);
    CURL *curl = curl_easy_init();
    REQUIRE(stream && curl);
    curl_easy_setopt(curl, CURLOPT_URL, TEXT("http://127.0.0.1:%d/%s", node->port, path));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, 2000L);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, stream);
    curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    fclose(stream);
    return page;
}

double etcd_node_metric(const etcd_node *node, const char *name)
{
    char *page = fetch_page(node, "metrics");
    const char *line = strstr(page, TEXT("\n%s ", name));
    double value = line ? strtod(line + 1 + strlen(name), NULL) : -1;
    free(page);
    return value;
}

static bool serves(const etcd_node *node)
{
    server_runs(node->pid);
    char *page = fetch_page(node, "health");
    bool healthy = strstr(page, "\"health\":\"true\"");
    free(page);
    return healthy;
}

void etcd_cluster_await(const etcd_cluster *cluster)
{
    /* On a busy machine, elections can fail for a long time. */
    int64_t give_up = now_ms() + 6 * TEST_TIMEOUT_MS;
    for (const etcd_node *node = cluster->nodes; node < cluster->nodes + cluster->size; node++) {
        while (node->pid && !serves(node)) {
            REQUIRE(now_ms() < give_up);
            usleep(5000);
        }
    }
}

void etcd_node_restart(etcd_cluster *cluster, size_t index)
{
    etcd_node *node = &cluster->nodes[index];
    REQUIRE(!node->pid);
    text peers = {"--initial-cluster="};
    for (size_t i = 0; i < cluster->size; i++) {
        sprintf(strchr(peers.bytes, '\0'), "%s%zu=http://127.0.0.1:%d", i ? "," : "", i,
                cluster->nodes[i].peer_port);
    }
    const char *secure = node->tls_port ? TEXT(",https://127.0.0.1:%d", node->tls_port) : "";
    const char *argv[16 + ETCD_FLAGS_MAX] = {
        "etcd",
        TEXT("--name=%zu", index),
        TEXT("--data-dir=%s", data_directory(cluster, index).bytes),
        TEXT("--listen-client-urls=http://127.0.0.1:%d%s", node->port, secure),
        TEXT("--advertise-client-urls=http://127.0.0.1:%d", node->port),
        TEXT("--listen-peer-urls=http://127.0.0.1:%d", node->peer_port),
        TEXT("--initial-advertise-peer-urls=http://127.0.0.1:%d", node->peer_port),
        peers.bytes,
        /* A node that is alone need not wait long to elect itself. */
        cluster->size == 1 ? "--heartbeat-interval=20" : "--heartbeat-interval=50",
        cluster->size == 1 ? "--election-timeout=100" : "--election-timeout=500",
        cluster->syncs ? "--unsafe-no-fsync=false" : "--unsafe-no-fsync=true",
        node->is_learner ? "--initial-cluster-state=existing" : "--initial-cluster-state=new",
        "--logger=zap",
        "--log-level=error",
    };
    size_t count = 0;
    while (argv[count]) {
        count++;
    }
    memcpy(&argv[count], cluster->flags, sizeof cluster->flags);
    node->pid = server_start(argv);
}

void etcd_node_kill(etcd_cluster *cluster, size_t node)
{
    process_end(cluster->nodes[node].pid, SIGKILL);
    cluster->nodes[node].pid = 0;
}

void etcd_cluster_start(etcd_cluster *cluster)
{
    REQUIRE(cluster->size <= ETCD_NODES_MAX);
    /* All are held open at once, so that no port is picked twice. */
    int listeners[3 * ETCD_NODES_MAX];
    size_t count = 0;
    for (etcd_node *node = cluster->nodes; node < cluster->nodes + cluster->size && !node->port; node++) {
        listeners[count++] = listen_on_free_port(&node->port);
        listeners[count++] = listen_on_free_port(&node->peer_port);
        if (cluster->tls) {
            listeners[count++] = listen_on_free_port(&node->tls_port);
        }
    }
    while (count > 0) {
        close(listeners[--count]);
    }
    for (size_t i = 0; i < cluster->size; i++) {
        remove_tree(data_directory(cluster, i).bytes);
        etcd_node_restart(cluster, i);
    }
    etcd_cluster_await(cluster);
}

void etcd_cluster_add_learner(etcd_cluster *cluster)
{
    REQUIRE(cluster->size < ETCD_NODES_MAX);
    size_t index = cluster->size++;
    etcd_node *node = &cluster->nodes[index];
    int listener = listen_on_free_port(&node->port);
    close(listen_on_free_port(&node->peer_port));
    close(listener);
    node->is_learner = true;
    server_prepare((const char *[]){"etcdctl", TEXT("--endpoints=127.0.0.1:%d", cluster->nodes->port),
                                    "member", "add", TEXT("%zu", index), "--learner",
                                    TEXT("--peer-urls=http://127.0.0.1:%d", node->peer_port), NULL});
    remove_tree(data_directory(cluster, index).bytes);
    etcd_node_restart(cluster, index);
    EVENTUALLY(server_runs(node->pid) && etcd_node_metric(node, "etcd_server_has_leader") > 0);
}

pid_t etcd_proxy_start(const etcd_cluster *cluster, int *port)
{
    close(listen_on_free_port(port));
    pid_t pid = server_start((const char *[]){
        "etcd", "grpc-proxy", "start", TEXT("--endpoints=127.0.0.1:%d", cluster->nodes->port),
        TEXT("--listen-addr=127.0.0.1:%d", *port), TEXT("--advertise-client-url=127.0.0.1:%d", *port),
        TEXT("--data-dir=%s", server_directory("etcd-proxy").bytes), NULL});
    EVENTUALLY(server_runs(pid) && etcd_node_metric(&(etcd_node){.port = *port}, "go_goroutines") > 0);
    return pid;
}

void etcd_cluster_stop(etcd_cluster *cluster)
{
    for (size_t i = 0; i < cluster->size; i++) {
        if (cluster->nodes[i].pid) {
            etcd_node_kill(cluster, i);
        }
    }
}

static bool find_leader(const etcd_cluster *cluster, size_t *leader)
{
    for (*leader = 0; *leader < cluster->size; ++*leader) {
        const etcd_node *node = &cluster->nodes[*leader];
        if (node->pid && etcd_node_metric(node, "etcd_server_is_leader") > 0) {
            return true;
        }
    }
    return false;
}

size_t etcd_cluster_leader(const etcd_cluster *cluster)
{
    size_t leader;
    EVENTUALLY(find_leader(cluster, &leader));
    return leader;
}

text etcd_cluster_hosts(const etcd_cluster *cluster, size_t first)
{
    text hosts = {""};
    for (size_t i = 0; i < cluster->size; i++) {
        sprintf(strchr(hosts.bytes, '\0'), "%s127.0.0.1:%d", i ? "," : "",
                cluster->nodes[(first + i) % cluster->size].port);
    }
    return hosts;
}
