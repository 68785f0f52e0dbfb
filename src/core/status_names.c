#include <onelock.h>

const char *onelock_status_name(onelock_status status)
{
    static const char *const names[] = {
        [ONELOCK_OK] = "ok",
        [ONELOCK_BUSY] = "busy",
        [ONELOCK_LOST] = "lost",
        [ONELOCK_CANCELLED] = "cancelled",
        [ONELOCK_UNAVAILABLE] = "unavailable",
        [ONELOCK_DENIED] = "denied",
        [ONELOCK_UNSUPPORTED] = "unsupported",
        [ONELOCK_INVALID] = "invalid",
        [ONELOCK_EXHAUSTED] = "exhausted",
        [ONELOCK_FAILED] = "failed",
        [ONELOCK_UNKNOWN] = "unknown",
        [ONELOCK_MISMATCH] = "mismatch",
        [ONELOCK_STOPPED] = "stopped",
        [ONELOCK_DEADLOCK] = "deadlock",
        [ONELOCK_NO_ROW] = "no row",
        [ONELOCK_ROW_DISABLED] = "row disabled",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unrecognised";
}

const char *onelock_version(void)
{
    return ONELOCK_VERSION;
}
