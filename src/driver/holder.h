/* Who holds a lock, as the stores that keep text record it: "PID HOST LABEL". */
#ifndef ONELOCK_DRIVER_HOLDER_H
#define ONELOCK_DRIVER_HOLDER_H

#include "base/cursor.h"
#include "base/number.h"
#include "driver/driver.h"

enum {
    HOLDER_TEXT_SIZE = NUMBER_SIZE + HOST_LENGTH_MAX + 1 + ONELOCK_LABEL_MAX + 1,
    CLAIM_ID_SIZE = 56
};

/* A claim's identity in a store: "HANDLE:SERIAL". */
typedef struct claim_id {
    char text[CLAIM_ID_SIZE];
} claim_id;

claim_id claim_id_of(const handle_identity *identity, const driver_request *request);

/* The identity that the claim's hold has once it is detached. */
claim_id detached_id_of(const handle_identity *identity, const driver_request *request);

typedef struct holder {
    int64_t pid;
    char host[HOST_LENGTH_MAX + 1];
    char label[ONELOCK_LABEL_MAX + 1];
} holder;

/* Writes up to HOLDER_TEXT_SIZE bytes, and returns the end as stpcpy does. */
char *holder_write(char *out, const handle_identity *identity, const char *label);

/* False if the text is not of that form. */
bool holder_parse(cursor text, holder *holder);

/* `info` then points into `holder`. */
static inline void holder_describe(const holder *holder, onelock_info *info)
{
    info->pid = holder->pid;
    info->host = holder->host;
    info->label = holder->label;
}

/* Calls sink->add_claim. A text that is not of that form gives an unknown process. */
void holder_add_claim(driver_sink *sink, bool holds, cursor text, onelock_claim claim);

#endif
