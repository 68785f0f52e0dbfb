/* Lets a close wait for the threads that are using what it is about to end. */
#ifndef ONELOCK_CORE_GATE_H
#define ONELOCK_CORE_GATE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct gate {
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t left;
    size_t inside;
    bool shut;
} gate;

/* On the stack of a thread that is inside. */
typedef struct gate_pass {
    gate *gate;
    struct gate_pass *outer;
} gate_pass;

void gate_init(gate *gate);

/* False once it is shut. */
bool gate_enter(gate *gate, gate_pass *pass);
void gate_leave(gate_pass *pass);

/* Returns when no other thread is inside. */
void gate_shut(gate *gate);

#endif
