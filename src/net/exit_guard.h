/* Keeps threads out of OpenSSL and Kerberos while exit(3) frees their global state.
 *
 * Code that uses those libraries runs between exit_guard_enter and exit_guard_leave. At exit, the waits of
 * such code are interrupted, the exiting thread waits for it to return, and later attempts to enter fail.
 * Each module has its own copy of this state. */
#ifndef ONELOCK_NET_EXIT_GUARD_H
#define ONELOCK_NET_EXIT_GUARD_H

#include <onelock.h>

/* ONELOCK_UNAVAILABLE, and not entered, once the process is exiting. Calls may nest. `error` may be NULL. */
onelock_status exit_guard_enter(onelock_error *error);
void exit_guard_leave(void);

/* The status of `call`, which is made inside the guard, or an error if the process is exiting. */
#define EXIT_GUARDED(call, error)                                                                            \
    (exit_guard_enter(error) == ONELOCK_OK ? exit_guard_leave_with(call) : ONELOCK_UNAVAILABLE)

static inline onelock_status exit_guard_leave_with(onelock_status status)
{
    exit_guard_leave();
    return status;
}

/* Around a wait for a socket; they do nothing outside the guard. False if the wait must not begin. */
bool exit_guard_begin_wait(int fd);
void exit_guard_end_wait(void);

/* Called at exit. */
void exit_guard_close(void);

#endif
