/* A URL's TLS options: the trusted CAs, the client's certificate, and how the server is verified. */
#ifndef ONELOCK_NET_TLS_SETTINGS_H
#define ONELOCK_NET_TLS_SETTINGS_H

#include "base/url.h"

#include <openssl/ssl.h>

typedef struct tls_settings {
    SSL_CTX *context;
    bool checks_name;
    char name[256]; /* the name to verify in place of each server's host name; or "" */
} tls_settings;

/* Free the context afterwards, whatever it returns. */
onelock_status tls_settings_from_url(tls_settings *tls_settings, const url *url, onelock_error *error);

/* The first cause in this thread's queue of OpenSSL errors, which it empties. */
const char *take_tls_error(void);

#endif
