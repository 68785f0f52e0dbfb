#include "servers/memcached_server.h"

#include "harness/process.h"
#include "stores/memcached/layout.h"

#include <signal.h>
#include <sys/socket.h>

static pid_t server;
static int server_port;

const char *memcached_ask_at(int port, const char *commands)
{
    static char replies[1 << 21];
    int fd = connect_to_port(port);
    REQUIRE(fd >= 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){TEST_TIMEOUT_MS / 1000, 0},
               sizeof(struct timeval));
    REQUIRE(send(fd, commands, strlen(commands), MSG_NOSIGNAL) == (ssize_t)strlen(commands));
    /* The crawler answers from another thread, and stops if the client has shut down its side. */
    bool crawls = strstr(commands, "lru_crawler");
    if (!crawls) {
        shutdown(fd, SHUT_WR);
    }
    size_t size = 0;
    for (ssize_t count; (count = recv(fd, replies + size, sizeof replies - 1 - size, 0)) > 0;) {
        size += (size_t)count;
        if (crawls && size >= 2 && memcmp(replies + size - 2, "\r\n", 2) == 0) {
            break;
        }
    }
    close(fd);
    replies[size] = '\0';
    return replies;
}

const char *memcached_ask(const char *commands)
{
    return memcached_ask_at(server_port, commands);
}

static bool listens(pid_t pid, int port)
{
    int fd = connect_to_port(port);
    return server_runs(pid) && fd >= 0 && close(fd) == 0;
}

pid_t memcached_start(const char *const *arguments, int port)
{
    const char *argv[24] = {"memcached", "-t", "2"};
    for (size_t count = 3; *arguments; count++) {
        REQUIRE(count + 1 < COUNT_OF(argv));
        argv[count] = *arguments++;
    }
    pid_t pid = server_start(argv);
    EVENTUALLY(listens(pid, port));
    return pid;
}

text memcached_accounts_file(const char *lines)
{
    text path;
    format_text(&path, "%s/accounts", server_directory("memcached").bytes);
    FILE *file = fopen(path.bytes, "we");
    REQUIRE(file && fputs(lines, file) >= 0 && fclose(file) == 0);
    return path;
}

static void launch(const char *const *arguments)
{
    const char *all[20] = {"-l", "127.0.0.1", "-p", TEXT("%d", server_port)};
    for (size_t count = 4; *arguments; count++) {
        REQUIRE(count + 1 < COUNT_OF(all));
        all[count] = *arguments++;
    }
    server = memcached_start(all, server_port);
}

/* Its memory is in a file, which the next server reads if this one is stopped with SIGUSR1. */
static void launch_restartable(void)
{
    launch((const char *[]){"-m", "64", "-e", TEXT("%s/memory", server_directory("memcached").bytes), NULL});
}

static int start(void)
{
    close(listen_on_free_port(&server_port));
    launch_restartable();
    /* The driver waits a second for a new server. Wait here, so that cases with short timeouts work. */
    EVENTUALLY(strtol(strstr(memcached_ask("stats\r\n"), "uptime ") + strlen("uptime "), NULL, 10) >= 4);
    return server_port;
}

static void stop(void)
{
    process_end(server, SIGKILL);
}

static void restart(bool keep_data)
{
    process_end(server, keep_data ? SIGUSR1 : SIGKILL);
    if (keep_data) {
        /* memcached discards a file that was saved in the current second. */
        time_t stopped = time(NULL);
        EVENTUALLY(time(NULL) > stopped);
    } else {
        remove_tree(server_directory("memcached").bytes);
    }
    launch_restartable();
}

void memcached_restart_with(const char *const *arguments)
{
    stop();
    launch(arguments);
}

static text url_at(int port)
{
    text out;
    format_text(&out, "memcached://127.0.0.1:%d?", port);
    return out;
}

static text decode_key(const char *at)
{
    text key = {""};
    for (char *end = key.bytes; *at != ' '; end++) {
        *end = (char)(*at == '%' ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += *at == '%' ? 3 : 1;
    }
    return key;
}

/* A guard item stays for a while after a lost reply. It must expire. */
static bool is_leftover(const char *key)
{
    const char *item = memcached_ask(TEXT("mg %s v t\r\n", key));
    return strncmp(item, "VA", 2) == 0 && (!strstr(item, "\r\n" VALUE_PREFIX " ") || strstr(item, " t-1"));
}

static size_t count_items(void)
{
    const char *dump;
    EVENTUALLY(strncmp(dump = memcached_ask("lru_crawler metadump hash\r\n"), "BUSY", 4) != 0);
    char *lines = strdup(dump);
    REQUIRE(lines && strstr(lines, "END\r\n"));
    size_t count = 0;
    for (const char *at = lines; (at = strstr(at, "key=")); at++) {
        count += is_leftover(decode_key(at + strlen("key=")).bytes);
    }
    free(lines);
    return count;
}

const backend memcached_backend = {
    .name = "memcached",
    .abilities = SHARED | NETWORKED | OUTLIVES_CONNECTION,
    .start = start,
    .stop = stop,
    .url = url_at,
    .restart = restart,
    .leftovers = count_items,
    .granularity_ms = 3000,
};
