/* The search for two names with one stored key. */
#include "driver/driver.h"
#include "harness/unusual_keys.h"
#include "properties/properties.h"

#include <search.h>

enum {
    NAMES = 5000,
    ROLES_MAX = 8
};

typedef struct stored_key {
    const char *name;
    int role;
    size_t size;
    char bytes[]; /* the key, a NUL, and the name */
} stored_key;

static void *all;
static const stored_key *latest[ROLES_MAX];

static int compare(const void *left, const void *right)
{
    const stored_key *a = left;
    const stored_key *b = right;
    return a->size == b->size ? memcmp(a->bytes, b->bytes, a->size) : a->size < b->size ? -1 : 1;
}

void claim_stored_key(const char *name, int role, const void *key, size_t size)
{
    stored_key *made = calloc(1, sizeof *made + size + strlen(name) + 2);
    REQUIRE(made && role < ROLES_MAX);
    *made = (stored_key){made->bytes + size + 1, role, size};
    stpcpy((char *)mempcpy(made->bytes, key, size) + 1, name);
    const stored_key *first = latest[role] = *(stored_key **)tsearch(made, &all, compare);
    if (first != made) {
        free(made);
    }
    if (first->role != role || strcmp(first->name, name) != 0) {
        STOP("\"%s\" and \"%s\" meet at \"%s\"", first->name, name, first->bytes);
    }
}

/* The likeliest name to collide with another is one that is spelled like the other's stored key. */
static void encode_with_lookalikes(const char *name, void (*encode)(const char *name), int generations)
{
    memset(latest, 0, sizeof latest);
    encode(name);
    const stored_key *keys[ROLES_MAX];
    memcpy(keys, latest, sizeof keys);
    for (size_t role = 0; generations > 0 && role < ROLES_MAX; role++) {
        if (keys[role] && *keys[role]->bytes && keys[role]->size <= NAME_LENGTH_MAX) {
            encode_with_lookalikes(keys[role]->bytes, encode, role == 0 ? generations - 1 : 0);
        }
    }
}

void check_encoding(void **random_state, void (*encode)(const char *name))
{
    all = NULL;
    for (size_t i = 0; i < NAMES; i++) {
        encode_with_lookalikes(unusual_key(*random_state).bytes, encode, 2);
    }
    tdestroy(all, free);
}
