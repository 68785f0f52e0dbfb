#include "servers/zookeeper_server.h"

#include "harness/process.h"

#include <signal.h>
#include <sys/socket.h>

enum {
    CLIENT_PORT,
    QUORUM_PORT,
    ELECTION_PORT,
    PORTS
};

static size_t node_count;
static pid_t pids[ZOOKEEPER_NODES + 1];
static int ports[ZOOKEEPER_NODES + 1][PORTS];
static bool real_settings;
static zookeeper_config config;

void zookeeper_use_real_settings(void)
{
    real_settings = true;
}

int zookeeper_port(size_t node)
{
    return ports[node][CLIENT_PORT];
}

pid_t zookeeper_pid(size_t node)
{
    return pids[node];
}

const char *zookeeper_command(size_t node, const char *command)
{
    static char reply[65536];
    size_t size = 0;
    int fd = connect_to_port(zookeeper_port(node));
    if (fd >= 0) {
        /* A server that is starting may accept a connection and never serve it. */
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0}, sizeof(struct timeval));
        send(fd, command, strlen(command), MSG_NOSIGNAL);
        for (ssize_t count; (count = recv(fd, reply + size, sizeof reply - 1 - size, 0)) > 0;) {
            size += (size_t)count;
        }
        close(fd);
    }
    reply[size] = '\0';
    return reply;
}

long long zookeeper_number(size_t node, const char *command, const char *name)
{
    const char *found = strstr(zookeeper_command(node, command), name);
    return found ? strtoll(found + strlen(name), NULL, 0) : -1;
}

static text directory_of(size_t node)
{
    return server_directory(TEXT("zookeeper-%zu", node));
}

static FILE *create_file(size_t node, const char *name)
{
    FILE *file = fopen(TEXT("%s/%s", directory_of(node).bytes, name), "we");
    REQUIRE(file);
    return file;
}

static void pick_ports(size_t first, size_t count)
{
    /* All are held open at once, so that no port is picked twice. */
    int listeners[ZOOKEEPER_NODES * PORTS];
    for (size_t i = 0; i < count * PORTS; i++) {
        listeners[i] = listen_on_free_port(&ports[first + i / PORTS][i % PORTS]);
    }
    for (size_t i = 0; i < count * PORTS; i++) {
        close(listeners[i]);
    }
}

text zookeeper_server_line(size_t node)
{
    if (!zookeeper_port(node)) {
        pick_ports(node, 1);
    }
    text line;
    format_text(&line, "server.%zu=127.0.0.1:%d:%d", node + 1, ports[node][QUORUM_PORT],
                ports[node][ELECTION_PORT]);
    return line;
}

static void configure(size_t node)
{
    FILE *file = create_file(node, "myid");
    fprintf(file, "%zu\n", node + 1);
    fclose(file);
    file = create_file(node, "zoo.cfg");
    fprintf(file, "dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\n", directory_of(node).bytes,
            zookeeper_port(node));
    /* On 3.8 an election can stall until initLimit has passed, so that is far below the longest session. */
    fprintf(file, "tickTime=100\ninitLimit=20\nsyncLimit=30\nmaxSessionTimeout=%d\n",
            node_count > 1 ? ZOOKEEPER_CLUSTER_SESSION_MAX_MS : 3600000);
    fprintf(file, "maxClientCnxns=0\nadmin.enableServer=false\n4lw.commands.whitelist=*\n");
    fprintf(file, "preAllocSize=4096\nforceSync=%s\n", real_settings ? "yes" : "no");
    for (size_t i = 0; i < node_count && node_count > 1 && node != ZOOKEEPER_SPARE; i++) {
        fprintf(file, "%s\n", zookeeper_server_line(i).bytes);
    }
    fputs(config.settings ? config.settings : "", file);
    fclose(file);
}

static void launch(size_t node)
{
    configure(node);
    pids[node] = server_start((const char *[]){
        "java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:-UsePerfData",
        real_settings ? "-XX:TieredStopAtLevel=4" : "-XX:TieredStopAtLevel=1",
        "-Dzookeeper.jmx.log4j.disable=true", config.property ? config.property : "-Dunused",
        TEXT("-Dznode.container.checkIntervalMs=%d",
             config.container_check_ms ? config.container_check_ms : 60000),
        "-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.quorum.QuorumPeerMain",
        TEXT("%s/zoo.cfg", directory_of(node).bytes), NULL});
}

/* Slower than EVENTUALLY alone, so that the commands do not slow down a starting server. */
static bool srvr_contains(size_t node, const char *words)
{
    if (pids[node] && server_runs(pids[node]) && strstr(zookeeper_command(node, "srvr"), words)) {
        return true;
    }
    usleep(20000);
    return false;
}

/* On a busy machine, three JVMs take longer to start than anything else does. */
void zookeeper_await_serving(void)
{
    int64_t give_up = now_ms() + 6 * TEST_TIMEOUT_MS;
    for (size_t node = 0; node < node_count; node++) {
        while (pids[node] && !srvr_contains(node, "Mode: ")) {
            REQUIRE(now_ms() < give_up);
        }
    }
}

void zookeeper_kill(size_t node)
{
    if (pids[node]) {
        process_end(pids[node], SIGKILL);
        pids[node] = 0;
    }
}

void zookeeper_restart(size_t node)
{
    zookeeper_kill(node);
    launch(node);
    zookeeper_await_serving();
    /* A 3.8 follower serves before it has applied its backlog. If the leader dies meanwhile, it can keep a
     * deleted node permanently. */
    long long latest = zookeeper_number(zookeeper_leader(), "srvr", "Zxid: ");
    bool epoch_has_writes = (uint32_t)latest != 0; /* until then, only the leader shows the new epoch */
    EVENTUALLY(!epoch_has_writes || zookeeper_number(node, "srvr", "Zxid: ") >= latest);
}

size_t zookeeper_leader(void)
{
    size_t node = 0;
    EVENTUALLY(srvr_contains(node = (node + 1) % node_count, "Mode: leader"));
    return node;
}

int zookeeper_start_spare(zookeeper_config changes)
{
    zookeeper_kill(ZOOKEEPER_SPARE);
    remove_tree(directory_of(ZOOKEEPER_SPARE).bytes);
    if (!zookeeper_port(ZOOKEEPER_SPARE)) {
        pick_ports(ZOOKEEPER_SPARE, 1);
    }
    config = changes;
    launch(ZOOKEEPER_SPARE);
    config = (zookeeper_config){0};
    for (int64_t give_up = now_ms() + 6 * TEST_TIMEOUT_MS; !srvr_contains(ZOOKEEPER_SPARE, "Mode: ");) {
        REQUIRE(now_ms() < give_up);
    }
    return zookeeper_port(ZOOKEEPER_SPARE);
}

static void stop(void)
{
    zookeeper_kill(ZOOKEEPER_SPARE);
    for (size_t node = 0; node < node_count; node++) {
        zookeeper_kill(node);
    }
}

static void restart(bool keep_data)
{
    stop();
    for (size_t node = 0; node < node_count; node++) {
        if (!keep_data) {
            remove_tree(directory_of(node).bytes);
        }
        launch(node);
    }
    zookeeper_await_serving();
}

void zookeeper_restart_with(zookeeper_config changes)
{
    config = changes;
    restart(false);
    config = (zookeeper_config){0};
}

static int start_nodes(size_t count)
{
    node_count = count;
    pick_ports(0, count);
    restart(false);
    return zookeeper_port(0);
}

static int start_single(void)
{
    return start_nodes(1);
}

static int start_cluster(void)
{
    return start_nodes(ZOOKEEPER_NODES);
}

/* With a relay's port, the URL has only that host. */
static text url(int port)
{
    text out;
    if (node_count > 1 && port == zookeeper_port(0)) {
        format_text(&out, "zookeeper://127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d" ZOOKEEPER_ROOT "?", port,
                    zookeeper_port(1), zookeeper_port(2));
    } else {
        format_text(&out, "zookeeper://127.0.0.1:%d" ZOOKEEPER_ROOT "?", port);
    }
    return out;
}

/* A node that does not reply counts as one leftover, so that the servers are restarted. */
static size_t count_ephemerals(void)
{
    size_t count = 0;
    for (size_t node = 0; node < node_count; node++) {
        count += (size_t)llabs(zookeeper_number(node, "mntr", "zk_ephemerals_count"));
    }
    return count;
}

enum {
    ABILITIES = SHARED | NETWORKED | SYNCS_GRANTS | FIFO_ORDER | NO_POLLING | SHOWS_HOLDER |
                OUTLIVES_CONNECTION | UNCOUNTABLE_REQUESTS
};

const backend zookeeper_backend = {
    .name = "zookeeper",
    .abilities = ABILITIES,
    .start = start_single,
    .stop = stop,
    .url = url,
    .restart = restart,
    .leftovers = count_ephemerals,
};

const backend zookeeper_cluster_backend = {
    .name = "zookeeper-cluster",
    .abilities = ABILITIES,
    .start = start_cluster,
    .stop = stop,
    .url = url,
    .restart = restart,
    .leftovers = count_ephemerals,
};
