/* What one server says of itself, outside any session. */
#ifndef ONELOCK_STORES_ZOOKEEPER_STATUS_H
#define ONELOCK_STORES_ZOOKEEPER_STATUS_H

#include "base/clock.h"

#include <onelock.h>
#include <stdbool.h>

typedef struct server_status {
    char version[32]; /* "" if it does not tell */
    bool standalone;
    bool leader;
    bool lacks_quorum;   /* it serves nobody, or only clients that read */
    int64_t transaction; /* its latest; -1 if it does not tell */
    bool hung_up;        /* it closed the connection without a reply */
} server_status;

/* From the reply to srvr. */
server_status status_parse(const char *bytes, size_t size);

/* The number after `name` at the start of a line of a reply; -1 if there is none. */
int64_t status_number(const char *bytes, size_t size, const char *name);

/* False if it cannot be reached. *status is set either way. */
bool status_ask(const char *host, int port, server_status *status, nanos deadline, onelock_error *error);

/* Asks the servers why all of them refused a session, which the client does not tell. Sets UNAVAILABLE. */
void status_explain_refusals(char *const *hosts, const int *ports, size_t count, nanos timeout,
                             onelock_error *error);

/* As status_number, from the reply to a four-letter command, which the server may not allow. */
int64_t status_ask_number(const char *host, int port, const char *command, const char *name, nanos deadline);

#endif
