/* A ticket's text: onelock1_HANDLE_STORE_KIND_PERMITS, then _SERIAL_TOKEN_DATA_KEY for each key, then
 * _CHECKSUM. Keys are in hex. */
#ifndef ONELOCK_CORE_TICKET_TEXT_H
#define ONELOCK_CORE_TICKET_TEXT_H

#include "base/cursor.h"
#include "driver/driver.h"

enum {
    TICKET_STORE_ID_LENGTH = 8
};

typedef struct ticket {
    char handle_id[33];
    char store_id[TICKET_STORE_ID_LENGTH + 1]; /* the start of onelock_store_id */
    hold_mode mode;
    cursor keys; /* those that ticket_next_key has not read */
} ticket;

typedef struct ticket_key {
    int64_t serial;
    int64_t token;
    int64_t driver_data;
    char key[ONELOCK_KEY_MAX + 1];
} ticket_key;

/* The caller frees the text. NULL when out of memory. */
char *ticket_write(const onelock_lock *lock);

/* Checks the whole text, and ignores white space around it. `ticket` points into the text. */
onelock_status ticket_parse(const char *text, ticket *ticket, onelock_error *error);

/* False after the last key. */
bool ticket_next_key(ticket *ticket, ticket_key *key);

#endif
