#include "fuzz/fuzz.h"

FUZZ(input)
{
    char *text = string_from(input);
    url url;
    onelock_error error = {0};
    if (url_parse(text, &url, &error) == ONELOCK_OK) {
        /* What is shown is a URL of the same place, with nothing that could be a secret. */
        struct url shown;
        ENSURE(url_parse(url.shown, &shown, &error) == ONELOCK_OK);
        ENSURE(!shown.user && !shown.password && shown.option_count == 0);
        ENSURE(shown.host_count == url.host_count && strcmp(shown.scheme, url.scheme) == 0);
        for (size_t i = 0; i < url.host_count; i++) {
            ENSURE(strcmp(shown.hosts[i].name, url.hosts[i].name) == 0 &&
                   shown.hosts[i].port == url.hosts[i].port);
        }
        for (size_t i = 0; i < url.option_count; i++) {
            ENSURE(url_get(&url, url.options[i].name) == url.options[i].value);
        }
        url_free(&shown);
    } else {
        ENSURE(error.status == ONELOCK_INVALID && *error.message);
    }
    url_free(&url);
    free(text);
}
