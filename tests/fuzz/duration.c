#include "fuzz/fuzz.h"

FUZZ(input)
{
    char *text = string_from(input);
    int64_t ms;
    onelock_error error = {0};
    if (onelock_parse_duration(text, &ms, &error) == ONELOCK_OK) {
        ENSURE(ms >= 0 && ms <= 3650 * DAY / MILLISECOND);
        ENSURE((ms > 0) == (strpbrk(text, "123456789") != NULL));
    } else {
        ENSURE(error.status == ONELOCK_INVALID && *error.message);
    }
    free(text);
}
