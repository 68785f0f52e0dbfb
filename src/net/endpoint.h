/* Resolving a host name and connecting to it, within a deadline. */
#ifndef ONELOCK_NET_ENDPOINT_H
#define ONELOCK_NET_ENDPOINT_H

#include "net/wait.h"

#include <onelock.h>

enum {
    ADDRESSES_MAX = 8, /* how many one connection attempt tries */
    RESOLVED_ADDRESSES_MAX = 32,
    ADDRESS_TEXT_SIZE = 64 /* an IPv6 address with its zone */
};

typedef struct address_list {
    size_t count;
    char texts[ADDRESSES_MAX][ADDRESS_TEXT_SIZE];
} address_list;

/* A host name and port, or the path of a Unix socket. */
typedef struct endpoint endpoint;

/* `host` is a path if it starts with a slash. NULL when out of memory. */
endpoint *endpoint_new(const char *host, int port);
void endpoint_free(endpoint *endpoint);

/* Gives a non-blocking socket, to be closed with private_close. After a failure, errno is that of the last
 * address, or 0 if the host name was not resolved. Thread-safe. */
onelock_status endpoint_connect(endpoint *endpoint, nanos deadline, int *fd, onelock_error *error);

/* Later connections try the host's other addresses before the one that `fd` reached. Thread-safe. */
void endpoint_avoid(endpoint *endpoint, int fd);

/* Whether the host had several addresses of one family at the last look-up. Thread-safe. */
bool endpoint_has_several_addresses(endpoint *endpoint);

/* For a client library that makes its own sockets: looks the host name up, and gives its addresses as
 * numbers. If the look-up fails or takes half of the time, the previous addresses are used. Thread-safe. */
onelock_status endpoint_resolve(endpoint *endpoint, nanos deadline, address_list *list, onelock_error *error);

/* As endpoint_resolve, for a caller that needs more than ADDRESSES_MAX. *count is the capacity of `texts`,
 * and becomes the number of addresses. */
onelock_status endpoint_resolve_all(endpoint *endpoint, nanos deadline, char (*texts)[ADDRESS_TEXT_SIZE],
                                    size_t *count, onelock_error *error);

#endif
