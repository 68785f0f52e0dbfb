/* What one server says of itself, outside any session. */
#ifndef ONELOCK_STORES_ZOOKEEPER_STATUS_H
#define ONELOCK_STORES_ZOOKEEPER_STATUS_H

#include "base/clock.h"

#include <stdbool.h>

typedef struct server_status {
    char version[32]; /* "" if it does not tell */
    bool standalone;
    bool leader;
    int64_t transaction; /* its latest; -1 if it does not tell */
} server_status;

/* From the reply to srvr. */
server_status status_parse(const char *bytes, size_t size);

/* False if it cannot be reached. *status is set either way. */
bool status_ask(const char *host, int port, server_status *status, nanos deadline);

#endif
