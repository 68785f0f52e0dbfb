/* An add, and a delete of the version that it made. */
#include "client.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int server;
static FILE *replies;

static void open_memcached(const char *address)
{
    char host[256];
    char port[8];
    struct addrinfo *found;
    if (sscanf(address, "%255[^:]:%7s", host, port) != 2 ||
        getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0) {
        errx(1, "cannot find %s", address);
    }
    server = socket(found->ai_family, SOCK_STREAM, 0);
    if (connect(server, found->ai_addr, found->ai_addrlen) != 0 || !(replies = fdopen(server, "r"))) {
        err(1, "%s", address);
    }
    freeaddrinfo(found);
}

static const char *ask(const char *command)
{
    static char reply[128];
    if (write(server, command, strlen(command)) < 0 || !fgets(reply, sizeof reply, replies)) {
        errx(1, "memcached hung up");
    }
    return reply;
}

static void *add(const char *key, bool wait)
{
    (void)wait;
    static unsigned long long version;
    char command[700];
    snprintf(command, sizeof command, "ms %s 1 T30 ME c\r\n1\r\n", key);
    const char *reply = ask(command);
    if (strncmp(reply, "NS", 2) == 0) {
        return NULL;
    }
    if (strncmp(reply, "HD c", 4) != 0) {
        errx(1, "memcached: %s", reply);
    }
    version = strtoull(reply + 4, NULL, 10);
    return &version;
}

static void delete_version(const char *key, void *version)
{
    char command[700];
    snprintf(command, sizeof command, "md %s C%llu\r\n", key, *(unsigned long long *)version);
    if (strncmp(ask(command), "HD", 2) != 0) {
        errx(1, "%s was lost", key);
    }
}

const client bare_memcached = {"bare-memcached", open_memcached, .lock = add, .unlock = delete_version};
