/* Whom a TLS connection trusts, and what it shows of itself, as the URL says. */
#ifndef ONELOCK_STORES_WIRE_TRUST_H
#define ONELOCK_STORES_WIRE_TRUST_H

#include "base/url.h"

#include <openssl/ssl.h>

typedef struct trust {
    SSL_CTX *context;
    bool checks_name;
    char name[256]; /* expected of every server in place of its own host's, unless it is empty */
} trust;

/* Free the context afterwards, whatever it returns. */
onelock_status trust_from_url(trust *trust, const url *url, onelock_error *error);

/* The first cause in this thread's queue of OpenSSL errors, which it empties. */
const char *take_tls_reason(void);

#endif
