/* What the Redis cases share: the account that the store's page describes. */
#ifndef ONELOCK_TESTS_STORES_REDIS_ACCOUNT_H
#define ONELOCK_TESTS_STORES_REDIS_ACCOUNT_H

#include "harness/checkup.h"
#include "servers/redis_node.h"

/* Makes the user app with the password secret, by the page's ACL SETUSER commands up to that many. */
void add_documented_account(redis_node *node, int commands);

/* Holds, waits, shares, lists, breaks and runs once, under the prefix app:, and fails at any error. */
void use_every_feature(const char *url);

#endif
