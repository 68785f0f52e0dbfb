/* The one server of redis_backend and valkey_backend. */
#ifndef ONELOCK_TESTS_SERVERS_REDIS_SERVER_H
#define ONELOCK_TESTS_SERVERS_REDIS_SERVER_H

#include "servers/redis_node.h"

extern redis_node redis_server;

#define redis_connect() node_connect(&redis_server)
#define redis_socket() node_socket(&redis_server)
#define redis_number(...) node_number(&redis_server, __VA_ARGS__)
#define redis_text(...) node_text(&redis_server, __VA_ARGS__)

#endif
