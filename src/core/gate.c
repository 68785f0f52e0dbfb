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

bool gate_leave(gate_pass *pass)
{
    gate *gate = pass->gate;
    innermost = pass->outer;
    pthread_mutex_lock(&gate->mutex);
    bool last = --gate->inside == 0 && gate->abandoned;
    pthread_cond_broadcast(&gate->left);
    pthread_mutex_unlock(&gate->mutex);
    return last;
}

void gate_share(const gate_pass *owner, gate_pass *pass)
{
    *pass = (gate_pass){owner->gate, innermost};
    innermost = pass;
}

void gate_unshare(const gate_pass *pass)
{
    innermost = pass->outer;
}

static size_t count_own_passes(const gate *gate)
{
    size_t own = 0;
    for (const gate_pass *pass = innermost; pass; pass = pass->outer) {
        own += pass->gate == gate;
    }
    return own;
}

bool gate_shut(gate *gate, nanos deadline)
{
    size_t own = count_own_passes(gate);
    pthread_mutex_lock(&gate->mutex);
    gate->shut = true;
    while (gate->inside > own && wait_until(&gate->left, &gate->mutex, deadline)) {
    }
    bool empty = gate->inside == 0;
    gate->abandoned = !empty;
    pthread_mutex_unlock(&gate->mutex);
    return empty;
}
