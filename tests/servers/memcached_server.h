/* Speaking to memcached_backend's server as another client. */
#ifndef ONELOCK_TESTS_MEMCACHED_SERVER_H
#define ONELOCK_TESTS_MEMCACHED_SERVER_H

#include "servers/backend.h"

/* Sends the commands, and gives all of their replies, until the next call. */
const char *memcached_ask(const char *commands);

/* Starts an empty server in its place, with more arguments, ended by NULL. The backend's restart undoes it.
 */
void memcached_restart_with(const char *const *arguments);

#endif
