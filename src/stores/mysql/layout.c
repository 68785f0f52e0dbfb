#include "stores/mysql/layout.h"

#include "base/sha256.h"
#include "stores/sql/utf8.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define HASHED "onelock:1:"

enum {
    MYSQL_CHARACTERS_MAX = 64,
    HASH_DIGITS = MYSQL_CHARACTERS_MAX - (sizeof HASHED - 1)
};

/* The characters that MySQL's utf8mb3_general_ci converts to lower case. Its table is frozen, and differs
 * from Unicode's. */
static const struct {
    uint16_t first;
    uint16_t last;
    uint16_t step;
} capitals[] = {
    {0x0041, 0x005a, 1}, {0x00c0, 0x00d6, 1}, {0x00d8, 0x00de, 1}, {0x0100, 0x0136, 2}, {0x0139, 0x0147, 2},
    {0x014a, 0x0178, 2}, {0x0179, 0x017d, 2}, {0x0181, 0x0182, 1}, {0x0184, 0x0186, 2}, {0x0187, 0x0189, 2},
    {0x018a, 0x018b, 1}, {0x018e, 0x0191, 1}, {0x0193, 0x0194, 1}, {0x0196, 0x0198, 1}, {0x019c, 0x019d, 1},
    {0x019f, 0x01a0, 1}, {0x01a2, 0x01a6, 2}, {0x01a7, 0x01a9, 2}, {0x01ac, 0x01ae, 2}, {0x01af, 0x01b1, 2},
    {0x01b2, 0x01b3, 1}, {0x01b5, 0x01b7, 2}, {0x01b8, 0x01b8, 1}, {0x01bc, 0x01bc, 1}, {0x01c4, 0x01c5, 1},
    {0x01c7, 0x01c8, 1}, {0x01ca, 0x01cb, 1}, {0x01cd, 0x01db, 2}, {0x01de, 0x01ee, 2}, {0x01f1, 0x01f2, 1},
    {0x01f4, 0x01f6, 2}, {0x01f7, 0x01f8, 1}, {0x01fa, 0x021e, 2}, {0x0222, 0x0232, 2}, {0x0386, 0x0388, 2},
    {0x0389, 0x038a, 1}, {0x038c, 0x038e, 2}, {0x038f, 0x0391, 2}, {0x0392, 0x03a1, 1}, {0x03a3, 0x03ab, 1},
    {0x03da, 0x03ee, 2}, {0x0400, 0x042f, 1}, {0x0460, 0x0480, 2}, {0x048c, 0x04be, 2}, {0x04c1, 0x04c3, 2},
    {0x04c7, 0x04c7, 1}, {0x04cb, 0x04cb, 1}, {0x04d0, 0x04f4, 2}, {0x04f8, 0x04f8, 1}, {0x0531, 0x0556, 1},
    {0x1e00, 0x1e94, 2}, {0x1ea0, 0x1ef8, 2}, {0x1f08, 0x1f0f, 1}, {0x1f18, 0x1f1d, 1}, {0x1f28, 0x1f2f, 1},
    {0x1f38, 0x1f3f, 1}, {0x1f48, 0x1f4d, 1}, {0x1f59, 0x1f5f, 2}, {0x1f68, 0x1f6f, 1}, {0x1f88, 0x1f8f, 1},
    {0x1f98, 0x1f9f, 1}, {0x1fa8, 0x1faf, 1}, {0x1fb8, 0x1fbc, 1}, {0x1fc8, 0x1fcc, 1}, {0x1fd8, 0x1fdb, 1},
    {0x1fe8, 0x1fec, 1}, {0x1ff8, 0x1ffc, 1}, {0x2126, 0x2126, 1}, {0x212a, 0x212b, 1}, {0x2160, 0x216f, 1},
    {0x24b6, 0x24cf, 1}, {0xff21, 0xff3a, 1},
};

mysql_flavor flavor_of(const char *server_version)
{
    return strstr(server_version, "MariaDB") ? FLAVOR_MARIADB : FLAVOR_MYSQL;
}

static bool is_capital(unsigned code)
{
    for (size_t i = 0; i < sizeof capitals / sizeof *capitals && capitals[i].first <= code; i++) {
        if (code <= capitals[i].last) {
            return (code - capitals[i].first) % capitals[i].step == 0;
        }
    }
    return false;
}

static bool is_unchanged_by_mysql(const char *name)
{
    const unsigned char *at = (const unsigned char *)name;
    for (int count = 0; *at && count < MYSQL_CHARACTERS_MAX; count++) {
        unsigned code = utf8_next(&at);
        if (code == 0 || code > 0xffff || is_capital(code)) {
            return false;
        }
    }
    return !*at;
}

static bool looks_hashed(const char *name, size_t length)
{
    return length == MYSQL_CHARACTERS_MAX && strncmp(name, HASHED, strlen(HASHED)) == 0 &&
           strspn(name + strlen(HASHED), "0123456789abcdef") == HASH_DIGITS;
}

lock_name lock_name_of(const char *name, mysql_flavor flavor)
{
    lock_name out;
    size_t length = strlen(name);
    if (length <= LOCK_NAME_MAX && !looks_hashed(name, length) &&
        (flavor == FLAVOR_MARIADB || is_unchanged_by_mysql(name))) {
        memcpy(out.text, name, length + 1);
        return out;
    }
    digest hash = sha256_of(name);
    char *end = stpcpy(out.text, HASHED);
    for (size_t i = 0; i < HASH_DIGITS / 2; i++) {
        snprintf(end + 2 * i, 3, "%02x", hash.bytes[i]);
    }
    return out;
}
