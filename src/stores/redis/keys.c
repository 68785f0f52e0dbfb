#include "stores/redis/keys.h"

#include <stdio.h>
#include <string.h>

/* Every key that is not a plain name has this in it. */
#define RESERVED ":onelock-"
#define ESCAPED RESERVED "key"

/* The cluster's hash: CRC-16/XMODEM. */
static unsigned slot_of(const char *text)
{
    unsigned crc = 0;
    for (; *text; text++) {
        unsigned mixed = (crc >> 8 ^ (unsigned char)*text) & 0xff;
        mixed ^= mixed >> 4;
        crc = crc << 8 ^ mixed << 12 ^ mixed << 5 ^ mixed;
    }
    return crc % CLUSTER_SLOTS;
}

/* The lowest four letters from @ to O that hash to the key's slot. Every slot has some. */
static void find_tag(const char *key, char tag[5])
{
    unsigned slot = slot_of(key);
    tag[4] = '\0';
    for (unsigned number = 0; number <= 0xffff; number++) {
        for (unsigned i = 0; i < 4; i++) {
            tag[i] = (char)('@' + (number >> (12 - 4 * i) & 15));
        }
        if (slot_of(tag) == slot) {
            return;
        }
    }
}

static void side_key(char *key, const char *before, const char *lock, const char *suffix, bool wrap)
{
    char *end = stpcpy(stpcpy(stpcpy(key, before), lock), suffix);
    if (wrap) {
        stpcpy(stpcpy(stpcpy(end, "{"), lock), "}");
    }
}

static void write_lock_key(char *key, const char *name)
{
    stpcpy(stpcpy(key, name), strstr(name, RESERVED) ? ESCAPED : "");
}

unsigned slot_of_name(const char *name)
{
    char key[REDIS_KEY_SIZE];
    write_lock_key(key, name);
    char *open = strchr(key, '{');
    char *close = open ? strchr(open, '}') : NULL;
    if (close && close > open + 1) {
        *close = '\0';
        return slot_of(open + 1);
    }
    return slot_of(key);
}

void keys_of(const char *name, redis_keys *keys)
{
    const char *lock = keys->lock;
    write_lock_key(keys->lock, name);
    const char *open = strchr(lock, '{');
    const char *close = strchr(open ? open : lock, '}');
    bool plain = !open && !close;
    if (plain || (open && close && close > open + 1)) {
        /* These start with the name, so that an account's key patterns cover them too. */
        side_key(keys->queue, "", lock, RESERVED "queue", plain);
        side_key(keys->places, "", lock, RESERVED "places", plain);
        side_key(keys->ended, "", lock, RESERVED "ended", plain);
        side_key(keys->result, "", lock, RESERVED "result", plain);
        return;
    }
    /* Its braces make no hash tag, and keep it from being one. */
    char tag[5];
    char braced[8];
    find_tag(lock, tag);
    snprintf(braced, sizeof braced, "{%s}", tag);
    side_key(keys->queue, braced, lock, RESERVED "queue-slot", false);
    side_key(keys->places, braced, lock, RESERVED "places-slot", false);
    side_key(keys->ended, braced, lock, RESERVED "ended-slot", false);
    side_key(keys->result, braced, lock, RESERVED "result-slot", false);
}

size_t name_length_in(const char *key, size_t length)
{
    if (memchr(key, '\0', length)) {
        return 0;
    }
    if (memmem(key, length, RESERVED, strlen(RESERVED))) {
        size_t suffix = strlen(ESCAPED);
        if (length <= suffix || memcmp(key + length - suffix, ESCAPED, suffix) != 0 ||
            !memmem(key, length - suffix, RESERVED, strlen(RESERVED))) {
            return 0;
        }
        length -= suffix;
    }
    return length <= NAME_LENGTH_MAX ? length : 0;
}
