#include "servers/redis_server.h"

redis_node redis_server;

static int start(const char *program)
{
    redis_program = program;
    node_start(&redis_server);
    return redis_server.port;
}

static int start_redis(void)
{
    return start(REDIS_PROGRAM);
}

static int start_valkey(void)
{
    return start(VALKEY_PROGRAM);
}

static void stop(void)
{
    node_discard(&redis_server);
}

static void restart(bool keep_data)
{
    if (keep_data) {
        redis_text("SAVE");
    }
    node_kill(&redis_server);
    node_start(&redis_server);
    unlink(TEXT("%s/dump.rdb", redis_server.directory.bytes));
}

static text url(int port)
{
    text out;
    format_text(&out, "redis://127.0.0.1:%d?", port);
    return out;
}

static size_t count_keys(void)
{
    return node_leftovers(&redis_server);
}

const backend redis_backend = {"redis", REDIS_ABILITIES,        start_redis, stop, url,
                               restart, .leftovers = count_keys};
const backend valkey_backend = {"valkey", REDIS_ABILITIES, start_valkey,           stop,
                                url,      restart,         .leftovers = count_keys};
