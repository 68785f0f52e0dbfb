/* Speaking to redis_backend's server as another client. */
#ifndef ONELOCK_TESTS_REDIS_SERVER_H
#define ONELOCK_TESTS_REDIS_SERVER_H

#include "support/backend.h"

#include <hiredis.h>

redisContext *redis_connect(void);
text redis_socket(void);

/* Each takes hiredis's format, and fails the test at an error reply. */
long long redis_number(const char *format, ...);
/* A string reply, or an array's first. */
text redis_text(const char *format, ...);

#endif
