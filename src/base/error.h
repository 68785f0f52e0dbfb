/* Filling in an onelock_error. Each function accepts a NULL `error`, and returns the status. */
#ifndef ONELOCK_BASE_ERROR_H
#define ONELOCK_BASE_ERROR_H

#include <errno.h>
#include <onelock.h>

/* Quotes a key in a message, cut short so that the cause still fits. */
#define KEY_FORMAT "\"%.160s\""

void error_format(onelock_error *error, onelock_status status, int number, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Macros, so that static analysis sees which status comes back. They evaluate `status` twice. */
#define error_set(error, status, ...)                                                                        \
    (error_format((error), (status), 0, __VA_ARGS__), (onelock_status)(status))
#define error_no_memory(error) error_set((error), ONELOCK_EXHAUSTED, "out of memory")

/* Appends the text of an errno value, and picks the status from it. */
#define error_system(error, number, ...)                                                                     \
    __extension__({                                                                                          \
        int number_ = (number);                                                                              \
        onelock_status status_ = error_status_of(number_);                                                   \
        error_format((error), status_, number_, __VA_ARGS__);                                                \
        status_;                                                                                             \
    })

static inline onelock_status error_status_of(int number)
{
    switch (number) {
    case EACCES:
    case EPERM:
    case EROFS:
        return ONELOCK_DENIED;
    case ENOMEM:
    case EMFILE:
    case ENFILE:
    case EAGAIN:
    case ENOSPC:
    case EDQUOT:
        return ONELOCK_EXHAUSTED;
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return ONELOCK_INVALID;
    default:
        return ONELOCK_UNAVAILABLE;
    }
}

/* Whether the same call may succeed later, with nothing changed by the user. */
static inline bool error_may_pass(onelock_status status)
{
    return status == ONELOCK_UNAVAILABLE || status == ONELOCK_EXHAUSTED;
}

static inline onelock_status error_clear(onelock_error *error)
{
    if (error) {
        error->status = ONELOCK_OK;
        error->message[0] = '\0';
    }
    return ONELOCK_OK;
}

static inline onelock_status error_copy(onelock_error *error, const onelock_error *from)
{
    if (from->status == ONELOCK_OK) {
        return error_clear(error);
    }
    if (error) {
        *error = *from;
    }
    return from->status;
}

#endif
