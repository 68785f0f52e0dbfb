/* The parsers of Redis's error replies, of channel messages, and of the keys that SCAN returns. */
#include "fuzz/fuzz.h"
#include "stores/redis/errors.h"
#include "stores/redis/layout.h"

FUZZ(input)
{
    char *text = string_from(input);
    cursor whole = {text, strlen(text)};
    redis_notification parsed;
    ENSURE(!parse_notification(text, &parsed) || lies_within(parsed.key, whole));
    address to;
    ENSURE(!parse_redirection(text, &to) || (strlen(to.host) < sizeof to.host && to.port <= UINT16_MAX));
    error_parts parts = parse_error(text);
    ENSURE(lies_within(parts.cause, whole) && lies_within(command_on_line(text, parts.script_line), whole));
    free(text);

    char *name = string_from((cursor){input.at, name_length_in(input.at, input.left)});
    if (*name) {
        redis_keys keys;
        keys_of(name, &keys);
        ENSURE(cursor_equals(input, keys.lock));
    }
    free(name);
}
