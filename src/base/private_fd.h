/* Descriptors that a forked child must not keep, because an open one shows that its parent is alive. */
#ifndef ONELOCK_BASE_PRIVATE_FD_H
#define ONELOCK_BASE_PRIVATE_FD_H

/* As open(2) and socket(2), and also close-on-exec, and never in place of a closed standard stream. */
int private_open(const char *path, int flags);
int private_socket(int family, int type);

/* For a socket that another library has opened, and will close: a private duplicate, or -1. Until that is
 * closed, the original too is kept from children. */
int private_twin(int original);

/* Ignores -1. */
void private_close(int fd);

/* Moves a new descriptor above the standard streams, so that nothing is printed into it. Passes -1 on. */
int fd_above_stdio(int fd);

#endif
