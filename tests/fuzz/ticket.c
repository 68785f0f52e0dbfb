/* Tickets. The input gets a valid checksum, so that it reaches the parser. */
#include "core/ticket_text.h"
#include "fuzz/fuzz.h"

#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

FUZZ(input)
{
    char *start = string_from(input);
    char *text;
    ENSURE(asprintf(&text, "%s_%08x", start, (unsigned)XXH3_64bits(start, strlen(start))) > 0);
    ticket ticket;
    onelock_error error = {0};
    if (ticket_parse(text, &ticket, &error) == ONELOCK_OK) {
        size_t count = 0;
        for (ticket_key key; ticket_next_key(&ticket, &key); count++) {
            ENSURE(*key.key && strlen(key.key) <= ONELOCK_KEY_MAX);
        }
        ENSURE(count > 0 && strlen(ticket.handle_id) == 32);
    } else {
        ENSURE(error.status == ONELOCK_INVALID && *error.message);
    }
    free(text);
    free(start);
}
