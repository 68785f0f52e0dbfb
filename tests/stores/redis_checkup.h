/* What the Redis cases share: the driver's findings, and the account that its page describes. */
#ifndef ONELOCK_TESTS_REDIS_CHECKUP_H
#define ONELOCK_TESTS_REDIS_CHECKUP_H

#include "stores/driver.h"
#include "support/redis_node.h"

/* Calls the driver's examine. */
onelock_status examine_url(const char *url, driver_checkup *checkup, onelock_error *error);

/* Whether one of its warnings has `part` in it. */
bool warns_of(const char *url, const char *part);

/* Makes the user app with the password secret, by the page's ACL SETUSER commands up to that many. */
void add_documented_account(redis_node *node, int commands);

/* Holds, waits, shares, lists, breaks and runs once, under the prefix app:, and fails at any error. */
void use_every_feature(const char *url);

#endif
