#include "support/redis_server.h"

#include "support/process.h"

#include <signal.h>
#include <sys/wait.h>

static pid_t server;
static int port;
static redisContext *client;

text redis_socket(void)
{
    text path;
    format_text(&path, "%s/redis.sock", scratch_directory());
    return path;
}

redisContext *redis_connect(void)
{
    redisContext *context = redisConnectUnix(redis_socket().bytes);
    REQUIRE(context);
    redisSetTimeout(context, (struct timeval){PATIENCE_MS / 1000, 0});
    return context;
}

static bool answers(void)
{
    if (waitpid(server, NULL, WNOHANG) != 0) {
        STOP("redis-server did not start");
    }
    redisFree(client);
    client = redis_connect();
    redisReply *reply = client->err ? NULL : redisCommand(client, "DBSIZE");
    bool ready = reply && reply->type == REDIS_REPLY_INTEGER;
    freeReplyObject(reply);
    return ready;
}

static void launch(void)
{
    text socket = redis_socket();
    server = process_start((const char *[]){"redis-server", "--bind", "127.0.0.1", "--port", TEXT("%d", port),
                                            "--unixsocket", socket.bytes, "--save", "", "--dir",
                                            scratch_directory(), "--logfile", "redis.log", NULL},
                           -1);
    EVENTUALLY(answers());
}

static int start(void)
{
    close(listen_on_free_port(&port));
    launch();
    return port;
}

static void stop(void)
{
    redisFree(client);
    client = NULL;
    process_end(server, SIGKILL);
}

static void restart(bool keep_data)
{
    if (keep_data) {
        redis_text("SAVE");
    }
    stop();
    launch();
    unlink(TEXT("%s/dump.rdb", scratch_directory()));
}

static redisReply *ask(const char *format, va_list arguments)
{
    redisReply *reply = redisvCommand(client, format, arguments);
    if (!reply || reply->type == REDIS_REPLY_ERROR) {
        STOP("%s: %s", format, reply ? reply->str : client->errstr);
    }
    return reply;
}

long long redis_number(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = ask(format, arguments);
    va_end(arguments);
    long long number = reply->type == REDIS_REPLY_ARRAY ? (long long)reply->elements : reply->integer;
    freeReplyObject(reply);
    return number;
}

text redis_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = ask(format, arguments);
    va_end(arguments);
    const redisReply *first = reply->elements ? reply->element[0] : reply;
    text out;
    format_text(&out, "%s", first->str ? first->str : "");
    freeReplyObject(reply);
    return out;
}

static text url(int at)
{
    text out;
    format_text(&out, "redis://127.0.0.1:%d?", at);
    return out;
}

static size_t count_keys(void)
{
    /* These stay for a while after a lost reply. They must expire. */
    return (size_t)redis_number("EVAL %s 0",
                                "local count = redis.call('dbsize') "
                                "for _, key in ipairs(redis.call('keys', '*:onelock-ended*')) do "
                                "count = count - (redis.call('pttl', key) >= 0 and 1 or 0) end return count");
}

const backend redis_backend = {
    .name = "redis",
    .abilities = SHARED | NETWORKED | QUEUES | WAKES | DESCRIBES | SHARES | OUTLIVES_CONNECTION,
    .start = start,
    .stop = stop,
    .url = url,
    .restart = restart,
    .leftovers = count_keys,
};
