/* Which options a URL may have. The URL that an application already gives to its own database client should
 * open the same store, so other clients' schemes and options are translated into ours. */
#ifndef ONELOCK_CORE_URL_OPTIONS_H
#define ONELOCK_CORE_URL_OPTIONS_H

#include "base/url.h"

/* Replaces a scheme such as postgresql+psycopg or mysql2. */
void url_translate_scheme(url *url);

/* Leaves only the common options and `known`, which is ended by NULL; or says which option is wrong. */
onelock_status url_translate_options(url *url, const char *const *known, onelock_error *error);

/* ---- client_options.c: the options of other clients ---- */

typedef struct option_rule {
    const char *name;
    const char *value;     /* NULL for any that no earlier rule has matched */
    const char *ours;      /* NULL drops the option */
    const char *our_value; /* NULL keeps the value */
    const char *refusal;   /* if set, the option is refused, and this says what to write */
} option_rule;

typedef struct client_options {
    const char *harmless; /* options that cannot affect a lock, each between spaces */
    const option_rule
        *rules; /* ended by one with no name. Of two that set the TLS mode, the stricter is first */
} client_options;

/* NULL if the scheme has none. */
const client_options *client_options_of(const url *url);

#endif
