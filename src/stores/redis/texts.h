/* Reading the texts that servers and scripts send. These are pure functions, which take any string. */
#ifndef ONELOCK_STORES_REDIS_TEXTS_H
#define ONELOCK_STORES_REDIS_TEXTS_H

#include "base/cursor.h"

#include <onelock.h>

typedef enum news_kind {
    NEWS_OFFER,
    NEWS_WAKE,
    NEWS_DROP
} news_kind;

typedef struct news {
    news_kind kind;
    uint64_t serial;
    uint32_t round;
    uint64_t number; /* an offer's token, or a wake's delay in milliseconds */
    const char *key; /* the rest of the text */
} news;

/* "offer SERIAL ROUND TOKEN KEY", "wake SERIAL ROUND DELAY_MS KEY" or "drop SERIAL 0 0 KEY". */
bool parse_news(const char *text, news *news);

typedef struct redirection {
    bool for_good;  /* the slot has moved, and not just this key */
    char host[256]; /* empty for that of the node that answered */
    int port;
} redirection;

/* "MOVED SLOT HOST:PORT" or "ASK SLOT HOST:PORT". */
bool parse_redirection(const char *text, redirection *redirection);

typedef struct error_parts {
    cursor cause;
    unsigned script_line; /* where a script failed, or 0 */
} error_parts;

/* Redis 6 puts the place of a script's error before its cause, and later versions put it behind. */
error_parts parse_error(const char *text);

/* The command that a script calls on that line, counted from 1. Empty unless there is exactly one. */
cursor command_on_line(const char *script, unsigned line);

/* Cuts up "PID HOST LABEL". */
void parse_holder(char *text, onelock_info *info);

/* The rest of a reply to INFO from the field's value on, or "". */
const char *info_field(const char *info, const char *name);

#endif
