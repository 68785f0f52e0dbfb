#include "base/timer_heap.h"

#include <stddef.h>

static timer *meld(timer *a, timer *b)
{
    if (!a || !b) {
        return a ? a : b;
    }
    timer *parent = b->due < a->due ? b : a;
    timer *child = parent == a ? b : a;
    child->sibling = parent->child;
    child->previous = parent;
    if (parent->child) {
        parent->child->previous = child;
    }
    parent->child = child;
    return parent;
}

/* Melds in pairs and then from the back, which is what keeps the heap shallow. */
static timer *meld_siblings(timer *first)
{
    timer *pairs = NULL;
    while (first) {
        timer *second = first->sibling;
        timer *rest = second ? second->sibling : NULL;
        timer *pair = meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    timer *root = NULL;
    while (pairs) {
        timer *next = pairs->sibling;
        root = meld(root, pairs);
        pairs = next;
    }
    return root;
}

static void heap_remove(timer_heap *timers, timer *timer)
{
    if (timers->first == timer) {
        timers->first = meld_siblings(timer->child);
        return;
    }
    if (timer->previous->child == timer) {
        timer->previous->child = timer->sibling;
    } else {
        timer->previous->sibling = timer->sibling;
    }
    if (timer->sibling) {
        timer->sibling->previous = timer->previous;
    }
    timers->first = meld(timers->first, meld_siblings(timer->child));
}

void timer_heap_set(timer_heap *timers, timer *timer, nanos due)
{
    if (timer->due == due) {
        return;
    }
    if (timer->due != NEVER) {
        heap_remove(timers, timer);
    }
    *timer = (struct timer){.due = due};
    if (due != NEVER) {
        timers->first = meld(timers->first, timer);
    }
}
