/* Starting memcached, and sending it commands as another client. */
#ifndef ONELOCK_TESTS_SERVERS_MEMCACHED_SERVER_H
#define ONELOCK_TESTS_SERVERS_MEMCACHED_SERVER_H

#include "servers/backend.h"

#include <sys/types.h>

/* Sends the commands to memcached_backend's server, and returns all replies. They are valid until the next
 * call. */
const char *memcached_ask(const char *commands);
const char *memcached_ask_at(int port, const char *commands);

/* Starts another server, and returns when `port` accepts connections. `arguments` ends with NULL, and says
 * where the server listens. */
pid_t memcached_start(const char *const *arguments, int port);

/* Writes a file for memcached's -Y, and returns its path. */
text memcached_accounts_file(const char *lines);

/* Replaces the backend's server with an empty one that has more arguments, ended by NULL. The backend's
 * restart removes those arguments again. */
void memcached_restart_with(const char *const *arguments);

#endif
