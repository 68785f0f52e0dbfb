/* The process that stops the command when onelock itself is killed or frozen. */
#ifndef ONELOCK_CLI_GUARDIAN_H
#define ONELOCK_CLI_GUARDIAN_H

#include "stop.h"

#include <onelock.h>

typedef struct guardian {
    pid_t pid;       /* 0 if none runs */
    int lifeline[2]; /* a pipe, whose end tells the guardian that onelock has died */
    int tripwire[2]; /* a pipe, whose end has the kernel kill the command once both have died */
    stop_plan *plans;
    size_t plan_count;
    int unwanted; /* a pipe's reading end, whose close the command must see; or -1 */
} guardian;

/* Before the command is started. False, with errno, on failure. */
bool guardian_prepare(guardian *guardian, stop_plan *plans, size_t plan_count, int unwanted);
bool guardian_start(guardian *guardian, const onelock_lock *lock, size_t key_count);

/* In the command's process, once it leads its group. */
void guardian_set_tripwire(const guardian *guardian);

/* What is left of the command's group may live on. The caller reaps the guardian. */
void guardian_dismiss(const guardian *guardian);

#endif
