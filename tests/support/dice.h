/* Seeded chance. */
#ifndef ONELOCK_TESTS_DICE_H
#define ONELOCK_TESTS_DICE_H

#include <stdint.h>
#include <stdlib.h>

typedef struct dice {
    unsigned short state[3];
} dice;

static inline dice dice_from(uint64_t seed)
{
    /* Spread out, because neighbouring states give like rolls at first. */
    seed = (seed + 1) * 0x9e3779b97f4a7c15U;
    return (dice){{(unsigned short)(seed >> 16), (unsigned short)(seed >> 32), (unsigned short)(seed >> 48)}};
}

/* From 0 to sides - 1. */
static inline unsigned roll(dice *dice, size_t sides)
{
    return (unsigned)(erand48(dice->state) * (double)sides);
}

#endif
