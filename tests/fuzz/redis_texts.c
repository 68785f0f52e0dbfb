/* The texts within Redis's replies and messages, and the names of the keys that it lists. */
#include "fuzz/fuzz.h"
#include "stores/redis/keys.h"
#include "stores/redis/texts.h"

FUZZ(input)
{
    char *text = string_from(input);
    cursor whole = {text, strlen(text)};
    news news;
    ENSURE(!parse_news(text, &news) || lies_within((cursor){news.key, strlen(news.key)}, whole));
    redirection to;
    ENSURE(!parse_redirection(text, &to) || (strlen(to.host) < sizeof to.host && to.port <= UINT16_MAX));
    const char *role = info_field(text, "role");
    ENSURE(lies_within((cursor){role, strlen(role)}, whole));
    error_parts parts = parse_error(text);
    ENSURE(lies_within(parts.cause, whole) && lies_within(command_on_line(text, parts.script_line), whole));
    onelock_info info;
    parse_holder(text, &info);
    ENSURE(!strchr(info.host, ' ') && lies_within((cursor){info.label, strlen(info.label)}, whole));
    free(text);

    char *name = string_from((cursor){input.at, name_length_in(input.at, input.left)});
    if (*name) {
        redis_keys keys;
        keys_of(name, &keys);
        ENSURE(cursor_equals(input, keys.lock));
    }
    free(name);
}
