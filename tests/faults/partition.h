/* Network partitions between servers, which clients can all still reach.
 *
 * The test moves into a network namespace of its own, where each server runs as a different user. A partition
 * is a set of routing rules that silently drop one user's packets to another user's ports. */
#ifndef ONELOCK_TESTS_FAULTS_PARTITION_H
#define ONELOCK_TESTS_FAULTS_PARTITION_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Call it before any server or thread starts. False without root, or without network namespaces. */
bool network_make_private(void);

/* For server_start: the user for the next server, or 0 if the network is not private. */
uid_t network_next_user(void);
bool network_is_private(void);

/* Cuts these running servers from all other servers, until network_heal. */
void network_cut(const pid_t *servers, size_t count);
void network_heal(void);

#endif
