/* The server that a socket really reached. */
#ifndef ONELOCK_NET_PEER_ADDRESS_H
#define ONELOCK_NET_PEER_ADDRESS_H

#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct peer_address {
    char text[128]; /* "ADDRESS:PORT", or a socket's path; "unknown" if the connection has ended */
} peer_address;

static inline peer_address peer_address_of(int fd)
{
    peer_address found = {"unknown"};
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage storage;
    } peer = {.storage = {0}};
    socklen_t size = sizeof peer;
    char host[64];
    char port[8];
    if (getpeername(fd, &peer.any, &size) != 0) {
        return found;
    }
    if (peer.any.sa_family == AF_UNIX) {
        snprintf(found.text, sizeof found.text, "%.*s", (int)sizeof peer.local.sun_path, peer.local.sun_path);
    } else if (getnameinfo(&peer.any, size, host, sizeof host, port, sizeof port,
                           NI_NUMERICHOST | NI_NUMERICSERV) == 0) {
        snprintf(found.text, sizeof found.text, peer.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
                 port);
    }
    return found;
}

#endif
