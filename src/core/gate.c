#include "core/gate.h"

static _Thread_local gate_pass *innermost;

void gate_init(gate *gate)
{
    *gate = (struct gate){.mutex = PTHREAD_MUTEX_INITIALIZER, .left = PTHREAD_COND_INITIALIZER};
}

bool gate_enter(gate *gate, gate_pass *pass)
{
    pthread_mutex_lock(&gate->mutex);
    bool open = !gate->shut;
    gate->inside += open;
    pthread_mutex_unlock(&gate->mutex);
    if (open) {
        *pass = (gate_pass){gate, innermost};
        innermost = pass;
    }
    return open;
}

void gate_leave(gate_pass *pass)
{
    gate *gate = pass->gate;
    innermost = pass->outer;
    pthread_mutex_lock(&gate->mutex);
    gate->inside--;
    pthread_cond_broadcast(&gate->left);
    pthread_mutex_unlock(&gate->mutex);
}

void gate_shut(gate *gate)
{
    size_t own = 0;
    for (const gate_pass *pass = innermost; pass; pass = pass->outer) {
        own += pass->gate == gate;
    }
    pthread_mutex_lock(&gate->mutex);
    gate->shut = true;
    while (gate->inside > own) {
        pthread_cond_wait(&gate->left, &gate->mutex);
    }
    pthread_mutex_unlock(&gate->mutex);
}
