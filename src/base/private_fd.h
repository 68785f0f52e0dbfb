/* Descriptors that are closed in a forked child. While one is open, a store takes the parent to be alive. */
#ifndef ONELOCK_BASE_PRIVATE_FD_H
#define ONELOCK_BASE_PRIVATE_FD_H

/* As open(2) and socket(2), but close-on-exec, and never numbered 0, 1 or 2. */
int private_open(const char *path, int flags);
int private_socket(int family, int type);

/* Returns a private duplicate, or -1, of a socket that another library opened and will close. Until the
 * duplicate is closed, a forked child closes the original too. */
int private_dup(int original);

/* Ignores -1. */
void private_close(int fd);

/* Moves a new descriptor above the standard streams, so that nothing is printed into it. Returns -1 for
 * -1. */
int fd_above_stdio(int fd);

#endif
