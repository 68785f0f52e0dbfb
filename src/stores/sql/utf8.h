#ifndef ONELOCK_STORES_SQL_UTF8_H
#define ONELOCK_STORES_SQL_UTF8_H

/* Reads one character of a string and moves past it. Returns its code point, or 0 if it is not UTF-8. */
static inline unsigned utf8_next(const unsigned char **at)
{
    static const unsigned least[] = {0, 0x80, 0x800, 0x10000};
    unsigned code = *(*at)++;
    if (code < 0x80) {
        return code;
    }
    int more = code >= 0xf8 ? 0 : (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);
    code &= 0x3fU >> more;
    for (int i = 0; i < more; i++) {
        if ((**at & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (*(*at)++ & 0x3fU);
    }
    return more > 0 && code >= least[more] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? code : 0;
}

#endif
