#include "faults/partition.h"

#include "harness/check.h"

#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>

enum {
    FIRST_USER = 100000,
    SOCKETS_MAX = 4096,
    LOCAL_ROUTES = 30000 /* their priority; the rules of a partition count from 1, and so come first */
};

static uid_t next_user;
static size_t rule_count;

/* It takes the ip command's arguments, one command on each line. */
static FILE *open_ip(void)
{
    FILE *ip = popen("PATH=$PATH:/usr/sbin ip -batch -", "we"); /* NOLINT(cert-env33-c) */
    REQUIRE(ip);
    return ip;
}

bool network_make_private(void)
{
    if (geteuid() != 0 || unshare(CLONE_NEWNET) != 0) {
        return false;
    }
    FILE *ip = open_ip();
    fprintf(ip, "link set lo up\nrule add priority %d lookup local\nrule del priority 0\n", LOCAL_ROUTES);
    REQUIRE(pclose(ip) == 0);
    next_user = FIRST_USER;
    return true;
}

bool network_is_private(void)
{
    return next_user != 0;
}

uid_t network_next_user(void)
{
    return next_user ? next_user++ : 0;
}

typedef struct server_socket {
    unsigned long port;
    unsigned long peer_port;
    unsigned long user;
    bool listens;
    bool is_cut;
} server_socket;

static bool runs_one_of(unsigned long user, const pid_t *servers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct stat process;
        REQUIRE(stat(TEXT("/proc/%d", servers[i]), &process) == 0);
        if (process.st_uid == user) {
            return true;
        }
    }
    return false;
}

/* Appends the servers' sockets from a table of the kernel's, and returns the new count. */
static size_t read_sockets(const char *path, server_socket *sockets, size_t count)
{
    FILE *table = fopen(path, "re");
    for (char line[256]; table && fgets(line, sizeof line, table);) {
        char fields[4][16];
        if (sscanf(line, "%*s %*[^:]:%15s %*[^:]:%15s %15s %*s %*s %*s %15s", fields[0], fields[1], fields[2],
                   fields[3]) == 4 &&
            strtoul(fields[3], NULL, 10) >= FIRST_USER) {
            REQUIRE(count < SOCKETS_MAX);
            sockets[count++] = (server_socket){strtoul(fields[0], NULL, 16), strtoul(fields[1], NULL, 16),
                                               strtoul(fields[3], NULL, 10),
                                               .listens = strtoul(fields[2], NULL, 16) == TCP_LISTEN};
        }
    }
    if (table) {
        fclose(table);
    }
    return count;
}

static bool is_first_of_its_user(const server_socket *sockets, const server_socket *socket)
{
    while (sockets->user != socket->user) {
        sockets++;
    }
    return sockets == socket;
}

static void block_port(FILE *ip, const server_socket *target, const server_socket *sockets, size_t count)
{
    for (const server_socket *from = sockets; from < sockets + count; from++) {
        if (from->is_cut != target->is_cut && is_first_of_its_user(sockets, from)) {
            fprintf(ip, "rule add priority %zu uidrange %lu-%lu dport %lu blackhole\n", ++rule_count,
                    from->user, from->user, target->port);
        }
        /* The other direction of a connection that is open. */
        if (from->is_cut != target->is_cut && from->peer_port == target->port) {
            fprintf(ip, "rule add priority %zu sport %lu dport %lu blackhole\n", ++rule_count, target->port,
                    from->port);
        }
    }
}

void network_cut(const pid_t *servers, size_t server_count)
{
    static server_socket sockets[SOCKETS_MAX];
    size_t count = read_sockets("/proc/net/tcp6", sockets, read_sockets("/proc/net/tcp", sockets, 0));
    for (size_t i = 0; i < count; i++) {
        sockets[i].is_cut = runs_one_of(sockets[i].user, servers, server_count);
    }
    FILE *ip = open_ip();
    for (size_t i = 0; i < count; i++) {
        if (sockets[i].listens) {
            block_port(ip, &sockets[i], sockets, count);
        }
    }
    REQUIRE(pclose(ip) == 0 && rule_count > 0);
}

void network_heal(void)
{
    FILE *ip = open_ip();
    for (; rule_count > 0; rule_count--) {
        fprintf(ip, "rule del priority %zu\n", rule_count);
    }
    REQUIRE(pclose(ip) == 0);
}
