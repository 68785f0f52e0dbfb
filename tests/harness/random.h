/* Seeded random numbers. */
#ifndef ONELOCK_TESTS_HARNESS_RANDOM_H
#define ONELOCK_TESTS_HARNESS_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

typedef struct random_state {
    unsigned short state[3];
} random_state;

static inline random_state random_from_seed(uint64_t seed)
{
    /* The seed is mixed, because similar states give similar numbers at first. */
    seed = (seed + 1) * 0x9e3779b97f4a7c15U;
    return (random_state){
        {(unsigned short)(seed >> 16), (unsigned short)(seed >> 32), (unsigned short)(seed >> 48)}};
}

/* From 0 to sides - 1. */
static inline unsigned random_index(random_state *random_state, size_t sides)
{
    return (unsigned)(erand48(random_state->state) * (double)sides);
}

#endif
