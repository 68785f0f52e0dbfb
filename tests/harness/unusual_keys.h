/* Seeded keys, made of what some store or some encoding treats specially, so that many nearly match. */
#ifndef ONELOCK_TESTS_HARNESS_UNUSUAL_KEYS_H
#define ONELOCK_TESTS_HARNESS_UNUSUAL_KEYS_H

#include "harness/check.h"
#include "harness/random.h"

static inline text unusual_key(random_state *random_state)
{
    static const char *const pieces[] = {
        "a",
        "A",
        "e",
        "\xc3\xa9",
        "\xc3\x89",
        "e\xcc\x81",
        "\xc3",
        "\xff",
        "\xf0\x9f\x94\x92",
        " ",
        "\n",
        "\t",
        "\x7f",
        "'",
        "\\",
        "*",
        "_",
        "%",
        "%2F",
        "/",
        ".",
        "0",
        "{",
        "}",
        ":",
        "-",
        "lock-",
        "onelock:",
        "onelock-",
        "%results",
        "onelock:1:",
        ":onelock-key",
        ":onelock-queue",
    };
    /* Lengths at which a store's limit changes the encoding. */
    static const size_t limits[] = {64, 192, 250, ONELOCK_KEY_MAX};
    text tail = {""};
    char *end = tail.bytes;
    for (unsigned count = 1 + random_index(random_state, 4); count > 0; count--) {
        end = stpcpy(end, pieces[random_index(random_state, COUNT_OF(pieces))]);
    }
    size_t length = random_index(random_state, 4) ? 0
                                                  : limits[random_index(random_state, COUNT_OF(limits))] + 1 -
                                                        random_index(random_state, 3);
    size_t used = (size_t)(end - tail.bytes);
    size_t padding = length > used && length <= ONELOCK_KEY_MAX ? length - used : 0;
    text key;
    stpcpy((char *)memset(key.bytes, 'a', padding) + padding, tail.bytes);
    return key;
}

#endif
