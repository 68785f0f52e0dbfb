/* The steps need libcrypto's SHA-256. It is in a module, so that only programs with transactions load that.
 */
#ifndef ONELOCK_TRANSACTION_SHA256_MODULE_H
#define ONELOCK_TRANSACTION_SHA256_MODULE_H

#include "base/sha256.h"

#include <onelock.h>

typedef struct sha256_module {
    int abi;
    digest (*hash)(const char *text);
} sha256_module;

/* In libonelock, this must have succeeded before sha256_of is called. */
onelock_status sha256_load(onelock_error *error);

#endif
