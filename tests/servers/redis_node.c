#include "servers/redis_node.h"

#include "faults/partition.h"
#include "harness/process.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

const char *redis_program = REDIS_PROGRAM;

text node_socket(const redis_node *node)
{
    text path;
    format_text(&path, "%s/redis.sock", node->directory.bytes);
    return path;
}

redisContext *node_connect(const redis_node *node)
{
    redisContext *context = redisConnectUnix(node_socket(node).bytes);
    REQUIRE(context);
    if (!context->err) {
        redisSetTimeout(context, (struct timeval){TEST_TIMEOUT_MS / 1000, 0});
    }
    return context;
}

static bool answers(redis_node *node)
{
    if (waitpid(node->pid, NULL, WNOHANG) != 0) {
        node->pid = 0;
        STOP("%s did not start", redis_program);
    }
    redisFree(node->client);
    node->client = node_connect(node);
    redisReply *reply = node->client->err ? NULL : redisCommand(node->client, "PING");
    bool ready = reply && reply->str && !strstr(reply->str, "LOADING");
    freeReplyObject(reply);
    return ready;
}

void node_choose_ports(redis_node *node)
{
    int taken = listen_on_free_port(&node->port);
    close(listen_on_free_port(&node->bus_port));
    close(taken);
    format_text(&node->directory, "%s/redis-%d", scratch_directory(), node->port);
    REQUIRE(mkdir(node->directory.bytes, 0700) == 0);
}

/* Written for each start, because sentinels rewrite it. */
static void write_configuration(const redis_node *node, const char *path)
{
    FILE *file = fopen(path, "we");
    REQUIRE(file);
    fprintf(file, "bind 127.0.0.1\n%sport %d\nunixsocket %s\ndir %s\nlogfile redis.log\n",
            node->tls ? "port 0\ntls-" : "", node->port, node_socket(node).bytes, node->directory.bytes);
    if (node->kind != REDIS_SENTINEL) {
        fputs("save \"\"\nrepl-diskless-sync no\n", file);
    }
    /* The tests decide when a node has failed, so that a busy machine causes no failover. */
    if (node->kind == REDIS_CLUSTER_NODE) {
        fprintf(file,
                "cluster-enabled yes\ncluster-port %d\ncluster-announce-ip 127.0.0.1\n"
                "cluster-node-timeout 60000\ncluster-allow-replica-migration no\n",
                node->bus_port);
    }
    REQUIRE(fputs(node->settings.bytes, file) >= 0 && fclose(file) == 0);
}

void node_start(redis_node *node)
{
    if (!node->port) {
        node_choose_ports(node);
    }
    const char *path = TEXT("%s/redis.conf", node->directory.bytes);
    write_configuration(node, path);
    const char *argv[] = {redis_program, path, node->kind == REDIS_SENTINEL ? "--sentinel" : NULL, NULL};
    node->pid = network_is_private() ? server_start(argv) : process_start(argv, -1);
    EVENTUALLY(answers(node));
}

void node_kill(redis_node *node)
{
    redisFree(node->client);
    node->client = NULL;
    if (node->pid) {
        process_end(node->pid, SIGKILL);
        node->pid = 0;
    }
}

void node_discard(redis_node *node)
{
    node_kill(node);
    if (node->port) {
        remove_tree(node->directory.bytes);
    }
    *node = (redis_node){0};
}

/* A sentinel ends the connections of a node whose role it changes. */
static redisReply *run_command(redis_node *node, const char *format, va_list arguments)
{
    REQUIRE(node->pid);
    char *command;
    int size = redisvFormatCommand(&command, format, arguments);
    REQUIRE(size > 0);
    void *reply = NULL;
    for (int tries = 0; !reply && tries < 2; tries++) {
        if (node->client->err) {
            redisFree(node->client);
            node->client = node_connect(node);
        }
        void (*before)(int) = signal(SIGPIPE, SIG_IGN);
        redisAppendFormattedCommand(node->client, command, (size_t)size);
        redisGetReply(node->client, &reply);
        signal(SIGPIPE, before);
    }
    redisFreeCommand(command);
    if (!reply) {
        STOP("%s: %s", format, node->client->errstr);
    }
    return reply;
}

static redisReply *run_or_fail(redis_node *node, const char *format, va_list arguments)
{
    redisReply *reply = run_command(node, format, arguments);
    if (reply->type == REDIS_REPLY_ERROR) {
        STOP("%s: %s", format, reply->str);
    }
    return reply;
}

long long node_number(redis_node *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = run_or_fail(node, format, arguments);
    va_end(arguments);
    long long number = reply->type == REDIS_REPLY_ARRAY ? (long long)reply->elements : reply->integer;
    freeReplyObject(reply);
    return number;
}

text node_text(redis_node *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = run_or_fail(node, format, arguments);
    va_end(arguments);
    const redisReply *first = reply->elements ? reply->element[0] : reply;
    text out;
    format_text(&out, "%s", first->str ? first->str : "");
    freeReplyObject(reply);
    return out;
}

static bool reply_has(const redisReply *reply, const char *part)
{
    bool found = reply->str && strstr(reply->str, part);
    for (size_t i = 0; i < reply->elements && !found; i++) {
        found = reply_has(reply->element[i], part);
    }
    return found;
}

bool node_reply_has(redis_node *node, const char *part, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = run_command(node, format, arguments);
    va_end(arguments);
    bool found = reply_has(reply, part);
    freeReplyObject(reply);
    return found;
}

long long node_calls(redis_node *node, const char *command)
{
    redisReply *info = redisCommand(node->client, "INFO commandstats");
    REQUIRE(info && info->type == REDIS_REPLY_STRING);
    const char *field = strstr(info->str, TEXT("cmdstat_%s:calls=", command));
    long long count = field ? strtoll(strchr(field, '=') + 1, NULL, 10) : 0;
    freeReplyObject(info);
    return count;
}

size_t node_leftovers(redis_node *node)
{
    redisReply *keys = redisCommand(node->client, "KEYS *");
    REQUIRE(keys);
    size_t count = 0;
    for (size_t i = 0; i < keys->elements; i++) {
        /* These stay for a while after a lost reply or a short hold. They must expire. */
        const char *key = keys->element[i]->str;
        count += !strstr(key, ":onelock-ended") || node_number(node, "PTTL %s", key) == -1;
    }
    freeReplyObject(keys);
    return count;
}
