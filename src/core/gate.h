/* Lets a close wait for the threads that are using what it is about to end. */
#ifndef ONELOCK_CORE_GATE_H
#define ONELOCK_CORE_GATE_H

#include "base/thread.h"

typedef struct gate {
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t left;
    size_t inside;
    bool shut;
    bool abandoned; /* gate_shut has returned while threads were inside */
} gate;

/* On the stack of a thread that is inside. */
typedef struct gate_pass {
    gate *gate;
    struct gate_pass *outer;
} gate_pass;

void gate_init(gate *gate);

/* False once it is shut. */
bool gate_enter(gate *gate, gate_pass *pass);

/* True for the last thread to leave after gate_shut has returned false. */
bool gate_leave(gate_pass *pass);

/* For a thread that works for one that is inside, and ends before that one leaves. It counts as inside. */
void gate_share(const gate_pass *owner, gate_pass *pass);
void gate_unshare(const gate_pass *pass);

/* Waits, until the deadline at most, for the other threads to leave. True if nobody is inside. */
bool gate_shut(gate *gate, nanos deadline);

#endif
